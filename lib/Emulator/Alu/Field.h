// The part of a register that an operand names, by `.h`, `op_sel` or an SDWA selector.
#pragma once

#include "Emulator/Core/Op.h"

namespace flyc::emu {

struct Field {
  /// What becomes of the other bits. A source has no use for `Keep`.
  enum class Rest : uint8_t { Zero, Sign, Keep };

  uint8_t offset = 0;
  uint8_t width = 32;
  Rest rest = Rest::Zero;

  bool isWhole() const { return width == 32; }

  uint32_t extract(uint32_t bits) const {
    const uint32_t raised = bits << (32 - offset - width);
    return rest == Rest::Sign ? uint32_t(int32_t(raised) >> (32 - width)) : raised >> (32 - width);
  }

  uint32_t insert(uint32_t value, uint32_t previous) const {
    const uint32_t kept = rest == Rest::Keep ? previous & ~(~0U >> (32 - width) << offset) : 0;
    return kept | Field{0, width, rest}.extract(value) << offset;
  }
};

/// Bit `index` of `op_sel`, which has a bit for each source and then one for the result.
bool opSel(const Op &op, unsigned index);

/// Source `index`, if the instruction reads `width` bits of it: 16 or 32.
Field sourceField(const Op &op, unsigned index, unsigned width);
Field resultField(const Op &op, unsigned width);

} // namespace flyc::emu
