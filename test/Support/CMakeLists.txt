flyc_add_unit_test(support_test
  SOURCES FloatsTest.cpp HostArrayTest.cpp SettingsTest.cpp
  USES flyc_runtime)

add_executable(copy_npy CopyNpy.cpp)
target_link_libraries(copy_npy PRIVATE flyc_runtime)
set_target_properties(copy_npy PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
flyc_add_python_test(numpy test_numpy.py)
