// The functions that an epilogue can apply: `ref::activate(Activation::Relu, -2) == 0`.
#pragma once

#pragma GCC visibility push(default)
namespace flyc {

enum class Activation {
  None,
  /// max(x, 0)
  Relu,
  /// x / (1 + exp(-x))
  Silu,
  /// x/2 * (1 + tanh(sqrt(2/pi) * (x + 0.044715 x^3)))
  Gelu,
};

} // namespace flyc
#pragma GCC visibility pop
