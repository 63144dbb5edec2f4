#include "Conversion/TileAccess.h"

#include "Layout/Modes.h"

namespace fly {
namespace {

Value coordinateFrom(Emitter &emit, const Dist::Modes &modes, Value index, int axis) {
  Value coordinate = emit.i32(0);
  int64_t weight = 1;
  for (const Dist::Mode &mode : modes) {
    if (mode.axis == axis && mode.stride != 0)
      coordinate =
          emit.add(coordinate, emit.mul(emit.rem(emit.div(index, weight), mode.size), mode.stride));
    weight *= mode.size;
  }
  return coordinate;
}

Value isFirstAmong(Emitter &emit, const Dist::Modes &modes, Value index) {
  Value isFirst = emit.truth(true);
  int64_t weight = 1;
  for (const Dist::Mode &mode : modes) {
    if (mode.stride == 0)
      isFirst = emit.both(isFirst, emit.equal(emit.rem(emit.div(index, weight), mode.size), 0));
    weight *= mode.size;
  }
  return isFirst;
}

/// Offsets add up mode by mode only if no mode carries into the next digit part-way.
bool linesUp(const Geometry::Axis &axis, const Dist::Mode &mode) {
  auto nests = [](int64_t a, int64_t b) { return a % b == 0 || b % a == 0; };
  int64_t boundary = 1;
  for (const Geometry::Leaf &leaf : ArrayRef(axis.leaves).drop_back()) {
    boundary *= leaf.size;
    if (mode.stride != 0 &&
        (!nests(boundary, mode.stride) || !nests(boundary, mode.stride * mode.size)))
      return false;
  }
  return true;
}

} // namespace

Value threadCoordinate(Emitter &emit, const Dist &dist, Thread thread, int axis) {
  const Value inWave = coordinateFrom(emit, dist.lanes(), thread.lane, axis);
  return emit.add(inWave, coordinateFrom(emit, dist.waves(), thread.wave, axis));
}

Value isFirstCopy(Emitter &emit, const Dist &dist) {
  const Value inWave = isFirstAmong(emit, dist.lanes(), emit.id(IdKind::Lane));
  return emit.both(inWave, isFirstAmong(emit, dist.waves(), emit.id(IdKind::Wave)));
}

TileAccess::TileAccess(Emitter &emit, const Geometry &geometry, Dist tile)
    : emit(emit), geometry(geometry), dist(std::move(tile)) {
  for (const Dist::Modes *modes : {&dist.registers(), &dist.lanes(), &dist.waves()})
    for (const Dist::Mode &mode : *modes)
      if (!linesUp(geometry.axes[mode.axis], mode))
        failAt(emit.getLoc(), "the distribution cuts across the layout's blocks on axis {}: {}",
               mode.axis, dist.str());
}

Value TileAccess::threadOffset(Thread thread) const {
  Value offset = emit.i32(0);
  for (auto [index, axis] : llvm::enumerate(geometry.axes)) {
    Geometry::Axis narrow = axis;
    narrow.offset = emit.i32(0);
    for (Geometry::Leaf &leaf : narrow.leaves)
      leaf.stride = emit.resize(leaf.stride, emit.getI32Type());
    const Value coordinate = threadCoordinate(emit, dist, thread, static_cast<int>(index));
    offset = emit.add(offset, offsetAlong(emit, narrow, coordinate));
  }
  return offset;
}

SmallVector<int64_t, 4> TileAccess::digitsOf(int reg) const {
  SmallVector<int64_t, 4> digits{0};
  const Shape at = dist.at(0, 0, reg);
  for (auto [axis, coordinate] : llvm::zip(geometry.axes, at)) {
    int64_t rest = coordinate;
    for (const Geometry::Leaf &leaf : axis.leaves) {
      const bool isLast = &leaf == &axis.leaves.back();
      const int64_t digit = isLast ? rest : rest % leaf.size;
      rest = isLast ? 0 : rest / leaf.size;
      if (const std::optional<int64_t> stride = constantOf(leaf.stride))
        digits.front() += digit * *stride;
      else
        digits.push_back(digit);
    }
  }
  return digits;
}

TileAccess::Offset TileAccess::registerOffset(int reg) const {
  const SmallVector<int64_t, 4> digits = digitsOf(reg);
  Offset offset{digits.front(), emit.i32(0)};
  const int64_t *digit = digits.begin();
  for (const Geometry::Axis &axis : geometry.axes)
    for (const Geometry::Leaf &leaf : axis.leaves)
      if (!constantOf(leaf.stride))
        offset.dynamic = emit.add(offset.dynamic,
                                  emit.mul(emit.resize(leaf.stride, emit.getI32Type()), *++digit));
  return offset;
}

SmallVector<Value> TileAccess::coordinates(Thread thread, int reg) const {
  SmallVector<Value> result;
  const Shape at = dist.at(0, 0, reg);
  for (int axis = 0; axis < dist.rank(); ++axis)
    result.push_back(emit.add(threadCoordinate(emit, dist, thread, axis), at[axis]));
  return result;
}

int TileAccess::adjacentRegisters() const {
  const SmallVector<int64_t, 4> first = digitsOf(0);
  int adjacent = 1;
  for (; adjacent < dist.registerCount() && adjacent * geometry.bits() < 128; ++adjacent) {
    SmallVector<int64_t, 4> digits = digitsOf(adjacent);
    digits.front() -= adjacent;
    if (digits != first)
      break;
  }
  return adjacent;
}

int TileAccess::vectorLength(function_ref<bool(int)> accept) const {
  const int adjacent = adjacentRegisters();
  for (int bits : {128, 96, 64, 32, 16, 8}) {
    const int length = bits / geometry.bits();
    if (bits % geometry.bits() == 0 && length <= adjacent &&
        flyc::splitModes(dist.registers(), length) && (length == 1 || !accept || accept(length)))
      return length;
  }
  failAt(emit.getLoc(),
         "each thread must take whole bytes of four-bit elements, from an axis "
         "whose size is a multiple of 2: {}",
         dist.str());
}

Value TileAccess::staysWithinBounds(int length, const Geometry::Axis *exempt) const {
  Value result = emit.truth(true);
  if (geometry.isShared)
    return result;
  const Dist::Modes vector = flyc::splitModes(dist.registers(), length)->first;
  for (const Dist::Mode &mode : vector) {
    const Geometry::Axis &axis = geometry.axes[mode.axis];
    if (&axis == exempt)
      continue;
    for (Value bound : {axis.begin, axis.end})
      result = emit.both(result, emit.equal(emit.rem(bound, mode.size * mode.stride), 0));
  }
  return result;
}

Value TileAccess::isAlignedEnough(int length) const {
  if (emit.target.isAmd() || length * geometry.bits() <= std::max(geometry.bits(), 8))
    return emit.truth(true);
  const int bytes = length * geometry.bits() / 8;
  if (!llvm::isPowerOf2_32(bytes))
    return emit.truth(false);
  auto isMultiple = [&](Value value, int of) {
    return emit.facts.isMultiple(value, of) ? emit.truth(true)
                                            : emit.equal(emit.bitAnd(value, of - 1), 0);
  };
  Value result = isMultiple(startOf(emit, geometry), length);
  if (rootOf(geometry.view)->getAttrOfType<IntegerAttr>("alignment").getInt() % bytes != 0)
    result = emit.both(result, isMultiple(geometry.base, bytes));
  if (const Geometry::Axis *gathered = geometry.gatheredAxis())
    for (const Geometry::Leaf &leaf : gathered->list->source.leaves)
      result = emit.both(result, isMultiple(leaf.stride, length));
  // Every step from one run to another must keep the alignment.
  const Dist::Modes between = flyc::splitModes(dist.registers(), length)->second;
  for (const Dist::Modes *modes : {&between, &dist.lanes(), &dist.waves()}) {
    for (const Dist::Mode &mode : *modes) {
      const Geometry::Axis &axis = geometry.axes[mode.axis];
      int64_t weight = 1;
      for (const Geometry::Leaf &leaf : axis.leaves) {
        const bool isLast = &leaf == &axis.leaves.back();
        if (mode.stride * mode.size > weight && (isLast || mode.stride < weight * leaf.size)) {
          const Value step = emit.mul(leaf.stride, std::max<int64_t>(mode.stride / weight, 1));
          result = emit.both(result, isMultiple(step, length));
        }
        weight *= isLast ? 1 : leaf.size;
      }
    }
  }
  return result;
}

} // namespace fly
