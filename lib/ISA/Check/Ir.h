// The part of checking that looks at LLVM IR.
#pragma once

#include "ISA/Arch.h"
#include "flyc/Check.h"

#include <memory>

namespace llvm {
class LLVMContext;
class Module;
} // namespace llvm

namespace flyc::isa {

/// Parses and verifies text or bitcode. Text with no debug information gets its own line numbers,
/// so that a finding in the machine code points into the file.
std::unique_ptr<llvm::Module> readIr(std::string_view ir, std::string_view name,
                                     llvm::LLVMContext &context);

/// The GPU that `requested` and the functions' "target-cpu" attributes agree on.
Arch archOf(const llvm::Module &module, std::string_view requested);

/// Adds the undeclared-clobber findings.
void checkInlineAssembly(const llvm::Module &module, Arch arch, CheckReport &report);

} // namespace flyc::isa
