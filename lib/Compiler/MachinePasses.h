// Our own passes over LLVM's machine code. LLVM does not install the AMDGPU back end's headers, so
// they know instructions by name.
#pragma once

#include <llvm/CodeGen/MachineFunctionPass.h>
#include <llvm/CodeGen/TargetInstrInfo.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>

namespace flyc {

/// Moves a large accumulator that a loop carries into AGPRs. It needs SSA form.
void pinAccumulators(llvm::MachineFunction &function);
/// Makes each matrix instruction overwrite the accumulator that it is the last to read.
void tieAccumulators(llvm::MachineFunction &function);
/// Gives each wait for a copy (Conversion/Markers.h) the largest count that is safe on every path.
/// It needs the final order of instructions.
void countWaits(llvm::MachineFunction &function);
/// Folds a loop's waits into earlier ones, where what they wait for has long since been issued.
void mergeWaits(llvm::MachineFunction &function);
/// Sets M0 before the matrix instruction that it follows. It must run before hazards get their
/// nops.
void hoistM0(llvm::MachineFunction &function);

inline llvm::StringRef opcodeName(const llvm::MachineInstr &instruction) {
  return instruction.getMF()->getSubtarget().getInstrInfo()->getName(instruction.getOpcode());
}

/// Null if there is no such opcode. It searches, so callers keep what they find.
inline const llvm::MCInstrDesc *findOpcode(const llvm::MachineFunction &function,
                                           llvm::StringRef name) {
  const llvm::TargetInstrInfo &info = *function.getSubtarget().getInstrInfo();
  for (unsigned opcode = 0; opcode < info.getNumOpcodes(); ++opcode)
    if (info.getName(opcode) == name)
      return &info.get(opcode);
  return nullptr;
}

/// Keeps LLVM from moving an s_set_vgpr_msb above the instruction that precedes a barrier.
void pinHighVgprs(llvm::MachineFunction &function);
/// Hides the sources of values that LLVM would fold wrongly, until `removeValueFences`. Both need
/// SSA form.
void fenceValues(llvm::MachineFunction &function);
void removeValueFences(llvm::MachineFunction &function);

} // namespace flyc
