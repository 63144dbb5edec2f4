// An operation's declarations: arguments, grids and shared memory.
#include "Builder/Trace.h"

namespace flyc {
namespace {

llvm::SmallVector<mlir::Value> hostSizes(Trace &trace, const Operands &sizes,
                                         std::string_view what) {
  return llvm::map_to_vector<6>(sizes, [&](const Operand &size) {
    return trace.onHost(trace.index(size, what), size.loc, what);
  });
}

View tensor(fly::Role role, std::string_view name, DType type, const Operands &shape,
            TensorOptions options, Loc loc) {
  Trace &trace = Trace::current(loc);
  const llvm::SmallVector<mlir::Value> extents = hostSizes(trace, shape, "a tensor's extent");
  const fly::ViewType result = viewType(trace, fly::Space::Global, shapeOf(extents), type, loc);
  return View(trace.handle(trace.declare<fly::TensorOp>(
                               loc, result, role, name, extents, options.alignment,
                               options.strideMultiple, isUnsignedInteger(type), options.mayOverlap),
                           type));
}

} // namespace

Value Kernel::dim(std::string_view name, DimOptions options, Loc loc) {
  Trace &trace = Trace::current(loc);
  return trace.wrap(
      trace.declare<fly::DimOp>(loc, trace.typeOf(i32), name, options.multipleOf, options.max),
      i32);
}

Value Kernel::scalar(std::string_view name, DType type, Loc loc) {
  Trace &trace = Trace::current(loc);
  if (bitWidth(type) < 32)
    fail(loc, "a scalar argument has 32 or 64 bits, so it cannot be {}", flyc::name(type));
  return trace.wrap(
      trace.declare<fly::ScalarOp>(loc, trace.typeOf(type), name, isUnsignedInteger(type)), type);
}

View Kernel::in(std::string_view name, DType type, const Operands &shape, TensorOptions options,
                Loc loc) {
  return tensor(fly::Role::In, name, type, shape, options, loc);
}
View Kernel::out(std::string_view name, DType type, const Operands &shape, TensorOptions options,
                 Loc loc) {
  return tensor(fly::Role::Out, name, type, shape, options, loc);
}
View Kernel::inOut(std::string_view name, DType type, const Operands &shape, TensorOptions options,
                   Loc loc) {
  return tensor(fly::Role::InOut, name, type, shape, options, loc);
}
View Kernel::workspace(std::string_view name, DType type, const Operands &shape, Loc loc) {
  return tensor(fly::Role::Workspace, name, type, shape, {}, loc);
}

void Kernel::require(const Operand &condition, std::string_view message) {
  Trace &trace = Trace::current(condition.loc);
  const mlir::Value test = trace.as(boolean, condition, "a condition");
  trace.declare<fly::RequireOp>(condition.loc, trace.onHost(test, condition.loc, "a requirement"),
                                message);
}

void Kernel::grid(const Operands &blocks, const GridOptions &options, Loc loc) {
  Trace &trace = Trace::current(loc);
  const llvm::SmallVector<mlir::Value> extents = hostSizes(trace, blocks, "the grid");
  trace.leaveLaunch(loc);
  const auto earlier = llvm::range_size(trace.program.getOps<fly::LaunchOp>());
  std::string name = options.name;
  if (name.empty())
    name = trace.program.getName().str() + (earlier == 0 ? "" : fmt::format("_{}", earlier + 1));
  trace.launch = trace.create<fly::LaunchOp>(loc, name, extents, options.waves, options.occupancy,
                                             0, mlir::Value());
  trace.enter(&trace.launch.getBody().emplaceBlock(), loc);
}

void Kernel::zero(const View &tensor, Loc loc) {
  Trace &trace = Trace::current(loc);
  const mlir::Value view = trace.unwrap(detail::handleOf(tensor), loc);
  trace.leaveLaunch(loc);
  trace.create<fly::ZeroOp>(loc, view);
}

int Kernel::waves(Loc loc) const {
  fly::LaunchOp launch = Trace::current(loc).launch;
  if (!launch)
    fail(loc, "there is no workgroup yet: call k.grid first");
  return static_cast<int>(launch.getWaves());
}

Dist Kernel::blocked(const Shape &shape, const BlockedOptions &options, Loc loc) const {
  return at(loc, [&] {
    return Dist::blocked(shape, options.vector, gpu.waveSize, waves(loc), options.order);
  });
}

Dist Kernel::inEachWave(int64_t length, Loc loc) const {
  return at(loc, [&] { return fly::inEachWave(length, gpu.waveSize, waves(loc)); });
}

View allocate(std::string_view name, DType type, const SharedLayout &layout, mlir::Value over,
              bool isScratch, Loc loc) {
  Trace &trace = Trace::current(loc);
  Shape shape;
  for (const Layout &mode : layout.layout.modes())
    shape.push_back(mode.size());
  const fly::ViewType result = viewType(trace, fly::Space::Shared, shape, type, loc);
  const auto attribute = fly::LayoutAttr::get(result.getContext(), layout.layout, layout.swizzle);
  return View(trace.handle(trace.create<fly::SharedOp>(loc, result, name, attribute, mlir::Value(),
                                                       over, isScratch, mlir::Value()),
                           type));
}

View Kernel::shared(std::string_view name, DType type, const SharedLayout &layout, Loc loc) {
  return allocate(name, type, layout, {}, false, loc);
}

std::vector<View> Kernel::stages(std::string_view name, int count, DType type,
                                 const SharedLayout &layout, Loc loc) {
  constexpr int maxStages = 64;
  if (count < 1 || count > maxStages)
    fail(loc, "a pipeline has 1 to {} stages, not {}", maxStages, count);
  std::vector<View> views;
  views.reserve(count);
  for (int stage = 0; stage < count; ++stage)
    views.push_back(shared(fmt::format("{}{}", name, stage), type, layout, loc));
  return views;
}

View Kernel::sharedArray(std::string_view name, DType type, const Operand &length) {
  const Loc loc = length.loc;
  Trace &trace = Trace::current(loc);
  const mlir::Value size = hostSizes(trace, {length}, "the size of an allocation").front();
  if (const std::optional<int64_t> known = fly::constantOf(size))
    return shared(name, type, at(loc, [&] { return Layout(*known, 1); }), loc);
  const fly::ViewType result = viewType(trace, fly::Space::Shared, shapeOf(size), type, loc);
  return View(trace.handle(trace.create<fly::SharedOp>(loc, result, name, nullptr, size,
                                                       mlir::Value(), false, mlir::Value()),
                           type));
}

View Kernel::sharedOver(const View &allocation, std::string_view name, DType type,
                        const SharedLayout &layout, Loc loc) {
  return allocate(name, type, layout, Trace::current(loc).unwrap(detail::handleOf(allocation), loc),
                  false, loc);
}

} // namespace flyc
