flyc_add_layer(flyc_emulator_alu
  SOURCES
    Alu.cpp)
