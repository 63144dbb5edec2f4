// LLVM's machine-code tables for one GPU, shared by the decoder and the assembler.
#pragma once

#include "ISA/Arch.h"

#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCRegisterInfo.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/MCTargetOptions.h>

#include <memory>

namespace flyc::isa {

struct McTarget {
  /// `features` is in LLVM's "+a,+b" form.
  McTarget(Arch arch, unsigned waveSize, std::string features);

  llvm::MCTargetOptions options;
  std::unique_ptr<llvm::MCRegisterInfo> registers;
  std::unique_ptr<llvm::MCAsmInfo> asmInfo;
  std::unique_ptr<llvm::MCInstrInfo> instructions;
  std::unique_ptr<llvm::MCSubtargetInfo> subtarget;
};

} // namespace flyc::isa
