#include "Conversion/Emitter.h"

namespace fly {
namespace {

bool is(const Term &term, int64_t constant) {
  return term.value ? constantOf(term.value) == constant : term.constant == constant;
}

bool encloses(Block *outer, Block *inner) {
  return outer == inner || outer->findAncestorOpInBlock(*inner->getParentOp());
}

} // namespace

Emitter::Emitter(LaunchOp launch, const Target &target)
    : ImplicitLocOpBuilder(launch.getLoc(), launch.getContext()), launch(launch), target(target),
      facts(launch, target) {
  setInsertionPointToStart(&launch.getBody().front());
  launch.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isa<scf::ForOp, scf::WhileOp>(op))
      return;
    for (Block *block = op->getBlock(); block; block = block->getParentOp()->getBlock())
      innermostLoopBodies.erase(block);
    if (auto loop = dyn_cast<scf::ForOp>(op))
      innermostLoopBodies.insert(loop.getBody());
  });
  // A branch that multiplies is the loop's real work, and counts as part of its body.
  launch.walk([&](MmaOp mma) {
    SmallVector<Block *> branches;
    Block *block = mma->getBlock();
    for (; isa<scf::IfOp>(block->getParentOp()); block = block->getParentOp()->getBlock())
      branches.push_back(block);
    if (innermostLoopBodies.contains(block))
      innermostLoopBodies.insert_range(branches);
  });
}

void Emitter::moveTo(Operation *op) {
  setInsertionPoint(op);
  setLoc(op->getLoc());
}

/// Leaving an outer loop too would hold registers through the loops inside it.
Operation *Emitter::loopToLeave(Block *block, ValueRange operands) {
  if (!innermostLoopBodies.contains(block) ||
      llvm::any_of(operands, [&](Value value) { return value.getParentBlock() == block; }))
    return nullptr;
  Operation *parent = block->getParentOp();
  return isa<scf::IfOp>(parent) ? loopToLeave(parent->getBlock(), operands) : parent;
}

void Emitter::hoist(Operation *op) {
  if (Operation *loop = loopToLeave(op->getBlock(), op->getOperands()); loop && isPure(op))
    op->moveBefore(loop);
}

bool Emitter::changesInLoop(Value value) {
  Block *body = getInsertionBlock();
  return value.getParentBlock() == body && isa<scf::ForOp>(body->getParentOp()) &&
         innermostLoopBodies.contains(body);
}

Value Emitter::once(const Key &key, ValueRange operands, function_ref<Value()> build) {
  if (Value known = built.lookup(key);
      known && encloses(known.getParentBlock(), getInsertionBlock()))
    return known;

  const InsertionGuard guard(*this);
  if (Operation *loop = loopToLeave(getInsertionBlock(), operands))
    setInsertionPoint(loop);
  Value result = build();
  if (const Type type = result.getType(); isa<IntegerType>(type))
    if (const std::optional<APInt> constant = facts.range(result).getConstantValue())
      result =
          number(type, type.isInteger(1) ? constant->getBoolValue() : constant->getSExtValue());
  return built[key] = result;
}

template <typename Op, typename... Attributes>
Value Emitter::shared(Type type, ArrayRef<Value> operands, Attributes... attributes) {
  auto at = [&](size_t index) { return index < operands.size() ? operands[index] : Value(); };
  const Key key{TypeID::get<Op>().getAsOpaquePointer(),  type, at(0), at(1), at(2),
                (0 + ... + static_cast<int>(attributes))};
  return once(key, operands, [&] {
    if constexpr (sizeof...(attributes) != 0)
      return make<Op>(attributes..., operands[0], operands[1]);
    else
      return make<Op>(TypeRange(type), operands, ArrayRef<NamedAttribute>());
  });
}

Value Emitter::number(Type type, int64_t value) {
  const APInt bits(type.getIntOrFloatBitWidth(), value, true, /*implicitTrunc=*/true);
  Value &constant = numbers[{type, bits.getSExtValue()}];
  if (!constant) {
    const InsertionGuard guard(*this);
    setInsertionPointToStart(&launch.getBody().front());
    constant = make<arith::ConstantOp>(getIntegerAttr(type, bits));
  }
  return constant;
}

Value Emitter::real(double value) {
  return make<arith::ConstantOp>(getF32FloatAttr(static_cast<float>(value)));
}

