flyc_add_unit_test(runtime_test
  SOURCES ArtifactTest.cpp FormulaTest.cpp HipApiTest.cpp
  USES flyc_runtime)

find_path(FLYC_HIP_INCLUDE_DIR hip/hip_runtime_api.h HINTS /opt/rocm/include)
if(FLYC_HIP_INCLUDE_DIR)
  target_include_directories(runtime_test SYSTEM PRIVATE ${FLYC_HIP_INCLUDE_DIR})
  set_source_files_properties(HipApiTest.cpp PROPERTIES COMPILE_DEFINITIONS __HIP_PLATFORM_AMD__)
endif()

# Named as HIP is, and kept out of lib/, so that only a program that links it finds it.
add_library(flyc_mock_hip SHARED MockHip.cpp)
target_link_libraries(flyc_mock_hip PRIVATE flyc_fmt)
set_target_properties(flyc_mock_hip PROPERTIES
  OUTPUT_NAME amdhip64_mock
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
flyc_add_unit_test(runtime_launch_test
  SOURCES ArenaCallsTest.cpp LaunchTest.cpp
  USES flyc_runtime flyc_mock_hip)

add_library(flyc_mock_cuda SHARED MockCuda.cpp)
target_link_libraries(flyc_mock_cuda PRIVATE flyc_fmt)
set_target_properties(flyc_mock_cuda PROPERTIES
  OUTPUT_NAME cuda_mock
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
flyc_add_unit_test(runtime_cuda_test
  SOURCES CudaApiTest.cpp CudaTest.cpp
  USES flyc_runtime flyc_mock_cuda)
add_dependencies(runtime_cuda_test flyc_mock_hip)
target_compile_definitions(runtime_cuda_test PRIVATE
  FLYC_MOCK_CUDA="$<TARGET_FILE:flyc_mock_cuda>" FLYC_MOCK_HIP="$<TARGET_FILE:flyc_mock_hip>")

# Triton's package has the header too.
find_file(FLYC_CUDA_HEADER cuda.h HINTS /usr/local/cuda/include
          ${Python3_SITELIB}/triton/backends/nvidia/include)
if(FLYC_CUDA_HEADER)
  set_source_files_properties(CudaApiTest.cpp PROPERTIES
    COMPILE_DEFINITIONS FLYC_CUDA_HEADER="${FLYC_CUDA_HEADER}")
endif()

add_executable(runtime_small_program SmallProgram.cpp)
target_link_libraries(runtime_small_program PRIVATE flyc_runtime)
set_target_properties(runtime_small_program PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
add_test(NAME Runtime.Footprint
  COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:runtime_small_program>
          -DLIBRARY=$<TARGET_FILE:flyc_runtime> -DCONFIG=$<CONFIG>
          -P ${CMAKE_CURRENT_SOURCE_DIR}/CheckFootprint.cmake)
set_tests_properties(Runtime.Footprint PROPERTIES SKIP_REGULAR_EXPRESSION "Skipped:")

if(TARGET flyc_hipemu)
  set(kernels ${CMAKE_CURRENT_BINARY_DIR}/Kernels)
  foreach(arch IN ITEMS gfx942 gfx950 gfx1201 gfx1250)
    add_custom_command(OUTPUT ${kernels}.${arch}.hsaco
      COMMAND ${LLVM_TOOLS_BINARY_DIR}/opt -O2 -mcpu=${arch} ${CMAKE_CURRENT_SOURCE_DIR}/Kernels.ll
              -o ${kernels}.${arch}.bc
      COMMAND ${LLVM_TOOLS_BINARY_DIR}/llc -mcpu=${arch} -filetype=obj ${kernels}.${arch}.bc
      COMMAND ${LLVM_TOOLS_BINARY_DIR}/ld.lld -shared ${kernels}.${arch}.o
              -o ${kernels}.${arch}.hsaco
      DEPENDS Kernels.ll)
    target_sources(runtime_test PRIVATE ${kernels}.${arch}.hsaco)
  endforeach()
  set(running ArenaTest.cpp ExecutionTest.cpp ProcessesTest.cpp ThreadsTest.cpp)
  target_sources(runtime_test PRIVATE ${running})
  set_source_files_properties(${running} PROPERTIES
    COMPILE_DEFINITIONS FLYC_TEST_KERNELS="${kernels}")
  add_dependencies(runtime_test flyc_hipemu)
endif()
