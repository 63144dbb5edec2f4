// Works round a miscompile in LLVM 22 for gfx1250. Where the instruction after a barrier needs an
// s_set_vgpr_msb, LLVM moves that above the barrier, and by mistake above one more instruction,
// which then names the wrong registers. An empty KILL after the barrier stops the move, and emits
// no code.
#include "Compiler/MachinePasses.h"

#include <llvm/CodeGen/MachineFunction.h>
#include <llvm/CodeGen/MachineInstrBuilder.h>
#include <llvm/CodeGen/TargetInstrInfo.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>

namespace flyc {

void pinHighVgprs(llvm::MachineFunction &function) {
  if (function.getSubtarget().getCPU() != "gfx1250")
    return;
  const llvm::TargetInstrInfo &info = *function.getSubtarget().getInstrInfo();
  for (llvm::MachineBasicBlock &block : function)
    for (auto at = block.begin(); at != block.end(); ++at)
      if (info.getName(at->getOpcode()).contains("BARRIER") && !at->isMetaInstruction())
        llvm::BuildMI(block, std::next(at), at->getDebugLoc(), info.get(llvm::TargetOpcode::KILL));
}

} // namespace flyc
