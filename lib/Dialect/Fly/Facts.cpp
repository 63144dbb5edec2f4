#include "Dialect/Fly/Facts.h"

#include <llvm/Support/SaveAndRestore.h>

namespace fly {
namespace {

/// Beyond this depth of recursion nothing is known, which is always safe.
constexpr int maxDepth = 256;
constexpr int64_t maxFactor = int64_t{1} << 30;
/// The runtime refuses larger tensors; the bound keeps offsets clear of 64-bit overflow.
constexpr int64_t maxStride = int64_t{1} << 48;

ConstantIntRanges between(Value value, int64_t low, int64_t high) {
  const unsigned bits = value.getType().getIntOrFloatBitWidth();
  return ConstantIntRanges::fromSigned(APInt(bits, low, true), APInt(bits, high, true));
}

int64_t powerOfTwoIn(int64_t factor) { return factor & -factor; }

int64_t multiplyFactors(int64_t a, int64_t b) {
  const int64_t product = a * b;
  return product <= maxFactor ? product : std::min(powerOfTwoIn(product), maxFactor);
}

bool staysInRange(Operation *op, const ConstantIntRanges &a, const ConstantIntRanges &b) {
  bool overflows = false;
  for (const APInt &x : {a.smin(), a.smax()}) {
    for (const APInt &y : {b.smin(), b.smax()}) {
      bool here = false;
      if (isa<arith::MulIOp>(op))
        (void)x.smul_ov(y, here);
      else if (isa<arith::AddIOp>(op))
        (void)x.sadd_ov(y, here);
      else
        (void)x.ssub_ov(y, here);
      overflows |= here;
    }
  }
  return !overflows;
}

/// Whether lanes may differ in it even if they agree on the operands.
bool differsByLane(OpResult result) {
  return llvm::TypeSwitch<Operation *, bool>(result.getOwner())
      .Case([](IdOp id) { return id.getKind() == IdKind::Lane || id.getKind() == IdKind::Thread; })
      .Case([&](AsmOp text) { return text.getConstraints()[result.getResultNumber()] != 's'; })
      .Case([](GatherOp gather) { return gather.getMode() == AccessMode::Transposing; })
      .Case([](AtomicOp atomic) { return atomic.getKind() != AtomicKind::Load; })
      .Case<LoadOp, IotaOp, MatrixOp, VarOp>([](Operation *) { return true; })
      .Default(false);
}

/// The values in which lanes may differ if they differ in this operand.
SmallVector<Value> dependents(OpOperand &use) {
  Operation *op = use.getOwner();
  const unsigned index = use.getOperandNumber();
  auto carried = [](Operation *owner, unsigned which) -> SmallVector<Value> {
    if (auto loop = dyn_cast<scf::ForOp>(owner))
      return {loop.getRegionIterArg(which), loop.getResult(which)};
    if (auto loop = dyn_cast<scf::WhileOp>(owner))
      return {loop.getBeforeArguments()[which]};
    return {owner->getResult(which)};
  };
  if (isa<scf::YieldOp>(op))
    return carried(op->getParentOp(), index);
  if (isa<scf::WhileOp>(op))
    return carried(op, index);
  if (isa<scf::ConditionOp>(op)) {
    auto loop = cast<scf::WhileOp>(op->getParentOp());
    if (index == 0)
      return loop.getResults();
    return {loop.getAfterArguments()[index - 1], loop.getResult(index - 1)};
  }
  if (isa<AsmOp, BallotOp>(op))
    return {};
  auto loop = dyn_cast<scf::ForOp>(op);
  if (loop && index >= loop.getNumControlOperands())
    return carried(op, index - loop.getNumControlOperands());
  SmallVector<Value> values = op->getResults();
  if (loop && &use != &loop.getUpperBoundMutable())
    values.push_back(loop.getInductionVar());
  return values;
}

} // namespace

Facts::Facts(LaunchOp launch, const Target &target) : launch(launch), target(target) {
  // Start from "all uniform", and spread divergence from where it arises.
  SmallVector<Value> diverging;
  launch.getBody().walk([&](Operation *op) {
    for (OpResult result : op->getResults()) {
      uniform[result] = true;
      if (differsByLane(result))
        diverging.push_back(result);
    }
    for (Region &region : op->getRegions())
      for (Value argument : region.getArguments())
        uniform[argument] = true;
  });
  while (!diverging.empty()) {
    const Value value = diverging.pop_back_val();
    if (!std::exchange(uniform[value], false))
      continue;
    for (OpOperand &use : value.getUses()) {
      auto shuffle = dyn_cast<ShuffleOp>(use.getOwner());
      if (!shuffle)
        diverging.append(dependents(use));
      else if (!isUniform(shuffle.getSource()) &&
               (shuffle.getKind() == ShuffleKind::Xor ||
                (shuffle.getLane() && !isUniform(shuffle.getLane()))))
        diverging.push_back(shuffle);
    }
  }
}

bool Facts::isUniform(Value value) {
  if (const auto known = uniform.find(value); known != uniform.end())
    return known->second;
  // It is the host's, or a pass has made it since.
  const llvm::SaveAndRestore deeper(depth, depth + 1);
  Operation *op = value.getDefiningOp();
  bool result = false;
  if (auto id = dyn_cast_or_null<IdOp>(op))
    result = id.getKind() == IdKind::Block || id.getKind() == IdKind::Wave;
  else if (op && !launch->isProperAncestor(op))
    result = true;
  else if (op && depth <= maxDepth &&
           (isa<arith::ArithDialect>(op->getDialect()) || isa<AddressOp, StrideOp>(op)))
    result = llvm::all_of(op->getOperands(), [&](Value operand) { return isUniform(operand); });
  return uniform[value] = result;
}

bool Facts::isConvergent(Operation *op) {
  for (Operation *parent = op->getParentOp(); parent != launch; parent = parent->getParentOp()) {
    ValueRange control = parent->getOperands().take_front(isa<scf::ForOp>(parent) ? 3 : 1);
    if (auto loop = dyn_cast<scf::WhileOp>(parent))
      control = loop.getConditionOp()->getOperands().take_front();
    if (!llvm::all_of(control, [&](Value value) { return isUniform(value); }))
      return false;
  }
  return true;
}

void Facts::inherit(Value replacement, Value original) {
  const bool isKnownUniform = isUniform(original) || isUniform(replacement);
  uniform[replacement] = isKnownUniform;
  if (isa<IntegerType>(original.getType()) && !numbers.contains(replacement))
    numbers.try_emplace(replacement, number(original));
}

Facts::Number Facts::number(Value value) {
  if (const auto known = numbers.find(value); known != numbers.end())
    return known->second;
  const llvm::SaveAndRestore deeper(depth, depth + 1);
  Number result = derive(value);
  if (const std::optional<APInt> constant = result.range.getConstantValue()) {
    const auto magnitude = static_cast<int64_t>(constant->abs().getLimitedValue(INT64_MAX));
    result.factor = multiplyFactors(magnitude, 1);
  }
  numbers.try_emplace(value, result);
  return result;
}

Facts::Number Facts::deriveId(IdOp id) {
  const auto waves = static_cast<int64_t>(launch.getWaves());
  switch (id.getKind()) {
  case IdKind::Lane:
    return {between(id, 0, target.waveSize - 1)};
  case IdKind::Wave:
    return {between(id, 0, waves - 1)};
  case IdKind::Thread:
    return {between(id, 0, waves * target.waveSize - 1)};
  case IdKind::Block:
    break;
  }
  const int64_t blocks =
      id.getAxis() < launch.getGrid().size() ? max(launch.getGrid()[id.getAxis()]) : 1;
  return {between(id, 0, std::max<int64_t>(blocks, 1) - 1)};
}

Facts::Number Facts::derive(Value value) {
  Number result{ConstantIntRanges::maxRange(value.getType().getIntOrFloatBitWidth())};
  if (depth > maxDepth)
    return result;
  if (scf::ForOp loop = scf::getForInductionVarOwner(value);
      loop && value == loop.getInductionVar()) {
    const int64_t first = min(loop.getLowerBound());
    const int64_t last = std::max(first, max(loop.getUpperBound()) - 1);
    return {between(value, first, last),
            std::gcd(factor(loop.getLowerBound()), factor(loop.getStep()))};
  }
  Operation *op = value.getDefiningOp();
  if (auto id = dyn_cast_or_null<IdOp>(op))
    return deriveId(id);
  if (auto dim = dyn_cast_or_null<DimOp>(op)) {
    const auto multiple = static_cast<int64_t>(dim.getMultipleOf());
    return {between(value, 0, static_cast<int64_t>(dim.getMax()) / multiple * multiple),
            multiplyFactors(multiple, 1)};
  }
  if (auto stride = dyn_cast_or_null<StrideOp>(op)) {
    auto tensor = stride.getTensor().getDefiningOp<TensorOp>();
    return {between(value, 0, maxStride), multiplyFactors(tensor.getStrideMultiple(), 1)};
  }
  if (auto address = dyn_cast_or_null<AddressOp>(op))
    if (auto tensor = address.getView().getDefiningOp<TensorOp>())
      result.factor = static_cast<int64_t>(tensor.getAlignment());

  auto isInteger = [](Type type) { return isa<IntegerType>(type); };
  auto inference = dyn_cast_or_null<InferIntRangeInterface>(op);
  if (!inference || !llvm::all_of(op->getOperandTypes(), isInteger))
    return result;
  // MLIR gives this quotient the wrong sign for the most negative dividend.
  if (isa<arith::CeilDivSIOp>(op) && range(op->getOperand(0)).smin().isMinSignedValue())
    return result;
  const auto operands = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return IntegerValueRange(range(operand)); });
  inference.inferResultRangesFromOptional(operands, [&](Value, const IntegerValueRange &inferred) {
    if (!inferred.isUninitialized())
      result.range = inferred.getValue();
  });
  result.factor = deriveFactor(op);
  return result;
}

