// Loads, stores, copies and atomics.
#include "Builder/Trace.h"

namespace flyc {
namespace {

// The public enumerations list their cases in the dialect's order.
fly::Ordering toDialect(Order order) { return static_cast<fly::Ordering>(order); }
fly::Scope toDialect(Scope scope) { return static_cast<fly::Scope>(scope); }
fly::CopyPath toDialect(CopyPath path) { return static_cast<fly::CopyPath>(path); }

/// If `data` or any index is a tile, all indices become such tiles.
llvm::SmallVector<mlir::Value> indicesFor(Trace &trace, const Operands &operands, mlir::Type data,
                                          Loc loc) {
  llvm::SmallVector<mlir::Value> indices;
  mlir::Type widest = data && fly::isTile(data) ? data : mlir::Type();
  auto size = [](mlir::Type tile) { return mlir::cast<mlir::ShapedType>(tile).getNumElements(); };
  for (const Operand &operand : operands) {
    indices.push_back(trace.as(i32, operand, "an index"));
    const mlir::Type type = indices.back().getType();
    if (fly::isTile(type) && (!widest || size(type) > size(widest)))
      widest = type;
  }
  for (mlir::Value &index : indices)
    index = widest ? trace.broadcast(index, widest, loc) : index;
  return indices;
}

Value atomic(fly::AtomicKind kind, const View &view, const Operands &indices,
             const Operands &operands, Atomically how, Loc loc) {
  Trace &trace = Trace::current(loc);
  const auto values = llvm::map_to_vector(operands, [&](const Operand &operand) {
    return trace.as(view.type(), operand, "an atomic's operand");
  });
  const mlir::Type type = values.empty() ? trace.typeOf(view.type()) : values.front().getType();
  const mlir::Value memory = trace.unwrap(detail::handleOf(view), loc);
  const auto place = llvm::map_to_vector(
      indices, [&](const Operand &index) { return trace.index(index, "an atomic's index"); });
  return trace.wrap(trace.create<fly::AtomicOp>(loc, type, kind, toDialect(how.order),
                                                toDialect(how.scope), memory, place, values),
                    view.type());
}

} // namespace

Value load(const View &view, const Dist &dist, Access access, Loc loc) {
  Trace &trace = Trace::current(loc);
  const mlir::Type type = fly::tileType(dist, trace.typeOf(view.type()));
  return trace.wrap(trace.create<fly::LoadOp>(loc, type, trace.unwrap(detail::handleOf(view), loc),
                                              access.streaming),
                    view.type());
}

void store(const View &view, const Operand &tile, Access access) {
  Trace &trace = Trace::current(tile.loc);
  const mlir::Value value = trace.as(view.type(), tile, "what is stored in this view");
  if (!fly::isTile(value.getType()))
    fail(tile.loc,
         "this is not a tile, so say where each thread stores it: store(view, {{indices}}, value)");
  trace.create<fly::StoreOp>(tile.loc, trace.unwrap(detail::handleOf(view), tile.loc), value,
                             access.streaming);
}

Value gather(fly::AccessMode mode, const View &view, const Operands &operands, int length,
             Access access, Loc loc) {
  Trace &trace = Trace::current(loc);
  const llvm::SmallVector<mlir::Value> indices = indicesFor(trace, operands, {}, loc);
  const bool gathersTile = !indices.empty() && fly::isTile(indices.front().getType());
  if (length < 1 || length > (gathersTile ? 1 : Dist::maxRegisters))
    fail(loc, "cannot load {} elements at {}", length,
         gathersTile ? "each of a tile of indices" : "once");
  mlir::Type type = trace.typeOf(view.type());
  if (gathersTile)
    type = withElement(indices.front().getType(), type);
  else if (length > 1)
    type = mlir::VectorType::get({length}, type);
  return trace.wrap(trace.create<fly::GatherOp>(loc, type, mode,
                                                trace.unwrap(detail::handleOf(view), loc), indices,
                                                access.streaming),
                    view.type());
}

void scatter(fly::AccessMode mode, const View &view, const Operands &operands, const Operand &value,
             Access access) {
  const Loc loc = value.loc;
  Trace &trace = Trace::current(loc);
  mlir::Value data = trace.as(view.type(), value, "what is stored in this view");
  const llvm::SmallVector<mlir::Value> indices = indicesFor(trace, operands, data.getType(), loc);
  if (!indices.empty() && fly::isTile(indices.front().getType()))
    data = trace.broadcast(data, indices.front().getType(), loc);
  trace.create<fly::ScatterOp>(loc, mode, trace.unwrap(detail::handleOf(view), loc), indices, data,
                               access.streaming);
}

Value load(const View &view, const Operands &indices, int length, Access access, Loc loc) {
  return gather(fly::AccessMode::Automatic, view, indices, length, access, loc);
}

void store(const View &view, const Operands &indices, const Operand &value, Access access) {
  scatter(fly::AccessMode::Automatic, view, indices, value, access);
}

void copyAsync(const View &to, const View &from, CopyOptions options, Loc loc) {
  Trace &trace = Trace::current(loc);
  const mlir::Value destination = trace.unwrap(detail::handleOf(to), loc);
  trace.create<fly::CopyAsyncOp>(loc, toDialect(options.path), destination,
                                 trace.unwrap(detail::handleOf(from), loc), options.bytes,
                                 options.perWave);
}

void wait(const std::vector<View> &allocations, Loc loc) {
  Trace &trace = Trace::current(loc);
  if (!allocations.empty())
    trace.create<fly::WaitOp>(loc, llvm::map_to_vector(allocations, [&](const View &view) {
                                return trace.unwrap(detail::handleOf(view), loc);
                              }));
}

void barrier(Loc loc) { Trace::current(loc).create<fly::BarrierOp>(loc); }

void fence(Order order, Scope scope, Loc loc) {
  Trace::current(loc).create<fly::FenceOp>(loc, toDialect(order), toDialect(scope));
}

using Kind = fly::AtomicKind;

Value atomicLoad(const View &view, const Operands &indices, Atomically how, Loc loc) {
  return atomic(Kind::Load, view, indices, {}, how, loc);
}
void atomicStore(const View &view, const Operands &indices, const Operand &value, Atomically how) {
  atomic(Kind::Store, view, indices, {value}, how, value.loc);
}
Value atomicAdd(const View &view, const Operands &indices, const Operand &value, Atomically how) {
  return atomic(Kind::Add, view, indices, {value}, how, value.loc);
}
void atomicAdd(const View &view, const Operand &tile, Scope scope) {
  Trace &trace = Trace::current(tile.loc);
  const mlir::Value value = trace.as(view.type(), tile, "what is added to this view");
  if (!fly::isTile(value.getType()))
    fail(tile.loc, "this is not a tile, so say where each thread adds it: "
                   "atomicAdd(view, {{indices}}, value)");
  trace.create<fly::AccumulateOp>(tile.loc, toDialect(scope),
                                  trace.unwrap(detail::handleOf(view), tile.loc), value);
}
Value atomicMin(const View &view, const Operands &indices, const Operand &value, Atomically how) {
  return atomic(isUnsignedInteger(view.type()) ? Kind::UMin : Kind::Min, view, indices, {value},
                how, value.loc);
}
Value atomicMax(const View &view, const Operands &indices, const Operand &value, Atomically how) {
  return atomic(isUnsignedInteger(view.type()) ? Kind::UMax : Kind::Max, view, indices, {value},
                how, value.loc);
}
Value atomicAnd(const View &view, const Operands &indices, const Operand &value, Atomically how) {
  return atomic(Kind::And, view, indices, {value}, how, value.loc);
}
Value atomicOr(const View &view, const Operands &indices, const Operand &value, Atomically how) {
  return atomic(Kind::Or, view, indices, {value}, how, value.loc);
}
Value atomicXor(const View &view, const Operands &indices, const Operand &value, Atomically how) {
  return atomic(Kind::Xor, view, indices, {value}, how, value.loc);
}
Value atomicSwap(const View &view, const Operands &indices, const Operand &value, Atomically how) {
  return atomic(Kind::Swap, view, indices, {value}, how, value.loc);
}
Value atomicCompareSwap(const View &view, const Operands &indices, const Operand &expected,
                        const Operand &value, Atomically how) {
  return atomic(Kind::Cas, view, indices, {expected, value}, how, value.loc);
}

} // namespace flyc
