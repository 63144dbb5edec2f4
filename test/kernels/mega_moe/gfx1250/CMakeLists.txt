# The mock's two halves, named as mori's are.
add_library(mock_mori_jit SHARED mori/MockJit.cpp)
target_link_libraries(mock_mori_jit PRIVATE flyc_hipemu)
add_library(mock_mori_ops SHARED mori/MockOps.cpp)
target_link_libraries(mock_mori_ops PRIVATE mock_mori_jit)
set_target_properties(mock_mori_jit PROPERTIES OUTPUT_NAME mori_jit)
set_target_properties(mock_mori_ops PROPERTIES OUTPUT_NAME mori_ops_v2)
set_target_properties(mock_mori_jit mock_mori_ops PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mock)

target_sources(mega_moe_test PRIVATE
  Arenas.cpp ChooseTest.cpp CodeTest.cpp LayerTest.cpp MoriTest.cpp RaceTest.cpp)
target_link_libraries(mega_moe_test PRIVATE mock_mori_jit)
target_compile_definitions(mega_moe_test PRIVATE FLYC_MOCK_MORI="${CMAKE_CURRENT_BINARY_DIR}/mock")
add_dependencies(mega_moe_test mock_mori_ops)

# The real mori needs libamdhip64.so.7, and cannot share a process with the mock.
add_library(emulator_as_hip SHARED mori/NamedAsHip.cpp)
target_link_libraries(emulator_as_hip PRIVATE flyc_hipemu)
target_link_options(emulator_as_hip PUBLIC LINKER:--no-as-needed)
set_target_properties(emulator_as_hip PROPERTIES
  OUTPUT_NAME amdhip64
  SOVERSION 7
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/hip)
flyc_add_unit_test(mori_package_test
  SOURCES ../Harness.cpp Arenas.cpp MoriPackageTest.cpp
  USES flyc_kernels emulator_as_hip)
target_compile_definitions(mori_package_test PRIVATE
  FLYC_HIPCC="${CMAKE_CURRENT_SOURCE_DIR}/mori/hipcc"
  FLYC_CLANG="${LLVM_TOOLS_BINARY_DIR}/clang++"
  FLYC_HIP_HEADERS="${Python3_SITELIB}/triton/backends/amd/include"
  FLYC_MORI_CACHE="${CMAKE_CURRENT_BINARY_DIR}/cache")
