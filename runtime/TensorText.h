// Tensors as messages show them.
#pragma once

#include "flyc/Runtime.h"

namespace flyc {

/// "[77, 4096]"
inline std::string listText(std::span<const int64_t> numbers) {
  std::string text;
  for (int64_t number : numbers)
    text += (text.empty() ? "" : ", ") + std::to_string(number);
  return "[" + text + "]";
}

/// "bf16[77, 4096]"
inline std::string tensorText(DType type, std::span<const int64_t> shape) {
  return std::string(name(type)) + listText(shape);
}

inline std::string tensorText(const TensorRef &tensor) {
  return tensorText(tensor.type, std::span(tensor.shape).first(tensor.rank));
}

} // namespace flyc
