flyc_add_unit_test(target_test SOURCES TargetTest.cpp USES flyc_runtime)
