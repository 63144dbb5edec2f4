// `arith` and `math` on each of a thread's elements.
#include "Conversion/InRange.h"
#include "Conversion/Lowering.h"
#include "Dialect/Fly/Host.h"

namespace fly {
namespace {

bool isNarrowFloat(Type type) {
  return isa<FloatType>(getElementTypeOrSelf(type)) && elementBits(type) < 16;
}

Registers splat(Emitter &emit, arith::ConstantOp op) {
  auto value = cast<TypedAttr>(op.getValue());
  if (const auto elements = dyn_cast<SplatElementsAttr>(value))
    value = elements.getSplatValue<TypedAttr>();
  const Type element = storageType(op.getType());
  if (isNarrowFloat(op.getType()))
    value = emit.getIntegerAttr(element, cast<FloatAttr>(value).getValue().bitcastToAPInt());
  const Value scalar = emit.make<arith::ConstantOp>(value);
  // Whole dwords and quads, so that packed consumers need not assemble each of theirs.
  const int count = elementsPerThread(op.getType());
  const int run =
      element.isInteger(1) ? 1 : std::gcd(count, std::max(128 / elementBits(element), 1));
  const Value part =
      Registers(element, SmallVector<Value>(run, scalar)).read(emit, 0, packedType(element, run));
  return {element, SmallVector<Value>(count / run, part)};
}

/// LLVM makes a product that is rounded to 16 bits a * b + 0, and so loses the sign of a zero.
bool mayLoseItsSign(Operation *product) {
  auto roundsToHalf = [](Operation *user) {
    return isa<arith::TruncFOp>(user) && elementBits(user->getResult(0).getType()) == 16;
  };
  return getElementTypeOrSelf(product->getResult(0)).isBF16() ||
         llvm::any_of(product->getUsers(), roundsToHalf);
}

Value multiplyByFma(Emitter &emit, ArrayRef<Value> factors) {
  const Type type = factors.front().getType();
  TypedAttr minusZero = emit.getFloatAttr(getElementTypeOrSelf(type), -0.0);
  if (const auto vector = dyn_cast<VectorType>(type))
    minusZero = DenseElementsAttr::get(vector, Attribute(minusZero));
  return emit.make<math::FmaOp>(factors[0], factors[1], emit.make<arith::ConstantOp>(minusZero));
}

/// The operations whose meaning or best form differs from what MLIR's own lowering gives them.
Value special(Emitter &emit, Operation *op, ArrayRef<Value> in, Type type) {
  using namespace arith;
  const bool isAmd = emit.target.isAmd();
  auto call = [&](StringRef name) {
    return emit.make<LLVM::CallIntrinsicOp>(type, emit.getStringAttr(name), in);
  };
  // The most negative number over -1 wraps, but LLVM would fold it to poison.
  if (isa<DivSIOp, CeilDivSIOp, RemSIOp>(op) && emit.facts.min(in[1]) == -1 &&
      emit.facts.max(in[1]) == -1)
    return emit.mul(in[0], isa<RemSIOp>(op) ? 0 : -1);
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](DivSIOp) { return emit.div(in[0], in[1]); })
      .Case([&](RemSIOp) { return emit.rem(in[0], in[1]); })
      .Case([&](CeilDivSIOp) {
        const int64_t divisor = constantOf(in[1]).value_or(0);
        if (divisor < 1 || !emit.facts.isNonNegative(in[0]))
          return ceilDivide(emit, in[0], in[1]);
        return emit.make<DivUIOp>(emit.add(in[0], divisor - 1), in[1]);
      })
      .Case([&](MulFOp) { return isAmd && mayLoseItsSign(op) ? multiplyByFma(emit, in) : Value(); })
      .Case([&](FPToSIOp) { return call("llvm.fptosi.sat"); })
      .Case([&](FPToUIOp) { return call("llvm.fptoui.sat"); })
      .Case([&](math::Exp2Op) {
        return call(isAmd ? "llvm.amdgcn.exp2" : "llvm.nvvm.ex2.approx.ftz");
      })
      .Case([&](math::Log2Op) {
        return call(isAmd ? "llvm.amdgcn.log" : "llvm.nvvm.lg2.approx.ftz.f");
      })
      .Case([&](math::RsqrtOp) {
        return call(isAmd ? "llvm.amdgcn.rsq" : "llvm.nvvm.rsqrt.approx.ftz.f");
      })
      .Default(Value());
}

