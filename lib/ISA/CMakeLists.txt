flyc_add_layer(flyc_isa
  SOURCES
    Arch.cpp
    Classify.cpp
    CodeObject.cpp
    Decoder.cpp
    Instruction.cpp
    LineTable.cpp
    Llvm.cpp
    McTarget.cpp
    Metadata.cpp
    Syntax.cpp
  USES flyc_llvm)

# Apart from flyc_isa, so that the emulator holds none of it.
flyc_add_layer(flyc_check
  SOURCES
    Assembler.cpp
    Assembly.cpp
    Check/Bounds.cpp
    Check/Check.cpp
    Check/Clobbers.cpp
    Check/Conditions.cpp
    Check/Counters.cpp
    Check/Disassemble.cpp
    Check/Function.cpp
    Check/Hazards.cpp
    Check/InFlight.cpp
    Check/Ir.cpp
    Check/Loops.cpp
    Check/Padding.cpp
    Check/Paths.cpp
    Check/Prefetch.cpp
    Check/Resources.cpp
    Check/Stats.cpp
    Check/WaitStates.cpp
    Check/Waits.cpp
    Recovery.cpp
  USES flyc_isa)
