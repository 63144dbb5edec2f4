// The header of a .npy file: a Python dictionary, as text.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace flyc {

struct NpyHeader {
  /// Byte order, kind and width, such as "<f4".
  std::string item;
  /// Set if the items are records, which may have only this one field.
  std::string field;
  bool fortranOrder = false;
  std::vector<int64_t> shape;

  static NpyHeader parse(std::string_view text);
  std::string str() const;
};

} // namespace flyc
