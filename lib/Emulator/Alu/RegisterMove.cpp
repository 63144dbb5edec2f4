// Moves between lanes, between the scalar and vector files, and to computed register numbers.
#include "Emulator/Alu/Alu.h"
#include "Emulator/Alu/Dpp.h"
#include "Emulator/Alu/Field.h"
#include "Emulator/Alu/PackedElements.h"
#include "Support/Fail.h"

namespace flyc::emu {
namespace {

void readLane(Wave &wave, const Op &op) {
  Lanes spare;
  const unsigned lane = readScalar(wave, op.src[1]) % wave.size;
  writeScalar(wave, op.dst[0], readLanes(wave, op.src[0], spare)[lane]);
}

void readFirstLane(Wave &wave, const Op &op) {
  Lanes spare;
  const unsigned lane = std::countr_zero(wave.exec()) % 64;
  writeScalar(wave, op.dst[0], readLanes(wave, op.src[0], spare)[lane]);
}

void writeLane(Wave &wave, const Op &op) {
  wave.vgpr(op.dst[0].index)[readScalar(wave, op.src[1]) % wave.size] = readScalar(wave, op.src[0]);
}

void swapRegisters(Wave &wave, const Op &op) {
  const auto fieldOf = [](const Operand &operand) {
    if (operand.half == isa::Half::Whole)
      return Field{};
    return Field{uint8_t(operand.half == isa::Half::High ? 16 : 0), 16, Field::Rest::Keep};
  };
  const Field firstField = fieldOf(op.dst[0]);
  const Field secondField = fieldOf(op.dst[1]);
  uint32_t *first = wave.vgpr(op.dst[0].index);
  uint32_t *second = wave.vgpr(op.dst[1].index);
  forEachLane(wave.exec(), [&](unsigned lane) {
    const uint32_t old = firstField.extract(first[lane]);
    first[lane] = firstField.insert(secondField.extract(second[lane]), first[lane]);
    second[lane] = secondField.insert(old, second[lane]);
  });
}

void movePair(Wave &wave, const Op &op) {
  const auto selectors = op.parameters<unsigned>();
  std::array<Lanes, 2> values;
  for (unsigned i = 0; i < 2; ++i)
    std::memmove(values[i].data(), readLanes(wave, op.src[i], values[i], selectors >> i & 1),
                 wave.size * sizeof(uint32_t));
  for (unsigned i = 0; i < 2; ++i)
    writeLanes(wave, op.dst[0], values[i].data(), i);
}

/// What a lane does when EXEC disables the lane that it reads.
struct InactiveSource {
  bool isRead = true;
  /// Otherwise the lane does not write.
  bool isZero = false;

