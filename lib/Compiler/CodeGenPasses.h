// LLVM's code generation pipeline, with our own passes put in and the harmful ones left out.
#pragma once

#include "Compiler/CodeGen.h"

#include <llvm/IR/LegacyPassManager.h>

namespace flyc {

class CodeGenPasses : public llvm::legacy::PassManager {
public:
  explicit CodeGenPasses(Source source) : source(source) {}
  void add(llvm::Pass *pass) override;

private:
  Source source;
};

/// Keeps a clamp of a value that all lanes share in the scalar unit.
llvm::Pass *createScalarClampsPass();

} // namespace flyc
