// Builds a kernel's scalar arithmetic. It folds what `Facts` can prove, builds nothing twice, and
// keeps invariants out of innermost loops, so LLVM needs to do none of that. That matters beyond
// compile time: LLVM's own hoisting would also lift "address + constant" out of the loop, where the
// constant can no longer become an instruction's immediate.
#pragma once

#include "Dialect/Fly/Facts.h"

namespace fly {

/// An operand: a value, or a constant of the other operand's type.
struct Term {
  Term(Value value) : value(value) {}
  Term(int64_t constant) : constant(constant) {}
  Value value;
  int64_t constant = 0;
};

/// It must move through the kernel in program order, since it reuses whatever it has built in the
/// enclosing blocks.
class Emitter : public ImplicitLocOpBuilder {
public:
  Emitter(LaunchOp launch, const Target &target);

  LaunchOp launch;
  const Target &target;
  Facts facts;

  void moveTo(Operation *op);
  /// Moves a scalar operation of the author's out of its loop, if it can.
  void hoist(Operation *op);
  /// Whether it is worked out anew on each trip of the innermost loop that is being emitted.
  bool changesInLoop(Value value);

  Value number(Type type, int64_t value);
  Value i32(int64_t value) { return number(getI32Type(), value); }
  Value i64(int64_t value) { return number(getI64Type(), value); }
  Value truth(bool value) { return number(getI1Type(), value); }
  Value real(double value);
  Value zeros(Type type) { return make<LLVM::ZeroOp>(type); }
  Value id(IdKind kind, int64_t axis = 0);

  // Signed integer arithmetic.
  Value add(Value a, Term b);
  Value sub(Value a, Term b);
  Value mul(Value a, Term b);
  Value div(Value a, Term b);
  Value rem(Value a, Term b);
  Value min(Value a, Term b);
  Value minUnsigned(Value a, Value b);
  Value max(Value a, Term b);
  Value bitAnd(Value a, Term b);
  Value bitOr(Value a, Term b);
  Value bitXor(Value a, Term b);
  Value shiftLeft(Value a, Term b);
  /// Shifts zeros in.
  Value shiftRight(Value a, Term b);
  Value compare(arith::CmpIPredicate predicate, Value a, Term b);
  Value equal(Value a, Term b) { return compare(arith::CmpIPredicate::eq, a, b); }
  Value less(Value a, Term b) { return compare(arith::CmpIPredicate::slt, a, b); }
  /// begin <= x < end, where `begin` is not negative.
  Value within(Value x, Value begin, Value end);
  Value both(Value a, Value b);
  Value select(Value condition, Value a, Term b);
  /// Sign-extends or truncates.
  Value resize(Value value, Type type);
  Value zeroExtend(Value value, Type type);
  Value bitcast(Value value, Type type);
  /// A uniform value, surely in scalar registers. LLVM works some out in vector ones, and would
  /// then wrap each instruction that needs them in a waterfall loop.
  Value scalar(Value value);
  /// The i32 that each lane's own choice of `lane` holds. All lanes must be active.
  Value fromLane(Value dword, Value lane);

  /// `sum` as a value plus a constant that is not negative, with as much as is plain to see in
  /// the constant. The value is not negative either, unless the constant is 0.
  std::pair<Value, int64_t> splitConstant(Value sum);

  /// The result of a new operation, exactly here.
  template <typename Op, typename... Args>
  Value make(Args &&...args) {
    return Op::create(*this, std::forward<Args>(args)...)->getResult(0);
  }
  /// A ROCDL operation by its name, less the prefix.
  Operation *rocdl(StringRef name, TypeRange results, ValueRange operands,
                   ArrayRef<NamedAttribute> attributes = {});
  /// An intrinsic that ROCDL has no operation for, less "llvm.amdgcn.".
  Value intrinsic(StringRef name, Type result, ValueRange operands);

  using Branch = function_ref<SmallVector<Value>()>;
  /// An if-else on the device, or only one side if the condition is constant. With no `otherwise`,
  /// the results are then zero.
  SmallVector<Value> choose(Value condition, Branch then, Branch otherwise = nullptr);

private:
  Value operand(Value like, Term term) {
    return term.value ? term.value : number(like.getType(), term.constant);
  }
  using Key = std::tuple<const void *, Type, Value, Value, Value, int>;
  /// What `build` made for this key before, or else what it makes now, outside the loop if it can.
  Value once(const Key &key, ValueRange operands, function_ref<Value()> build);
  template <typename Op, typename... Attributes>
  Value shared(Type type, ArrayRef<Value> operands, Attributes... attributes);
  template <typename Op>
  Value binary(Value a, Term b) {
    return shared<Op>(a.getType(), {a, operand(a, b)});
  }
  Operation *loopToLeave(Block *block, ValueRange operands);

  DenseMap<Key, Value> built;
  DenseMap<std::pair<Type, int64_t>, Value> numbers;
  DenseMap<std::pair<int, int64_t>, Value> ids;
  DenseSet<Block *> innermostLoopBodies;
};

} // namespace fly
