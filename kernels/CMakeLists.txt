file(READ tuning.txt tuning_table)
configure_file(Tuning.cpp.in Tuning.cpp @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS tuning.txt)

# The library's host side. It sees only the public headers, and needs no compiler.
add_library(flyc_kernels_host STATIC
  ${CMAKE_CURRENT_BINARY_DIR}/Tuning.cpp
  Declarations.cpp
  attention/Choose.cpp
  attention/Host.cpp
  attention/Reference.cpp
  gemm/Choose.cpp
  gemm/Host.cpp
  gemm/Quantize.cpp
  gemm/Reference.cpp
  gemm/Weights.cpp
  moe/Choose.cpp
  moe/Host.cpp
  moe/Reference.cpp
  moe/Select.cpp
  rows/Choose.cpp
  rows/Host.cpp
  rows/Reference.cpp
  vector_add/Host.cpp)
target_include_directories(flyc_kernels_host PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_link_libraries(flyc_kernels_host PUBLIC flyc_runtime)

if(FLYC_COMPILER)
  add_library(flyc_kernels STATIC
    Library.cpp
    attention/Attention.cpp
    attention/DualWave.cpp
    attention/General.cpp
    attention/Softmax.cpp
    attention/Tiles.cpp
    common/Columns.cpp
    common/MxTile.cpp
    gemm/Gemm.cpp
    gemm/Pipeline.cpp
    moe/Direct.cpp
    moe/Experts.cpp
    moe/Gating.cpp
    moe/General.cpp
    moe/Job.cpp
    moe/Moe.cpp
    moe/Requantize.cpp
    moe/Sort.cpp
    rows/Normalize.cpp
    rows/Quantize.cpp
    rows/Sweep.cpp
    vector_add/VectorAdd.cpp)
  target_link_libraries(flyc_kernels PUBLIC flyc_kernels_host flyc)
  # Findings and listings name these files from the project's root, wherever it was built.
  target_compile_options(flyc_kernels PRIVATE -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=
                                              -fmacro-prefix-map=../=)
endif()

add_subdirectory(mega_moe)
