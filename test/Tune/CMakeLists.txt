add_library(mock_nvml MODULE MockNvml.c)
set_target_properties(mock_nvml PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/lib)

flyc_add_unit_test(tune_test
  SOURCES
    MeasuringTest.cpp
    SearchTest.cpp
  USES flyc_tune flyc_runtime)
target_compile_definitions(tune_test PRIVATE FLYC_MOCK_NVML="$<TARGET_FILE:mock_nvml>")
add_dependencies(tune_test mock_nvml)

if(FLYC_COMPILER)
  add_library(tunable_kernel MODULE TunableKernel.cpp)
  target_link_libraries(tunable_kernel PRIVATE flyc)
  target_compile_options(tunable_kernel PRIVATE -O0)
  set_target_properties(tunable_kernel PROPERTIES
                        PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/lib)
endif()
