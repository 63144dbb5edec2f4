find_package(CLI11 2 REQUIRED)

add_executable(flyc_cli
  BenchCommand.cpp
  Clock.cpp
  Commands.cpp
  DoctorCommand.cpp
  Input.cpp
  LayoutCommand.cpp
  ListCommand.cpp
  Main.cpp
  RunCommand.cpp
  RunFindings.cpp
  Terminal.cpp
  TuneCommand.cpp)
set_target_properties(flyc_cli PROPERTIES OUTPUT_NAME flyc)
target_compile_definitions(flyc_cli PRIVATE FLYC_VERSION="${PROJECT_VERSION}"
                                            FLYC_COMPILER=$<BOOL:${FLYC_COMPILER}>)
target_link_libraries(flyc_cli PRIVATE flyc_internal flyc_explain flyc_tune flyc_kernels_host
                                       CLI11::CLI11 nlohmann_json::nlohmann_json)
# The libraries do the work. Optimising the parsing and printing here would only slow the build.
target_compile_options(flyc_cli PRIVATE -O0)

if(FLYC_COMPILER)
  target_sources(flyc_cli PRIVATE
    CacheCommand.cpp
    CheckCommand.cpp
    CompileCommand.cpp
    DiffCommand.cpp
    GateCommand.cpp
    EstimateCommand.cpp
    Statistics.cpp
    StatsCommand.cpp)
  target_link_libraries(flyc_cli PRIVATE flyc_kernels)
  add_dependencies(flyc_cli flyc_hipemu)
endif()
