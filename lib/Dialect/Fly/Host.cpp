#include "Dialect/Fly/Host.h"

namespace fly {
namespace {

using flyc::Formula;
using Op = Formula::Op;

/// A formula is a tree, so shared operands count each time that they are used.
constexpr int maxFormulaNodes = 512;

std::optional<Op> directOp(Operation *op) {
  using namespace arith;
  return llvm::TypeSwitch<Operation *, std::optional<Op>>(op)
      .Case([](AddIOp) { return Op::Add; })
      .Case([](SubIOp) { return Op::Subtract; })
      .Case([](MulIOp) { return Op::Multiply; })
      .Case<DivSIOp, DivUIOp>([](auto) { return Op::Divide; })
      .Case<RemSIOp, RemUIOp>([](auto) { return Op::Remainder; })
      .Case([](CeilDivSIOp) { return Op::CeilDivide; })
      .Case([](MinSIOp) { return Op::Min; })
      .Case([](MaxSIOp) { return Op::Max; })
      .Case([](SelectOp) { return Op::Select; })
      .Default(std::nullopt);
}

std::optional<Formula> comparison(arith::CmpIPredicate predicate, const Formula &a,
                                  const Formula &b) {
  using enum arith::CmpIPredicate;
  switch (predicate) {
  case eq:
    return Formula(Op::Equal, {a, b});
  case ne:
    return Formula(Op::NotEqual, {a, b});
  case slt:
    return Formula(Op::Less, {a, b});
  case sle:
    return Formula(Op::LessEqual, {a, b});
  case sgt:
    return Formula(Op::Less, {b, a});
  case sge:
    return Formula(Op::LessEqual, {b, a});
  default:
    return std::nullopt;
  }
}

/// Shifts by a constant and masks of low bits, which round down where formulas truncate.
std::optional<Formula> powerOfTwo(Operation *op, const Formula &x) {
  const int64_t constant = constantOf(op->getOperands().back()).value_or(-1);
  auto floorRemainder = [&](int64_t divisor) {
    return Formula(Op::Remainder, {{Op::Add, {{Op::Remainder, {x, divisor}}, divisor}}, divisor});
  };
  if (isa<arith::AndIOp>(op))
    return constant > 0 && constant < INT32_MAX && llvm::isMask_64(constant)
               ? std::optional(floorRemainder(constant + 1))
               : std::nullopt;
  if (constant < 0 || constant > 31)
    return std::nullopt;
  const int64_t power = int64_t{1} << constant;
  if (isa<arith::ShLIOp>(op))
    return Formula(Op::Multiply, {x, power});
  return Formula(Op::Subtract, {0, {Op::CeilDivide, {{Op::Subtract, {0, x}}, power}}});
}

std::optional<Formula> combine(Operation *op, const std::vector<Formula> &operands) {
  if (const std::optional<Op> direct = directOp(op))
    return Formula(*direct, operands);
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    return comparison(compare.getPredicate(), operands[0], operands[1]);
  const bool isBoolean = op->getOperand(0).getType().isInteger(1);
  if (isa<arith::ExtUIOp>(op) || (isa<arith::ExtSIOp, arith::TruncIOp>(op) && !isBoolean))
    return op->getResult(0).getType().getIntOrFloatBitWidth() >= 32 ? std::optional(operands[0])
                                                                    : std::nullopt;
  if (!isBoolean && isa<arith::ShLIOp, arith::ShRSIOp, arith::AndIOp>(op))
    return powerOfTwo(op, operands[0]);
  if (isBoolean && isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op))
    return Formula(isa<arith::AndIOp>(op)  ? Op::And
                   : isa<arith::OrIOp>(op) ? Op::Or
                                           : Op::NotEqual,
                   operands);
  return std::nullopt;
}

std::optional<Formula> translate(Value value, int &budget) {
  Operation *op = value.getDefiningOp();
  if (!op || !isa<IntegerType>(value.getType()) || --budget < 0)
    return std::nullopt;
  if (const std::optional<int64_t> constant = constantOf(value))
    return Formula(*constant);
  if (isa<DimOp, ScalarOp>(op))
    return Formula::variable(op->getAttrOfType<StringAttr>("name").str());
  if (auto stride = dyn_cast<StrideOp>(op))
    return Formula::variable(
        fmt::format("{}.stride{}", stride.getTensor().getDefiningOp<TensorOp>().getName().str(),
                    stride.getAxis()));
  if (!isa<arith::ArithDialect>(op->getDialect()))
    return std::nullopt;

  std::vector<Formula> operands;
  for (Value operand : op->getOperands()) {
    const std::optional<Formula> formula = translate(operand, budget);
    if (!formula)
      return std::nullopt;
    operands.push_back(*formula);
  }
  return combine(op, operands);
}

Value hoist(Value value, IRMapping &copies) {
  Operation *op = value.getDefiningOp();
  if (!op)
    return nullptr;
  auto launch = op->getParentOfType<LaunchOp>();
  if (!launch)
    return value;
  if (copies.contains(value))
    return copies.lookup(value);
  if (!isMemoryEffectFree(op) || isa<IdOp>(op) || op->getNumRegions() != 0 ||
      isa<ShapedType>(value.getType()))
    return nullptr;
  for (Value operand : op->getOperands())
    if (!hoist(operand, copies))
      return nullptr;
  return OpBuilder(launch).clone(*op, copies)->getResult(0);
}

} // namespace

std::optional<Formula> formulaOf(Value value) {
  int budget = maxFormulaNodes;
  return translate(value, budget);
}

Formula hostFormula(Value value, Location loc, std::string_view what) {
  if (std::optional<Formula> formula = formulaOf(value))
    return *formula;
  failAt(loc,
         "{} must be known at launch: use only dimensions and integer scalars, with + - * / %, "
         "ceilDiv, min, max, select and comparisons",
         what);
}

Value hoistToHost(Value value) {
  IRMapping copies;
  return hoist(value, copies);
}

} // namespace fly
