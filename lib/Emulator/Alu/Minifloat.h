// Floats narrower than f32, as the GPU converts them. The host's conversions (flyc/Floats.h) make
// the references that kernels are checked against, so the emulator shares nothing with them.
#pragma once

#include "ISA/Arch.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string_view>

namespace flyc::emu {

struct FloatFormat {
  /// Which codes are not finite numbers.
  enum class Specials : uint8_t { None, Ieee, TopIsNan, MinusZeroIsNan };

  uint8_t bits;
  uint8_t exponentBits;
  uint8_t mantissaBits;
  uint8_t bias;
  Specials specials;

  constexpr uint32_t magnitudeMask() const { return (1U << (exponentBits + mantissaBits)) - 1; }
  constexpr uint32_t signBit() const {
    return bits > exponentBits + mantissaBits ? magnitudeMask() + 1 : 0;
  }
  constexpr uint32_t largestFinite() const {
    if (specials == Specials::Ieee)
      return magnitudeMask() - (1U << mantissaBits);
    return magnitudeMask() - (specials == Specials::TopIsNan ? 1 : 0);
  }
  /// The positive NaN, or the largest value if there is none.
  constexpr uint32_t nan() const {
    if (specials == Specials::Ieee)
      return infinity() | 1U << (mantissaBits - 1);
    return specials == Specials::MinusZeroIsNan ? signBit() : magnitudeMask();
  }
  /// Or else `nan()`.
  constexpr uint32_t infinity() const {
    return specials == Specials::Ieee ? largestFinite() + 1 : nan();
  }
};

namespace formats {
using enum FloatFormat::Specials;
inline constexpr FloatFormat f32{32, 8, 23, 127, Ieee};
inline constexpr FloatFormat f16{16, 5, 10, 15, Ieee};
inline constexpr FloatFormat bf16{16, 8, 7, 127, Ieee};
inline constexpr FloatFormat e4m3{8, 4, 3, 7, TopIsNan};
inline constexpr FloatFormat e5m2{8, 5, 2, 15, Ieee};
inline constexpr FloatFormat e4m3fnuz{8, 4, 3, 8, MinusZeroIsNan};
inline constexpr FloatFormat e5m2fnuz{8, 5, 2, 16, MinusZeroIsNan};
/// gfx1250's scale format, which has no sign.
inline constexpr FloatFormat e5m3{8, 5, 3, 15, TopIsNan};
inline constexpr FloatFormat e2m3{6, 2, 3, 1, None};
inline constexpr FloatFormat e3m2{6, 3, 2, 3, None};
inline constexpr FloatFormat e2m1{4, 2, 1, 1, None};
} // namespace formats

/// What "fp8", "bf6" and so on mean in a mnemonic of `arch`.
const FloatFormat &formatNamed(std::string_view name, isa::Arch arch);

/// The first four are numbered as in the MODE register.
enum class Rounding : uint8_t { NearestEven, Up, Down, TowardZero, Stochastic };

struct Narrowing {
  Rounding rounding = Rounding::NearestEven;
  /// MODE.FP16_OVFL: a finite value that overflows gives the largest finite one.
  bool saturate = false;
  /// Stochastic rounding adds the top bits of this to the bits that it drops.
  uint32_t random = 0;
};

inline float fromBits(uint32_t bits) { return std::bit_cast<float>(bits); }
inline uint32_t toBits(float value) { return std::bit_cast<uint32_t>(value); }

// What follows selects rather than branches, so that loops over lanes vectorise.

inline float decode(const FloatFormat &format, uint32_t code) {
  if (format.exponentBits == 8)
    return fromBits(code << (32 - format.bits));
  const uint32_t magnitude = code & format.magnitudeMask();
  const bool negative = (code & format.signBit()) != 0;
  const uint32_t exponent = std::max(magnitude >> format.mantissaBits, 1U);
  const auto significand = int32_t(magnitude - ((exponent - 1) << format.mantissaBits));
  const float unit = fromBits((exponent + 127 - format.bias - format.mantissaBits) << 23);
  const bool hasInfinity = format.specials == FloatFormat::Specials::Ieee;
  const bool hasMinusZero = format.specials != FloatFormat::Specials::MinusZeroIsNan;
  const bool isFinite =
      magnitude <= format.largestFinite() && (hasMinusZero || magnitude != 0 || !negative);
  const uint32_t special = hasInfinity && magnitude == format.infinity() ? 0x7f800000 : 0x7fc00000;
  return fromBits((isFinite ? toBits(float(significand) * unit) : special) | uint32_t(negative)
                                                                                 << 31);
}

/// `significand` without its low `dropped` bits, which are 1 to 31.
inline uint32_t shiftAndRound(uint32_t significand, uint32_t dropped, bool negative,
                              Narrowing how) {
  const uint32_t almostOne = (1U << dropped) - 1;
  const uint32_t toEven = almostOne / 2 + (significand >> dropped & 1);
  const uint32_t directed =
      how.rounding == (negative ? Rounding::Down : Rounding::Up) ? almostOne : 0;
  const uint32_t bias =
      how.rounding == Rounding::Stochastic ? how.random >> (32 - dropped) : directed;
  return (significand + (how.rounding == Rounding::NearestEven ? toEven : bias)) >> dropped;
}

/// `value` times 2^`scale`, rounded once.
[[gnu::always_inline]] inline uint32_t encode(const FloatFormat &format, float value,
                                              Narrowing how = {}, int scale = 0) {
  const bool negative = toBits(value) >> 31 != 0;
  const uint32_t sign = negative ? format.signBit() : 0;
  const uint32_t input = toBits(value) & 0x7fffffff;
  // Converting a subnormal's bits to a float normalises them.
  const bool subnormal = input < 0x00800000;
  const uint32_t normal = subnormal ? toBits(float(int32_t(input))) : input;
  const int ownExponent = int(normal >> 23) - (subnormal ? 127 + 149 : 127) + scale;
  const int exponent = std::max(ownExponent, 1 - format.bias);

  // One spare bit below makes the shift at least 1. It also remembers what a long shift loses.
  const int dropped = 24 - format.mantissaBits + exponent - ownExponent;
  const uint32_t whole = ((normal & 0x007fffff) | 0x00800000) << 1;
  const uint32_t significand = dropped > 31 ? whole >> std::min(dropped - 31, 31) | 1 : whole;
  // The leading one of the rounded significand completes the exponent field.
  const uint32_t field = uint32_t(std::min(exponent + format.bias - 1, 256)) << format.mantissaBits;
  const uint32_t rounded = shiftAndRound(significand, std::min(dropped, 31), negative, how);
  const uint32_t magnitude = input == 0 ? 0 : field + rounded;

  const bool bounded = how.saturate || how.rounding == Rounding::TowardZero ||
                       how.rounding == (negative ? Rounding::Up : Rounding::Down);
  const uint32_t overflow = bounded ? format.largestFinite() : format.infinity();
  const uint32_t finite = magnitude > format.largestFinite() ? overflow : magnitude;
  const uint32_t special = input == 0x7f800000 ? format.infinity() : format.nan();
  const uint32_t code = input >= 0x7f800000 ? special : finite;
  return code == 0 && format.specials == FloatFormat::Specials::MinusZeroIsNan ? 0 : code | sign;
}

/// 2^(code - 127); 255 is NaN.
inline float decodeE8m0(uint32_t code) {
  if (code == 255)
    return fromBits(0x7fc00000);
  return fromBits(code == 0 ? 0x00400000 : code << 23);
}

// Shorter ways for 16-bit floats that round to nearest. They keep the payload of a NaN.

inline float decodeBf16(uint32_t code) { return fromBits(code << 16); }

inline float decodeF16(uint32_t code) {
  const uint32_t magnitude = code & 0x7fff;
  const uint32_t normal = (magnitude << 13) + ((magnitude >= 0x7c00 ? 224U : 112U) << 23);
  const uint32_t subnormal = toBits(float(int32_t(magnitude)) * 0x1p-24F);
  return fromBits((code & 0x8000) << 16 | (magnitude < 0x400 ? subnormal : normal));
}

inline uint32_t encodeBf16(float value) {
  const uint32_t bits = toBits(value);
  const bool isNan = (bits & 0x7fffffff) > 0x7f800000;
  return (isNan ? bits | 0x00400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

inline uint32_t encodeF16(float value) {
  const uint32_t magnitude = toBits(value) & 0x7fffffff;
  const uint32_t normal = (magnitude - (112U << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  // The spacing of floats above 0.5 is that of f16's subnormals, so the addition does the rounding.
  const uint32_t subnormal = toBits(fromBits(magnitude) + 0.5F) - toBits(0.5F);
  const uint32_t special = magnitude > 0x7f800000 ? 0x7e00 | (magnitude >> 13 & 0x3ff) : 0x7c00;
  const uint32_t finite = magnitude < toBits(0x1p-14F) ? subnormal : normal;
  return (toBits(value) >> 16 & 0x8000) | (magnitude >= toBits(0x1p16F) ? special : finite);
}

} // namespace flyc::emu