int64_t Facts::deriveFactor(Operation *op) {
  using namespace arith;
  if (isa<ExtSIOp>(op))
    return factor(op->getOperand(0));
  if (isa<ExtUIOp, TruncIOp>(op)) {
    const Value source = op->getOperand(0);
    const unsigned bits = op->getResult(0).getType().getIntOrFloatBitWidth();
    const bool isExact = isNonNegative(source) && llvm::isIntN(bits, max(source));
    return isExact ? factor(source) : powerOfTwoIn(factor(source));
  }
  if (op->getNumOperands() < 2 || isa<CmpIOp>(op))
    return 1;

  const Value left = op->getOperand(op->getNumOperands() - 2);
  const Value right = op->getOperands().back();
  const int64_t a = factor(left);
  const int64_t b = factor(right);
  if (isa<AddIOp, SubIOp, MulIOp>(op)) {
    const int64_t exact = isa<MulIOp>(op) ? multiplyFactors(a, b) : std::gcd(a, b);
    return staysInRange(op, range(left), range(right)) ? exact : powerOfTwoIn(exact);
  }
  if (isa<SelectOp, MinSIOp, MaxSIOp, MinUIOp, MaxUIOp, RemSIOp>(op) ||
      (isa<RemUIOp>(op) && isNonNegative(left) && isNonNegative(right)))
    return std::gcd(a, b);
  if (isa<AndIOp>(op))
    return std::max(powerOfTwoIn(a), powerOfTwoIn(b));
  if (isa<OrIOp, XOrIOp>(op))
    return powerOfTwoIn(std::gcd(a, b));

  const int64_t amount = constantOf(right).value_or(-1);
  if (isa<ShLIOp>(op) && amount >= 0 && amount < 30)
    return powerOfTwoIn(multiplyFactors(a, int64_t{1} << amount));
  int64_t divisor = isa<DivSIOp, CeilDivSIOp, DivUIOp>(op) ? amount : 0;
  if (isa<ShRSIOp, ShRUIOp>(op) && amount >= 0 && amount < 30)
    divisor = int64_t{1} << amount;
  const bool isSigned = !isa<DivUIOp, ShRUIOp>(op) || isNonNegative(left);
  return divisor > 0 && isSigned && a % divisor == 0 ? a / divisor : 1;
}

} // namespace fly
