find_package(CLI11 2 REQUIRED)

add_executable(flyc_cli
  Commands.cpp
  LayoutCommand.cpp
  Main.cpp
  Terminal.cpp)
set_target_properties(flyc_cli PROPERTIES OUTPUT_NAME flyc)
target_compile_definitions(flyc_cli PRIVATE FLYC_VERSION="${PROJECT_VERSION}"
                                            FLYC_COMPILER=$<BOOL:${FLYC_COMPILER}>)
target_link_libraries(flyc_cli PRIVATE flyc_internal flyc_explain flyc_runtime CLI11::CLI11
                                       nlohmann_json::nlohmann_json)
# Optimising the argument parser takes far longer than it could ever save.
set_source_files_properties(Main.cpp PROPERTIES COMPILE_OPTIONS -O0)

if(FLYC_COMPILER)
  target_sources(flyc_cli PRIVATE CheckCommand.cpp DiffCommand.cpp Statistics.cpp StatsCommand.cpp)
  target_link_libraries(flyc_cli PRIVATE flyc)
endif()
