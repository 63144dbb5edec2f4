target_sources(flyc_kernels_host PRIVATE
  Group.cpp
  Host.cpp
  Problem.cpp
  Rank.cpp
  Reference.cpp
  Regions.cpp
  Targets.cpp
  gfx950/Choose.cpp
  gfx950/Memory.cpp)

if(FLYC_COMPILER)
  target_sources(flyc_kernels PRIVATE
    Layer.cpp
    MegaMoe.cpp
    gfx950/Build.cpp
    gfx950/Combine.cpp
    gfx950/Gemm1.cpp
    gfx950/Gemm2.cpp
    gfx950/Planner.cpp
    gfx950/Sender.cpp
    gfx950/Signals.cpp)
endif()
