add_library(flyc_gpu_disguise MODULE GpuDisguise.cpp)
target_include_directories(flyc_gpu_disguise PRIVATE ${PROJECT_SOURCE_DIR}/python/src
                                                     ${FLYC_DLPACK_INCLUDE_DIR})
target_link_libraries(flyc_gpu_disguise PRIVATE flyc_internal)
set_target_properties(flyc_gpu_disguise PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(write_test_artifacts WriteArtifacts.cpp)
target_include_directories(write_test_artifacts PRIVATE ${PROJECT_SOURCE_DIR}/test)
target_link_libraries(write_test_artifacts PRIVATE flyc_internal flyc_runtime)
target_compile_options(write_test_artifacts PRIVATE -O0)
set_target_properties(write_test_artifacts PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)

# One run for the folder, since each would spend seconds importing PyTorch.
flyc_add_python_test(python.package package
  ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python:${CMAKE_CURRENT_SOURCE_DIR})
if(TARGET flyc_python_compiler)
  flyc_add_python_test(python.wheel wheel)
endif()
