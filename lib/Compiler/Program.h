// What a Program holds.
#pragma once

#include "Dialect/Fly/Fly.h"
#include "flyc/Jit.h"

#include <mutex>

namespace flyc {

struct Program::State {
  State();

  std::string name;
  std::string arch;
  std::string configuration;
  /// The context is built without MLIR's own locks, which cost time on every operation.
  mutable std::mutex mutex;
  mutable mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  mlir::OwningOpRef<mlir::ModuleOp> module;
};

/// The module's only fly.program.
fly::ProgramOp programIn(mlir::ModuleOp module);

} // namespace flyc
