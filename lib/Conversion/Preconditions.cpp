#include "Conversion/Preconditions.h"

#include "Dialect/Fly/Host.h"

namespace fly {
namespace {

using flyc::Formula;
using Op = Formula::Op;

/// Of a sum, difference, product or left shift of i32.
bool mayWrap(Operation &op, Facts &facts) {
  auto exact = [&](int64_t a, int64_t b) {
    if (isa<arith::AddIOp, arith::SubIOp>(op))
      return isa<arith::AddIOp>(op) ? a + b : a - b;
    return a * (isa<arith::MulIOp>(op) ? b : int64_t{1} << (b & 31));
  };
  for (const int64_t a : {facts.min(op.getOperand(0)), facts.max(op.getOperand(0))})
    for (const int64_t b : {facts.min(op.getOperand(1)), facts.max(op.getOperand(1))})
      if (!llvm::isInt<32>(exact(a, b)))
        return true;
  return false;
}

/// The operations that a shape, a grid or a requirement depends on.
DenseSet<Operation *> evaluatedByHost(ProgramOp program) {
  DenseSet<Operation *> found;
  auto isFound = [&](Operation *user) { return found.contains(user); };
  for (Operation &op : llvm::reverse(program.getBody().front()))
    if (isa<TensorOp, RequireOp, LaunchOp>(op) || llvm::any_of(op.getUsers(), isFound))
      found.insert(&op);
  return found;
}

/// Such a comparison means the same whether the number is read as signed or not.
bool testsForSmallConstant(Operation *user) {
  auto compare = dyn_cast<arith::CmpIOp>(user);
  using enum arith::CmpIPredicate;
  return compare && (compare.getPredicate() == eq || compare.getPredicate() == ne) &&
         llvm::any_of(compare->getOperands(), [](Value side) { return constantOf(side) >= 0; });
}

class Collector {
public:
  explicit Collector(Facts &facts) : facts(facts) {}

  void require(const Formula &condition, const std::string &message) {
    if (llvm::none_of(all, [&](const auto &known) { return known.condition == condition; }))
      all.push_back({condition, message});
  }

  void requireNoWrap(Operation &op) {
    if (isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::ShLIOp>(op) &&
        op.getResult(0).getType().isInteger(32) && mayWrap(op, facts))
      requireWithin(op.getResult(0), INT32_MIN, INT32_MAX, "must fit in 32 bits");
  }

  /// A formula has no casts, so each must keep its value, and signedness must make no difference.
  void requireOneMeaning(Operation &op, const DenseSet<Operation *> &evaluated) {
    if (auto scalar = dyn_cast<ScalarOp>(op)) {
      auto usesItsSign = [&](Operation *user) {
        return evaluated.contains(user) && !testsForSmallConstant(user);
      };
      if (scalar.getIsUnsigned() && scalar.getType().isInteger(32) &&
          llvm::any_of(scalar->getUsers(), usesItsSign))
        requireWithin(scalar, 0, INT32_MAX, "counts as a size, so it must be below 2^31");
    } else if (isa<arith::TruncIOp>(op)) {
      const Value wide = op.getOperand(0);
      if (facts.min(wide) < INT32_MIN || facts.max(wide) > INT32_MAX)
        requireWithin(wide, INT32_MIN, INT32_MAX, "must fit in 32 bits");
    } else if (isa<arith::DivUIOp, arith::RemUIOp, arith::ExtUIOp>(op)) {
      for (const Value operand : op.getOperands())
        if (!operand.getType().isInteger(1) && !facts.isNonNegative(operand))
          requireWithin(operand, 0, INT64_MAX, "is used as unsigned, so its top bit must be clear");
    }
  }

  std::vector<flyc::Precondition> all;

private:
  void requireWithin(Value value, int64_t low, int64_t high, std::string_view rule) {
    if (const std::optional<Formula> formula = formulaOf(value))
      require({Op::And, {{Op::LessEqual, {low, *formula}}, {Op::LessEqual, {*formula, high}}}},
              fmt::format("{} {}", formula->str(), rule));
  }

  Facts &facts;
};

} // namespace

std::vector<flyc::Precondition> preconditionsOf(ProgramOp program, Facts &facts) {
  const DenseSet<Operation *> evaluated = evaluatedByHost(program);
  Collector collector(facts);
  for (Operation &op : program.getBody().front()) {
    collector.requireNoWrap(op);
    if (evaluated.contains(&op))
      collector.requireOneMeaning(op, evaluated);
    if (auto check = dyn_cast<RequireOp>(op))
      collector.require(hostFormula(check.getCondition(), op.getLoc(), "a requirement"),
                        check.getMessage().str());
  }
  return std::move(collector.all);
}

} // namespace fly
