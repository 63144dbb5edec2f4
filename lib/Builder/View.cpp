// Making views.
#include "Builder/Trace.h"
#include "Dialect/Fly/Verify.h"

namespace flyc {
namespace {

constexpr int64_t dynamic = mlir::ShapedType::kDynamic;

llvm::SmallVector<mlir::Value> indices(Trace &trace, const Operands &operands,
                                       std::string_view what) {
  return llvm::map_to_vector<6>(operands,
                                [&](const Operand &operand) { return trace.index(operand, what); });
}

void checkAxis(fly::ViewType type, int axis, Loc loc) {
  if (axis < 0 || axis >= type.getRank())
    fail(loc, "a {} view has no axis {}", fly::describe(type), axis);
}

template <typename Op, typename... Args>
View subview(const View &parent, llvm::ArrayRef<int64_t> shape, Loc loc, Args &&...args) {
  Trace &trace = Trace::current(loc);
  const mlir::Value source = trace.unwrap(detail::handleOf(parent), loc);
  const fly::ViewType type =
      viewType(trace, fly::viewTypeOf(source).getSpace(), shape, parent.type(), loc);
  return View(trace.handle(trace.create<Op>(loc, type, source, std::forward<Args>(args)...),
                           parent.type()));
}

fly::ViewType typeOf(const View &view, Loc loc) {
  return fly::viewTypeOf(Trace::current(loc).unwrap(detail::handleOf(view), loc));
}

mlir::Value dynamicExtent(mlir::Value view, int axis) {
  return llvm::TypeSwitch<mlir::Operation *, mlir::Value>(view.getDefiningOp())
      .Case<fly::TensorOp, fly::ViewOp>([&](auto root) { return root.getExtents()[axis]; })
      .Case([&](fly::SharedOp shared) { return shared.getSize(); })
      .Case([&](fly::TileOp tile) {
        return tile.getSizes()[llvm::count(tile.getType().getShape().take_front(axis), dynamic)];
      })
      .Case([&](fly::SliceOp slice) {
        return dynamicExtent(slice.getSource(),
                             axis + (std::cmp_greater_equal(axis, slice.getAxis()) ? 1 : 0));
      })
      .Case([&](fly::PermuteOp permute) {
        return dynamicExtent(permute.getSource(), static_cast<int>(permute.getOrder()[axis]));
      })
      .Case<fly::BlockOp, fly::RowsOp>(
          [&](auto op) { return dynamicExtent(op.getSource(), axis); });
}

Operand bitsIn(const Operands &shape, DType type, Loc loc) {
  Operand bits(constant(i64, {bitWidth(type), loc}), loc);
  for (const Operand &extent : shape)
    bits = {bits * Operand(cast(i64, extent), loc), loc};
  return bits;
}

} // namespace

fly::ViewType viewType(Trace &trace, fly::Space space, llvm::ArrayRef<int64_t> shape, DType type,
                       Loc loc) {
  mlir::MLIRContext *context = trace.builder.getContext();
  fly::Diagnostics diagnostics(context);
  auto complain = [&] { return mlir::emitError(trace.locate(loc)); };
  const auto result =
      fly::ViewType::getChecked(complain, context, space, shape, trace.typeOf(type));
  if (!result)
    throw diagnostics.take();
  return result;
}

Shape shapeOf(mlir::ValueRange extents) {
  Shape shape;
  for (const mlir::Value extent : extents)
    shape.push_back(fly::constantOf(extent).value_or(dynamic));
  return shape;
}

int View::rank(Loc loc) const { return typeOf(*this, loc).getRank(); }

Value View::extent(int axis, Loc loc) const {
  Trace &trace = Trace::current(loc);
  checkAxis(typeOf(*this, loc), axis, loc);
  const int64_t extent = typeOf(*this, loc).getShape()[axis];
  return extent == dynamic ? trace.wrap(dynamicExtent(trace.unwrap(handle, loc), axis), i32)
                           : constant(i32, {extent, loc});
}

View View::tile(const Shape &shape, const Operands &index, Loc loc) const {
  return subview<fly::TileOp>(*this, shape, loc,
                              indices(Trace::current(loc), index, "a tile's index"), shape,
                              mlir::ValueRange());
}

View View::window(const Shape &shape, const Operands &origin, Loc loc) const {
  return subview<fly::TileOp>(*this, shape, loc,
                              indices(Trace::current(loc), origin, "a window's origin"),
                              Shape(shape.size(), 1), mlir::ValueRange());
}

View View::range(int axis, const Operand &begin, const Operand &length) const {
  const Loc loc = begin.loc;
  Trace &trace = Trace::current(loc);
  checkAxis(typeOf(*this, loc), axis, loc);
  Operands origin;
  Operands extents;
  for (int other = 0; other < rank(loc); ++other) {
    origin.push_back(other == axis ? begin : Operand(0, loc));
    extents.push_back(other == axis ? length : Operand(extent(other, loc), loc));
  }
  llvm::SmallVector<mlir::Value> sizes = indices(trace, extents, "a range's length");
  const Shape shape = shapeOf(sizes);
  llvm::erase_if(sizes, [](mlir::Value size) { return fly::constantOf(size).has_value(); });
  return subview<fly::TileOp>(*this, shape, loc, indices(trace, origin, "a range's start"),
                              Shape(shape.size(), 1), sizes);
}

View View::slice(int axis, const Operand &index) const {
  const fly::ViewType type = typeOf(*this, index.loc);
  checkAxis(type, axis, index.loc);
  if (type.getRank() == 1)
    fail(index.loc, "a view keeps at least one axis; for an element, use load(view, {{index}})");
  Shape shape = type.getShape().vec();
  shape.erase(shape.begin() + axis);
  return subview<fly::SliceOp>(*this, shape, index.loc, Trace::current(index.loc).index(index),
                               axis);
}

View View::permuted(const Shape &order, Loc loc) const {
  const fly::ViewType type = typeOf(*this, loc);
  Shape shape;
  for (const int64_t axis : order) {
    checkAxis(type, static_cast<int>(axis), loc);
    shape.push_back(type.getShape()[axis]);
  }
  return subview<fly::PermuteOp>(*this, shape, loc, order);
}

View View::inBlocks(const Layout &block, Loc loc) const {
  const fly::ViewType type = typeOf(*this, loc);
  return subview<fly::BlockOp>(*this, type.getShape(), loc,
                               fly::LayoutAttr::get(type.getContext(), block, {}));
}

View View::reshaped(const Operands &shape, std::optional<DType> newType, Loc loc) const {
  Trace &trace = Trace::current(loc);
  auto tensor = trace.unwrap(handle, loc).getDefiningOp<fly::TensorOp>();
  if (!tensor || tensor.getStrideMultiple() != 0)
    fail(loc, "only a whole, dense tensor can be reshaped");
  Operands extents;
  for (int axis = 0; axis < rank(loc); ++axis)
    extents.emplace_back(extent(axis, loc), loc);
  const DType element = newType.value_or(type());
  Kernel(trace.target)
      .require({bitsIn(shape, element, loc) <= bitsIn(extents, type(), loc), loc},
               fmt::format("{} must hold all of its reshaped view", tensor.getName().str()));
  return viewAt({address(loc), loc}, element, shape,
                {.alignment = static_cast<int>(tensor.getAlignment()),
                 .readOnly = tensor.getRole() == fly::Role::In});
}

View View::gathered(const Operand &list) const {
  const Loc loc = list.loc;
  Trace &trace = Trace::current(loc);
  const mlir::Type type = trace.as(i32, list, "a list of rows").getType();
  if (!fly::isTile(type) || fly::distOf(type).rank() != 1)
    fail(loc, "a list of rows is a tile of i32 with one axis, not {}", fly::describe(type));
  Shape shape = typeOf(*this, loc).getShape().vec();
  shape.front() = fly::distOf(type).shape().front();
  const Value whole = redistribute(list, Kernel(trace.target).inEachWave(shape.front(), loc));
  return subview<fly::RowsOp>(*this, shape, loc, trace.unwrap(detail::handleOf(whole), loc));
}

Value View::address(Loc loc) const {
  Trace &trace = Trace::current(loc);
  return trace.wrap(trace.create<fly::AddressOp>(loc, trace.typeOf(u64), trace.unwrap(handle, loc)),
                    u64);
}

View viewAt(const Operand &address, DType type, const Operands &shape, const ViewOptions &options) {
  const Loc loc = address.loc;
  Trace &trace = Trace::current(loc);
  const llvm::SmallVector<mlir::Value> extents = indices(trace, shape, "an extent");
  llvm::SmallVector<mlir::Value> strides;
  for (const Operand &stride : options.strides) {
    const bool isWide = stride.kind != Operand::Kind::Value || stride.handle.type != i32;
    strides.push_back(trace.as(i64, isWide ? stride : Operand(cast(i64, stride), loc), "a stride"));
  }
  const mlir::Value start =
      trace.as(Trace::naturalType(address) == i64 ? i64 : u64, address, "an address");
  const int64_t alignment = options.alignment != 0 ? options.alignment : byteSize(type, 1);
  const fly::ViewType result = viewType(trace, fly::Space::Global, shapeOf(extents), type, loc);
  return View(trace.handle(
      trace.create<fly::ViewOp>(loc, result, start, extents, strides, alignment, options.readOnly),
      type));
}

} // namespace flyc
