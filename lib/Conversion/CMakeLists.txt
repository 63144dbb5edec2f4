flyc_add_layer(flyc_conversion
  SOURCES
    Assembly.cpp
    BufferTile.cpp
    Copies.cpp
    Distribute.cpp
    Elementwise.cpp
    Emitter.cpp
    Geometry.cpp
    Indexed.cpp
    Interleave.cpp
    Lanes.cpp
    Lowering.cpp
    Matrix.cpp
    Memory.cpp
    NarrowFloats.cpp
    Outline.cpp
    Pipeline.cpp
    Registers.cpp
    Signature.cpp
    StageCopies.cpp
    Synchronise.cpp
    TensorDma.cpp
    TileAccess.cpp
    Tiles.cpp
    ToLlvm.cpp
  USES flyc_dialect MLIRArithToLLVM MLIRControlFlowToLLVM MLIRMathToLLVM MLIRSCFToControlFlow)
target_precompile_headers(flyc_conversion REUSE_FROM flyc_dialect)
