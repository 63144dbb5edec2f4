// Runs a kernel's source and returns what it recorded.
#pragma once

#include "Dialect/Fly/Fly.h"
#include "flyc/Builder.h"

namespace flyc {

/// Adds one verified fly.program to `module`.
void record(mlir::ModuleOp module, std::string_view name,
            const std::function<void(Kernel &)> &source, const Target &target);

} // namespace flyc
