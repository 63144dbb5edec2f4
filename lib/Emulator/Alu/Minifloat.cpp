// One decoder and one encoder for every narrow float format and rounding.
#include "Emulator/Alu/Minifloat.h"

#include "Support/Fail.h"

#include <algorithm>
#include <cmath>

namespace flyc::emu {
namespace {

using enum FloatFormat::Specials;

uint32_t magnitudeMask(const FloatFormat &format) {
  return (1U << (format.exponentBits + format.mantissaBits)) - 1;
}

uint32_t signBit(const FloatFormat &format) {
  return format.bits > format.exponentBits + format.mantissaBits ? magnitudeMask(format) + 1 : 0;
}

uint32_t largestFinite(const FloatFormat &format) {
  if (format.specials == Ieee)
    return magnitudeMask(format) - (1U << format.mantissaBits);
  return magnitudeMask(format) - (format.specials == TopIsNan ? 1 : 0);
}

uint32_t encodeNan(const FloatFormat &format, uint32_t sign) {
  if (format.specials == MinusZeroIsNan)
    return signBit(format);
  if (format.specials == Ieee)
    return sign | (largestFinite(format) + 1) | 1U << (format.mantissaBits - 1);
  return sign | magnitudeMask(format);
}

uint32_t encodeInfinity(const FloatFormat &format, uint32_t sign) {
  return format.specials == Ieee ? sign | (largestFinite(format) + 1) : encodeNan(format, sign);
}

double powerOfTwo(int exponent) { return std::bit_cast<double>(uint64_t(exponent + 1023) << 52); }

/// Whether a magnitude that lies `fraction` of the way from code `below` to the next goes up.
bool roundsAway(Narrowing how, bool negative, uint64_t below, double fraction) {
  switch (how.rounding) {
  case Rounding::NearestEven:
    return fraction > 0.5 || (fraction == 0.5 && below % 2 == 1);
  case Rounding::Up:
    return fraction > 0 && !negative;
  case Rounding::Down:
    return fraction > 0 && negative;
  case Rounding::Stochastic:
    return fraction >= 1 - how.random * 0x1p-32;
  case Rounding::TowardZero:
    break;
  }
  return false;
}

} // namespace

const FloatFormat &formatNamed(std::string_view name, isa::Arch arch) {
  const bool fnuz = arch == isa::Arch::Gfx942;
  const std::pair<std::string_view, const FloatFormat *> names[] = {
      {"f32", &formats::f32},
      {"f16", &formats::f16},
      {"bf16", &formats::bf16},
      {"fp8", fnuz ? &formats::e4m3fnuz : &formats::e4m3},
      {"bf8", fnuz ? &formats::e5m2fnuz : &formats::e5m2},
      {"fp6", &formats::e2m3},
      {"bf6", &formats::e3m2},
      {"fp4", &formats::e2m1},
  };
  for (const auto &[candidate, format] : names)
    if (candidate == name)
      return *format;
  fail("no float format is called '{}'", name);
}

float decode(const FloatFormat &format, uint32_t code) {
  if (format.bits == 32)
    return fromBits(code);
  const uint32_t magnitude = code & magnitudeMask(format);
  const float sign = (code & signBit(format)) != 0 ? -1.0F : 1.0F;
  if (format.specials == Ieee && magnitude == largestFinite(format) + 1)
    return sign * INFINITY;
  if (magnitude > largestFinite(format) ||
      (format.specials == MinusZeroIsNan && magnitude == 0 && sign < 0))
    return std::copysign(NAN, sign);
  const int exponent = std::max(int(magnitude >> format.mantissaBits), 1);
  const uint32_t significand = magnitude - ((exponent - 1U) << format.mantissaBits);
  return sign * float(significand * powerOfTwo(exponent - format.bias - format.mantissaBits));
}

uint32_t encode(const FloatFormat &format, double value, Narrowing how) {
  const bool negative = std::signbit(value);
  const uint32_t sign = negative ? signBit(format) : 0;
  if (std::isnan(value))
    return encodeNan(format, sign);
  if (std::isinf(value))
    return encodeInfinity(format, sign);

  const int ownExponent = int(std::bit_cast<uint64_t>(value) >> 52 & 0x7ff) - 1023;
  const int exponent = std::max(ownExponent, 1 - format.bias);
  const double steps = std::fabs(value) * powerOfTwo(format.mantissaBits - exponent);
  const auto whole = uint64_t(steps);
  // The leading one of `whole` completes the exponent field.
  uint64_t magnitude = (uint64_t(exponent + format.bias - 1) << format.mantissaBits) + whole;
  magnitude += roundsAway(how, negative, magnitude, steps - double(whole)) ? 1 : 0;

  if (magnitude > largestFinite(format)) {
    const bool towardZero = how.rounding == Rounding::TowardZero ||
                            how.rounding == (negative ? Rounding::Up : Rounding::Down);
    return how.saturate || towardZero ? sign | largestFinite(format) : encodeInfinity(format, sign);
  }
  return magnitude == 0 && format.specials == MinusZeroIsNan ? 0 : sign | uint32_t(magnitude);
}

} // namespace flyc::emu
