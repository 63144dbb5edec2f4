flyc_add_unit_test(builder_test
  SOURCES
    ArithmeticTest.cpp
    CastTest.cpp
    CollectivesTest.cpp
    ControlFlowTest.cpp
    CopyOutTest.cpp
    Elementwise.cpp
    GatherTest.cpp
    Harness.cpp
    IndexedTest.cpp
    LimitsTest.cpp
    MatrixTest.cpp
    MisuseTest.cpp
    OperationTest.cpp
    SharedTest.cpp
    TileTest.cpp
  USES flyc)
add_dependencies(builder_test flyc_hipemu)
