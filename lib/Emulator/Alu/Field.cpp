// Reads the selectors of each encoding.
#include "Emulator/Alu/Field.h"

#include <algorithm>

namespace flyc::emu {
namespace {

using Rest = Field::Rest;

/// `selector` is BYTE_0 to BYTE_3, WORD_0, WORD_1 or DWORD.
Field sdwaField(std::string_view selector, Rest rest) {
  if (selector == "DWORD")
    return {};
  const uint8_t width = selector.starts_with("BYTE") ? 8 : 16;
  return {uint8_t((selector.back() - '0') * width), width, rest};
}

/// gfx9 clears the high half after writing the low one, except in the multiply-adds that it
/// redefined and in the instructions that build up a register in parts.
bool clearsHighHalf(const Op &op) {
  constexpr std::string_view keepers[] = {
      "v_mad_f16", "v_mad_u16",       "v_mad_i16", "v_mac_f16", "v_madmk_f16", "v_madak_f16",
      "v_fma_f16", "v_div_fixup_f16", "v_cvt_pk_", "v_cvt_sr_", "v_cvt_scale", "v_ashr_pk_"};
  return isa::isGfx9(op.arch) && std::ranges::none_of(keepers, [&](std::string_view prefix) {
           return op.operation->mnemonic.starts_with(prefix);
         });
}

} // namespace

bool opSel(const Op &op, unsigned index) {
  return (op.instruction->modifier("op_sel") >> index & 1) != 0;
}

Field sourceField(const Op &op, unsigned index, unsigned width) {
  const Operand &source = op.src[index];
  if (op.instruction->encoding == isa::Encoding::Sdwa && index < 2) {
    const auto selector = op.instruction->symbol(index == 0 ? "src0_sel" : "src1_sel", "DWORD");
    return sdwaField(selector, source.sext ? Rest::Sign : Rest::Zero);
  }
  if (width == 16 && (source.half == isa::Half::High || opSel(op, index)))
    return {16, 16};
  return {};
}

Field resultField(const Op &op, unsigned width) {
  if (op.instruction->encoding == isa::Encoding::Sdwa) {
    const std::string_view unused = op.instruction->symbol("dst_unused", "UNUSED_PAD");
    const Rest rest = unused == "UNUSED_SEXT" ? Rest::Sign : Rest::Zero;
    return sdwaField(op.instruction->symbol("dst_sel", "DWORD"),
                     unused == "UNUSED_PRESERVE" ? Rest::Keep : rest);
  }
  if (width != 16)
    return {};
  // The result's bit is the last, wherever the sources end.
  if (op.dst[0].half == isa::Half::High || op.instruction->modifier("op_sel") >> op.srcCount != 0)
    return {16, 16, Rest::Keep};
  return {0, 16, clearsHighHalf(op) || !op.dst[0].isVector() ? Rest::Zero : Rest::Keep};
}

} // namespace flyc::emu