/// A shift by the type's width or more would be poison to LLVM; here the count wraps.
bool wrapShiftCount(Emitter &emit, Operation *op, Value &count) {
  if (!isa<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(op))
    return false;
  const int bits = elementBits(count.getType());
  if (emit.facts.isNonNegative(count) && emit.facts.max(count) < bits)
    return false;
  count = emit.bitAnd(count, bits - 1);
  return true;
}

/// If LLVM sees that both operands fit 24 bits it divides in f32, which gets 16777214 / 3 and
/// -32768 / -1 wrong. So it must not see that the divisor is small.
bool hideSmallDivisor(Emitter &emit, Operation *op, Value &divisor) {
  using namespace arith;
  if (!emit.target.isAmd() || !isa<DivSIOp, DivUIOp, RemSIOp, RemUIOp, CeilDivSIOp>(op) ||
      matchPattern(op->getOperand(1), m_Constant()) || emit.facts.range(divisor).getConstantValue())
    return false;
  // Of these LLVM knows no more than we do, and the host may have to evaluate the quotient.
  if (divisor.getDefiningOp<DimOp>() || (emit.facts.max(divisor) > 1 << 24 && formulaOf(divisor)))
    return false;

  // Beside its definition, so that a division can still leave a loop.
  const OpBuilder::InsertionGuard guard(emit);
  if (divisor.getParentBlock() == emit.launch->getBlock())
    emit.setInsertionPointToStart(&emit.launch.getBody().front());
  else
    emit.setInsertionPointAfterValue(divisor);
  const bool isNarrow = elementBits(divisor.getType()) < 32;
  Value hidden = isNarrow ? emit.make<ExtUIOp>(emit.getI32Type(), divisor) : divisor;
  hidden = emit.facts.isUniform(divisor)
               ? emit.make<ROCDL::ReadfirstlaneOp>(hidden.getType(), hidden)
               : hiddenInVectorRegister(emit, hidden);
  if (isNarrow)
    hidden = emit.make<TruncIOp>(divisor.getType(), hidden);
  emit.facts.inherit(hidden, divisor);
  divisor = hidden;
  return true;
}

/// Whether it changed the last operand.
bool prepareOperands(Emitter &emit, Operation *op, MutableArrayRef<Value> inputs) {
  return !inputs.empty() &&
         (wrapShiftCount(emit, op, inputs.back()) || hideSmallDivisor(emit, op, inputs.back()));
}

/// The hardware does these on pairs.
int widthOf(Operation *op) {
  const Type result = op->getResult(0).getType();
  const Type element = getElementTypeOrSelf(result);
  const bool isPacked = isa<arith::TruncFOp>(op) ||
                        (isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, math::FmaOp>(op) &&
                         (element.isF32() || element.isF16()));
  return isPacked && elementsPerThread(result) % 2 == 0 ? 2 : 1;
}

Registers mapElements(Lowering &state, Operation *op) {
  Emitter &emit = state.emit;
  const Type element = storageType(op->getResult(0).getType());
  const int width = widthOf(op);
  const int count = elementsPerThread(op->getResult(0).getType());
  const auto operands =
      llvm::map_to_vector<3>(op->getOperands(), [&](Value value) { return state[value]; });
  SmallVector<Value> results;
  for (int first = 0; first < count; first += width) {
    // Only a select's condition can be one value for all elements.
    auto inputs = llvm::map_to_vector<3>(operands, [&](const Registers &operand) {
      return operand.read(emit, operand.size() == 1 ? 0 : first,
                          groupType(operand.element(), width));
    });
    prepareOperands(emit, op, inputs);
    const Type type = groupType(element, width);
    Value result = special(emit, op, inputs, type);
    if (!result) {
      Operation *copy = emit.cloneWithoutRegions(*op);
      copy->setOperands(inputs);
      copy->getResult(0).setType(type);
      result = copy->getResult(0);
    }
    results.push_back(result);
  }
  return {element, results};
}

