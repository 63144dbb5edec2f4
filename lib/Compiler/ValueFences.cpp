// Works round two miscompiles in LLVM 22, in which it sees through a value that it should not. A
// fence hides where the value comes from while the folding passes run, and then costs nothing.
#include "Compiler/MachinePasses.h"

#include <llvm/CodeGen/MachineInstrBuilder.h>
#include <llvm/CodeGen/MachineRegisterInfo.h>

namespace flyc {
namespace {

using namespace llvm;

const MCInstrDesc &describe(const MachineBasicBlock &block, unsigned opcode) {
  return block.getParent()->getSubtarget().getInstrInfo()->get(opcode);
}

/// Lanes leave a divergent loop on different trips, so each must take its own copy of a scalar that
/// the loop changes. LLVM would read the scalar afterwards, when it holds the last trip's value.
void fenceLoopResult(MachineBasicBlock &latch, MachineInstr &phi) {
  MachineRegisterInfo &registers = latch.getParent()->getRegInfo();
  const TargetRegisterClass *kind = registers.getRegClass(phi.getOperand(0).getReg());
  if (!registers.getTargetRegisterInfo()->isDivergentRegClass(kind))
    return;
  for (unsigned index = 1; index < phi.getNumOperands(); index += 2) {
    MachineOperand &input = phi.getOperand(index);
    if (phi.getOperand(index + 1).getMBB() != &latch)
      continue;
    const Register fenced = registers.createVirtualRegister(kind);
    BuildMI(latch, latch.getFirstTerminator(), phi.getDebugLoc(),
            describe(latch, TargetOpcode::ARITH_FENCE), fenced)
        .addReg(input.getReg(), {}, input.getSubReg());
    input.setReg(fenced);
    input.setSubReg(0);
  }
}

void fenceLoopResults(MachineBasicBlock &latch, const MachineInstr &loop) {
  for (MachineBasicBlock *next : latch.successors())
    if (next != loop.getOperand(1).getMBB())
      for (MachineInstr &phi : next->phis())
        fenceLoopResult(latch, phi);
}

/// On gfx9 a 16-bit shift clears the upper half, and its users rely on that. LLVM would turn a
/// signed shift by 8 into their operand's byte selector, which extends the sign to all 32 bits.
void fenceSignedShift(MachineInstr &shift) {
  MachineBasicBlock &block = *shift.getParent();
  MachineOperand &result = shift.getOperand(0);
  const Register fenced = result.getReg();
  result.setReg(block.getParent()->getRegInfo().cloneVirtualRegister(fenced));
  BuildMI(block, std::next(shift.getIterator()), shift.getDebugLoc(),
          describe(block, TargetOpcode::ARITH_FENCE), fenced)
      .addReg(result.getReg());
}

} // namespace

void fenceValues(MachineFunction &function) {
  for (MachineBasicBlock &block : function) {
    for (MachineInstr &instruction : block) {
      const StringRef opcode = opcodeName(instruction);
      if (opcode == "SI_LOOP")
        fenceLoopResults(block, instruction);
      else if (opcode == "V_ASHRREV_I16_e32" || opcode == "V_ASHRREV_I16_e64")
        fenceSignedShift(instruction);
    }
  }
}

void removeValueFences(MachineFunction &function) {
  for (MachineBasicBlock &block : function) {
    for (MachineInstr &instruction : block) {
      if (instruction.getOpcode() != TargetOpcode::ARITH_FENCE)
        continue;
      instruction.untieRegOperand(1);
      instruction.setDesc(describe(block, TargetOpcode::COPY));
    }
  }
}

} // namespace flyc
