# The library's host side. It sees only the public headers, and needs no compiler.
add_library(flyc_kernels_host STATIC
  gemm/Quantize.cpp
  gemm/Reference.cpp
  gemm/Weights.cpp
  rows/Reference.cpp)
target_include_directories(flyc_kernels_host PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_link_libraries(flyc_kernels_host PUBLIC flyc_runtime)
