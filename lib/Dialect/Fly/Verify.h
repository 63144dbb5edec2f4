// What the verifiers share. Their messages also reach C++ authors, so they speak of the problem
// and not of the IR.
#pragma once

#include "Dialect/Fly/Fly.h"

namespace fly {

template <typename... Args>
LogicalResult reject(Operation *op, fmt::format_string<Args...> format, Args &&...args) {
  return emitError(op->getLoc()) << fmt::format(format, std::forward<Args>(args)...);
}

/// "128x? bf16", for a view, a tile, a vector or a scalar.
std::string describe(Type type);
LogicalResult verifyName(Operation *op, StringRef name);

} // namespace fly
