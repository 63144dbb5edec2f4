# flyc_add_mock_mori(NAME FOLDER): the mock's two halves, named as mori's are.
function(flyc_add_mock_mori name folder)
  add_library(${name}_jit SHARED mori/MockJit.cpp)
  add_library(${name}_ops SHARED mori/MockOps.cpp)
  target_link_libraries(${name}_ops PRIVATE ${name}_jit)
  set_target_properties(${name}_jit PROPERTIES OUTPUT_NAME mori_jit)
  set_target_properties(${name}_ops PROPERTIES OUTPUT_NAME mori_ops_v2)
  set_target_properties(${name}_jit ${name}_ops PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder})
endfunction()

set(mock ${CMAKE_CURRENT_BINARY_DIR}/mock)
flyc_add_mock_mori(mock_mori ${mock})
target_link_libraries(mock_mori_jit PRIVATE flyc_hipemu)
flyc_add_mock_mori(mock_mori_on_other_hip ${mock}/other_hip)
target_sources(mock_mori_on_other_hip_jit PRIVATE mori/MockOps.cpp mori/OtherHip.cpp)
target_link_options(mock_mori_on_other_hip_jit PRIVATE LINKER:-Bsymbolic)

flyc_add_unit_test(mega_moe_gfx1250_test
  SOURCES ../Harness.cpp ../Scenarios.cpp Arenas.cpp ChooseTest.cpp CodeTest.cpp LayerTest.cpp
          MoriTest.cpp RaceTest.cpp
  USES flyc_kernels mock_mori_jit)
set_source_files_properties(MoriTest.cpp PROPERTIES COMPILE_DEFINITIONS FLYC_MOCK_MORI="${mock}")
add_dependencies(mega_moe_gfx1250_test mock_mori_ops mock_mori_on_other_hip_ops)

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
set(paths
  FLYC_HIPCC="${CMAKE_CURRENT_SOURCE_DIR}/mori/hipcc"
  FLYC_CLANG="${LLVM_TOOLS_BINARY_DIR}/clang++"
  FLYC_HIP_HEADERS="${Python3_SITELIB}/triton/backends/amd/include"
  FLYC_MORI_CACHE="${CMAKE_CURRENT_BINARY_DIR}/cache")
set_source_files_properties(MoriPackageTest.cpp PROPERTIES COMPILE_DEFINITIONS "${paths}")
