// The element formats that matrix instructions read, widened to float.
#pragma once

#include "Emulator/Core/Wave.h"

namespace flyc::emu {

enum class Element : uint8_t {
  F32,
  /// An f32 with all but ten bits of its fraction dropped.
  Xf32,
  F16,
  Bf16,
  E4m3,
  E5m2,
  E4m3Fnuz,
  E5m2Fnuz,
  E2m3,
  E3m2,
  E2m1,
  I8,
  U8,
  I4,
  U4,
};

unsigned bitsOf(Element element);

/// Widens the first `count` elements of every lane, from vector register `first` on. Element `j`
/// of lane `l` goes to `values[j * wave.size + l]`. `count` fills whole registers.
void unpackLanes(const Wave &wave, unsigned first, Element element, unsigned count, float *values);

inline float widenBf16(uint16_t bits) { return std::bit_cast<float>(uint32_t(bits) << 16); }

inline float widenF16(uint16_t bits) {
  // Moved into an f32's fields, the exponent lacks 112. That holds for denormals too.
  uint32_t magnitude = uint32_t(bits & 0x7fff) << 13;
  uint32_t scaled = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) * 0x1p112F);
  uint32_t special = magnitude >= 0x7c00U << 13 ? 0x7f800000 : 0;
  return std::bit_cast<float>(scaled | special | uint32_t(bits & 0x8000) << 16);
}

/// To the nearest, ties to even.
uint16_t roundToBf16(float value);
uint16_t roundToF16(float value);

} // namespace flyc::emu
