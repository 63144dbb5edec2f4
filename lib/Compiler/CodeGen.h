// From LLVM IR to a relocatable AMDGPU object, or to PTX.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace llvm {
class LLVMContext;
class Module;
} // namespace llvm

namespace flyc {

/// A module and the context that it lives in.
struct LlvmUnit {
  std::unique_ptr<llvm::LLVMContext> context;
  std::unique_ptr<llvm::Module> module;
};

/// Sets the module's target, and runs the few passes that the lowering's output still needs.
void optimize(llvm::Module &module, std::string_view arch);

enum class Source {
  /// Our own lowering, which has already placed its arithmetic.
  Lowering,
  /// Any other IR. It gets all of LLVM's usual passes.
  Foreign,
};

/// Whatever goes wrong inside LLVM, a crash included, becomes a flyc::Error.
std::vector<std::byte> generateObject(LlvmUnit unit, std::string_view arch, Source source);
/// The same code, as text for the assembler. For sm_90 that is PTX, and there is no object.
std::string generateAssembly(LlvmUnit unit, std::string_view arch, Source source);

} // namespace flyc
