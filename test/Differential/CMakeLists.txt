flyc_add_unit_test(differential_test
  SOURCES DifferentialTest.cpp Evaluate.cpp Generate.cpp Record.cpp ../Builder/Harness.cpp
  USES flyc)
add_dependencies(differential_test flyc_hipemu)
