#include "Builder/Trace.h"

#include "Builder/Record.h"
#include "Dialect/Fly/Host.h"
#include "Dialect/Fly/Limits.h"
#include "Dialect/Fly/Verify.h"
#include "flyc/Floats.h"

#include <mlir/IR/Verifier.h>

#include <atomic>

namespace flyc {
namespace {

thread_local Trace *currentTrace = nullptr;
/// Unique in the process, so that a value from another trace is recognised.
std::atomic<uint64_t> nextRegion = 1;

std::string numberText(const Operand &number) {
  if (number.kind == Operand::Kind::Real)
    return fmt::format("{}", number.real);
  return number.kind == Operand::Kind::Unsigned
             ? std::to_string(static_cast<uint64_t>(number.integer))
             : std::to_string(number.integer);
}

bool fitsInteger(DType type, const Operand &number) {
  if (number.kind == Operand::Kind::Real ||
      (type == boolean) != (number.kind == Operand::Kind::Boolean))
    return false;
  if (number.integer < 0)
    return number.kind == Operand::Kind::Unsigned
               ? type == u64
               : isSignedInteger(type) && llvm::isIntN(bitWidth(type), number.integer);
  return llvm::isUIntN(bitWidth(type) - (isSignedInteger(type) ? 1 : 0), number.integer);
}

std::optional<mlir::TypedAttr> floatAttribute(mlir::FloatType irType, DType type,
                                              const Operand &number) {
  double real = number.real;
  if (number.kind == Operand::Kind::Signed)
    real = static_cast<double>(number.integer);
  else if (number.kind == Operand::Kind::Unsigned)
    real = static_cast<double>(static_cast<uint64_t>(number.integer));
  const double rounded = roundFloat(type, real);
  const bool overflows = std::isfinite(real)
                             ? !std::isfinite(rounded) || (type == f4e2m1 && std::abs(real) >= 7)
                             : std::fpclassify(rounded) != std::fpclassify(real);
  if (number.kind == Operand::Kind::Boolean || overflows)
    return std::nullopt;
  const llvm::APInt bits(bitWidth(type), encodeFloat(type, real));
  return mlir::FloatAttr::get(irType, llvm::APFloat(irType.getFloatSemantics(), bits));
}

} // namespace

Trace::Trace(mlir::ModuleOp module, std::string_view name, const Target &target)
    : target(target), builder(mlir::OpBuilder::atBlockEnd(module.getBody())),
      diagnostics(module.getContext()), outer(currentTrace) {
  program = fly::ProgramOp::create(builder, builder.getUnknownLoc(), name,
                                   builder.getStringAttr(target.name));
  enter(&program.getBody().emplaceBlock(), {});
  currentTrace = this;
}

Trace::~Trace() { currentTrace = outer; }

Trace *Trace::currentIfAny() { return currentTrace; }

Trace &Trace::current(Loc loc) {
  if (!currentTrace)
    fail(loc, "the builder works only inside a kernel's source, while it is being compiled");
  return *currentTrace;
}

void Trace::finish() {
  if (deferred)
    throw Error(*deferred);
  if (mlir::failed(mlir::verify(program)))
    throw diagnostics.take();
}

void Trace::failLater(const Error &error) {
  if (!deferred)
    deferred = error;
}

mlir::Location Trace::locate(Loc loc) {
  if (!loc.file)
    return builder.getUnknownLoc();
  return mlir::FileLineColLoc::get(builder.getContext(), loc.file, loc.line, 0);
}

void Trace::accept(mlir::Operation *op, Loc loc) {
  if (mlir::isa<mlir::UnknownLoc>(program.getLoc()))
    program->setLoc(op->getLoc());
  if (++operations > fly::maxOperations)
    fail(loc, "the kernel has more than {} operations; make a long C++ loop a loop() on the GPU",
         fly::maxOperations);
  if (mlir::succeeded(fly::verifyInPlace(op)))
    return;
  op->erase();
  throw diagnostics.take();
}

detail::Handle Trace::handle(mlir::Value value, DType type) const {
  // What is declared for the host lasts through all of the kernels.
  const bool isOnHost = value.getParentBlock() == &program->getRegion(0).front();
  return detail::Handle(value.getAsOpaquePointer(), isOnHost ? regions.front().id : region(), type);
}

mlir::Value Trace::unwrap(const detail::Handle &handle, Loc loc) {
  if (!ownRegions.contains(handle.region))
    fail(loc, "this value belongs to another kernel's source, or to an earlier run of this one");
  mlir::Value value = mlir::Value::getFromOpaquePointer(handle.impl);
  if (llvm::is_contained(llvm::map_range(regions, [](const Region &open) { return open.id; }),
                         handle.region))
    return value;
  const bool isFromEarlierKernel = mlir::isa<fly::LaunchOp>(value.getParentBlock()->getParentOp());
  if (isFromEarlierKernel && fly::formulaOf(value))
    return fly::hoistToHost(value);
  fail(loc, "{}",
       isFromEarlierKernel
           ? "this value was made in an earlier kernel; pass it on through a workspace"
           : "this value was made in a loop or branch that has ended; carry it out in a Var");
}

DType Trace::naturalType(const Operand &operand) {
  switch (operand.kind) {
  case Operand::Kind::Value:
    return operand.handle.type;
  case Operand::Kind::Boolean:
    return boolean;
  case Operand::Kind::Real:
    return f32;
  case Operand::Kind::Signed:
    return llvm::isInt<32>(operand.integer) ? i32 : i64;
  case Operand::Kind::Unsigned:
    return llvm::isUInt<32>(operand.integer) ? u32 : u64;
  }
  llvm_unreachable("every kind is handled");
}

mlir::Value Trace::number(DType type, const Operand &operand) {
  std::optional<mlir::TypedAttr> attribute;
  if (isFloat(type))
    attribute = floatAttribute(mlir::cast<mlir::FloatType>(typeOf(type)), type, operand);
  else if (fitsInteger(type, operand))
    attribute = builder.getIntegerAttr(
        typeOf(type), llvm::APInt(fly::elementBits(typeOf(type)), operand.integer, false, true));
  if (!attribute)
    fail(operand.loc, "the number {} does not fit the type {}", numberText(operand), name(type));

  if (const mlir::Value known = constants.lookup(*attribute))
    return known;
  const mlir::OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(&(launch ? launch.getBody() : program.getBody()).front());
  const mlir::Value constant = create<mlir::arith::ConstantOp>(operand.loc, *attribute);
  return constants[*attribute] = constant;
}

mlir::Value Trace::as(DType type, const Operand &operand, std::string_view what) {
  if (operand.kind != Operand::Kind::Value)
    return number(type, operand);
  const mlir::Value value = unwrap(operand.handle, operand.loc);
  if (operand.handle.type != type)
    fail(operand.loc, "{} must be {}, but it is {}; types never convert without a cast", what,
         name(type), name(operand.handle.type));
  return value;
}

mlir::Value Trace::index(const Operand &operand, std::string_view what) {
  const mlir::Value value = as(i32, operand, what);
  if (mlir::isa<mlir::ShapedType>(value.getType()))
    fail(operand.loc, "{} must be a scalar, not {}", what, fly::describe(value.getType()));
  return value;
}

mlir::Value Trace::onHost(mlir::Value value, Loc loc, std::string_view what) {
  try {
    fly::hostFormula(value, locate(loc), what);
  } catch (const fly::OpError &error) {
    throw Error(loc, error.message);
  }
  return fly::hoistToHost(value);
}

mlir::Value Trace::broadcast(mlir::Value value, mlir::Type like, Loc loc) {
  const mlir::Type type = withElement(like, mlir::getElementTypeOrSelf(value));
  if (type == value.getType())
    return value;
  mlir::Attribute constant;
  if (!mlir::isa<mlir::ShapedType>(value.getType()) &&
      mlir::matchPattern(value, mlir::m_Constant(&constant)))
    return create<mlir::arith::ConstantOp>(
        loc, mlir::DenseElementsAttr::get(mlir::cast<mlir::ShapedType>(type), constant));
  if (fly::isTile(value.getType()) && !mlir::isa<mlir::ShapedType>(like))
    fail(loc, "this is a {} tile, not a scalar; a thread's own elements are its .registers()",
         fly::describe(value.getType()));
  // The operation would also take a part of a larger tile, which no author means here.
  if (const auto from = mlir::dyn_cast<mlir::RankedTensorType>(value.getType());
      from && fly::isTile(type))
    for (auto [have, want] : llvm::zip(from.getShape(), fly::distOf(type).shape()))
      if (have != want && have != 1)
        fail(loc, "cannot combine {} with {}", fly::describe(from), fly::describe(like));
  return create<fly::RearrangeOp>(loc, type, value, nullptr);
}

void Trace::enter(mlir::Block *block, Loc loc) {
  // The first two regions are the program and its current kernel.
  if (std::ssize(regions) - 2 >= fly::maxNesting)
    fail(loc, "loops and branches nest more than {} deep", fly::maxNesting);
  regions.push_back({nextRegion++, builder.saveInsertionPoint()});
  ownRegions.insert(region());
  if (!block->empty() && block->mightHaveTerminator())
    builder.setInsertionPoint(block->getTerminator());
  else
    builder.setInsertionPointToEnd(block);
  if (mlir::isa<fly::LaunchOp>(block->getParentOp()))
    constants.clear();
}

void Trace::leave() {
  builder.restoreInsertionPoint(regions.back().resume);
  regions.pop_back();
}

void Trace::leaveLaunch(Loc loc) {
  if (regions.size() > 2)
    fail(loc, "a new step cannot start inside a loop or branch on the GPU");
  if (launch)
    leave();
  launch = nullptr;
  constants.clear();
}

bool Trace::isOutsideControlFlow(uint64_t id) const {
  // The first two regions are the program and its current kernel.
  return regions.size() > 2 && id != region() && ownRegions.contains(id);
}

mlir::Type withElement(mlir::Type type, mlir::Type element) {
  if (fly::isTile(type))
    return fly::tileType(fly::distOf(type), element);
  auto vector = mlir::dyn_cast<mlir::VectorType>(type);
  return vector ? vector.clone(element) : element;
}

void record(mlir::ModuleOp module, std::string_view name,
            const std::function<void(Kernel &)> &source, const Target &target) {
  Trace trace(module, name, target);
  Kernel kernel(target);
  source(kernel);
  trace.finish();
}

} // namespace flyc
