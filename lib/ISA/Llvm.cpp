// Registers LLVM's AMDGPU target.
#include "ISA/Llvm.h"

#include "Support/Fail.h"

#include <llvm-c/Target.h>
#include <llvm/MC/TargetRegistry.h>

namespace flyc::isa {
namespace {

const llvm::Target &registerTarget() {
  LLVMInitializeAMDGPUTargetInfo();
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
