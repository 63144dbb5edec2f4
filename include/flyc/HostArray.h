// A dense, row-major tensor in host memory, of any element type; comparing two; .npy files:
//
//   HostArray x = HostArray::random(f32, {77, 192}, /*seed=*/1);
//   HostArray y = x.converted(bf16);
//   Comparison result = compare(y, x, {.ulps = 0.5});
//   if (!result.ok())
//     std::puts(result.str().c_str());
#pragma once

#include "flyc/DType.h"
#include "flyc/Floats.h"

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#pragma GCC visibility push(default)
namespace flyc {

/// The element type that a C++ arithmetic type stands for.
template <typename T>
constexpr DType dtypeOf() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8, "no DType stands for this type");
  if (std::is_same_v<T, bool>)
    return boolean;
  if (std::is_floating_point_v<T>)
    return sizeof(T) == 4 ? f32 : f64;
  if (std::is_signed_v<T>)
    return sizeof(T) == 1 ? i8 : sizeof(T) == 2 ? i16 : sizeof(T) == 4 ? i32 : i64;
  return sizeof(T) == 1 ? u8 : sizeof(T) == 2 ? u16 : sizeof(T) == 4 ? u32 : u64;
}

/// Owns its bytes; a copy is a deep copy. Shapes and indices count elements, four-bit ones too,
/// and every access is checked.
class HostArray {
public:
  /// No elements: f32 of shape {0}.
  HostArray() = default;
  /// Every bit is zero. An empty shape holds one element.
  HostArray(DType type, std::vector<int64_t> shape);

  /// Copies `bytes` bytes of packed elements, which must be all that the shape holds.
  static HostArray fromBytes(DType type, std::vector<int64_t> shape, const void *data,
                             size_t bytes);
  /// Stores each value as `set` does.
  static HostArray fromValues(DType type, std::vector<int64_t> shape,
                              const std::vector<double> &values);
  template <typename T>
  static HostArray from(const std::vector<T> &values, std::vector<int64_t> shape) {
    return fromBytes(dtypeOf<T>(), std::move(shape), values.data(), values.size() * sizeof(T));
  }
  template <typename T>
  static HostArray from(const std::vector<T> &values) {
    return from(values, {static_cast<int64_t>(values.size())});
  }

  /// The same values for a seed on every machine. Floats lie in [-1, 1], e8m0 in [1/8, 8] and wide
  /// integers within 1000 of zero; f4e2m1 and integers of 8 bits or less take every code.
  static HostArray random(DType type, std::vector<int64_t> shape, uint64_t seed);
  /// Uniform in [low, high], then rounded to the type. For e8m0 the exponent is uniform.
  static HostArray random(DType type, std::vector<int64_t> shape, uint64_t seed, double low,
                          double high);
  /// See `poison`.
  static HostArray poisoned(DType type, std::vector<int64_t> shape);

  DType type() const { return elementType; }
  const std::vector<int64_t> &shape() const { return extents; }
  int rank() const { return static_cast<int>(extents.size()); }
  /// A negative axis counts from the last.
  int64_t extent(int axis) const;
  /// The number of elements.
  int64_t size() const { return count; }
  /// Such as "bf16[77, 192]".
  std::string describe() const;

  uint8_t *data() { return storage.data(); }
  const uint8_t *data() const { return storage.data(); }
  std::span<uint8_t> bytes() { return storage; }
  std::span<const uint8_t> bytes() const { return storage; }

  /// The row-major index of a coordinate.
  int64_t indexOf(std::span<const int64_t> coordinate) const;
  int64_t indexOf(std::initializer_list<int64_t> coordinate) const {
    return indexOf(std::span(coordinate));
  }
  double get(int64_t index) const;
  double at(std::span<const int64_t> coordinate) const { return get(indexOf(coordinate)); }
  double at(std::initializer_list<int64_t> coordinate) const { return get(indexOf(coordinate)); }
  /// Rounds to nearest even. An integer out of range is an error unless it is to saturate, and NaN
  /// is always one.
  void set(int64_t index, double value, Overflow overflow = Overflow::NonFinite);
  void set(std::initializer_list<int64_t> coordinate, double value,
           Overflow overflow = Overflow::NonFinite) {
    set(indexOf(coordinate), value, overflow);
  }
  /// The element's bits, with zeros above them.
  uint64_t bits(int64_t index) const;
  /// Keeps as many low bits as an element has.
  void setBits(int64_t index, uint64_t bits);

  void fill(double value);
  /// Marks every element as unwritten: NaN where the type has one, else the byte 0xA5.
  void poison();

  /// The same values in another type, stored as `set` does. 64-bit integers convert exactly.
  HostArray converted(DType type, Overflow overflow = Overflow::NonFinite) const;
  /// The same elements under another shape of equal size.
  HostArray reshaped(std::vector<int64_t> shape) const;
  /// The same bytes as another type; the last extent changes with the element width.
  HostArray reinterpreted(DType type) const;

  /// The values, converted to T.
  template <typename T>
  std::vector<T> toVector() const {
    std::vector<T> values(count);
    if (count > 0)
      std::memcpy(values.data(), converted(dtypeOf<T>()).data(), count * sizeof(T));
    return values;
  }

  /// The same type, shape and bytes.
  bool operator==(const HostArray &) const = default;

private:
  DType elementType = f32;
  std::vector<int64_t> extents = {0};
  int64_t count = 0;
  std::vector<uint8_t> storage;
};

/// An element passes if |actual - expected| <= absolute + relative * |expected| + ulps * u, where u
/// is the spacing of the actual array's type at the expected value (1 for integers).
struct Tolerance {
  double absolute = 0;
  double relative = 0;
  double ulps = 0;
};

struct Comparison {
  struct Mismatch {
    std::vector<int64_t> coordinate;
    double actual = 0;
    double expected = 0;
  };

  int64_t elements = 0;
  int64_t mismatches = 0;
  /// Over all elements. Infinite where a NaN or an infinity is not matched.
  double maxAbsoluteError = 0;
  /// As above, over the elements that are not expected to be zero.
  double maxRelativeError = 0;
  /// Set when there are mismatches.
  Mismatch first;

  bool ok() const { return mismatches == 0; }
  /// One line for a person.
  std::string str() const;
};

/// Compares every element by value. The types may differ, but other shapes are an error. NaN
/// matches only NaN, an infinity only itself, and the two zeros each other.
Comparison compare(const HostArray &actual, const HostArray &expected, Tolerance tolerance = {});

/// Reads a .npy file of format version 1 to 3, in either byte order and either axis order. Values
/// are never converted: a file of another type than `expected` is an error.
///
/// NumPy has no name for bf16, the fp8s, e8m0, f4e2m1 or i4. They are read from
/// - what `writeNpy` writes;
/// - what ml_dtypes writes, which is untyped: one element an item, even of four bits;
/// - uint16 (bf16) or uint8 holding the bits, with four-bit elements packed in pairs, the even one
///   in the low nibble, so that the result's last extent is twice the file's.
/// The last two need `expected`, but for ml_dtypes' bfloat16 and float8_e5m2, which can be told.
HostArray readNpy(const std::string &path, std::optional<DType> expected = std::nullopt);

/// A type that NumPy lacks goes as a record whose one field has the type's name and holds one
/// element's bits: `[('f8e4m3fnuz', '|u1')]`. So a file cannot be taken for another fp8.
void writeNpy(const std::string &path, const HostArray &array);

} // namespace flyc
#pragma GCC visibility pop
