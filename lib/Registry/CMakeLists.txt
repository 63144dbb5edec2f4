flyc_add_layer(flyc_registry
  SOURCES
    Arguments.cpp
    Estimate.cpp
    Records.cpp
    Registry.cpp
    Trial.cpp
    Tuning.cpp)
set_source_files_properties(Tuning.cpp PROPERTIES COMPILE_DEFINITIONS
                                                  FLYC_VERSION="${PROJECT_VERSION}")
