flyc_add_unit_test(isa_test
  SOURCES
    AssemblyTest.cpp
    BackEndFaultsTest.cpp
    CodeObjectTest.cpp
    DecoderTest.cpp
    Mutation/Harmless.cpp
    Mutation/HarmlessTest.cpp
    PrefetchTest.cpp
    ResourcesTest.cpp
    StatsTest.cpp
    TestKernel.cpp
    WaitStatesTest.cpp
    WaitsTest.cpp
  USES flyc_backend flyc_check flyc_isa flyc_runtime)

flyc_add_unit_test(mutation_test
  SOURCES
    Mutation/GemmTest.cpp
    Mutation/Harmless.cpp
    Mutation/Mutants.cpp
  USES flyc_check flyc_isa flyc_kernels)
add_dependencies(mutation_test flyc_hipemu)
