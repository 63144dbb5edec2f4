flyc_add_unit_test(mega_moe_test
  SOURCES Gfx950CodeTest.cpp Gfx950RaceTest.cpp Gfx950Test.cpp Harness.cpp HostTest.cpp Scenarios.cpp
  USES flyc_kernels)
add_dependencies(mega_moe_test flyc_hipemu)
add_subdirectory(gfx1250)
