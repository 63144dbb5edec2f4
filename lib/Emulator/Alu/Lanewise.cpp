// Turns a table row and an instruction's modifiers into a LanePlan.
#include "Emulator/Alu/LanePlan.h"
#include "Emulator/Alu/Minifloat.h"
#include "Support/Fail.h"

namespace flyc::emu {
namespace {

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool modifierBit(const Op &op, std::string_view name, unsigned index, int64_t absent = 0) {
  return (op.instruction->modifier(name, absent) >> index & 1) != 0;
}

bool isInlineFloat(const Op &op, unsigned index) {
  const isa::Operand &operand = op.operation->uses()[index];
  return operand.kind == isa::OperandKind::Inline && operand.isFloat;
}

/// The hardware swaps the sources of the reversed integer instructions before it applies DPP.
/// Shifts stopped doing so after gfx10.
unsigned sourceThatCrossesLanes(const Op &op, const LaneOp &row) {
  const std::string_view mnemonic = op.operation->mnemonic;
  if (!contains(mnemonic, "rev_") || row.sources[1] == Type::None)
    return 0;
  if (mnemonic.starts_with("v_sub"))
    return row.result == Type::F32 || row.result == Type::F16 ? 0 : 1;
  return isa::isGfx9(op.arch) ? 1 : 0;
}

/// `upper` is for the upper result.
void selectPackedSource(const Op &op, unsigned index, bool upper, LaneSource &source) {
  const bool high = upper ? modifierBit(op, "op_sel_hi", index, -1) : opSel(op, index);
  source.neg = modifierBit(op, upper ? "neg_hi" : "neg_lo", index);
  if (widthOf(source.type) == 16)
    source.field = high ? Field{16, 16} : Field{};
  else // gfx12 reads one dword of a scalar source, and uses it twice.
    source.upperDword = high && (isa::isGfx9(op.arch) || op.src[index].isVector());
}

/// In `v_fma_mix*`, `op_sel_hi` says which sources are 16-bit; the others are f32.
void selectMixedSource(Op &op, unsigned index, LaneSource &source) {
  if (modifierBit(op, "op_sel_hi", index))
    return;
  if (isInlineFloat(op, index)) {
    // Of the inline constants only 1/(2 pi) is inexact in 16 bits, and it is the smallest.
    const auto code = uint32_t(op.src[index].bits);
    const float value = source.type == Type::BF16 ? decodeBf16(code) : decodeF16(code);
    op.src[index].bits = toBits(value > 0 && value < 0.5F ? 0.15915494F : value);
  }
  source.type = Type::F32;
  source.field = {};
}

/// Dot products take their pairs whole, and negate each half on its own.
void selectDotSource(const Op &op, unsigned index, LaneSource &source) {
  if (source.type == Type::F32) {
    source.neg |= modifierBit(op, "neg_lo", index);
    source.abs |= modifierBit(op, "neg_hi", index);
  } else if (source.type == Type::B32 && op.operation->mnemonic.ends_with("f16")) {
    if (opSel(op, index) || !modifierBit(op, "op_sel_hi", index, -1) || source.abs)
      fail("op_sel and abs on the pairs of a dot product are not emulated");
    source.negLowHalf = source.neg || modifierBit(op, "neg_lo", index);
    source.neg |= modifierBit(op, "neg_hi", index);
  }
}

void planSources(Op &op, const LaneOp &row, LanePlan &plan) {
  const std::string_view mnemonic = op.operation->mnemonic;
  for (unsigned index = 0; index < plan.sourceCount; ++index) {
    LaneSource &source = plan.sources[0][index];
    source.type = row.sources[index];
    if (index < op.srcCount) {
      source.operand = index;
      source.field = sourceField(op, index, widthOf(source.type));
      source.abs = op.src[index].abs;
      source.neg = op.src[index].neg;
      source.crossesLanes = plan.dpp && index == sourceThatCrossesLanes(op, row);
    } else {
      source.operand = LaneSource::accumulator;
      source.field = plan.field.offset == 16 ? Field{16, 16} : Field{};
    }

    if (plan.packed) {
      plan.sources[1][index] = source;
      selectPackedSource(op, index, false, source);
      selectPackedSource(op, index, true, plan.sources[1][index]);
    } else if (contains(mnemonic, "_mix")) {
      selectMixedSource(op, index, source);
    } else if (contains(mnemonic, "_dot")) {
      selectDotSource(op, index, source);
    } else if (source.type == Type::I64) {
      signExtendLiteral(op, index);
    }
  }
  if (mnemonic == "v_pk_fmac_f16" && isa::isGfx12(op.arch) && isInlineFloat(op, 0))
    plan.sources[1][0].field = {};
}

void planResult(const Op &op, const LaneOp &row, LanePlan &plan) {
  const std::string_view mnemonic = op.operation->mnemonic;
  const isa::Instruction &instruction = *op.instruction;
  plan.result = row.result;
  plan.writesCarry = row.writesCarry;
  plan.clamp = instruction.has("clamp");
  plan.omod = instruction.has("div") ? -1 : int8_t(instruction.modifier("mul") / 2);
  if (row.result == Type::Mask) {
    plan.writesExec = mnemonic.starts_with("v_cmpx");
    plan.writesScc = mnemonic.starts_with("s_");
  } else if (contains(mnemonic, "_mixlo") || contains(mnemonic, "_mixhi")) {
    plan.field = {uint8_t(contains(mnemonic, "_mixhi") ? 16 : 0), 16, Field::Rest::Keep};
  } else if (!plan.packed) {
    plan.field = resultField(op, widthOf(row.result));
  }
}

} // namespace

void bindLanewise(Op &op, const LaneOp &row) {
  LanePlan plan;
  plan.packed = op.operation->mnemonic.starts_with("v_pk_");
  plan.dpp = Dpp(*op.instruction);
  plan.control = uint8_t(row.control);
  plan.denormals = row.denormals;
  plan.followsRounding = row.followsRounding;
  while (plan.sourceCount < maxLaneSources && row.sources[plan.sourceCount] != Type::None)
    ++plan.sourceCount;
  plan.maskIsNamed = row.readsMask && op.srcCount > plan.sourceCount;
  planResult(op, row, plan);
  planSources(op, row, plan);
  plan.kernel = plan.clamp && row.saturatingKernel ? row.saturatingKernel : row.kernel;
  op.setParameters(plan);
  op.run = handlerFor(op, plan);
}

void LaneTable::add(std::string_view mnemonics, const LaneOp &row) const {
  const LaneOp typed = narrow == Type::None ? row : row.narrowed(narrow);
  bindEach(set, mnemonics, [typed](Op &op) { bindLanewise(op, typed); }, suffix);
}

LaneOp detail::describe(Kernel portable, Kernel avx2, Type result,
                        std::initializer_list<Type> parameters, bool writesCarry) {
  LaneOp row;
  row.kernel = hostSimd() == Simd::Portable ? portable : avx2;
  row.result = result;
  row.writesCarry = writesCarry;
  unsigned count = 0;
  for (const Type type : parameters) {
    row.readsMask |= type == Type::Mask;
    if (type > Type::Mask)
      row.sources.at(count++) = type;
  }
  return row;
}

LaneOp LaneOp::narrowed(Type type) const {
  const Type wide = type == Type::F16 || type == Type::BF16 ? Type::F32 : Type::B32;
  LaneOp row = withResult(result == wide ? type : result);
  for (Type &source : row.sources)
    source = source == wide ? type : source;
  return row;
}

LaneOp LaneOp::withResult(Type type) const {
  LaneOp row = *this;
  row.result = type;
  return row;
}

LaneOp LaneOp::withSource(unsigned index, Type type) const {
  LaneOp row = *this;
  row.sources.at(index) = type;
  return row;
}

LaneOp LaneOp::withControl(uint32_t value) const {
  LaneOp row = *this;
  row.control = value;
  return row;
}

LaneOp LaneOp::withDenormals(Denormals how) const {
  LaneOp row = *this;
  row.denormals = how;
  return row;
}

LaneOp LaneOp::orSaturating(const LaneOp &other) const {
  LaneOp row = *this;
  row.saturatingKernel = other.kernel;
  return row;
}

LaneOp LaneOp::rounded() const {
  LaneOp row = *this;
  row.followsRounding = true;
  return row;
}

} // namespace flyc::emu
