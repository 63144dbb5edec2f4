flyc_add_layer(flyc_target
  SOURCES
    Atoms.cpp
    Banks.cpp
    LaneReads.cpp
    Target.cpp)
