// Sources disagree on whether the hardware's range check counts the wave offset (soffset). Only the
// window's place on the inner axes goes there, which moves no access out of its own row, so the
// check has the same outcome either way. In return, a loop along K keeps one descriptor.
#include "Conversion/Memory.h"

namespace fly {
namespace {

using Axis = Geometry::Axis;

/// The axis whose rows hold all the rest of the tile, if there is one.
const Axis *outermostAxis(const Geometry &geometry) {
  const Axis *outermost = nullptr;
  for (const Axis &axis : geometry.axes)
    if ((axis.size != 1 || axis.list) && (!outermost || axis.position < outermost->position))
      outermost = &axis;
  if (!outermost)
    return nullptr;
  return (outermost->list ? outermost->list->source : *outermost).enclosesLaterAxes ? outermost
                                                                                    : nullptr;
}

/// No less than the bytes from the descriptor's base to the end of the tile.
Value spanOf(Emitter &emit, const Geometry &geometry, const Axis *outermost) {
  Value elements = emit.i64(2);
  for (const Axis &axis : geometry.axes) {
    if (outermost && &axis != outermost)
      continue;
    // Gathered rows may lie anywhere in their source.
    const Axis &reached = axis.list ? axis.list->source : axis;
    const Value last = ShapedType::isStatic(reached.size)
                           ? emit.i32(outermost ? reached.size : reached.size - 1)
                           : reached.end;
    elements = emit.add(elements, offsetAlong(emit, reached, last));
  }
  return emit.mul(elements, std::max(geometry.bits() / 8, 1));
}

bool canGuard(Emitter &emit, const Geometry &geometry, const Axis &axis) {
  // LLVM merges neighbouring accesses, and one so merged could cross the end.
  const int64_t stride = constantOf(axis.leaves.back().stride).value_or(0);
  if (!emit.target.bufferRules.checksEachDword && stride * geometry.bits() % 128 != 0)
    return false;
  // A window that starts before a row would push the last row's end out of the range.
  auto startsInside = [](const Axis &each) { return constantOf(each.begin) == 0; };
  return constantOf(axis.end) != axis.size && llvm::all_of(geometry.axes, startsInside) &&
         emit.facts.isUniform(axis.end) && emit.facts.isMultiple(axis.end, axis.innerSize());
}

bool hasNegativeStride(Emitter &emit, const Geometry &geometry) {
  auto raw = dyn_cast<ViewOp>(rootOf(geometry.view));
  return raw && llvm::any_of(raw.getStrides(),
                             [&](Value stride) { return !emit.facts.isNonNegative(stride); });
}

/// One test at a time, outermost view first, so that a loop is left with only its own.
Value zeroUnless(Emitter &emit, Value condition, Value bytes) {
  if (auto both = condition.getDefiningOp<arith::AndIOp>())
    return zeroUnless(emit, both.getRhs(), zeroUnless(emit, both.getLhs(), bytes));
  // Made scalar first, or the choice in a loop would follow it into the vector registers.
  return emit.select(condition, emit.scalar(bytes), 0);
}

/// Adds `value` times `factor` to the first sum if it is fixed in the loop, or else to the second.
/// Fixed terms and factors are kept together, so that they leave the loop.
void addTerms(Emitter &emit, Value value, Value factor, std::array<Value, 2> &sums, int depth = 0) {
  // A sum of shared terms would otherwise unfold into exponentially many.
  constexpr int maxDepth = 10;
  Operation *op = depth < maxDepth && emit.changesInLoop(value) ? value.getDefiningOp() : nullptr;
  if (isa_and_nonnull<arith::AddIOp>(op)) {
    for (Value term : op->getOperands())
      addTerms(emit, term, factor, sums, depth + 1);
  } else if (isa_and_nonnull<arith::MulIOp>(op) && !emit.changesInLoop(op->getOperand(1))) {
    addTerms(emit, op->getOperand(0), emit.mul(factor, op->getOperand(1)), sums, depth + 1);
  } else {
    Value &sum = sums[emit.changesInLoop(value) ? 1 : 0];
    sum = emit.add(sum, emit.mul(value, factor));
  }
}

Value addressOf(Emitter &emit, const Geometry &geometry, Value start) {
  if (geometry.bits() < 8 || !emit.changesInLoop(start))
    return emit.add(geometry.base, toBytes(emit, geometry, start));
  std::array sums{geometry.base, emit.i64(0)};
  addTerms(emit, start, emit.i64(geometry.bits() / 8), sums);
  return emit.add(sums[0], sums[1]);
}

} // namespace

std::optional<BufferTile> BufferTile::make(const TileAccess &access) {
  Emitter &emit = access.emit;
  Facts &facts = emit.facts;
  const Geometry &geometry = access.geometry;
  const Axis *outermost = outermostAxis(geometry);
  const Axis *gathered = geometry.gatheredAxis();
  if (gathered && gathered != outermost)
    return std::nullopt;

  Value start = geometry.offset;
  Value withinRow = emit.i64(0);
  for (const Axis &axis : geometry.axes) {
    const bool isInner =
        outermost && axis.position > outermost->position && constantOf(axis.begin) == 0;
    Value &sum = isInner ? withinRow : start;
    sum = emit.add(sum, axis.offset);
  }
  const Value address = addressOf(emit, geometry, start);
  if (!facts.isUniform(address) || !facts.isUniform(withinRow) ||
      hasNegativeStride(emit, geometry) ||
      !ensureFitsBuffer(emit, spanOf(emit, geometry, outermost), geometry,
                        gathered ? "to have its rows gathered, " : "one tile of "))
    return std::nullopt;

  BufferTile tile(access);
  Value bytes = emit.i32(largestBuffer);
  tile.isPresent = geometry.isPresent;
  auto zeroIfAbsent = [&](Value count) {
    return facts.isUniform(tile.isPresent)
               ? zeroUnless(emit, std::exchange(tile.isPresent, emit.truth(true)), count)
               : count;
  };
  if (outermost && !gathered && canGuard(emit, geometry, *outermost)) {
    tile.guarded = outermost;
    const Value rows = emit.div(outermost->end, outermost->innerSize());
    const Value stride = emit.resize(outermost->leaves.back().stride, emit.getI32Type());
    // A loop down the rows is left with one product.
    const bool onlyRowsChange =
        geometry.bits() >= 8 && emit.changesInLoop(rows) && !emit.changesInLoop(tile.isPresent);
    bytes = onlyRowsChange ? emit.mul(rows, zeroIfAbsent(toBytes(emit, geometry, stride)))
                           : toBytes(emit, geometry, emit.mul(rows, stride));
  }
  tile.descriptor = makeDescriptor(emit, address, zeroIfAbsent(bytes));
  tile.waveOffset = emit.scalar(emit.resize(toBytes(emit, geometry, withinRow), emit.getI32Type()));
  return tile;
}

const Axis *BufferTile::axisCheckedByDword() const {
  const bool isChecked =
      access.emit.target.bufferRules.checksEachDword && access.geometry.bits() >= 32;
  return isChecked ? guarded : nullptr;
}

BufferAddress BufferTile::address(Thread thread, int reg, Value isWanted) const {
  Emitter &emit = access.emit;
  const Geometry &geometry = access.geometry;
  Value isInside = emit.both(isPresent, isWanted);
  for (auto [index, axis] : llvm::enumerate(geometry.axes))
    if (&axis != guarded && (constantOf(axis.begin) != 0 || constantOf(axis.end) != axis.size))
      isInside = emit.both(
          isInside, emit.within(access.coordinates(thread, reg)[index], axis.begin, axis.end));

  const TileAccess::Offset offset = access.registerOffset(reg);
  const Value threadBytes = toBytes(emit, geometry, access.threadOffset(thread));
  Value bytes = emit.add(threadBytes, toBytes(emit, geometry, offset.dynamic));
  if (const Axis *axis = geometry.gatheredAxis()) {
    const Value coordinate = access.coordinates(thread, reg)[axis - geometry.axes.begin()];
    const Place row = gatheredRow(emit, *axis, coordinate, emit.getI32Type());
    bytes = emit.add(bytes, toBytes(emit, geometry, row.offset));
    isInside = emit.both(isInside, row.isPresent);
  }
  const int64_t fixed = *constantOf(toBytes(emit, geometry, emit.i32(offset.fixed)));
  return {descriptor,
          withImmediate(emit, emit.select(isInside, bytes, outOfRange), fixed,
                        emit.target.bufferRules.immediate),
          waveOffset};
}

} // namespace fly
