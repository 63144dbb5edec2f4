// One encoder and one decoder, driven by a table of float formats.
#include "flyc/Floats.h"

#include "Support/Fail.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

namespace flyc {
namespace {

/// Which codes are not finite numbers.
enum class Specials {
  None,
  /// The top exponent: infinity with a zero mantissa, else NaN.
  Ieee,
  /// The largest magnitude is NaN.
  TopIsNan,
  /// The code of negative zero is NaN.
  MinusZeroIsNan,
};

struct Format {
  int exponentBits;
  int mantissaBits;
  int bias;
  Specials specials;
  /// No sign bit, no zero and no subnormals.
  bool powersOfTwoOnly = false;

  uint64_t signBit() const { return uint64_t{1} << (exponentBits + mantissaBits); }
  uint64_t implicitOne() const { return uint64_t{1} << mantissaBits; }
  uint64_t magnitudeMask() const { return signBit() - 1; }
  uint64_t infinity() const { return signBit() - implicitOne(); }
  /// The exponent field of the smallest normal number.
  int firstNormalField() const { return powersOfTwoOnly ? 0 : 1; }
  int minExponent() const { return firstNormalField() - bias; }

  uint64_t largest() const {
    if (specials == Specials::Ieee)
      return infinity() - 1;
    return specials == Specials::TopIsNan ? magnitudeMask() - 1 : magnitudeMask();
  }

  uint64_t nan(uint64_t sign) const {
    switch (specials) {
    case Specials::Ieee:
      return sign | infinity() | implicitOne() / 2;
    case Specials::TopIsNan:
      return sign | magnitudeMask();
    case Specials::MinusZeroIsNan:
      return signBit();
    case Specials::None:
      break;
    }
    return 0;
  }
};

// In the order of the enumeration, from f4e2m1.
constexpr std::array<Format, static_cast<size_t>(f64) - static_cast<size_t>(f4e2m1) + 1> formats{{
    {2, 1, 1, Specials::None},             // f4e2m1
    {4, 3, 7, Specials::TopIsNan},         // f8e4m3
    {5, 2, 15, Specials::Ieee},            // f8e5m2
    {4, 3, 8, Specials::MinusZeroIsNan},   // f8e4m3fnuz
    {5, 2, 16, Specials::MinusZeroIsNan},  // f8e5m2fnuz
    {8, 0, 127, Specials::TopIsNan, true}, // e8m0
    {5, 10, 15, Specials::Ieee},           // f16
    {8, 7, 127, Specials::Ieee},           // bf16
    {8, 23, 127, Specials::Ieee},          // f32
    {11, 52, 1023, Specials::Ieee},        // f64
}};
constexpr const Format &doubleFormat = formats.back();

const Format &formatOf(DType type) {
  if (type < f4e2m1)
    fail("{} is not a float type", name(type));
  return formats.at(static_cast<size_t>(type) - static_cast<size_t>(f4e2m1));
}

/// A finite magnitude: significand * 2^(exponent - mantissaBits).
struct Parts {
  uint64_t significand;
  int exponent;
};

Parts split(const Format &format, uint64_t magnitude) {
  const int field = static_cast<int>(magnitude >> format.mantissaBits);
  const uint64_t mantissa = magnitude & (format.implicitOne() - 1);
  if (field < format.firstNormalField())
    return {mantissa, format.minExponent()};
  return {mantissa | format.implicitOne(), field - format.bias};
}

uint64_t shiftRightToNearestEven(uint64_t value, int shift) {
  if (shift == 0)
    return value;
  if (shift >= 64)
    return 0;
  const uint64_t justUnderHalf = (uint64_t{1} << (shift - 1)) - 1;
  return (value + justUnderHalf + (value >> shift & 1)) >> shift;
}

/// The nearest magnitude if the exponent field had no upper limit.
uint64_t roundMagnitude(const Format &format, double value) {
  const Parts exact = split(doubleFormat, std::bit_cast<uint64_t>(std::fabs(value)));
  const int exponent = std::max(exact.exponent, format.minExponent());
  const int dropped = doubleFormat.mantissaBits - format.mantissaBits + exponent - exact.exponent;
  const uint64_t significand = shiftRightToNearestEven(exact.significand, dropped);
  // Adding, rather than masking, lets a significand that rounded up carry into the exponent.
  const uint64_t sum = static_cast<uint64_t>(exponent + format.bias) * format.implicitOne();
  return std::max(sum + significand, format.implicitOne()) - format.implicitOne();
}

double powerOfTwo(int exponent) {
  if (exponent < doubleFormat.minExponent())
    return std::ldexp(1.0, exponent);
  const int field = exponent + doubleFormat.bias;
  return std::bit_cast<double>(static_cast<uint64_t>(field) << doubleFormat.mantissaBits);
}

} // namespace

double decodeFloat(DType type, uint64_t bits) {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  const Format &format = formatOf(type);
  const uint64_t magnitude = bits & format.magnitudeMask();
  const bool negative = !format.powersOfTwoOnly && (bits & format.signBit()) != 0;
  const double sign = negative ? -1.0 : 1.0;

  if (format.specials == Specials::MinusZeroIsNan && negative && magnitude == 0)
    return nan;
  if (format.specials == Specials::Ieee && magnitude == format.infinity())
    return sign * std::numeric_limits<double>::infinity();
  if (magnitude > format.largest())
    return std::copysign(nan, sign);
  const Parts parts = split(format, magnitude);
  return sign * static_cast<double>(parts.significand) *
         powerOfTwo(parts.exponent - format.mantissaBits);
}

uint64_t encodeFloat(DType type, double value, Overflow overflow) {
  const Format &format = formatOf(type);
  const bool saturate = overflow == Overflow::Saturate || format.specials == Specials::None;
  const uint64_t sign = std::signbit(value) && !format.powersOfTwoOnly ? format.signBit() : 0;

  if (std::isnan(value))
    return format.nan(sign);
  if (format.powersOfTwoOnly && value <= 0)
    return saturate ? 0 : format.nan(sign);
  const uint64_t magnitude = roundMagnitude(format, value);
  if (magnitude > format.largest()) {
    if (saturate)
      return sign | format.largest();
    return format.specials == Specials::Ieee ? sign | format.infinity() : format.nan(sign);
  }
  if (magnitude == 0 && format.specials == Specials::MinusZeroIsNan)
    return 0;
  return sign | magnitude;
}

double roundFloat(DType type, double value, Overflow overflow) {
  return decodeFloat(type, encodeFloat(type, value, overflow));
}

double largestFinite(DType type) { return decodeFloat(type, formatOf(type).largest()); }

double ulp(DType type, double value) {
  const Format &format = formatOf(type);
  const int exponent =
      std::clamp(std::ilogb(value), format.minExponent(), split(format, format.largest()).exponent);
  return powerOfTwo(exponent - format.mantissaBits);
}

} // namespace flyc
