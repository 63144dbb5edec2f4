#include "flyc/DType.h"

#include <array>

namespace flyc {
namespace {

enum class Kind { Boolean, Signed, Unsigned, Float };

struct Row {
  std::string_view name;
  int bits;
  Kind kind;
};

// In the order of the enumeration.
constexpr std::array<Row, static_cast<size_t>(f64) + 1> rows{{
    {"boolean", 8, Kind::Boolean}, {"i4", 4, Kind::Signed},        {"i8", 8, Kind::Signed},
    {"i16", 16, Kind::Signed},     {"i32", 32, Kind::Signed},      {"i64", 64, Kind::Signed},
    {"u8", 8, Kind::Unsigned},     {"u16", 16, Kind::Unsigned},    {"u32", 32, Kind::Unsigned},
    {"u64", 64, Kind::Unsigned},   {"f4e2m1", 4, Kind::Float},     {"f8e4m3", 8, Kind::Float},
    {"f8e5m2", 8, Kind::Float},    {"f8e4m3fnuz", 8, Kind::Float}, {"f8e5m2fnuz", 8, Kind::Float},
    {"e8m0", 8, Kind::Float},      {"f16", 16, Kind::Float},       {"bf16", 16, Kind::Float},
    {"f32", 32, Kind::Float},      {"f64", 64, Kind::Float},
}};

const Row &rowOf(DType type) { return rows.at(static_cast<size_t>(type)); }

} // namespace

std::string_view name(DType type) { return rowOf(type).name; }

std::optional<DType> parseDType(std::string_view name) {
  for (size_t i = 0; i < rows.size(); ++i)
    if (rows[i].name == name)
      return static_cast<DType>(i);
  return std::nullopt;
}

int bitWidth(DType type) { return rowOf(type).bits; }

int64_t byteSize(DType type, int64_t count) {
  const int bits = bitWidth(type);
  return bits < 8 ? (count + 1) / 2 : count * (bits / 8);
}

bool isFloat(DType type) { return rowOf(type).kind == Kind::Float; }
bool isSignedInteger(DType type) { return rowOf(type).kind == Kind::Signed; }
bool isUnsignedInteger(DType type) { return rowOf(type).kind == Kind::Unsigned; }
bool isInteger(DType type) { return isSignedInteger(type) || isUnsignedInteger(type); }

} // namespace flyc
