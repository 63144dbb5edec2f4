# What surrounds the pipeline: caches, plugins, headers and comgr. It includes no MLIR.
flyc_add_layer(flyc_jit
  SOURCES
    Comgr.cpp
    Digest.cpp
    DiskCache.cpp
    Header.cpp
    HostCache.cpp
    HostCompiler.cpp
    Includes.cpp
    Jit.cpp
    MemoryCache.cpp
    Plugin.cpp
  USES flyc_llvm Threads::Threads ${CMAKE_DL_LIBS})

# From LLVM IR to a code object.
flyc_add_layer(flyc_backend
  SOURCES
    Accumulators.cpp
    CheckIr.cpp
    CodeGen.cpp
    CodeGenPasses.cpp
    CountWaits.cpp
    HoistM0.cpp
    Link.cpp
    MergeWaits.cpp
    PinHighVgprs.cpp
    ScalarClamps.cpp
    ValueFences.cpp
    ScreenText.cpp
  USES flyc_llvm lldELF lldCommon Threads::Threads)

flyc_add_layer(flyc_pipeline
  SOURCES
    Pipeline.cpp
    Program.cpp
  USES flyc_dialect MLIRAsmParser MLIRBuiltinToLLVMIRTranslation MLIRLLVMToLLVMIRTranslation
       MLIRROCDLToLLVMIRTranslation MLIRTargetLLVMIRExport)
target_precompile_headers(flyc_pipeline REUSE_FROM flyc_dialect)

flyc_add_shared_library(flyc
  LAYERS flyc_isa flyc_check flyc_dialect flyc_conversion flyc_builder flyc_backend flyc_pipeline
         flyc_jit
  USES flyc_runtime)
target_link_options(flyc PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/Hidden.map)
