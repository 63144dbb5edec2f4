flyc_add_layer(flyc_layout
  SOURCES
    Composition.cpp
    Dist.cpp
    IntTuple.cpp
    Inverses.cpp
    Layout.cpp
    Leaves.cpp
    Modes.cpp
    Recast.cpp
    Scanner.cpp
    Swizzle.cpp
    Tiling.cpp
  USES flyc_support)
