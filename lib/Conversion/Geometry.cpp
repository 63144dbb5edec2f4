#include "Conversion/Geometry.h"

#include "Conversion/Registers.h"

namespace fly {
namespace {

using Axis = Geometry::Axis;
using Leaf = Geometry::Leaf;

Geometry emptyRoot(Emitter &emit, Value view, Value base) {
  return {.base = base,
          .offset = emit.number(base.getType(), 0),
          .isPresent = emit.truth(true),
          .element = storageType(view.getType()),
          .isShared = viewTypeOf(view).isShared()};
}

/// Null strides are those of a dense, row-major tensor.
Geometry globalRoot(Emitter &emit, Value view, Value address, ValueRange extents,
                    ArrayRef<Value> strides, bool isRowMajor) {
  Geometry geometry = emptyRoot(emit, view, address);
  const int rank = static_cast<int>(extents.size());
  geometry.axes.resize(rank);
  Value dense = emit.i64(1);
  for (int index = rank - 1; index >= 0; --index) {
    const Value extent = emit.max(extents[index], 0);
    const int64_t size = viewTypeOf(view).getShape()[index];
    geometry.axes[index] = {.leaves = {{size, strides[index] ? strides[index] : dense}},
                            .size = size,
                            .begin = emit.i32(0),
                            .end = extent,
                            .offset = emit.i64(0),
                            .position = index,
                            .enclosesLaterAxes = isRowMajor};
    dense = emit.mul(dense, emit.resize(extent, emit.getI64Type()));
  }
  return geometry;
}

Geometry tensorRoot(Emitter &emit, TensorOp op) {
  SmallVector<Value> strides(op.getExtents().size());
  for (size_t axis = 0; op.getStrideMultiple() != 0 && axis + 1 < strides.size(); ++axis)
    strides[axis] = emit.make<StrideOp>(emit.getI64Type(), op, axis);
  return globalRoot(emit, op, emit.make<AddressOp>(emit.getI64Type(), op), op.getExtents(), strides,
                    true);
}

Geometry rawRoot(Emitter &emit, ViewOp op) {
  SmallVector<Value> strides(op.getStrides());
  strides.resize(op.getExtents().size());
  return globalRoot(emit, op, op.getAddress(), op.getExtents(), strides, op.getStrides().empty());
}

SmallVector<Leaf, 2> leavesOf(Emitter &emit, const flyc::Layout &mode, Type indexType) {
  const flyc::Layout merged = flyc::coalesce(mode);
  SmallVector<Leaf, 2> leaves;
  for (const flyc::Layout::Leaf &leaf : merged.leaves())
    leaves.push_back({leaf.size, emit.number(indexType, leaf.stride)});
  return leaves;
}

Geometry sharedRoot(Emitter &emit, SharedOp op) {
  if (!op.getOffset())
    failAt(op.getLoc(), "'{}' has not been placed; run fly-place-shared", op.getName().str());
  Geometry geometry = emptyRoot(emit, op, op.getOffset());
  const LayoutAttr layout = op.getLayoutAttr();
  for (auto [index, size] : llvm::enumerate(op.getType().getShape())) {
    Axis axis{.leaves = {{size, emit.i32(1)}}, .size = size, .offset = emit.i32(0)};
    if (layout)
      axis.leaves =
          leavesOf(emit, layout.getLayout().mode(static_cast<int>(index)), emit.getI32Type());
    geometry.axes.push_back(axis);
  }
  if (layout)
    geometry.swizzle = layout.getSwizzle();
  return geometry;
}

Geometry blocked(Emitter &emit, Geometry geometry, const flyc::Layout &block) {
  const int first = static_cast<int>(geometry.axes.size()) - block.rank();
  Value stride = emit.i64(block.size());
  for (int index = block.rank() - 1; index >= 0; --index) {
    Axis &axis = geometry.axes[first + index];
    const int64_t size = block.mode(index).size();
    if (!emit.facts.isMultiple(axis.end, size))
      failAt(emit.getLoc(),
             "axis {} must hold whole blocks of {} elements: declare its size with multipleOf = {}",
             first + index, size, size);
    axis.leaves = leavesOf(emit, block.mode(index), emit.getI64Type());
    axis.leaves.push_back({ShapedType::kDynamic, stride});
    axis.enclosesLaterAxes = index == 0;
    stride = emit.mul(stride, emit.resize(emit.div(axis.end, size), emit.getI64Type()));
  }
  return geometry;
}

/// Keeps the digits that vary within a window, whose origin is a multiple of `originFactor`.
void keepLeaves(Emitter &emit, Axis &axis, int64_t size, int64_t originFactor) {
  const int64_t inner = axis.innerSize();
  if (originFactor % inner == 0 && (ShapedType::isDynamic(size) || size % inner == 0))
    return;
  int64_t covered = 1;
  for (auto [index, leaf] : llvm::enumerate(ArrayRef(axis.leaves).drop_back())) {
    if (size > 0 && originFactor % size == 0 && size % covered == 0 &&
        leaf.size % (size / covered) == 0) {
      axis.leaves.truncate(index + 1);
      axis.enclosesLaterAxes = false;
      return;
    }
    covered *= leaf.size;
  }
  failAt(emit.getLoc(), "this window does not line up with the layout's blocks of {} elements",
         inner);
}

/// Where a bound of the parent falls in a window of `size` elements at `index` times `step`.
Value boundWithin(Emitter &emit, Value bound, Value index, int64_t step, Value size) {
  const bool fits = emit.facts.isNonNegative(index) && emit.facts.max(index) <= INT32_MAX / step;
  const Type type = fits ? emit.getI32Type() : emit.getI64Type();
  const Value left = emit.sub(emit.resize(bound, type), emit.mul(emit.resize(index, type), step));
  // A signed clamp would become v_med3, and leave the scalar registers.
  return emit.resize(emit.minUnsigned(emit.max(left, 0), emit.resize(size, type)),
                     emit.getI32Type());
}

void narrowBounds(Emitter &emit, Geometry &geometry, Axis &axis, Value index, int64_t step,
                  Value size) {
  Facts &facts = emit.facts;
  const int64_t boundFactor = std::gcd(facts.factor(axis.begin), facts.factor(axis.end));
  const int64_t extent = constantOf(size).value_or(0);
  // A window that cannot cross a bound needs one test, not one for each element.
  if (extent != 0 && boundFactor % step == 0 &&
      std::gcd(boundFactor, facts.factor(index) * step) % extent == 0) {
    const Value isInside = emit.within(index, emit.div(axis.begin, step), emit.div(axis.end, step));
    geometry.isPresent = emit.both(geometry.isPresent, isInside);
    axis.begin = emit.i32(0);
    axis.end = size;
    return;
  }
  axis.begin = boundWithin(emit, axis.begin, index, step, size);
  axis.end = boundWithin(emit, axis.end, index, step, size);
}

/// `extent` is the window's size as a value, whether or not `size` is static.
void cut(Emitter &emit, Geometry &geometry, Axis &axis, Value index, int64_t step, int64_t size,
         Value extent) {
  if (geometry.gatheredAxis() && !(emit.facts.isUniform(index) && emit.facts.isUniform(extent)))
    failAt(emit.getLoc(), "a part of gathered rows must be the same in all lanes");
  if (axis.list)
    axis.firstInList = emit.add(axis.firstInList, emit.mul(index, step));
  axis.offset = emit.add(axis.offset, offsetAlong(emit, axis, index, step));
  keepLeaves(emit, axis, size, emit.facts.factor(index) * step);
  axis.size = size;
  if (!geometry.isShared)
    narrowBounds(emit, geometry, axis, index, step, extent);
}

Geometry tiled(Emitter &emit, Geometry geometry, TileOp op) {
  auto dynamicSize = op.getSizes().begin();
  for (auto [axis, index, step, size] :
       llvm::zip(geometry.axes, op.getIndices(), op.getSteps(), op.getType().getShape()))
    cut(emit, geometry, axis, index, step, size,
        ShapedType::isDynamic(size) ? emit.max(*dynamicSize++, 0) : emit.i32(size));
  return geometry;
}

Geometry sliced(Emitter &emit, Geometry geometry, SliceOp op) {
  Axis &axis = geometry.axes[op.getAxis()];
  if (axis.list)
    failAt(emit.getLoc(), "gathered rows are accessed in whole tiles; slice their source instead");
  cut(emit, geometry, axis, op.getIndex(), 1, 1, emit.i32(1));
  geometry.offset = emit.add(geometry.offset, axis.offset);
  geometry.axes.erase(&axis);
  return geometry;
}

Geometry permuted(Geometry geometry, PermuteOp op) {
  geometry.axes =
      llvm::map_to_vector<2>(op.getOrder(), [&](int64_t axis) { return geometry.axes[axis]; });
  return geometry;
}

Geometry gathered(Emitter &emit, Geometry geometry, RowsOp op, Views::RegistersOf registersOf) {
  if (!emit.facts.isUniform(op.getSource()))
    failAt(emit.getLoc(), "rows are gathered from a view that is the same in all lanes");
  const Dist &dist = distOf(op.getList().getType());
  const int64_t length = dist.shape().front();
  Axis &axis = geometry.axes.front();
  const Geometry::RowList list{axis, registersOf ? registersOf(op.getList()) : SmallVector<Value>(),
                               length / dist.registerCount()};
  axis = {.leaves = {{length, emit.i64(0)}},
          .size = length,
          .begin = emit.i32(0),
          .end = emit.i32(length),
          .offset = axis.offset,
          .position = axis.position,
          .list = std::make_shared<Geometry::RowList>(list),
          .firstInList = emit.i32(0)};
  return geometry;
}

} // namespace

const Geometry::Axis *Geometry::gatheredAxis() const {
  const Axis *found = llvm::find_if(axes, [](const Axis &axis) { return axis.list != nullptr; });
  return found == axes.end() ? nullptr : found;
}

Value listedRow(Emitter &emit, const Geometry::Axis &axis, Value coordinate) {
  const Geometry::RowList &list = *axis.list;
  const Value position = emit.add(coordinate, axis.firstInList);
  const Value lane = emit.rem(position, list.lanes), reg = emit.div(position, list.lanes);
  const int64_t last = std::ssize(list.registers) - 1;
  const int64_t low = std::clamp<int64_t>(emit.facts.min(reg), 0, last);
  const int64_t high = std::clamp<int64_t>(emit.facts.max(reg), 0, last);
  Value entry = emit.fromLane(list.registers[low], lane);
  for (int64_t other = low + 1; other <= high; ++other)
    entry = emit.select(emit.equal(reg, other), emit.fromLane(list.registers[other], lane), entry);
  return entry;
}

Place gatheredRow(Emitter &emit, const Geometry::Axis &axis, Value coordinate, Type type) {
  const Value row = listedRow(emit, axis, coordinate);
  Axis source = axis.list->source;
  source.offset = emit.number(type, 0);
  for (Leaf &leaf : source.leaves)
    leaf.stride = emit.resize(leaf.stride, type);
  return {offsetAlong(emit, source, row), emit.within(row, source.begin, source.end)};
}

int64_t Geometry::Axis::innerSize() const {
  int64_t product = 1;
  for (const Leaf &leaf : ArrayRef(leaves).drop_back())
    product *= leaf.size;
  return product;
}

Value offsetAlong(Emitter &emit, const Geometry::Axis &axis, Value index, int64_t step) {
  const Type type = axis.offset.getType();
  Value offset = emit.number(type, 0);
  int64_t weight = 1;
  for (const Leaf &leaf : axis.leaves) {
    const int64_t common = std::gcd(step, weight);
    const Value scaled = step == common ? index : emit.mul(emit.resize(index, type), step / common);
    Value digit = emit.div(scaled, weight / common);
    if (&leaf != &axis.leaves.back()) {
      digit = emit.rem(digit, leaf.size);
      weight *= leaf.size;
    }
    offset = emit.add(offset, emit.mul(emit.resize(digit, type), leaf.stride));
  }
  return offset;
}

Value startOf(Emitter &emit, const Geometry &geometry) {
  Value start = geometry.offset;
  for (const Axis &axis : geometry.axes)
    start = emit.add(start, axis.offset);
  return start;
}

Value toBytes(Emitter &emit, const Geometry &geometry, Value elements) {
  if (geometry.bits() >= 8)
    return emit.mul(elements, geometry.bits() / 8);
  if (!emit.facts.isMultiple(elements, 2))
    failAt(emit.getLoc(), "four-bit elements are accessed in whole bytes: make the indices even, "
                          "and declare the last axis with multipleOf = 2");
  return emit.div(elements, 2);
}

Views::Views(Emitter &emit) : emit(emit) {
  for (Operation &op : *emit.launch->getBlock()) {
    if (&op == emit.launch)
      break;
    emit.setLoc(op.getLoc());
    resolve(&op);
  }
}

bool Views::resolve(Operation *op, RegistersOf registersOf) {
  if (op->getNumResults() != 1 || !isa<ViewType>(op->getResult(0).getType()))
    return false;
  Geometry geometry =
      llvm::TypeSwitch<Operation *, Geometry>(op)
          .Case([&](TensorOp tensor) { return tensorRoot(emit, tensor); })
          .Case([&](ViewOp view) { return rawRoot(emit, view); })
          .Case([&](SharedOp shared) { return sharedRoot(emit, shared); })
          .Case([&](TileOp tile) { return tiled(emit, (*this)[tile.getSource()], tile); })
          .Case([&](SliceOp slice) { return sliced(emit, (*this)[slice.getSource()], slice); })
          .Case([&](PermuteOp permute) { return permuted((*this)[permute.getSource()], permute); })
          .Case([&](RowsOp rows) {
            return gathered(emit, (*this)[rows.getSource()], rows, registersOf);
          })
          .Case([&](BlockOp block) {
            return blocked(emit, (*this)[block.getSource()], block.getLayout().getLayout());
          });
  geometry.view = op->getResult(0);
  resolved[geometry.view] = geometry;
  return true;
}

} // namespace fly
