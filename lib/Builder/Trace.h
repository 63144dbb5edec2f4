// The recording behind the builder's functions. `a + b` has no place for a context, so each thread
// has a current trace.
#pragma once

#include "Dialect/Fly/Diagnostics.h"
#include "Support/Fail.h"
#include "flyc/Builder.h"

namespace flyc {

class Trace {
public:
  Trace(mlir::ModuleOp module, std::string_view name, const Target &target);
  Trace(const Trace &) = delete;
  ~Trace();

  /// An error outside a kernel's source.
  static Trace &current(Loc loc);
  static Trace *currentIfAny();
  /// Checks the whole program.
  void finish();

  const Target &target;
  mlir::OpBuilder builder;
  fly::ProgramOp program;
  /// Null before the first `grid`, and after a `zero`.
  fly::LaunchOp launch;

  /// Builds an operation here and verifies it, so that a mistake is reported at its own line.
  template <typename Op, typename... Args>
  Op create(Loc loc, Args &&...args) {
    Op op = Op::create(builder, locate(loc), std::forward<Args>(args)...);
    accept(op, loc);
    return op;
  }
  /// The same, outside the current kernel.
  template <typename Op, typename... Args>
  Op declare(Loc loc, Args &&...args) {
    const mlir::OpBuilder::InsertionGuard guard(builder);
    if (launch)
      builder.setInsertionPoint(launch);
    return create<Op>(loc, std::forward<Args>(args)...);
  }

  mlir::Location locate(Loc loc);
  mlir::Type typeOf(DType type) { return fly::toType(builder.getContext(), type); }
  detail::Handle handle(mlir::Value value, DType type) const;
  Value wrap(mlir::Value value, DType type) const { return Value(handle(value, type)); }
  /// An error if its trace, loop or branch has ended.
  mlir::Value unwrap(const detail::Handle &handle, Loc loc);

  /// The operand's own type; for a host number, the one that C++ would give it.
  static DType naturalType(const Operand &operand);
  /// The operand, which must have `type`; a host number must fit it. `what` names it in errors.
  mlir::Value as(DType type, const Operand &operand, std::string_view what = "this value");
  mlir::Value value(const Operand &operand) { return as(naturalType(operand), operand); }
  /// A scalar i32.
  mlir::Value index(const Operand &operand, std::string_view what = "an index");
  /// A value that is known at launch, outside any kernel.
  mlir::Value onHost(mlir::Value value, Loc loc, std::string_view what);
  /// Repeats a scalar, or a tile's axes of extent 1, to the shape of `like`.
  mlir::Value broadcast(mlir::Value value, mlir::Type like, Loc loc);

  /// Where operations go until the matching `leave`.
  void enter(mlir::Block *block, Loc loc);
  void leave();
  /// Ends the current kernel.
  void leaveLaunch(Loc loc);
  uint64_t region() const { return regions.back().id; }
  /// Whether `region` is open, with a loop or branch between it and here.
  bool isOutsideControlFlow(uint64_t region) const;
  /// For a destructor, which cannot throw: the trace fails when it ends.
  void failLater(const Error &error);

private:
  struct Region {
    uint64_t id;
    mlir::OpBuilder::InsertPoint resume;
  };

  void accept(mlir::Operation *op, Loc loc);
  mlir::Value number(DType type, const Operand &operand);

  fly::Diagnostics diagnostics;
  Trace *outer;
  std::vector<Region> regions;
  llvm::DenseSet<uint64_t> ownRegions;
  llvm::DenseMap<mlir::Attribute, mlir::Value> constants;
  std::optional<Error> deferred;
  int64_t operations = 0;
};

/// Keeps operations going into a block for as long as it lives.
class Inside {
public:
  Inside(Trace &trace, mlir::Block *block, Loc loc) : trace(trace) { trace.enter(block, loc); }
  Inside(const Inside &) = delete;
  ~Inside() { trace.leave(); }

private:
  Trace &trace;
};

/// Runs `work`, and gives an error from the libraries below the builder the author's line.
template <typename Work>
auto at(Loc loc, Work work) {
  try {
    return work();
  } catch (const Error &error) {
    if (error.isLocated())
      throw;
    throw Error(loc, error.what());
  }
}

/// `type` with another element type.
mlir::Type withElement(mlir::Type type, mlir::Type element);
/// A view type, or an error that says why there can be none.
fly::ViewType viewType(Trace &trace, fly::Space space, llvm::ArrayRef<int64_t> shape, DType type,
                       Loc loc);
/// The shape of a view with these extents: static where they are constants.
Shape shapeOf(mlir::ValueRange extents);
Value gather(fly::AccessMode mode, const View &view, const Operands &indices, int length,
             Access access, Loc loc);
void scatter(fly::AccessMode mode, const View &view, const Operands &indices, const Operand &value,
             Access access);
/// Shared memory; `over` may be null.
View allocate(std::string_view name, DType type, const SharedLayout &layout, mlir::Value over,
              bool isScratch, Loc loc);
void hint(fly::HintKind kind, llvm::ArrayRef<int64_t> numbers, Loc loc);

} // namespace flyc
