// The activation functions, on the device, in f32.
#pragma once

#include "flyc/Value.h"
#include "flyc/kernels/Gemm.h"

#include <numbers>

namespace flyc {

inline Value activate(Activation activation, const Value &x) {
  // x / (1 + e^-y), which keeps its relative accuracy where 1 + tanh would cancel.
  auto gate = [&](const Value &y) { return x * reciprocal(exp2(y * -std::numbers::log2e) + 1); };
  switch (activation) {
  case Activation::Relu:
    return select(x < 0, 0.0, x); // Unlike max, this keeps a NaN.
  case Activation::Silu:
    return gate(x);
  case Activation::Gelu:
    return gate(x * fma(x * x, 0.044715, 1) * (2 * 0.7978845608028654));
  case Activation::None:
    break;
  }
  return x;
}

} // namespace flyc
