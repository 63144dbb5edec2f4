// What moves between the lanes of a wave: shuffles, ballots and reductions.
#include "Conversion/Lowering.h"
#include "Conversion/Nvvm.h"
#include "Layout/Modes.h"

namespace fly {
namespace {

/// Applies `move` to each dword. Narrow elements that do not fill dwords get one each.
Registers byDword(Emitter &emit, const Registers &values, function_ref<Value(Value)> move) {
  const Type i32 = emit.getI32Type();
  const int bits = elementBits(values.element());
  const bool fillsDwords = bits > 1 && values.size() * bits % 32 == 0;
  const Type unit = fillsDwords ? i32 : emit.getIntegerType(bits);
  SmallVector<Value> moved;
  for (Value value : values.split(emit, unit))
    moved.push_back(emit.resize(move(emit.zeroExtend(value, i32)), unit));
  return {values.element(), moved};
}

Value fromLane(Emitter &emit, Value dword, Value lane) {
  const Value wrapped = emit.bitAnd(lane, emit.target.waveSize - 1);
  if (!emit.target.isAmd())
    return nvvm::shuffle(emit, ShuffleKind::Lane, dword, wrapped);
  if (emit.facts.isUniform(lane))
    return emit.make<ROCDL::ReadlaneOp>(dword.getType(), dword, wrapped);
  return emit.make<ROCDL::DsBpermuteOp>(dword.getType(), emit.mul(wrapped, 4), dword);
}

bool hasSwap(Emitter &emit, int64_t mask) {
  return emit.target.hasLaneSwaps && (mask == 16 || mask == 32);
}

/// The values of the lower and of the upper lane of each pair, in both.
std::pair<Value, Value> swapHalves(Emitter &emit, Value dword, int64_t mask) {
  const Type i32 = emit.getI32Type();
  const Value pair = emit.intrinsic(fmt::format("permlane{}.swap", mask),
                                    LLVM::LLVMStructType::getLiteral(emit.getContext(), {i32, i32}),
                                    {dword, dword, emit.truth(false), emit.truth(false)});
  const Value lower = emit.make<LLVM::ExtractValueOp>(pair, ArrayRef<int64_t>{0});
  return {lower, emit.make<LLVM::ExtractValueOp>(pair, ArrayRef<int64_t>{1})};
}

/// The DPP control that reads lane ^ `mask`, if there is one.
std::optional<uint32_t> dppControl(const Target &target, uint32_t mask) {
  constexpr uint32_t rotateRowBy8 = 0x128;
  constexpr uint32_t xorWithinRow = 0x160;
  if (mask < 4)
    return mask | (mask ^ 1) << 2 | (mask ^ 2) << 4 | (mask ^ 3) << 6;
  if (mask < 16 && target.family == Target::Family::Gfx12)
    return xorWithinRow | mask;
  return mask == 8 ? std::optional(rotateRowBy8) : std::nullopt;
}

/// Whether LLVM may fold a DPP move into the instruction that uses it. It can then exchange that
/// instruction's operands, or pick one that has no DPP form, so only a reduction's step is safe.
enum class Folding { Allowed, Prevented };

Value fromXor(Emitter &emit, Value dword, Value mask, Folding folding) {
  if (!emit.target.isAmd())
    return nvvm::shuffle(emit, ShuffleKind::Xor, dword, mask);
  const Type i32 = emit.getI32Type();
  const Value lane = emit.id(IdKind::Lane);
  const int64_t known = constantOf(mask).value_or(emit.target.waveSize);
  if (const std::optional<uint32_t> control = dppControl(emit.target, known)) {
    // Every lane is active, so neither the old value nor bound_ctrl changes the result.
    const bool boundControl = folding == Folding::Allowed;
    const Value old = boundControl ? emit.i32(0) : emit.make<LLVM::PoisonOp>(i32);
    return emit.make<ROCDL::DPPUpdateOp>(i32, old, dword, *control, 0xf, 0xf, boundControl);
  }
  if (hasSwap(emit, known)) {
    const auto [lower, upper] = swapHalves(emit, dword, known);
    return emit.select(emit.equal(emit.bitAnd(lane, known), 0), upper, lower);
  }
  if (known == 16 && emit.target.family == Target::Family::Gfx12)
    return emit.make<ROCDL::PermlaneX16Op>(i32, dword, dword, emit.i32(0x76543210),
                                           emit.i32(0xfedcba98), false, false);
  if (known < 32) {
    constexpr int64_t keepAllBits = 0x1f;
    return emit.make<ROCDL::DsSwizzleOp>(i32, dword, emit.i32(known << 10 | keepAllBits));
  }
  return fromLane(emit, dword, emit.bitXor(lane, mask));
}

Value combine(Emitter &emit, Combine kind, Value a, Value b) {
  using namespace arith;
  const bool isFloat = isa<FloatType>(a.getType());
  switch (kind) {
  case Combine::Add:
    return isFloat ? emit.make<AddFOp>(a, b) : emit.make<AddIOp>(a, b);
  case Combine::Min:
    return isFloat ? emit.make<MinNumFOp>(a, b) : emit.make<MinSIOp>(a, b);
  case Combine::Max:
    return isFloat ? emit.make<MaxNumFOp>(a, b) : emit.make<MaxSIOp>(a, b);
  case Combine::UMin:
    return emit.make<MinUIOp>(a, b);
  case Combine::UMax:
    return emit.make<MaxUIOp>(a, b);
  }
  llvm_unreachable("every kind is handled");
}

Value combineWithXor(Emitter &emit, Combine kind, Value value, int64_t mask) {
  const Type type = value.getType();
  if (hasSwap(emit, mask) && elementBits(type) == 32) {
    const auto [lower, upper] = swapHalves(emit, emit.bitcast(value, emit.getI32Type()), mask);
    const Value first = emit.bitcast(lower, type);
    return combine(emit, kind, first, emit.bitcast(upper, type));
  }
  const Registers other = byDword(emit, {type, {value}}, [&](Value dword) {
    return fromXor(emit, dword, emit.i32(mask), Folding::Allowed);
  });
  return combine(emit, kind, value, other.at(emit, 0));
}

} // namespace

Registers readFirstLane(Emitter &emit, const Registers &values) {
  return byDword(emit, values, [&](Value dword) {
    return emit.target.isAmd() ? emit.make<ROCDL::ReadfirstlaneOp>(dword.getType(), dword)
                               : nvvm::shuffle(emit, ShuffleKind::First, dword, nullptr);
  });
}

void lower(Lowering &state, ShuffleOp op) {
  Emitter &emit = state.emit;
  const Registers values = state[op.getSource()];
  if (op.getKind() == ShuffleKind::First)
    return state.define(op, readFirstLane(emit, values));
  state.define(op, byDword(emit, values, [&](Value dword) {
                 return op.getKind() == ShuffleKind::Xor
                            ? fromXor(emit, dword, op.getLane(), Folding::Prevented)
                            : fromLane(emit, dword, op.getLane());
               }));
}

void lower(Lowering &state, BallotOp op) {
  Emitter &emit = state.emit;
  const Type mask = emit.getIntegerType(emit.target.waveSize);
  const Value lanes = emit.target.isAmd() ? emit.make<ROCDL::BallotOp>(mask, op.getCondition())
                                          : nvvm::ballot(emit, op.getCondition());
  state.define(op, {emit.getI64Type(), {emit.zeroExtend(lanes, emit.getI64Type())}});
}

void lower(Lowering &state, ReduceOp op) {
  Emitter &emit = state.emit;
  state.requireWholeWave(op, "a reduction");
  const Dist &dist = distOf(op.getSource().getType());
  const int axis = static_cast<int>(op.getAxis());
  const Registers values = state[op.getSource()];

  const std::vector<int> resultOf = *flyc::registersFrom(dist, dist.reduced(axis));
  SmallVector<Value> results(elementsPerThread(op.getType()));
  for (int reg = 0; reg < dist.registerCount(); ++reg) {
    Value &result = results[resultOf[reg]];
    const Value value = values.at(emit, reg);
    result = result ? combine(emit, op.getKind(), result, value) : value;
  }
  for (int mask = 1; mask < dist.laneCount(); mask *= 2)
    if (dist.at(0, mask, 0)[axis] != 0)
      for (Value &result : results)
        result = combineWithXor(emit, op.getKind(), result, mask);
  state.define(op, {values.element(), results});
}

} // namespace fly
