# What `flyc tune`, `bench` and `gate` do with ready artifacts. Only the command links it.
flyc_add_layer(flyc_tune
  SOURCES
    CandidateFolder.cpp
    Contender.cpp
    DeviceMeter.cpp
    Goldens.cpp
    Idle.cpp
    Journal.cpp
    ModelMeter.cpp
    RecordedRounds.cpp
    Rounds.cpp
    Search.cpp
    Sweep.cpp
    TableFile.cpp
    Verify.cpp
    Workbench.cpp
  USES flyc_runtime ${CMAKE_DL_LIBS})
# The device and the runtime do the work. Optimising this would only slow the build.
target_compile_options(flyc_tune PRIVATE -O0)
