flyc_add_unit_test(kernels_host_test
  SOURCES
    gemm/QuantizeTest.cpp
    gemm/ReferenceTest.cpp
    gemm/WeightsTest.cpp
    rows/ReferenceTest.cpp
  USES flyc_kernels_host)

if(FLYC_COMPILER)
  flyc_add_unit_test(rows_test SOURCES rows/RowsTest.cpp USES flyc_kernels)
  add_dependencies(rows_test flyc_hipemu)
  flyc_add_unit_test(kernels_examples_test SOURCES ExamplesTest.cpp USES flyc_kernels)
  add_dependencies(kernels_examples_test flyc_hipemu)
endif()

if(FLYC_COMPILER)
  flyc_add_unit_test(gemm_test SOURCES gemm/GemmTest.cpp USES flyc_kernels)
  add_dependencies(gemm_test flyc_hipemu)
endif()
