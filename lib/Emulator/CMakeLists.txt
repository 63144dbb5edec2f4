# Results must not depend on whether the host compiler fuses a multiplication and an addition.
add_compile_options(-ffp-contract=off -fno-math-errno -fno-strict-aliasing)

add_subdirectory(Alu)

flyc_add_layer(flyc_emulator
  SOURCES
    Core/InstructionSet.cpp
    Core/Simd.cpp)
