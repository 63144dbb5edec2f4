// Element types. A type is data, not a template argument: `DType t = bf16; bitWidth(t) == 16`.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#pragma GCC visibility push(default)
namespace flyc {

/// Four-bit elements are packed two to a byte, the even one in the low nibble. The `fnuz` floats
/// are gfx942's fp8; the plain ones are OCP's, which every other target uses.
enum class DType : uint8_t {
  boolean,
  i4,
  i8,
  i16,
  i32,
  i64,
  u8,
  u16,
  u32,
  u64,
  f4e2m1,
  f8e4m3,
  f8e5m2,
  f8e4m3fnuz,
  f8e5m2fnuz,
  e8m0,
  f16,
  bf16,
  f32,
  f64,
};
using enum DType;

/// The name as it is spelled above.
std::string_view name(DType type);
std::optional<DType> parseDType(std::string_view name);

/// Bits in memory. A boolean takes a byte.
int bitWidth(DType type);
/// The bytes that `count` packed elements take, rounded up.
int64_t byteSize(DType type, int64_t count);

bool isFloat(DType type);
bool isSignedInteger(DType type);
bool isUnsignedInteger(DType type);
bool isInteger(DType type);

} // namespace flyc
#pragma GCC visibility pop
