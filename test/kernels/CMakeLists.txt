flyc_add_unit_test(kernels_host_test
  SOURCES
    gemm/QuantizeTest.cpp
    gemm/ReferenceTest.cpp
    gemm/WeightsTest.cpp
    rows/ReferenceTest.cpp
  USES flyc_kernels_host)
