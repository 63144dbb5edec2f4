// Works round a miscompile in LLVM 22. Lanes leave a divergent loop on different trips, so each
// must take its own copy of a scalar that the loop changes. LLVM makes that copy inside the loop,
// but may then see through it and read the scalar afterwards, when it holds only the last trip's
// value.
#include "Compiler/MachinePasses.h"

#include <llvm/CodeGen/MachineInstrBuilder.h>
#include <llvm/CodeGen/MachineRegisterInfo.h>

namespace flyc {
namespace {

using namespace llvm;

void fenceInputsFrom(MachineBasicBlock &latch, MachineInstr &phi) {
  MachineFunction &function = *latch.getParent();
  MachineRegisterInfo &registers = function.getRegInfo();
  const TargetRegisterClass *kind = registers.getRegClass(phi.getOperand(0).getReg());
  if (!function.getSubtarget().getRegisterInfo()->isDivergentRegClass(kind))
    return;
  const MCInstrDesc &fence = function.getSubtarget().getInstrInfo()->get(TargetOpcode::ARITH_FENCE);
  for (unsigned index = 1; index < phi.getNumOperands(); index += 2) {
    MachineOperand &input = phi.getOperand(index);
    if (phi.getOperand(index + 1).getMBB() != &latch)
      continue;
    const Register fenced = registers.createVirtualRegister(kind);
    BuildMI(latch, latch.getFirstTerminator(), phi.getDebugLoc(), fence, fenced)
        .addReg(input.getReg(), {}, input.getSubReg());
    input.setReg(fenced);
    input.setSubReg(0);
  }
}

} // namespace

void fenceLoopExits(MachineFunction &function) {
  for (MachineBasicBlock &latch : function) {
    const auto loop = latch.getFirstTerminator();
    if (loop == latch.end() || opcodeName(*loop) != "SI_LOOP")
      continue;
    for (MachineBasicBlock *next : latch.successors())
      if (next != loop->getOperand(1).getMBB())
        for (MachineInstr &phi : next->phis())
          fenceInputsFrom(latch, phi);
  }
}

void openLoopExits(MachineFunction &function) {
  for (MachineBasicBlock &block : function) {
    for (MachineInstr &instruction : block) {
      if (instruction.getOpcode() != TargetOpcode::ARITH_FENCE)
        continue;
      instruction.untieRegOperand(1);
      instruction.setDesc(function.getSubtarget().getInstrInfo()->get(TargetOpcode::COPY));
    }
  }
}

} // namespace flyc
