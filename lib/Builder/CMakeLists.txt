flyc_add_layer(flyc_builder
  SOURCES
    AMD.cpp
    Access.cpp
    Arithmetic.cpp
    Collectives.cpp
    ControlFlow.cpp
    Kernel.cpp
    TiledMma.cpp
    Trace.cpp
    Value.cpp
    View.cpp
  USES flyc_dialect)
target_precompile_headers(flyc_builder REUSE_FROM flyc_dialect)
