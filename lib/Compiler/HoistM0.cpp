// A DMA to LDS takes its address from M0, and may not directly follow the move that sets it. LLVM
// puts a nop between them. A matrix instruction does as well, and has to be issued anyway.
#include "Compiler/MachinePasses.h"

#include <llvm/CodeGen/TargetRegisterInfo.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>

namespace flyc {

void hoistM0(llvm::MachineFunction &function) {
  const llvm::TargetRegisterInfo &registers = *function.getSubtarget().getRegisterInfo();
  auto setsM0 = [&](const llvm::MachineInstr &instruction) {
    return opcodeName(instruction) == "S_MOV_B32" &&
           llvm::StringRef(registers.getName(instruction.getOperand(0).getReg())) == "M0";
  };
  for (llvm::MachineBasicBlock &block : function) {
    llvm::MachineInstr *previous = nullptr;
    for (llvm::MachineInstr &instruction : llvm::make_early_inc_range(block)) {
      if (previous && setsM0(instruction) && opcodeName(*previous).starts_with("V_MFMA"))
        instruction.moveBefore(previous);
      else if (!instruction.isMetaInstruction())
        previous = &instruction;
    }
  }
}

} // namespace flyc
