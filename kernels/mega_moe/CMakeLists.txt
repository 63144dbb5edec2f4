target_sources(flyc_kernels_host PRIVATE
  AllRanks.cpp
  Group.cpp
  Host.cpp
  Problem.cpp
  Rank.cpp
  Reference.cpp
  Regions.cpp
  Targets.cpp
  gfx950/Choose.cpp
  gfx950/Memory.cpp
  gfx1250/Choose.cpp
  gfx1250/Memory.cpp
  gfx1250/MoriDispatch.cpp
  gfx1250/MoriLibrary.cpp)
target_link_libraries(flyc_kernels_host PRIVATE ${CMAKE_DL_LIBS})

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
    gfx950/Signals.cpp
    gfx1250/Build.cpp
    gfx1250/Combine.cpp
    gfx1250/Dispatch.cpp
    gfx1250/Experts.cpp
    gfx1250/Prepare.cpp)
endif()
