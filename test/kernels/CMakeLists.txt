flyc_add_unit_test(kernels_host_test
  SOURCES
    gemm/QuantizeTest.cpp
    gemm/ReferenceTest.cpp
    gemm/WeightsTest.cpp
    moe/ReferenceTest.cpp
    moe/SelectTest.cpp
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
  flyc_add_unit_test(moe_test
    SOURCES moe/LayerTest.cpp moe/MxTileTest.cpp moe/RoutingTest.cpp moe/ShapesTest.cpp
            moe/WeightTrafficTest.cpp
    USES flyc_kernels)
  add_dependencies(moe_test flyc_hipemu)
endif()

if(FLYC_COMPILER)
  flyc_add_unit_test(attention_test SOURCES attention/AttentionTest.cpp USES flyc_kernels)
  flyc_add_unit_test(attention_faults_test SOURCES attention/FaultsTest.cpp
    USES flyc_backend flyc_check flyc_isa flyc_kernels)
  add_dependencies(attention_test flyc_hipemu)
  add_dependencies(attention_faults_test flyc_hipemu)
  add_subdirectory(mega_moe)
endif()