  static InactiveSource of(const Op &op) {
    return {opSel(op, 0) || op.instruction->modifier("fi") != 0,
            opSel(op, 1) || op.instruction->has("bound_ctrl")};
  }
};

/// Fills `result` from the lanes of `source` that `sourceLane` names. Returns the lanes to write.
template <typename SourceLane>
LaneMask gather(const Wave &wave, const uint32_t *source, InactiveSource inactive, Lanes &result,
                SourceLane sourceLane) {
  const LaneMask readable = inactive.isRead ? wave.allLanes() : wave.exec();
  LaneMask writing = 0;
  forEachLane(wave.exec(), [&](unsigned lane) {
    const unsigned from = sourceLane(lane);
    const bool found = (readable >> from & 1) != 0;
    result[lane] = found ? source[from] : 0;
    writing |= LaneMask(found || inactive.isZero) << lane;
  });
  return writing;
}

template <typename SourceLane>
void permute(Wave &wave, const Op &op, InactiveSource inactive, SourceLane sourceLane) {
  Lanes spare;
  Lanes result;
  const uint32_t *source = readLanes(wave, op.src[0], spare);
  const LaneMask writing = gather(wave, source, inactive, result, sourceLane);
  blendLanes(wave, wave.vgpr(op.dst[0].index), result.data(), writing);
}

/// Each lane picks a column of its own row of 16, or with `rowFlip` 16 of the neighbouring row. The
/// choice is a nibble of two scalars, or the lane's own value of a vector.
template <unsigned rowFlip>
void permuteRows(Wave &wave, const Op &op) {
  Lanes spare;
  const uint32_t *choices = readLanes(wave, op.src[1], spare);
  const uint64_t nibbles = choices[0] | uint64_t(readScalar(wave, op.src[2])) << 32;
  permute(wave, op, op.parameters<InactiveSource>(), [&](unsigned lane) {
    const uint64_t column = op.srcCount == 2 ? choices[lane] : nibbles >> lane % 16 * 4;
    return ((lane & ~15U) ^ rowFlip) | unsigned(column % 16);
  });
}

void exchangeHalves(Wave &wave, const Op &op) {
  if (wave.size == 64)
    permute(wave, op, {}, [](unsigned lane) { return lane ^ 32; });
}

/// Exchanges the odd groups of `group` lanes in the first register with the even ones in the
/// second.
template <unsigned group>
void swapGroups(Wave &wave, const Op &op) {
  // These read a disabled lane like any other; `fi` and `bound_ctrl` are in no manual's pseudocode.
  uint32_t *first = wave.vgpr(op.dst[0].index);
  uint32_t *second = wave.vgpr(op.dst[1].index);
  const LaneMask exec = wave.exec();
  for (unsigned even = 0; even < wave.size; ++even) {
    if ((even & group) != 0)
      continue;
    const unsigned odd = even + group;
    const uint32_t old = first[odd];
    if ((exec >> odd & 1) != 0)
      first[odd] = second[even];
    if ((exec >> even & 1) != 0)
      second[even] = old;
  }
}

/// gfx1250's shuffles within groups of lanes. A lane with no source keeps its own value.
using GroupRule = unsigned (*)(unsigned lane, unsigned amount, unsigned width);

void shuffleGroups(Wave &wave, const Op &op) {
  const unsigned amount = readScalar(wave, op.src[1]);
  const unsigned width = readScalar(wave, op.src[2]);
  if (!std::has_single_bit(width) || width > wave.size)
    fail("the group width {} is not a power of two up to {}", width, wave.size);
  const auto rule = op.parameters<GroupRule>();
  permute(wave, op, {}, [&](unsigned lane) { return rule(lane, amount, width); });
}

/// The addresses with which `ds_bpermute_b32` reads within groups.
void generateIndices(Wave &wave, const Op &op) {
  Lanes spare;
  Lanes result;
  const uint32_t *indices = readLanes(wave, op.src[0], spare);
  const uint32_t within = readScalar(wave, op.src[1]) - 1;
  for (unsigned lane = 0; lane < wave.size; ++lane)
    result[lane] = ((lane & ~within) | (indices[lane] % 64 & within)) * 4;
  writeLanes(wave, op.dst[0], result.data());
}

/// Sixteen nibbles each pick an entry of a table whose low part is the second source.
template <unsigned width>
void lookUpNibbles(Wave &wave, const Op &op) {
  constexpr unsigned lowDwords = width == 4 ? 1 : 2;
  forEachLane(wave.exec(), [&](unsigned lane) {
    PackedElements table;
    PackedElements indices;
    PackedElements result;
    table.load(wave, op.src[1], lane, lowDwords);
    table.load(wave, op.src[0], lane, width / 2 - lowDwords);
    indices.load(wave, op.src[2], lane, 2);
    for (unsigned i = 0; i < 16; ++i)
      result.append(table.element(indices.element(i, 4), width), width);
    result.store(wave, op.dst[0], lane);
  });
}

/// The fields of M0 that are added to the numbers of the two registers.
struct Relative {
  Field source;
  Field result;
  Dpp dpp;
};

Operand displaced(const Wave &wave, Operand operand, Field field) {
  if (field.width == 0)
    return operand;
  const uint64_t index = uint64_t(operand.index) + field.extract(wave.m0());
  const unsigned count = operand.isVector() ? wave.vgprCount : Wave::vccIndex;
  if (operand.file == File::Constant || index + operand.dwords > count)
    fail("M0 = {:#x} selects register {}, but there are {}", wave.m0(), index, count);
  operand.index = uint16_t(index);
  return operand;
}

void moveRelative(Wave &wave, const Op &op) {
  const auto &relative = op.parameters<Relative>();
  const Operand source = displaced(wave, op.src[0], relative.source);
  const Operand result = displaced(wave, op.dst[0], relative.result);
  if (!result.isVector()) {
    if (result.dwords == 2)
      return writeScalar64(wave, result, readScalar64(wave, source));
    return writeScalar(wave, result, readScalar(wave, source));
  }
  Lanes spare;
  Lanes moved;
  const uint32_t *values = readLanes(wave, source, spare);
  if (!relative.dpp)
    return writeLanes(wave, result, values);
  const LaneMask writing = wave.exec() & relative.dpp.gather(wave, values, moved);
  blendLanes(wave, wave.vgpr(result.index), moved.data(), writing);
}

void swapRelative(Wave &wave, const Op &op) {
  uint32_t *first = wave.vgpr(displaced(wave, op.dst[0], {16, 10}).index);
  uint32_t *second = wave.vgpr(displaced(wave, op.dst[1], {0, 10}).index);
  forEachLane(wave.exec(), [&](unsigned lane) { std::swap(first[lane], second[lane]); });
}

void addRelativeMoves(InstructionSet &set) {
  const auto add = [&](std::string_view mnemonics, Field source, Field result) {
    bindEach(set, mnemonics, [=](Op &op) {
      op.setParameters(Relative{source, result, Dpp(*op.instruction)});
      op.run = moveRelative;
    });
  };
  constexpr Field none{0, 0};
  constexpr Field whole;
  add("s_movrels_b32 s_movrels_b64 v_movrels_b32", whole, none);
  add("s_movreld_b32 s_movreld_b64 v_movreld_b32", none, whole);
  add("v_movrelsd_b32", whole, whole);
  add("s_movrelsd_2_b32 v_movrelsd_2_b32", {0, 10}, {16, 10});
  set.add("v_swaprel_b32", swapRelative);
}

void addPermutes(InstructionSet &set) {
  const auto addRows = [&](std::string_view mnemonics, Handler handler) {
    bindEach(set, mnemonics, [handler](Op &op) {
      op.setParameters(InactiveSource::of(op));
      op.run = handler;
    });
  };
  addRows("v_permlane16_b32 v_permlane16_var_b32", permuteRows<0>);
  addRows("v_permlanex16_b32 v_permlanex16_var_b32", permuteRows<16>);
  set.add("v_permlane64_b32", exchangeHalves);
  set.add("v_permlane16_swap_b32", swapGroups<16>);
  set.add("v_permlane32_swap_b32", swapGroups<32>);

  const auto addShuffle = [&](const char *mnemonic, GroupRule rule) {
    set.bind(mnemonic, [rule](Op &op) {
      op.setParameters(rule);
      op.run = shuffleGroups;
    });
  };
  addShuffle("v_permlane_bcast_b32", [](unsigned lane, unsigned index, unsigned width) {
    return lane - lane % width + index % width;
  });
  addShuffle("v_permlane_up_b32", [](unsigned lane, unsigned distance, unsigned width) {
    return distance <= lane % width ? lane - distance : lane;
  });
  addShuffle("v_permlane_down_b32", [](unsigned lane, unsigned distance, unsigned width) {
    return distance < width - lane % width ? lane + distance : lane;
  });
  addShuffle("v_permlane_xor_b32", [](unsigned lane, unsigned mask, unsigned width) {
    return (lane ^ mask) / width <= lane / width ? lane ^ mask : lane;
  });
  set.add("v_permlane_idx_gen_b32", generateIndices);
  set.add("v_perm_pk16_b4_u4", lookUpNibbles<4>);
  set.add("v_perm_pk16_b6_u4", lookUpNibbles<6>);
  set.add("v_perm_pk16_b8_u4", lookUpNibbles<8>);
}

} // namespace

void addRegisterMoveInstructions(InstructionSet &set) {
  set.add("v_readlane_b32", readLane);
  set.add("v_readfirstlane_b32", readFirstLane);
  set.add("v_writelane_b32", writeLane);
  set.add("v_swap_b32", swapRegisters);
  set.add("v_swap_b16", swapRegisters);
  set.bind("v_pk_mov_b32", [](Op &op) {
    op.setParameters(unsigned(op.instruction->modifier("op_sel")));
    op.run = movePair;
  });
  addPermutes(set);
  addRelativeMoves(set);
}

} // namespace flyc::emu
