// Floats narrower than f32, as the GPU converts them. The host's conversions (flyc/Floats.h) make
// the references that kernels are checked against, so the emulator shares nothing with them.
#pragma once

#include "ISA/Arch.h"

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

float decode(const FloatFormat &format, uint32_t code);
uint32_t encode(const FloatFormat &format, double value, Narrowing how = {});

inline float fromBits(uint32_t bits) { return std::bit_cast<float>(bits); }
inline uint32_t toBits(float value) { return std::bit_cast<uint32_t>(value); }

/// 2^(code - 127); 255 is NaN.
inline float decodeE8m0(uint32_t code) {
  if (code == 255)
    return fromBits(0x7fc00000);
  return fromBits(code == 0 ? 0x00400000 : code << 23);
}

// The common cases of `decode` and `encode`, without branches, so that loops over them vectorise.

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
