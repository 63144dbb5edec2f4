flyc_add_layer(flyc_isa
  SOURCES
    Arch.cpp
    CodeObject.cpp
    Decoder.cpp
    Instruction.cpp
    LineTable.cpp
    Llvm.cpp
    McTarget.cpp
    Metadata.cpp
    Syntax.cpp
  USES flyc_llvm)
