#include "Dialect/Fly/Fly.h"

#include "Layout/Modes.h"

namespace flyc {

llvm::hash_code hash_value(const Dist &dist) {
  llvm::hash_code hash = llvm::hash_value(dist.rank());
  for (const Dist::Modes *modes : {&dist.registers(), &dist.lanes(), &dist.waves()})
    for (const Dist::Mode &mode : *modes)
      hash = llvm::hash_combine(hash, mode.size, mode.axis, mode.stride);
  return hash;
}

llvm::hash_code hash_value(const Layout &layout) { return llvm::hash_value(layout.str()); }

llvm::hash_code hash_value(const Swizzle &swizzle) {
  return llvm::hash_combine(swizzle.bits, swizzle.base, swizzle.shift);
}

} // namespace flyc

namespace fly {

Type toType(MLIRContext *context, DType type) {
  switch (type) {
  case DType::boolean:
    return IntegerType::get(context, 1);
  case DType::f4e2m1:
    return Float4E2M1FNType::get(context);
  case DType::f8e4m3:
    return Float8E4M3FNType::get(context);
  case DType::f8e5m2:
    return Float8E5M2Type::get(context);
  case DType::f8e4m3fnuz:
    return Float8E4M3FNUZType::get(context);
  case DType::f8e5m2fnuz:
    return Float8E5M2FNUZType::get(context);
  case DType::e8m0:
    return Float8E8M0FNUType::get(context);
  case DType::f16:
    return Float16Type::get(context);
  case DType::bf16:
    return BFloat16Type::get(context);
  case DType::f32:
    return Float32Type::get(context);
  case DType::f64:
    return Float64Type::get(context);
  default:
    return IntegerType::get(context, flyc::bitWidth(type));
  }
}

std::optional<DType> toDType(Type type) {
  using enum DType;
  if (!type.isIntOrFloat())
    return std::nullopt;
  for (DType candidate : {i32, f32, boolean, i64, bf16, f16, i8, i16, i4, f4e2m1, f8e4m3, f8e5m2,
                          f8e4m3fnuz, f8e5m2fnuz, e8m0, f64})
    if (toType(type.getContext(), candidate) == type)
      return candidate;
  return std::nullopt;
}

int elementBits(Type type) {
  const auto view = dyn_cast<ViewType>(type);
  const Type element = view ? view.getElementType() : getElementTypeOrSelf(type);
  return static_cast<int>(element.getIntOrFloatBitWidth());
}

bool isTile(Type type) {
  const auto tensor = dyn_cast<RankedTensorType>(type);
  const auto dist = tensor ? dyn_cast_or_null<DistAttr>(tensor.getEncoding()) : nullptr;
  return dist && tensor.getShape().equals(dist.getDist().shape()) &&
         toDType(tensor.getElementType());
}

bool isData(Type type) {
  if (const auto vector = dyn_cast<VectorType>(type))
    return vector.getRank() == 1 && !vector.isScalable() &&
           vector.getNumElements() <= Dist::maxRegisters && toDType(vector.getElementType());
  return isTile(type) || toDType(type);
}

const Dist &distOf(Type tile) {
  return cast<DistAttr>(cast<RankedTensorType>(tile).getEncoding()).getDist();
}

RankedTensorType tileType(const Dist &dist, Type element) {
  return RankedTensorType::get(dist.shape(), element, DistAttr::get(element.getContext(), dist));
}

int elementsPerThread(Type data) {
  if (isa<RankedTensorType>(data))
    return distOf(data).registerCount();
  const auto vector = dyn_cast<VectorType>(data);
  return vector ? static_cast<int>(vector.getNumElements()) : 1;
}

std::optional<int64_t> constantOf(Value value) {
  auto constant = value.getDefiningOp<arith::ConstantOp>();
  const auto number = constant ? dyn_cast<IntegerAttr>(constant.getValue()) : nullptr;
  if (!number)
    return std::nullopt;
  return number.getType().isInteger(1) ? number.getValue().getBoolValue()
                                       : number.getValue().getSExtValue();
}

Operation *rootOf(Value view) {
  Operation *op = view.getDefiningOp();
  while (isa_and_nonnull<TileOp, SliceOp, PermuteOp, BlockOp, RowsOp>(op))
    op = op->getOperand(0).getDefiningOp();
  return op;
}

bool isReadOnly(Value view) {
  Operation *root = rootOf(view);
  if (auto tensor = dyn_cast_or_null<TensorOp>(root))
    return tensor.getRole() == Role::In;
  auto raw = dyn_cast_or_null<ViewOp>(root);
  return raw && raw.getReadOnly();
}

bool isGathered(Value view) {
  Operation *op = view.getDefiningOp();
  while (isa_and_nonnull<TileOp, SliceOp, PermuteOp>(op))
    op = op->getOperand(0).getDefiningOp();
  return isa_and_nonnull<RowsOp>(op);
}

Dist inEachWave(int64_t length, int lanes, int waves) {
  const Dist one = Dist::blocked({length}, 1, lanes, 1);
  return Dist(1, one.registers(), one.lanes(), {{waves, 0, 0}});
}

SharedOp allocationOf(Value view) {
  auto shared = cast<SharedOp>(rootOf(view));
  return shared.getOver() ? allocationOf(shared.getOver()) : shared;
}

StringRef scopeOf(Value view) {
  SharedOp allocation = allocationOf(view);
  return allocation.getScratch() ? "fly.scratch" : allocation.getName();
}

std::vector<int> sourceRegisters(RearrangeOp op) {
  const Type from = op.getSource().getType();
  if (!isTile(from))
    return std::vector<int>(elementsPerThread(op.getType()), 0);
  return *flyc::registersFrom(distOf(op.getType()), distOf(from),
                              op.getOrigin().value_or(ArrayRef<int64_t>()).vec());
}

Dist reducedWithinWaves(const Dist &dist, int axis) {
  const Dist whole = dist.reduced(axis);
  Dist::Modes waves = dist.waves();
  int64_t along = 1;
  for (Dist::Mode &mode : waves) {
    if (mode.axis == axis && mode.stride != 0) {
      mode.stride = along;
      along *= mode.size;
    }
  }
  return Dist(dist.rank(), whole.registers(), whole.lanes(), waves);
}

int formatBits(int64_t format) {
  constexpr std::array bits{8, 8, 6, 6, 4}; // e4m3, e5m2, e2m3, e3m2, e2m1
  return format >= 0 && format < std::ssize(bits) ? bits[format] : 0;
}

} // namespace fly
