flyc_add_unit_test(registry_test SOURCES RegistryTest.cpp USES flyc_runtime)
