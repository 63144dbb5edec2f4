// Values and variables, and the ways to make and take them apart.
#include "Builder/Trace.h"
#include "Dialect/Fly/Verify.h"

namespace flyc {
namespace {

uint64_t currentRegion() {
  const Trace *trace = Trace::currentIfAny();
  return trace ? trace->region() : 0;
}

mlir::Type irTypeOf(const Value &value, Loc loc = {}) {
  return Trace::current(loc).unwrap(detail::handleOf(value), loc).getType();
}

/// Both the operation and the assignment get the author's line.
Var &update(Var &a, Value (*combine)(const Operand &, const Operand &), const Operand &b) {
  return a = Operand(combine(Operand(a, b.loc), b), b.loc);
}

mlir::Type vectorType(mlir::Type element, int64_t length, Loc loc) {
  if (length < 1 || length > Dist::maxRegisters)
    fail(loc, "a vector has 1 to {} elements, not {}", Dist::maxRegisters, length);
  return mlir::VectorType::get({length}, element);
}

Value pack(mlir::Type type, DType element, mlir::ValueRange parts, Loc loc) {
  Trace &trace = Trace::current(loc);
  return trace.wrap(trace.create<fly::PackOp>(loc, type, parts), element);
}

Value id(fly::IdKind kind, int axis, Loc loc) {
  Trace &trace = Trace::current(loc);
  return trace.wrap(trace.create<fly::IdOp>(loc, trace.typeOf(i32), kind, axis), i32);
}

Loc lineOf(mlir::Location location) {
  const auto place = location->findInstanceOf<mlir::FileLineColLoc>();
  return place ? Loc{place.getFilename().data(), static_cast<int>(place.getLine())} : Loc{};
}

} // namespace

detail::Handle::Handle(void *impl, uint64_t region, DType type)
    : impl(impl), region(region), type(type), home(currentRegion()) {}

detail::Handle &detail::Handle::operator=(const Handle &other) {
  if (this == &other)
    return *this;
  if (Trace *trace = Trace::currentIfAny(); trace && trace->isOutsideControlFlow(home)) {
    mlir::Operation *enclosing = trace->builder.getInsertionBlock()->getParentOp();
    const mlir::Value value = other.impl ? trace->unwrap(other, {}) : mlir::Value();
    const bool isView = value && mlir::isa<fly::ViewType>(value.getType());
    const bool isMadeInside = value && !trace->isOutsideControlFlow(other.region);
    fail(lineOf(isMadeInside ? value.getLoc() : enclosing->getLoc()),
         "this assigns to a {} from outside the loop or branch, which the GPU would never see; {}",
         isView ? "View" : "Value",
         isView ? "keep its index or address in a Var" : "declare it as a Var");
  }
  impl = other.impl;
  region = other.region;
  type = other.type;
  return *this;
}

bool Value::isTile() const { return fly::isTile(irTypeOf(*this)); }
bool Value::isVector() const { return mlir::isa<mlir::VectorType>(irTypeOf(*this)); }
int Value::length() const { return fly::elementsPerThread(irTypeOf(*this)); }

const Dist &Value::dist(Loc loc) const {
  const mlir::Type type = irTypeOf(*this, loc);
  if (!fly::isTile(type))
    fail(loc, "expected a tile, but this is {} in each thread", fly::describe(type));
  return fly::distOf(type);
}

int64_t Value::extent(int axis, Loc loc) const {
  const Shape &shape = dist(loc).shape();
  if (axis < 0 || axis >= std::ssize(shape))
    fail(loc, "a {} tile has no axis {}", shapeText(shape), axis);
  return shape[axis];
}

Value Value::operator[](Located<int> index) const {
  Trace &trace = Trace::current(index.loc);
  const mlir::Value vector = trace.unwrap(handle, index.loc);
  return trace.wrap(
      trace.create<fly::ExtractOp>(index.loc, trace.typeOf(type()), vector, index.value), type());
}

Value Value::elements(int first, int count, Loc loc) const {
  Trace &trace = Trace::current(loc);
  const mlir::Type result = vectorType(trace.typeOf(type()), count, loc);
  return trace.wrap(trace.create<fly::ExtractOp>(loc, result, trace.unwrap(handle, loc), first),
                    type());
}

Value Value::registers(Loc loc) const { return concat({Operand(*this, loc)}, loc); }

Value Value::transposed(Loc loc) const {
  return fromRegisters(at(loc, [&] { return dist(loc).transposed(); }), Operand(*this, loc));
}

Value Value::tile(const Shape &shape, const Shape &index, Loc loc) const {
  Trace &trace = Trace::current(loc);
  const Dist part = at(loc, [&] { return dist(loc).cropped(shape); });
  if (index.size() != shape.size())
    fail(loc, "a {} part takes {} indices, not {}", shapeText(shape), shape.size(), index.size());
  Shape origin;
  for (int axis = 0; axis < part.rank(); ++axis) {
    if (index[axis] < 0 || index[axis] >= extent(axis) / shape[axis])
      fail(loc, "a {} tile has no {} part at index {} on axis {}", shapeText(dist().shape()),
           shapeText(shape), index[axis], axis);
    origin.push_back(index[axis] * shape[axis]);
  }
  if (part == dist())
    return *this;
  return trace.wrap(trace.create<fly::RearrangeOp>(loc, fly::tileType(part, trace.typeOf(type())),
                                                   trace.unwrap(handle, loc),
                                                   trace.builder.getDenseI64ArrayAttr(origin)),
                    type());
}

Operand::Operand(const Var &var, Loc loc) : Operand(var.get(loc), loc) {}

Var::Var(const Value &initial, Loc loc) : declared(loc) {
  Trace &trace = Trace::current(loc);
  const mlir::Value value = trace.unwrap(detail::handleOf(initial), loc);
  const auto type = fly::VarType::get(value.getContext(), value.getType());
  handle = trace.handle(trace.create<fly::VarOp>(loc, type, value), initial.type());
}

Var &Var::operator=(const Operand &value) {
  Trace &trace = Trace::current(value.loc);
  const mlir::Value var = trace.unwrap(handle, value.loc);
  const mlir::Type type = mlir::cast<fly::VarType>(var.getType()).getValueType();
  const mlir::Value assigned = trace.as(handle.type, value, "what is assigned to this variable");
  trace.create<fly::SetOp>(value.loc, var, trace.broadcast(assigned, type, value.loc));
  return *this;
}

// NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it records a read and a write.
Var &Var::operator=(Var &other) { return *this = Operand(other, declared); }

Var &operator+=(Var &a, const Operand &b) { return update(a, operator+, b); }
Var &operator-=(Var &a, const Operand &b) { return update(a, operator-, b); }
Var &operator*=(Var &a, const Operand &b) { return update(a, operator*, b); }
Var &operator/=(Var &a, const Operand &b) { return update(a, operator/, b); }
Var &operator%=(Var &a, const Operand &b) { return update(a, operator%, b); }
Var &operator&=(Var &a, const Operand &b) { return update(a, operator&, b); }
Var &operator|=(Var &a, const Operand &b) { return update(a, operator|, b); }
Var &operator^=(Var &a, const Operand &b) { return update(a, operator^, b); }
Var &operator<<=(Var &a, const Operand &b) { return update(a, operator<<, b); }
Var &operator>>=(Var &a, const Operand &b) { return update(a, operator>>, b); }

Value Var::get(Loc loc) const {
  Trace &trace = Trace::current(loc);
  const mlir::Value var = trace.unwrap(handle, loc);
  const mlir::Type type = mlir::cast<fly::VarType>(var.getType()).getValueType();
  return trace.wrap(trace.create<fly::GetOp>(loc, type, var), handle.type);
}

Value constant(DType type, const Operand &number) {
  Trace &trace = Trace::current(number.loc);
  return trace.wrap(trace.as(type, number), type);
}

Value full(const Dist &dist, DType type, const Operand &value) {
  Trace &trace = Trace::current(value.loc);
  return trace.wrap(
      trace.broadcast(trace.as(type, value), fly::tileType(dist, trace.typeOf(type)), value.loc),
      type);
}

Value zeros(const Dist &dist, DType type, Loc loc) {
  if (type == e8m0)
    return full(dist, type, {0x1p-127, loc});
  return full(dist, type, type == boolean ? Operand(false, loc) : Operand(0, loc));
}

Value iota(const Dist &dist, int axis, Loc loc) {
  Trace &trace = Trace::current(loc);
  return trace.wrap(trace.create<fly::IotaOp>(loc, fly::tileType(dist, trace.typeOf(i32)), axis),
                    i32);
}

Value concat(const Operands &parts, Loc loc) {
  Trace &trace = Trace::current(loc);
  const auto typed =
      llvm::find_if(parts, [](const Operand &part) { return part.kind == Operand::Kind::Value; });
  const DType type =
      parts.empty() ? i32 : Trace::naturalType(typed == parts.end() ? parts.front() : *typed);
  llvm::SmallVector<mlir::Value> values;
  int64_t length = 0;
  for (const Operand &part : parts) {
    values.push_back(trace.as(type, part, "each part of this vector"));
    length += fly::elementsPerThread(values.back().getType());
  }
  return pack(vectorType(trace.typeOf(type), length, loc), type, values, loc);
}

Value fromRegisters(const Dist &dist, const Operand &registers) {
  Trace &trace = Trace::current(registers.loc);
  const DType type = Trace::naturalType(registers);
  return pack(fly::tileType(dist, trace.typeOf(type)), type, trace.value(registers), registers.loc);
}

Value bitcast(DType type, const Operand &value) {
  Trace &trace = Trace::current(value.loc);
  const mlir::Value source = trace.value(value);
  const mlir::Type element = trace.typeOf(type);
  if (element == mlir::getElementTypeOrSelf(source))
    return trace.wrap(source, type);
  const int from = fly::elementBits(source.getType());
  const int to = fly::elementBits(element);
  if (from == to)
    return pack(withElement(source.getType(), element), type, source, value.loc);
  const int bits = from * fly::elementsPerThread(source.getType());
  if (fly::isTile(source.getType()) || bits % to != 0)
    fail(value.loc, "cannot read {} as {}{}", fly::describe(source.getType()), name(type),
         fly::isTile(source.getType()) ? "; a tile keeps its element width, so take its registers()"
                                       : "");
  return pack(bits == to ? element : vectorType(element, bits / to, value.loc), type, source,
              value.loc);
}

DType vectorElementType(const Operand &vector) {
  const mlir::Type type = Trace::current(vector.loc).value(vector).getType();
  if (!mlir::isa<mlir::VectorType>(type))
    fail(vector.loc, "expected a vector, but this is a {} {}", fly::describe(type),
         fly::isTile(type) ? "tile" : "scalar");
  return vector.handle.type;
}

Value blockId(int axis, Loc loc) { return id(fly::IdKind::Block, axis, loc); }
Value waveId(Loc loc) { return id(fly::IdKind::Wave, 0, loc); }
Value laneId(Loc loc) { return id(fly::IdKind::Lane, 0, loc); }
Value threadId(Loc loc) { return id(fly::IdKind::Thread, 0, loc); }

} // namespace flyc
