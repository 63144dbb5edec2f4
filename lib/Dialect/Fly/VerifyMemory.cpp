// The rules of views and of the operations that access them.
#include "Dialect/Fly/Verify.h"

namespace fly {
namespace {

LogicalResult verifyGlobalRoot(Operation *op, ValueRange extents, int64_t alignment) {
  const ViewType type = viewTypeOf(op->getResult(0));
  if (type.isShared() || std::ssize(extents) != type.getRank())
    return reject(op, "expected a view of global memory with {} axes", extents.size());
  for (auto [extent, declared] : llvm::zip(extents, type.getShape()))
    if (ShapedType::isStatic(declared) && constantOf(extent) != declared)
      return reject(op, "an extent differs from the {} in the view's type", declared);
  if (alignment < 1 || alignment > 4096 || !llvm::isPowerOf2_64(alignment) ||
      alignment * 8 < elementBits(type))
    return reject(op, "the alignment must be a power of two from one element to 4096 bytes, not {}",
                  alignment);
  return success();
}

LogicalResult verifySubview(Operation *op, ArrayRef<int64_t> shape) {
  const ViewType source = viewTypeOf(op->getOperand(0));
  const ViewType result = viewTypeOf(op->getResult(0));
  if (result.getShape() != shape || result.getSpace() != source.getSpace() ||
      result.getElementType() != source.getElementType())
    return reject(op, "this part of a {} view cannot be {}", describe(source), describe(result));
  return success();
}

LogicalResult verifyAxis(Operation *op, ViewType type, int64_t axis) {
  if (axis < 0 || axis >= type.getRank())
    return reject(op, "a {} view has no axis {}", describe(type), axis);
  return success();
}

LogicalResult verifyWritable(Operation *op, Value view) {
  if (!isReadOnly(view))
    return success();
  auto tensor = dyn_cast<TensorOp>(rootOf(view));
  return tensor ? reject(op, "cannot write to the input '{}'", tensor.getName().str())
                : reject(op, "cannot write to a read-only view");
}

LogicalResult verifyTileAccess(Operation *op, ViewType view, RankedTensorType tile) {
  if (view.getShape() != tile.getShape() || view.getElementType() != tile.getElementType())
    return reject(op, "the view is {} but the tile is {}", describe(view), describe(tile));
  return success();
}

LogicalResult verifyIndexed(Operation *op, ViewType view, ValueRange indices, Type data) {
  if (isGathered(op->getOperand(0)))
    return reject(op, "gathered rows are accessed in whole tiles; index their source instead");
  if (std::ssize(indices) != view.getRank())
    return reject(op, "a {} view takes {} indices, not {}", describe(view), view.getRank(),
                  indices.size());
  if (getElementTypeOrSelf(data) != view.getElementType())
    return reject(op, "the view is {} but the value is {}", describe(view), describe(data));
  const Type i32 = IntegerType::get(op->getContext(), 32);
  const Type expected = isTile(data) ? tileType(distOf(data), i32) : i32;
  for (Value index : indices)
    if (index.getType() != expected)
      return reject(op, "each index must be {}{}, not {}", describe(expected),
                    isTile(data) ? " with the value's distribution" : "",
                    describe(index.getType()));
  if (elementBits(data) < 8 && (isTile(data) || elementsPerThread(data) % 2 != 0))
    return reject(op, "four-bit elements are accessed in pairs");
  return success();
}

LogicalResult verifyMode(Operation *op, AccessMode mode, Value view, Type data) {
  if (mode == AccessMode::Automatic)
    return success();
  const std::string name = stringifyAccessMode(mode).str();
  const bool needsShared = mode == AccessMode::Transposing;
  if (viewTypeOf(view).isShared() != needsShared)
    return reject(op, "a {} access needs {} memory", name, needsShared ? "shared" : "global");
  if (mode == AccessMode::Buffer)
    return success();
  if (!isa<GatherOp>(op) || isTile(data))
    return reject(op, "a {} access loads a scalar or a vector", name);
  if (mode == AccessMode::Scalar && !isReadOnly(view))
    return reject(op, "a scalar load needs read-only memory, as it does not see this kernel's "
                      "writes");
  return success();
}

bool isValidSwizzle(const flyc::Swizzle &swizzle) {
  return swizzle.bits >= 0 && swizzle.base >= 0 && swizzle.shift >= swizzle.bits &&
         int64_t{swizzle.bits} + swizzle.base + swizzle.shift <= 24;
}

} // namespace

LogicalResult TensorOp::verify() {
  const int64_t strideMultiple = getStrideMultiple();
  if (strideMultiple < 0 || strideMultiple > INT32_MAX)
    return reject(*this, "strides cannot be multiples of {}", strideMultiple);
  const Type element = getType().getElementType();
  if (getIsUnsigned() && (!isa<IntegerType>(element) || elementBits(element) < 8))
    return reject(*this, "{} cannot be unsigned", describe(element));
  return failure(failed(verifyName(*this, getName())) ||
                 failed(verifyGlobalRoot(*this, getExtents(), getAlignment())));
}

LogicalResult ViewOp::verify() {
  if (!getStrides().empty() && getStrides().size() != getExtents().size())
    return reject(*this, "{} extents need as many strides, not {}", getExtents().size(),
                  getStrides().size());
  return verifyGlobalRoot(*this, getExtents(), getAlignment());
}

LogicalResult SharedOp::verify() {
  const ViewType type = getType();
  if (!type.isShared() || static_cast<bool>(getSize()) == static_cast<bool>(getLayoutAttr()))
    return reject(*this, "an allocation is a view of shared memory, with a layout or a size");
  if (getOver() && (getSize() || !getOver().getDefiningOp<SharedOp>()))
    return reject(*this, "only a static allocation can lie over another, and only a whole one");
  if (getSize()) {
    if (type.getRank() != 1 || type.hasStaticShape() || getScratch())
      return reject(*this, "an allocation with a run-time size has one dynamic axis");
    return verifyName(*this, getName());
  }

  const flyc::Layout &layout = getLayoutAttr().getLayout();
  bool fits = static_cast<int>(layout.rank()) == type.getRank();
  for (int axis = 0; fits && axis < type.getRank(); ++axis)
    fits = layout.mode(axis).size() == type.getShape()[axis];
  if (!fits)
    return reject(*this, "the layout {} does not have the shape {}", layout.str(), describe(type));
  for (const auto &leaf : layout.leaves())
    if (leaf.stride < 0)
      return reject(*this, "the layout {} has a negative stride", layout.str());
  if (!isValidSwizzle(getLayoutAttr().getSwizzle()))
    return reject(*this, "a swizzle's shift must be at least its bits, and all of it within 24 "
                         "bits");
  return verifyName(*this, getName());
}

LogicalResult TileOp::verify() {
  const ViewType source = viewTypeOf(getSource());
  const ArrayRef<int64_t> shape = getType().getShape();
  if (std::ssize(getIndices()) != source.getRank() || getSteps().size() != getIndices().size() ||
      shape.size() != getIndices().size())
    return reject(*this, "a tile of a {} view needs {} extents and {} indices", describe(source),
                  source.getRank(), source.getRank());
  if (llvm::count(shape, ShapedType::kDynamic) != std::ssize(getSizes()))
    return reject(*this, "expected a size for each dynamic extent");
  for (auto [axis, step] : llvm::enumerate(getSteps())) {
    if (step < 1 || step > INT32_MAX)
      return reject(*this, "a tile's step must be from 1 to 2^31 - 1, not {}", step);
    // Nothing checks shared memory at run time, so catch what is known now.
    const int64_t origin = constantOf(getIndices()[axis]).value_or(0) * step;
    const int64_t extent = source.getShape()[axis];
    if (source.isShared() && ShapedType::isStatic(extent) &&
        (origin < 0 || origin + std::max<int64_t>(shape[axis], 0) > extent))
      return reject(*this, "a {} tile at {} on axis {} lies outside this {} of shared memory",
                    describe(getType()), origin, axis, describe(source));
  }
  return verifySubview(*this, shape);
}

LogicalResult SliceOp::verify() {
  const ViewType source = viewTypeOf(getSource());
  if (failed(verifyAxis(*this, source, getAxis())))
    return failure();
  const int64_t extent = source.getShape()[getAxis()];
  const int64_t index = constantOf(getIndex()).value_or(0);
  if (source.isShared() && ShapedType::isStatic(extent) && (index < 0 || index >= extent))
    return reject(*this, "index {} lies outside this {} of shared memory", index, describe(source));
  SmallVector<int64_t> shape(source.getShape());
  shape.erase(shape.begin() + getAxis());
  return verifySubview(*this, shape);
}

LogicalResult PermuteOp::verify() {
  const ViewType source = viewTypeOf(getSource());
  if (!std::ranges::is_permutation(getOrder(),
                                   llvm::to_vector(llvm::seq<int64_t>(source.getRank()))))
    return reject(*this, "the order must list each of {} axes once", source.getRank());
  return verifySubview(*this, llvm::map_to_vector(getOrder(), [&](int64_t axis) {
    return source.getShape()[axis];
  }));
}

LogicalResult BlockOp::verify() {
  auto tensor = getSource().getDefiningOp<TensorOp>();
  auto raw = getSource().getDefiningOp<ViewOp>();
  if (!(tensor && tensor.getStrideMultiple() == 0) && !(raw && raw.getStrides().empty()))
    return reject(*this, "only a whole, dense tensor can be read as blocks");
  const flyc::Layout &layout = getLayout().getLayout();
  if (static_cast<int>(layout.rank()) > getType().getRank() || getLayout().getSwizzle().bits != 0)
    return reject(*this, "a block of a {} view needs a plain layout of at most {} axes",
                  describe(getType()), getType().getRank());
  auto leaves = layout.leaves();
  llvm::sort(leaves, [](const auto &a, const auto &b) { return a.stride < b.stride; });
  int64_t covered = 1;
  for (const auto &leaf : leaves) {
    if (leaf.size != 1 && leaf.stride != covered)
      return reject(*this, "the block layout {} has gaps or overlaps", layout.str());
    covered *= leaf.size;
  }
  return success();
}

LogicalResult RowsOp::verify() {
  const ViewType source = viewTypeOf(getSource());
  if (source.isShared() || isGathered(getSource()))
    return reject(*this, "rows are gathered from global memory, and only once");
  const RankedTensorType list = getList().getType();
  if (list.getRank() != 1 || !list.getElementType().isInteger(32))
    return reject(*this, "a list of rows is a tile of i32 with one axis, not {}", describe(list));
  const Dist &dist = distOf(list);
  if (dist != inEachWave(list.getDimSize(0), dist.laneCount(), dist.waveCount()))
    return reject(*this, "every wave must hold the whole list of rows, one entry a lane: {}",
                  dist.str());
  SmallVector<int64_t> shape(source.getShape());
  shape.front() = list.getDimSize(0);
  return verifySubview(*this, shape);
}

LogicalResult AddressOp::verify() {
  return isGathered(getView()) ? reject(*this, "gathered rows have no one address") : success();
}

LogicalResult StrideOp::verify() {
  auto tensor = getTensor().getDefiningOp<TensorOp>();
  if (!tensor || tensor.getStrideMultiple() == 0 || getAxis() + 1 >= tensor.getExtents().size())
    return reject(*this, "only the outer axes of a strided tensor have run-time strides");
  return success();
}

LogicalResult LoadOp::verify() { return verifyTileAccess(*this, getView().getType(), getType()); }

LogicalResult StoreOp::verify() {
  auto splitsTile = [](const Dist::Mode &mode) { return mode.stride != 0; };
  if (getPerWave() && llvm::any_of(distOf(getValue().getType()).waves(), splitsTile))
    return reject(*this, "a store by each wave needs the whole tile in each wave");
  return failure(failed(verifyWritable(*this, getView())) ||
                 failed(verifyTileAccess(*this, getView().getType(), getValue().getType())));
}

LogicalResult AccumulateOp::verify() {
  const ViewType view = getView().getType();
  const Type element = view.getElementType();
  if (view.isShared())
    return reject(*this, "a tile is added to global memory, not to shared memory");
  if (elementBits(element) < 32 && !element.isF16() && !element.isBF16())
    return reject(*this, "there is no atomic add on {}", describe(element));
  return failure(failed(verifyWritable(*this, getView())) ||
                 failed(verifyTileAccess(*this, view, getValue().getType())));
}

LogicalResult GatherOp::verify() {
  return failure(failed(verifyIndexed(*this, getView().getType(), getIndices(), getType())) ||
                 failed(verifyMode(*this, getMode(), getView(), getType())));
}

LogicalResult ScatterOp::verify() {
  const Type data = getValue().getType();
  return failure(failed(verifyWritable(*this, getView())) ||
                 failed(verifyIndexed(*this, getView().getType(), getIndices(), data)) ||
                 failed(verifyMode(*this, getMode(), getView(), data)));
}

LogicalResult AtomicOp::verify() {
  const AtomicKind kind = getKind();
  const std::string name = stringifyAtomicKind(kind).str();
  const size_t count = kind == AtomicKind::Load ? 0 : kind == AtomicKind::Cas ? 2 : 1;
  if (getValues().size() != count ||
      llvm::any_of(getValues().getTypes(), [&](Type type) { return type != getType(); }))
    return reject(*this, "an atomic {} takes {} values of type {}", name, count,
                  describe(getType()));

  const Type type = getType();
  const bool isPackedAdd = kind == AtomicKind::Add && isa<VectorType>(type) &&
                           elementsPerThread(type) == 2 && elementBits(type) == 16 &&
                           isa<FloatType>(getElementTypeOrSelf(type));
  const bool takesFloats = kind <= AtomicKind::Max || kind == AtomicKind::Swap;
  if (!isPackedAdd && !type.isInteger(32) && !type.isInteger(64) &&
      !(takesFloats && (type.isF32() || type.isF64())))
    return reject(*this, "there is no atomic {} on {}", name, describe(type));

  const bool acquires = getOrdering() == Ordering::Acquire || getOrdering() == Ordering::AcqRel;
  const bool releases = getOrdering() == Ordering::Release || getOrdering() == Ordering::AcqRel;
  if ((kind == AtomicKind::Load && releases) || (kind == AtomicKind::Store && acquires))
    return reject(*this, "an atomic {} cannot be {}", name, stringifyOrdering(getOrdering()).str());
  return failure((kind != AtomicKind::Load && failed(verifyWritable(*this, getView()))) ||
                 failed(verifyIndexed(*this, getView().getType(), getIndices(), type)));
}

LogicalResult FenceOp::verify() {
  if (getOrdering() == Ordering::Relaxed)
    return reject(*this, "a fence acquires, releases or does both; it cannot be relaxed");
  return success();
}

LogicalResult CopyAsyncOp::verify() {
  const ViewType to = getDestination().getType();
  const ViewType from = getSource().getType();
  if (to.isShared() == from.isShared())
    return reject(*this, "an asynchronous copy goes between global and shared memory");
  if (!to.hasStaticShape() || to.getShape() != from.getShape() ||
      to.getElementType() != from.getElementType())
    return reject(*this, "cannot copy {} into {}: they must be the same static tile",
                  describe(from), describe(to));
  if (!llvm::is_contained({4U, 8U, 16U}, getBytes()))
    return reject(*this, "a lane copies 4, 8 or 16 bytes at once, not {}", getBytesAttr().getInt());
  return verifyWritable(*this, getDestination());
}

LogicalResult WaitOp::verify() {
  for (Value view : getViews())
    if (!viewTypeOf(view).isShared())
      return reject(*this, "a wait names the shared memory that copies go to or come from");
  return success();
}

} // namespace fly
