set(faults ${CMAKE_CURRENT_BINARY_DIR}/faults)
file(MAKE_DIRECTORY ${faults})
foreach(fault IN ITEMS dma_drain lds_race scc_clobber tr_read_wait waterfall)
  foreach(name IN ITEMS ${fault}.good ${fault}.bad)
    set(source ${PROJECT_SOURCE_DIR}/test/faults/${name}.ll)
    add_custom_command(OUTPUT ${faults}/${name}.hsaco
      COMMAND ${LLVM_TOOLS_BINARY_DIR}/llc -O3 -mcpu=gfx950 -filetype=obj ${source}
              -o ${faults}/${name}.o
      COMMAND ${LLVM_TOOLS_BINARY_DIR}/ld.lld -shared ${faults}/${name}.o -o ${faults}/${name}.hsaco
      DEPENDS ${source})
    list(APPEND fault_objects ${faults}/${name}.hsaco)
  endforeach()
endforeach()
add_custom_target(emulator_faults DEPENDS ${fault_objects})

add_executable(emulator_plain_c PlainC.c)
target_link_libraries(emulator_plain_c PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(emulator_plain_c PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
add_dependencies(emulator_plain_c emulator_faults flyc_hipemu)
add_test(NAME Emulator.PlainC COMMAND emulator_plain_c $<TARGET_FILE:flyc_hipemu> ${faults})
set_tests_properties(Emulator.PlainC PROPERTIES ENVIRONMENT FLYC_EMULATE=gfx950)

flyc_add_unit_test(emulator_test
  SOURCES
    ContainmentTest.cpp
    ControlTest.cpp
    DevicesTest.cpp
    Harness.cpp
    HipTest.cpp
    MemoryTest.cpp
    MfmaTest.cpp
    OrderingTest.cpp
    SanitizerTest.cpp
    StoppingTest.cpp
  USES flyc_hipemu flyc_check flyc_isa flyc_runtime lldELF lldCommon)
target_compile_definitions(emulator_test PRIVATE
  FLYC_FAULTS="${faults}" FLYC_LLC="${LLVM_TOOLS_BINARY_DIR}/llc")
add_dependencies(emulator_test emulator_faults)

# The builds for lesser hosts, which this one would otherwise never run.
foreach(level IN ITEMS portable avx2)
  add_test(NAME Emulator.Simd.${level} COMMAND emulator_test --gtest_filter=Mfma.*:*Memory*/gfx950)
  set_tests_properties(Emulator.Simd.${level} PROPERTIES ENVIRONMENT FLYC_EMULATE_SIMD=${level})
endforeach()

flyc_add_unit_test(timing_test SOURCES Timing/TimingTest.cpp USES flyc)
target_compile_definitions(timing_test PRIVATE FLYC_FAULTS="${faults}")
add_dependencies(timing_test emulator_faults flyc_hipemu)
