# What `flyc layout` does. Only the command links it.
flyc_add_layer(flyc_explain
  SOURCES
    Call.cpp
    Explain.cpp
    Expression.cpp
    Figure.cpp
    Functions.cpp
    LayoutReport.cpp
  USES flyc_runtime nlohmann_json::nlohmann_json)
