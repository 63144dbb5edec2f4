// The one-time set-up of LLVM's AMDGPU target.
#pragma once

namespace llvm {
class Target;
} // namespace llvm

namespace flyc::isa {

inline constexpr const char *amdgpuTriple = "amdgcn-amd-amdhsa";

/// Registers the code generator, assembler and disassembler on first use. Thread-safe.
const llvm::Target &amdgpuTarget();

} // namespace flyc::isa
