// The state of one kernel's distribution to threads, and the lowering of each kind of operation.
#pragma once

#include "Conversion/Geometry.h"
#include "Conversion/Registers.h"

namespace fly {

class Lowering {
public:
  Lowering(LaunchOp launch, const Target &target);

  Emitter emit;
  Views views;

  Registers operator[](Value value) const;
  /// Gives an old value its new form.
  void define(Value old, const Registers &registers);
  /// Tells LLVM that `access` touches only the allocation under `view`.
  void addAliasScope(Operation *access, Value view) const;
  /// An error unless all lanes of a wave reach `op` together.
  void requireWholeWave(Operation *op, std::string_view what);

  /// Scalars of LLVM's own types keep their identity; all else becomes `Registers`.
  static bool isPlain(Type type) { return type.isIntOrFloat() && storageType(type) == type; }

private:
  DenseMap<Value, Registers> lowered;
  llvm::MapVector<StringRef, LLVM::AliasScopeAttr> scopes;
};

/// `arith` and `math`. False if the operation can stay as it is.
bool lowerElementwise(Lowering &state, Operation *op);
Value ceilDivide(ImplicitLocOpBuilder &builder, Value a, Value b);
/// Between f32 and the floats narrower than 16 bits.
Registers widenFloats(Emitter &emit, const Registers &values, DType from);
Registers narrowFloats(Emitter &emit, const Registers &values, DType to);

void lower(Lowering &state, LoadOp op);
void lower(Lowering &state, StoreOp op);
void lower(Lowering &state, AccumulateOp op);
void lower(Lowering &state, GatherOp op);
void lower(Lowering &state, ScatterOp op);
void lower(Lowering &state, AtomicOp op);
void lower(Lowering &state, CopyAsyncOp op);
void lower(Lowering &state, WaitOp op);
void lower(Lowering &state, BarrierOp op);
void lower(Lowering &state, FenceOp op);
void lower(Lowering &state, HintOp op);
void lower(Lowering &state, MmaOp op);
void lower(Lowering &state, MatrixOp op);
void lower(Lowering &state, ReduceOp op);
void lower(Lowering &state, ShuffleOp op);
void lower(Lowering &state, BallotOp op);
void lower(Lowering &state, AsmOp op);

/// The first active lane's value, which puts it in scalar registers.
Registers readFirstLane(Emitter &emit, const Registers &values);
/// The same value, of which LLVM then knows nothing.
Value hiddenInVectorRegister(Emitter &emit, Value value);
/// Waits for the wave's accesses to shared memory, and for no copy.
void waitForShared(Emitter &emit);
/// Assembly with no operands, which no memory access may cross.
void emitMarker(Emitter &emit, const std::string &text);

LLVM::AtomicOrdering toLlvm(Ordering ordering);
StringRef toLlvm(Scope scope, const Target &target);

} // namespace fly
