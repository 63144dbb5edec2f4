add_library(fuzz_readers OBJECT
  Inputs.cpp
  MachineCode.cpp
  Mutate.cpp
  Readers.cpp
  ../Emulator/Harness.cpp
  ../ISA/TestKernel.cpp
  ${PROJECT_SOURCE_DIR}/lib/Compiler/Digest.cpp)
target_include_directories(fuzz_readers PUBLIC ${PROJECT_SOURCE_DIR}/test)
target_compile_definitions(fuzz_readers PRIVATE
  FLYC_SOURCE_DIR="${PROJECT_SOURCE_DIR}" FLYC_LLC="${LLVM_TOOLS_BINARY_DIR}/llc")
target_compile_options(fuzz_readers PRIVATE -O0)
set(layers flyc_check flyc_isa flyc_explain flyc_tune flyc flyc_hipemu lldELF lldCommon GTest::gtest)
target_link_libraries(fuzz_readers PUBLIC ${layers})

flyc_add_unit_test(readers_test SOURCES LimitsTest.cpp ReadersTest.cpp USES fuzz_readers ${layers})

if(FLYC_SANITIZER STREQUAL "address")
  # Only the product's code should guide the search, and the mutator should be quick.
  target_compile_options(fuzz_readers PRIVATE -fno-sanitize=fuzzer-no-link)
  set_source_files_properties(Mutate.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")
  add_executable(fuzzer Fuzzer.cpp)
  target_link_libraries(fuzzer PRIVATE fuzz_readers ${layers})
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
