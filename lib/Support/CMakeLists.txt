flyc_add_layer(flyc_support
  SOURCES
    Compare.cpp
    DType.cpp
    Error.cpp
    Floats.cpp
    HostArray.cpp
    Spelling.cpp)
