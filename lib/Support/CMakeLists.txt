flyc_add_layer(flyc_support
  SOURCES
    DType.cpp
    Error.cpp
    Spelling.cpp)
