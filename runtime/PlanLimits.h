// The sizes that a valid plan stays within, so that a launch can keep its state on the stack.
#pragma once

#include "Support/Rounding.h"
#include "flyc/Plan.h"

namespace flyc {

inline constexpr int maxParameters = 64;
inline constexpr int maxDimensions = 64;
inline constexpr int maxSteps = 256;
inline constexpr int maxKernelArgumentBytes = 4096;
inline constexpr int maxThreads = 1024;
/// Beyond any memory, and small enough that sums and bit counts of spans cannot overflow.
inline constexpr int64_t maxTensorElements = int64_t{1} << 48;

inline bool isTensor(const Parameter &parameter) {
  return parameter.kind != Parameter::Kind::Scalar;
}

/// Whether formulas may refer to it.
inline bool isIntegerScalar(const Parameter &parameter) {
  return !isTensor(parameter) && !isFloat(parameter.type);
}

/// The name under which formulas refer to a stride.
inline std::string strideName(const Parameter &parameter, size_t axis) {
  return parameter.name + ".stride" + std::to_string(axis);
}

/// The size of `argument`, which is also its alignment.
int sizeOf(const KernelArgument &argument, const Plan &plan);

/// "f32[M, K / 32]", or "f32" for a scalar.
std::string typeText(const Parameter &parameter);

} // namespace flyc
