flyc_add_layer(flyc_runtime_core
  SOURCES
    Arena.cpp
    ArenaJoin.cpp
    ArenaLayout.cpp
    Array.cpp
    Artifact.cpp
    Binder.cpp
    CudaDriver.cpp
    CudaLibrary.cpp
    Device.cpp
    ElfNote.cpp
    Estimate.cpp
    Function.cpp
    HipDriver.cpp
    HipLibrary.cpp
    Interleaving.cpp
    InterruptWatch.cpp
    Launcher.cpp
    Plan.cpp
    PlanEncoding.cpp
    PrintBuffer.cpp
    Profile.cpp
    PtxWrapper.cpp
    RawLaunch.cpp
    Stream.cpp)

set(layers flyc_support flyc_runtime_core)
foreach(layer IN ITEMS flyc_layout flyc_target flyc_registry)
  if(TARGET ${layer})
    list(APPEND layers ${layer})
  endif()
endforeach()
flyc_add_shared_library(flyc_runtime LAYERS ${layers})
target_link_libraries(flyc_runtime PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# Its size is limited, and the names of its internal functions would take a tenth of it.
target_link_options(flyc_runtime PRIVATE $<$<CONFIG:Release>:LINKER:--strip-all>)
