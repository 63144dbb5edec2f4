flyc_add_unit_test(support_test SOURCES FloatsTest.cpp HostArrayTest.cpp USES flyc_runtime)

add_executable(copy_npy CopyNpy.cpp)
target_link_libraries(copy_npy PRIVATE flyc_runtime)
set_target_properties(copy_npy PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME numpy COMMAND Python3::Interpreter -m pytest -q -rs -p no:cacheprovider
                            ${CMAKE_CURRENT_SOURCE_DIR}/test_numpy.py)
set_tests_properties(numpy PROPERTIES ENVIRONMENT FLYC_COPY_NPY=$<TARGET_FILE:copy_npy>)
