// Creates LLVM's machine-code tables.
#include "ISA/McTarget.h"

#include "ISA/Llvm.h"
#include "Support/Fail.h"

#include <llvm/MC/TargetRegistry.h>

namespace flyc::isa {

McTarget::McTarget(Arch arch, unsigned waveSize, std::string features) {
  if (waveSize == 0)
    waveSize = defaultWaveSize(arch);
  if (waveSize != defaultWaveSize(arch) && (arch != Arch::Gfx1201 || waveSize != 64))
    fail("{} has no waves of {} lanes", archName(arch), waveSize);
  features += fmt::format("{}+wavefrontsize{}", features.empty() ? "" : ",", waveSize);

  const llvm::Target &target = amdgpuTarget();
  llvm::Triple triple(amdgpuTriple);
  registers.reset(target.createMCRegInfo(triple));
  asmInfo.reset(target.createMCAsmInfo(*registers, triple, options));
  instructions.reset(target.createMCInstrInfo());
  subtarget.reset(target.createMCSubtargetInfo(triple, archName(arch), features));
}

} // namespace flyc::isa