bool lowerScalar(Lowering &state, Operation *op) {
  SmallVector<Value> inputs(op->getOperands());
  if (prepareOperands(state.emit, op, inputs))
    op->setOperands(inputs);
  const Value result = op->getResult(0);
  Value replacement;
  if (isa<IntegerType>(result.getType()))
    if (const std::optional<APInt> constant = state.emit.facts.range(result).getConstantValue())
      replacement = state.emit.number(result.getType(), constant->getSExtValue());
  if (!replacement)
    replacement = special(state.emit, op, inputs, result.getType());
  if (replacement)
    state.define(result, {result.getType(), {replacement}});
  else
    state.emit.hoist(op);
  return static_cast<bool>(replacement);
}

bool widensBf16Pairs(Operation *op) {
  const Type result = op->getResult(0).getType();
  return isa<arith::ExtFOp>(op) && getElementTypeOrSelf(op->getOperand(0)).isBF16() &&
         getElementTypeOrSelf(result).isF32() && elementsPerThread(result) % 2 == 0;
}

/// On sm_90, the conversion of a pair's upper half would take two instructions.
Registers widenBf16Pairs(Emitter &emit, const Registers &values) {
  SmallVector<Value> wide;
  for (Value pair : values.split(emit, emit.getI32Type())) {
    wide.push_back(emit.make<arith::ShLIOp>(pair, emit.i32(16)));
    wide.push_back(emit.make<arith::AndIOp>(pair, emit.i32(0xffff0000)));
  }
  return {emit.getF32Type(), wide};
}

} // namespace

Value hiddenInVectorRegister(Emitter &emit, Value value) {
  return LLVM::InlineAsmOp::create(emit, value.getType(), value, "", "=v,0", false, false,
                                   LLVM::tailcallkind::TailCallKind::None, nullptr, nullptr)
      .getRes();
}

Value ceilDivide(ImplicitLocOpBuilder &builder, Value a, Value b) {
  using namespace arith;
  const Value zero = ConstantOp::create(builder, builder.getZeroAttr(a.getType()));
  const Value remainder = RemSIOp::create(builder, a, b);
  const Value isInexact = CmpIOp::create(builder, CmpIPredicate::ne, remainder, zero);
  const Value signs = XOrIOp::create(builder, a, b);
  const Value isPositive = CmpIOp::create(builder, CmpIPredicate::sge, signs, zero);
  const Value roundsUp = AndIOp::create(builder, isInexact, isPositive);
  const Value quotient = DivSIOp::create(builder, a, b);
  return AddIOp::create(builder, quotient, ExtUIOp::create(builder, a.getType(), roundsUp));
}

bool lowerElementwise(Lowering &state, Operation *op) {
  Emitter &emit = state.emit;
  const Value result = op->getResult(0);
  auto typeOf = [](Value value) { return *toDType(getElementTypeOrSelf(value)); };
  if (takeRangePromise(op)) {
    if (const auto narrowed = narrowInRange(emit, state[op->getOperand(0)], typeOf(result))) {
      state.define(result, *narrowed);
      return true;
    }
  }
  if (Lowering::isPlain(result.getType()) && llvm::all_of(op->getOperandTypes(), Lowering::isPlain))
    return lowerScalar(state, op);

  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    state.define(result, splat(emit, constant));
  else if (isa<arith::BitcastOp>(op))
    state.define(result, {storageType(result.getType()), state[op->getOperand(0)].pieces()});
  else if (isa<arith::ExtFOp>(op) && isNarrowFloat(op->getOperand(0).getType()))
    state.define(result, widenFloats(emit, state[op->getOperand(0)], typeOf(op->getOperand(0))));
  else if (!emit.target.isAmd() && widensBf16Pairs(op))
    state.define(result, widenBf16Pairs(emit, state[op->getOperand(0)]));
  else if (isa<arith::TruncFOp>(op) && isNarrowFloat(result.getType()))
    state.define(result, narrowFloats(emit, state[op->getOperand(0)], typeOf(result)));
  else
    state.define(result, mapElements(state, op));
  return true;
}

} // namespace fly
