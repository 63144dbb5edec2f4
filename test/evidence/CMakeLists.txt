# Each GPU gets a process of its own, in which it is device 0, as a real one would be.
foreach(arch IN ITEMS gfx942 gfx950 gfx1201 gfx1250)
  foreach(folder IN ITEMS clang manuals triton_peers vendor)
    if(folder STREQUAL "vendor" AND arch STREQUAL "gfx1201")
      continue() # aiter has no code for it.
    endif()
    flyc_add_python_test(Evidence.${arch}.${folder} ${folder}
      ENVIRONMENT FLYC_EMULATE=${arch}
                  FLYC_HIP_LIBRARY=$<TARGET_FILE:flyc_hipemu>
                  FLYC_LLVM_BIN=${LLVM_TOOLS_BINARY_DIR}
                  OPENBLAS_NUM_THREADS=1
                  PYTHONPATH=${PROJECT_SOURCE_DIR}/bench:${PROJECT_BINARY_DIR}/python
                  TRITON_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/triton-cache)
    set_property(TEST Evidence.${arch}.${folder} PROPERTY SKIP_RETURN_CODE 77)
  endforeach()
endforeach()

flyc_add_unit_test(census_test
  SOURCES OpcodesTest.cpp vendor/CensusTest.cpp
  USES flyc_support flyc_isa flyc_emulator flyc_emulator_alu)
