// Storage, element access and fills of a HostArray.
#include "flyc/HostArray.h"

#include "Support/Elements.h"
#include "Support/Fail.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <new>
#include <random>

namespace flyc {
namespace {

static_assert(std::endian::native == std::endian::little, "elements are stored as the GPU's are");

constexpr uint8_t poisonByte = 0xA5;

struct Range {
  int64_t low;
  uint64_t high;
};

Range integerRange(DType type) {
  const uint64_t ones = type == boolean ? 1 : UINT64_MAX >> (64 - bitWidth(type));
  if (isSignedInteger(type))
    return {-static_cast<int64_t>(ones / 2) - 1, ones / 2};
  return {0, ones};
}

/// `Real` is double, or the far slower long double for a value that only that holds.
template <typename Real>
uint64_t encodeInteger(DType type, Real value, Overflow overflow) {
  const auto [low, high] = integerRange(type);
  const Real rounded = std::rint(value);
  // Unlike `high` itself, the power of two after it is exact as a double.
  if (rounded >= 0 && rounded < static_cast<Real>(high) + 1)
    return static_cast<uint64_t>(rounded);
  if (rounded < 0 && rounded >= static_cast<Real>(low))
    return static_cast<int64_t>(rounded);
  if (std::isnan(value) || overflow != Overflow::Saturate)
    fail("{} cannot hold {}; its range is {} to {}", name(type), value, low, high);
  return rounded < 0 ? low : high;
}

/// Cuts a 64-bit integer to a double, marking lost bits in the last place, so that rounding the
/// result to a narrower float is the same as rounding the integer.
double roundToOdd(long double value) {
  const auto nearest = static_cast<double>(value);
  if (nearest == value || (std::bit_cast<uint64_t>(nearest) & 1) != 0)
    return nearest;
  return std::nextafter(nearest, nearest < value ? INFINITY : -INFINITY);
}

void checkIndex(const HostArray &array, int64_t index) {
  if (index < 0 || index >= array.size())
    fail("element {} is outside {}", index, array.describe());
}

/// Uniform in [0, 1). The standard's distributions differ between libraries; its engines do not.
double unitRandom(std::mt19937_64 &engine) { return static_cast<double>(engine() >> 11) * 0x1p-53; }

} // namespace

std::string describeArray(DType type, const std::vector<int64_t> &shape) {
  return fmt::format("{}[{}]", name(type), fmt::join(shape, ", "));
}

int64_t elementCount(DType type, const std::vector<int64_t> &shape) {
  // Small enough that a count of bits fits too. Zero extents are left out, so strides also fit.
  constexpr int64_t limit = INT64_MAX / 64;
  int64_t count = 1;
  for (int64_t extent : shape) {
    if (extent < 0)
      fail("{} has a negative extent", describeArray(type, shape));
    if (extent > limit / count)
      fail("{} has too many elements", describeArray(type, shape));
    count *= std::max<int64_t>(extent, 1);
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : count;
}

long double exactValue(const HostArray &array, int64_t index) {
  const uint64_t bits = array.bits(index);
  if (isFloat(array.type()))
    return decodeFloat(array.type(), bits);
  if (!isSignedInteger(array.type()))
    return static_cast<long double>(bits);
  const int unused = 64 - bitWidth(array.type());
  return static_cast<long double>(static_cast<int64_t>(bits << unused) >> unused);
}

HostArray::HostArray(DType type, std::vector<int64_t> shape)
    : elementType(type), extents(std::move(shape)), count(elementCount(type, extents)) {
  try {
    storage.resize(byteSize(type, count));
  } catch (const std::bad_alloc &) {
    fail("out of host memory: {} takes {} bytes", describe(), byteSize(type, count));
  }
}

HostArray HostArray::fromBytes(DType type, std::vector<int64_t> shape, const void *data,
                               size_t bytes) {
  const int64_t needed = byteSize(type, elementCount(type, shape));
  if (bytes != static_cast<size_t>(needed))
    fail("{} takes {} bytes, but {} were given", describeArray(type, shape), needed, bytes);
  HostArray array(type, std::move(shape));
  std::copy_n(static_cast<const uint8_t *>(data), bytes, array.data());
  if (bitWidth(type) == 4 && array.count % 2 != 0)
    array.storage.back() &= 0x0F; // The spare nibble must not make equal arrays differ.
  return array;
}

HostArray HostArray::fromValues(DType type, std::vector<int64_t> shape,
                                const std::vector<double> &values) {
  HostArray array(type, std::move(shape));
  if (array.count != std::ssize(values))
    fail("{} holds {} values, but {} were given", array.describe(), array.count, values.size());
  for (int64_t i = 0; i < array.count; ++i)
    array.set(i, values[i]);
  return array;
}

HostArray HostArray::random(DType type, std::vector<int64_t> shape, uint64_t seed) {
  if (type == f4e2m1) // Every code, rather than every interval, is equally likely.
    return fromBytes(type, shape, random(i4, shape, seed).data(),
                     byteSize(type, elementCount(type, shape)));
  if (type == e8m0)
    return random(type, std::move(shape), seed, 0.125, 8);
  if (isFloat(type))
    return random(type, std::move(shape), seed, -1, 1);
  const Range range = integerRange(type);
  return random(type, std::move(shape), seed, std::max(static_cast<double>(range.low), -1000.0),
                std::min(static_cast<double>(range.high), 1000.0));
}

HostArray HostArray::random(DType type, std::vector<int64_t> shape, uint64_t seed, double low,
                            double high) {
  const bool continuous = isFloat(type) && type != e8m0;
  const double first = continuous ? low : std::ceil(type == e8m0 ? std::log2(low) : low);
  const double last = continuous ? high : std::floor(type == e8m0 ? std::log2(high) : high);
  if (!std::isfinite(last - first) || first > last)
    fail("cannot draw {} values from [{}, {}]", name(type), low, high);

  HostArray array(type, std::move(shape));
  std::mt19937_64 engine(seed);
  for (int64_t i = 0; i < array.count; ++i) {
    const double unit = unitRandom(engine);
    const double value = continuous ? std::fma(unit, last - first, first)
                                    : std::min(first + std::floor(unit * (last - first + 1)), last);
    array.set(i, type == e8m0 ? std::exp2(value) : value, Overflow::Saturate);
  }
  return array;
}

HostArray HostArray::poisoned(DType type, std::vector<int64_t> shape) {
  HostArray array(type, std::move(shape));
  array.poison();
  return array;
}

int64_t HostArray::extent(int axis) const {
  if (axis < -rank() || axis >= rank())
    fail("{} has no axis {}", describe(), axis);
  return extents[axis < 0 ? axis + rank() : axis];
}

std::string HostArray::describe() const { return describeArray(elementType, extents); }

int64_t HostArray::indexOf(std::span<const int64_t> coordinate) const {
  auto inside = [](int64_t position, int64_t extent) { return position >= 0 && position < extent; };
  if (!std::ranges::equal(coordinate, extents, inside))
    fail("[{}] is outside {}", fmt::join(coordinate, ", "), describe());
  int64_t index = 0;
  size_t axis = 0;
  for (int64_t position : coordinate)
    index = index * extents[axis++] + position;
  return index;
}

double HostArray::get(int64_t index) const {
  if (isFloat(elementType))
    return decodeFloat(elementType, bits(index));
  return static_cast<double>(exactValue(*this, index));
}

void HostArray::set(int64_t index, double value, Overflow overflow) {
  setBits(index, isFloat(elementType) ? encodeFloat(elementType, value, overflow)
                                      : encodeInteger(elementType, value, overflow));
}

uint64_t HostArray::bits(int64_t index) const {
  checkIndex(*this, index);
  const int width = bitWidth(elementType);
  if (width == 4)
    return storage[index / 2] >> (index % 2 * 4) & 0x0F;
  const uint8_t *element = &storage[index * (width / 8)];
  uint64_t bits = 0;
  for (int byte = 0; byte < width / 8; ++byte)
    bits |= uint64_t{element[byte]} << 8 * byte;
  return bits;
}

void HostArray::setBits(int64_t index, uint64_t bits) {
  checkIndex(*this, index);
  const int width = bitWidth(elementType);
  if (width == 4) {
    const int shift = static_cast<int>(index % 2 * 4);
    uint8_t &pair = storage[index / 2];
    pair = (pair & (0xF0 >> shift)) | (bits & 0x0F) << shift;
    return;
  }
  uint8_t *element = &storage[index * (width / 8)];
  for (int byte = 0; byte < width / 8; ++byte)
    element[byte] = static_cast<uint8_t>(bits >> 8 * byte);
}

void HostArray::fill(double value) {
  if (count == 0)
    return;
  set(0, value);
  const uint64_t pattern = bits(0);
  for (int64_t i = 1; i < count; ++i)
    setBits(i, pattern);
}

void HostArray::poison() {
  if (isFloat(elementType) && elementType != f4e2m1)
    return fill(NAN);
  std::ranges::fill(storage, poisonByte);
  if (bitWidth(elementType) == 4 && count % 2 != 0)
    storage.back() &= 0x0F;
}

HostArray HostArray::converted(DType type, Overflow overflow) const {
  if (type == elementType && overflow == Overflow::NonFinite)
    return *this;
  HostArray result(type, extents);
  const bool wideInteger = elementType == i64 || elementType == u64;
  for (int64_t i = 0; i < count; ++i) {
    if (!wideInteger || type == f64)
      result.set(i, get(i), overflow);
    else if (isFloat(type))
      result.set(i, roundToOdd(exactValue(*this, i)), overflow);
    else
      result.setBits(i, encodeInteger(type, exactValue(*this, i), overflow));
  }
  return result;
}

HostArray HostArray::reshaped(std::vector<int64_t> shape) const {
  if (elementCount(elementType, shape) != count)
    fail("cannot reshape {} to [{}]: the sizes differ", describe(), fmt::join(shape, ", "));
  HostArray result = *this;
  result.extents = std::move(shape);
  return result;
}

HostArray HostArray::reinterpreted(DType type) const {
  std::vector<int64_t> shape = extents;
  if (bitWidth(type) != bitWidth(elementType)) {
    if (shape.empty() || shape.back() * bitWidth(elementType) % bitWidth(type) != 0)
      fail("cannot reinterpret {} as {}: its last axis is not a whole number of them", describe(),
           name(type));
    shape.back() = shape.back() * bitWidth(elementType) / bitWidth(type);
  }
  return fromBytes(type, std::move(shape), data(), storage.size());
}

} // namespace flyc