Value Emitter::id(IdKind kind, int64_t axis) {
  if (kind == IdKind::Wave && launch.getWaves() == 1)
    return i32(0);
  Value &id = ids[{static_cast<int>(kind), axis}];
  if (!id) {
    const InsertionGuard guard(*this);
    setInsertionPointToStart(&launch.getBody().front());
    id = make<IdOp>(getI32Type(), kind, axis);
  }
  return id;
}

Value Emitter::add(Value a, Term b) {
  if (is(a, 0))
    return operand(a, b);
  return is(b, 0) ? a : binary<arith::AddIOp>(a, b);
}

Value Emitter::sub(Value a, Term b) { return is(b, 0) ? a : binary<arith::SubIOp>(a, b); }

Value Emitter::mul(Value a, Term b) {
  if (is(a, 1) || is(b, 0))
    return operand(a, b);
  return is(b, 1) || is(a, 0) ? a : binary<arith::MulIOp>(a, b);
}

Value Emitter::div(Value a, Term b) {
  if (is(b, 1) || is(a, 0))
    return a;
  const Value divisor = operand(a, b);
  const int64_t constant = constantOf(divisor).value_or(0);
  const bool isUnsigned = facts.isNonNegative(a) && facts.isNonNegative(divisor);
  if (constant > 0 && llvm::isPowerOf2_64(constant) &&
      (isUnsigned || facts.isMultiple(a, constant)))
    return binary<arith::ShRSIOp>(a, llvm::Log2_64(constant));
  return isUnsigned ? binary<arith::DivUIOp>(a, b) : binary<arith::DivSIOp>(a, b);
}

Value Emitter::rem(Value a, Term b) {
  const Value divisor = operand(a, b);
  const int64_t constant = constantOf(divisor).value_or(0);
  if (constant > 0 && facts.isMultiple(a, constant))
    return number(a.getType(), 0);
  if (!facts.isNonNegative(a) || !facts.isNonNegative(divisor))
    return binary<arith::RemSIOp>(a, b);
  if (facts.max(a) < constant)
    return a;
  return llvm::isPowerOf2_64(constant) ? bitAnd(a, constant - 1) : binary<arith::RemUIOp>(a, b);
}

Value Emitter::min(Value a, Term b) {
  const Value other = operand(a, b);
  if (facts.max(a) <= facts.min(other))
    return a;
  return facts.max(other) <= facts.min(a) ? other : binary<arith::MinSIOp>(a, other);
}

Value Emitter::minUnsigned(Value a, Value b) {
  return facts.range(a).umax().ule(facts.range(b).umin()) ? a : binary<arith::MinUIOp>(a, b);
}

Value Emitter::max(Value a, Term b) {
  const Value other = operand(a, b);
  if (facts.min(a) >= facts.max(other))
    return a;
  return facts.min(other) >= facts.max(a) ? other : binary<arith::MaxSIOp>(a, other);
}

Value Emitter::bitAnd(Value a, Term b) { return binary<arith::AndIOp>(a, b); }

Value Emitter::bitOr(Value a, Term b) {
  if (is(a, 0))
    return operand(a, b);
  return is(b, 0) ? a : binary<arith::OrIOp>(a, b);
}

Value Emitter::bitXor(Value a, Term b) { return is(b, 0) ? a : binary<arith::XOrIOp>(a, b); }
Value Emitter::shiftLeft(Value a, Term b) { return is(b, 0) ? a : binary<arith::ShLIOp>(a, b); }
Value Emitter::shiftRight(Value a, Term b) { return is(b, 0) ? a : binary<arith::ShRUIOp>(a, b); }

Value Emitter::compare(arith::CmpIPredicate predicate, Value a, Term b) {
  return shared<arith::CmpIOp>(getI1Type(), {a, operand(a, b)}, predicate);
}

Value Emitter::within(Value x, Value begin, Value end) {
  if (is(begin, 0) && facts.isNonNegative(end))
    return compare(arith::CmpIPredicate::ult, x, end);
  return both(compare(arith::CmpIPredicate::sge, x, begin), less(x, end));
}

Value Emitter::both(Value a, Value b) {
  if (is(a, 1) || is(b, 0) || a == b)
    return b;
  return is(b, 1) || is(a, 0) ? a : bitAnd(a, b);
}

Value Emitter::select(Value condition, Value a, Term b) {
  const Value other = operand(a, b);
  if (const std::optional<int64_t> known = constantOf(condition))
    return *known ? a : other;
  return a == other ? a : shared<arith::SelectOp>(a.getType(), {condition, a, other});
}

