// What combines or moves values between threads.
#include "Builder/Trace.h"
#include "Layout/Modes.h"

namespace flyc {
namespace {

const Dist &distOf(const Operand &tile) {
  Trace &trace = Trace::current(tile.loc);
  return trace.wrap(trace.value(tile), Trace::naturalType(tile)).dist(tile.loc);
}

Value reduce(const Operand &tile, int axis, fly::Combine ifSigned, fly::Combine ifUnsigned) {
  Trace &trace = Trace::current(tile.loc);
  const Dist whole = at(tile.loc, [&] { return distOf(tile).reduced(axis); });
  const Dist byWave = fly::reducedWithinWaves(distOf(tile), axis);
  const DType type = tile.handle.type;
  const fly::Combine kind = isUnsignedInteger(type) ? ifUnsigned : ifSigned;
  Value partial =
      trace.wrap(trace.create<fly::ReduceOp>(tile.loc, fly::tileType(byWave, trace.typeOf(type)),
                                             kind, trace.value(tile), axis),
                 type);
  if (byWave == whole)
    return partial;
  // Every thread fetches all of the waves' results, and combines them itself.
  Dist::Modes registers{{byWave.shape()[axis], axis, 1}};
  llvm::append_range(registers, whole.registers());
  const Dist gathered(whole.rank(), registers, whole.lanes(), whole.waves());
  return reduce({redistribute({partial, tile.loc}, gathered), tile.loc}, axis, ifSigned,
                ifUnsigned);
}

Value shuffled(fly::ShuffleKind kind, const Operand &value, const Operand *lane) {
  Trace &trace = Trace::current(value.loc);
  const mlir::Value source = trace.value(value);
  const mlir::Value from = lane ? trace.index(*lane, "a lane") : mlir::Value();
  return trace.wrap(trace.create<fly::ShuffleOp>(value.loc, source.getType(), kind, source, from),
                    Trace::naturalType(value));
}

/// Reduces the lanes' axis of a tile that has an axis each for waves, lanes and registers.
Value acrossWave(const Operand &value, Value (*reduceAxis)(const Operand &, int)) {
  const Loc loc = value.loc;
  Trace &trace = Trace::current(loc);
  const mlir::Type type = trace.value(value).getType();
  if (fly::isTile(type))
    fail(loc, "this reduces a scalar or a vector; take the tile's registers, or reduce an axis");
  const int waves = Kernel(trace.target).waves(loc);
  const Dist dist(3, {{fly::elementsPerThread(type), 2, 1}}, {{trace.target.waveSize, 1, 1}},
                  {{waves, 0, 1}});
  const Value reduced = reduceAxis({fromRegisters(dist, value), loc}, 1).registers(loc);
  return mlir::isa<mlir::VectorType>(type) ? reduced : reduced[{0, loc}];
}

} // namespace

Value reduceSum(const Operand &tile, int axis) {
  return reduce(tile, axis, fly::Combine::Add, fly::Combine::Add);
}
Value reduceMax(const Operand &tile, int axis) {
  return reduce(tile, axis, fly::Combine::Max, fly::Combine::UMax);
}
Value reduceMin(const Operand &tile, int axis) {
  return reduce(tile, axis, fly::Combine::Min, fly::Combine::UMin);
}

Value redistribute(const Operand &tile, const Dist &dist, Via via) {
  const Loc loc = tile.loc;
  const Dist &from = distOf(tile);
  const DType type = tile.handle.type;
  if (from.shape() != dist.shape())
    fail(loc, "cannot redistribute a {} tile as {}", shapeText(from.shape()),
         shapeText(dist.shape()));
  if (via == Via::Registers || registersFrom(dist, from))
    return full(dist, type, tile);
  // Memory has no booleans, and two threads cannot write the halves of one byte.
  if (type == boolean || bitWidth(type) < 8) {
    const Value wide = cast(type == f4e2m1 ? f16 : i8, tile);
    return cast(type, {redistribute({wide, loc}, dist), loc});
  }
  const SharedLayout layout =
      dist.rank() == 2 ? Trace::current(loc).target.sharedLayout(type, dist.shape(), dist)
                       : Layout::rowMajor(IntTuple::fromValues(dist.shape()));
  const View scratch = allocate("scratch", type, layout, {}, true, loc);
  store(scratch, tile);
  barrier(loc);
  Value result = load(scratch, dist, {}, loc);
  barrier(loc);
  return result;
}

Value waveSum(const Operand &value) { return acrossWave(value, reduceSum); }
Value waveMax(const Operand &value) { return acrossWave(value, reduceMax); }
Value waveMin(const Operand &value) { return acrossWave(value, reduceMin); }

Value shuffle(const Operand &value, const Operand &fromLane) {
  return shuffled(fly::ShuffleKind::Lane, value, &fromLane);
}
Value shuffleXor(const Operand &value, const Operand &mask) {
  return shuffled(fly::ShuffleKind::Xor, value, &mask);
}
Value uniform(const Operand &value) { return shuffled(fly::ShuffleKind::First, value, nullptr); }

Value ballot(const Operand &condition) {
  Trace &trace = Trace::current(condition.loc);
  return trace.wrap(trace.create<fly::BallotOp>(condition.loc, trace.typeOf(u64),
                                                trace.as(boolean, condition, "a condition")),
                    u64);
}

Value anyInWave(const Operand &condition) {
  const Loc loc = condition.loc;
  const Value conditions = concat({condition}, loc);
  Operand any(conditions[{0, loc}], loc);
  for (int index = 1; index < conditions.length(); ++index)
    any = {any | Operand(conditions[{index, loc}], loc), loc};
  return Operand(ballot(any), loc) != Operand(0, loc);
}

Value allInWave(const Operand &condition) {
  return !Operand(anyInWave({!condition, condition.loc}), condition.loc);
}

} // namespace flyc
