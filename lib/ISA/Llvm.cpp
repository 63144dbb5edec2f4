// Registers LLVM's AMDGPU target.
#include "ISA/Llvm.h"

#include "Support/Fail.h"

#include <llvm-c/Target.h>
#include <llvm/MC/TargetRegistry.h>

namespace flyc::isa {
namespace {

/// LLVM's list of targets has no lock, and the compiler and the emulator share it. The loader takes
/// one library at a time.
[[gnu::constructor]] void listTarget() { LLVMInitializeAMDGPUTargetInfo(); }

const llvm::Target &registerTarget() {
  listTarget();
  LLVMInitializeAMDGPUTarget();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUAsmPrinter();
  LLVMInitializeAMDGPUAsmParser();
  LLVMInitializeAMDGPUDisassembler();
  std::string error;
  const llvm::Target *target =
      llvm::TargetRegistry::lookupTarget(llvm::Triple(amdgpuTriple), error);
  if (!target)
    fail("this LLVM has no AMDGPU target: {}", error);
  return *target;
}

} // namespace

const llvm::Target &amdgpuTarget() {
  static const llvm::Target &target = registerTarget();
  return target;
}

} // namespace flyc::isa
