# What surrounds the pipeline: caches, plugins, headers and comgr. It includes no MLIR.
flyc_add_layer(flyc_jit
  SOURCES
    Comgr.cpp
    Digest.cpp
    DiskCache.cpp
    Header.cpp
    HostCompiler.cpp
    Jit.cpp
    MemoryCache.cpp
    Plugin.cpp
  USES flyc_llvm Threads::Threads ${CMAKE_DL_LIBS})
