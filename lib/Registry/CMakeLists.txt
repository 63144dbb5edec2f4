flyc_add_layer(flyc_registry
  SOURCES
    Registry.cpp
    Settings.cpp
    Trial.cpp)