Value Emitter::resize(Value value, Type type) {
  if (value.getType() == type)
    return value;
  if (elementBits(type) < elementBits(value.getType()))
    return shared<arith::TruncIOp>(type, {value});
  return facts.isNonNegative(value) ? zeroExtend(value, type)
                                    : shared<arith::ExtSIOp>(type, {value});
}

Value Emitter::zeroExtend(Value value, Type type) {
  return value.getType() == type ? value : shared<arith::ExtUIOp>(type, {value});
}

Value Emitter::bitcast(Value value, Type type) {
  if (auto previous = value.getDefiningOp<LLVM::BitcastOp>())
    value = previous.getArg();
  return value.getType() == type ? value : make<LLVM::BitcastOp>(type, value);
}

Value Emitter::scalar(Value value) {
  if (constantOf(value) || !target.isAmd())
    return value;
  return shared<ROCDL::ReadfirstlaneOp>(value.getType(), {value});
}

Value Emitter::fromLane(Value dword, Value lane) {
  if (target.isAmd())
    return shared<ROCDL::DsBpermuteOp>(dword.getType(), {mul(lane, 4), dword});
  const Key key{TypeID::get<ShuffleOp>().getAsOpaquePointer(), dword.getType(), dword, lane, {}, 0};
  return once(key, {dword, lane}, [&] {
    return make<LLVM::CallIntrinsicOp>(dword.getType(),
                                       getStringAttr("llvm.nvvm.shfl.sync.idx.i32"),
                                       ValueRange{i32(-1), dword, lane, i32(target.waveSize - 1)});
  });
}

std::pair<Value, int64_t> Emitter::splitConstant(Value sum) {
  constexpr int maxDepth = 8;
  auto split = [&](auto &self, Value value, int depth) -> std::pair<Value, int64_t> {
    if (const std::optional<int64_t> constant = constantOf(value); constant >= 0)
      return {number(value.getType(), 0), *constant};
    Operation *op = value.getDefiningOp();
    if (depth == maxDepth || !facts.isNonNegative(value) ||
        !isa_and_nonnull<arith::AddIOp, arith::MulIOp>(op))
      return {value, 0};
    const auto [a, fromA] = self(self, op->getOperand(0), depth + 1);
    const auto [b, fromB] = self(self, op->getOperand(1), depth + 1);
    if (!facts.isNonNegative(a) || !facts.isNonNegative(b))
      return {value, 0};
    if (isa<arith::AddIOp>(op))
      return {add(a, b), fromA + fromB};
    if (!is(a, 0) && !is(b, 0))
      return {value, 0};
    return {is(b, 0) ? mul(a, fromB) : mul(b, fromA), fromA * fromB};
  };
  return split(split, sum, 0);
}

Operation *Emitter::rocdl(StringRef name, TypeRange results, ValueRange operands,
                          ArrayRef<NamedAttribute> attributes) {
  return OpBuilder::create(getLoc(), getStringAttr("rocdl." + name), operands, results, attributes);
}

Value Emitter::intrinsic(StringRef name, Type result, ValueRange operands) {
  return make<LLVM::CallIntrinsicOp>(result, getStringAttr("llvm.amdgcn." + name), operands);
}

SmallVector<Value> Emitter::choose(Value condition, Branch then, Branch otherwise) {
  const std::optional<int64_t> known = constantOf(condition);
  if (known == 1 || (known == 0 && otherwise))
    return *known ? then() : otherwise();

  // The result types are known only once a side is built, so it is built in a stand-in.
  auto standIn = scf::IfOp::create(*this, TypeRange(), condition, true, true);
  SmallVector<Type> types;
  {
    const InsertionGuard guard(*this);
    setInsertionPointToStart(standIn.thenBlock());
    const SmallVector<Value> results = then();
    llvm::append_range(types, ValueRange(results).getTypes());
    scf::YieldOp::create(*this, results);
    setInsertionPointToStart(standIn.elseBlock());
    scf::YieldOp::create(
        *this, otherwise ? otherwise()
                         : llvm::map_to_vector<6>(types, [&](Type type) { return zeros(type); }));
  }
  if (types.empty())
    return {};
  auto branch = scf::IfOp::create(*this, types, condition, false, false);
  branch.getThenRegion().takeBody(standIn.getThenRegion());
  branch.getElseRegion().takeBody(standIn.getElseRegion());
  standIn.erase();
  return branch.getResults();
}

} // namespace fly
