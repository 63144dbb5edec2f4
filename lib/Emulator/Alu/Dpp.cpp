// Which lane each DPP control reads.
#include "Emulator/Alu/Dpp.h"

#include "Support/Fail.h"

namespace flyc::emu {

Dpp::Dpp(const isa::Instruction &instruction) {
  if (instruction.encoding != isa::Encoding::Dpp && instruction.encoding != isa::Encoding::E64Dpp)
    return;
  static constexpr std::pair<std::string_view, Pattern> controls[] = {
      {"quad_perm", Pattern::QuadPermute},         {"dpp8", Pattern::EightPermute},
      {"row_shl", Pattern::RowShiftLeft},          {"row_shr", Pattern::RowShiftRight},
      {"row_ror", Pattern::RowRotateRight},        {"row_mirror", Pattern::RowMirror},
      {"row_half_mirror", Pattern::HalfRowMirror}, {"row_share", Pattern::RowShare},
      {"row_newbcast", Pattern::RowShare},         {"row_xmask", Pattern::RowXor},
      {"row_bcast", Pattern::RowBroadcast},        {"wave_shl", Pattern::WaveShiftLeft},
      {"wave_shr", Pattern::WaveShiftRight},       {"wave_rol", Pattern::WaveRotateLeft},
      {"wave_ror", Pattern::WaveRotateRight},
  };
  for (const auto &[name, named] : controls) {
    if (const isa::Modifier *control = instruction.findModifier(name)) {
      pattern = named;
      argument = uint32_t(control->value);
    }
  }
  if (pattern == Pattern::None)
    fail("this GPU has no such DPP control");
  rows = uint8_t(instruction.modifier("row_mask", 0xf));
  banks = uint8_t(instruction.modifier("bank_mask", 0xf));
  readsZero = instruction.has("bound_ctrl") || pattern == Pattern::EightPermute;
  readsInactive = instruction.modifier("fi") != 0;
}

int Dpp::sourceLane(int lane) const {
  const int column = lane % 16;
  const int row = lane - column;
  const int n = int(argument);
  switch (pattern) {
  case Pattern::QuadPermute:
    return (lane & ~3) | (n >> 2 * (lane % 4) & 3);
  case Pattern::EightPermute:
    return (lane & ~7) | (n >> 3 * (lane % 8) & 7);
  case Pattern::RowShiftLeft:
    return column + n < 16 ? lane + n : -1;
  case Pattern::RowShiftRight:
    return column >= n ? lane - n : -1;
  case Pattern::RowRotateRight:
    return row + (column + 16 - n) % 16;
  case Pattern::RowMirror:
    return lane ^ 15;
  case Pattern::HalfRowMirror:
    return lane ^ 7;
  case Pattern::RowShare:
    return row + n;
  case Pattern::RowXor:
    return lane ^ n;
  case Pattern::RowBroadcast:
    // Lane 15 of each row feeds the next row, or lane 31 the upper half.
    return lane > n ? (lane & ~n) - 1 : lane;
  // Only waves of 64 have the rest.
  case Pattern::WaveShiftLeft:
    return lane < 63 ? lane + 1 : -1;
  case Pattern::WaveShiftRight:
    return lane - 1;
  case Pattern::WaveRotateLeft:
    return (lane + 1) % 64;
  case Pattern::WaveRotateRight:
    return (lane + 63) % 64;
  case Pattern::None:
    break;
  }
  return lane;
}

LaneMask Dpp::gather(const Wave &wave, const uint32_t *source, Lanes &result) const {
  const LaneMask readable = readsInactive ? wave.allLanes() : wave.exec();
  LaneMask writing = 0;
  for (int lane = 0; lane < int(wave.size); ++lane) {
    const int from = sourceLane(lane);
    const bool found = from >= 0 && (readable >> from & 1) != 0;
    const bool enabled = (rows >> lane / 16 & banks >> lane / 4 % 4 & 1) != 0;
    result[lane] = found ? source[from] : 0;
    writing |= LaneMask(enabled && (found || readsZero)) << lane;
  }
  return writing;
}

} // namespace flyc::emu
