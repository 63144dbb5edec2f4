# What `flyc layout` does. Only the command links it.
flyc_add_layer(flyc_explain
  SOURCES
    AccessReport.cpp
    Call.cpp
    Explain.cpp
    Expression.cpp
    Figure.cpp
    Functions.cpp
    LaneReport.cpp
    LayoutReport.cpp
    LdsAccess.cpp
  USES flyc_runtime nlohmann_json::nlohmann_json)
