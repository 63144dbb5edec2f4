flyc_add_layer(flyc_registry
  SOURCES
    Settings.cpp)
