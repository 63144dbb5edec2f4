// One lane's part of a multi-register operand, as a row of elements of any width.
#pragma once

#include "Emulator/Alu/Bits.h"
#include "Emulator/Core/Operands.h"

namespace flyc::emu {

/// Elements lie end to end from bit 0, and may straddle two dwords.
class PackedElements {
public:
  /// Appends the lane's dwords of `operand`.
  void load(const Wave &wave, const Operand &operand, unsigned lane, unsigned count) {
    for (unsigned i = 0; i < count; ++i)
      append(operand.isVector() ? wave.vgpr(operand.index + i)[lane] : readScalar(wave, operand, i),
             32);
  }

  void append(uint32_t value, unsigned width) {
    const uint64_t shifted = uint64_t(value) << length % 32;
    dwords[length / 32] |= uint32_t(shifted);
    dwords[length / 32 + 1] = uint32_t(shifted >> 32);
    length += width;
  }

  uint32_t bitsAt(unsigned offset, unsigned width) const {
    const uint64_t pair = dwords[offset / 32] | uint64_t(dwords[offset / 32 + 1]) << 32;
    return uint32_t(pair >> offset % 32) & lowBits(width);
  }

  uint32_t element(unsigned index, unsigned width) const { return bitsAt(index * width, width); }

  void store(Wave &wave, const Operand &operand, unsigned lane) const {
    for (unsigned i = 0; i < length / 32; ++i)
      wave.vgpr(operand.index + i)[lane] = dwords[i];
  }

private:
  /// The longest operand, and one more for an element's overhang.
  std::array<uint32_t, 33> dwords{};
  unsigned length = 0;
};

} // namespace flyc::emu
