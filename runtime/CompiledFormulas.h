// Formulas with their names resolved at load, so that a launch evaluates them with no look-up.
#pragma once

#include "Support/FormulaArithmetic.h"

namespace flyc {

/// Variables are indices into an array of values, the slots.
class CompiledFormulas {
public:
  using Id = int;
  using SlotsByName = std::map<std::string, int>;

  Id add(const Formula &formula, const SlotsByName &slots) {
    const Id id = static_cast<Id>(terms.size());
    terms.emplace_back();
    compileInto(id, formula, slots);
    return id;
  }

  /// Throws a FormulaFault.
  int64_t evaluate(Id id, const int64_t *slots) const {
    const Term &term = terms[id];
    if (term.op == Formula::Op::Constant)
      return term.value;
    if (term.op == Formula::Op::Variable)
      return slots[term.value];
    return apply(term, slots);
  }

  const Formula &source(Id id) const { return sources[id]; }

private:
  struct Term {
    Formula::Op op = Formula::Op::Constant;
    /// The constant, the slot, or the first of the operands, which lie side by side.
    int64_t value = 0;
  };

  [[gnu::noinline]] int64_t apply(const Term &term, const int64_t *slots) const {
    return applyOperator(term.op, [&](int i) { return evaluate(term.value + i, slots); });
  }

  void compileInto(Id id, const Formula &formula, const SlotsByName &slots) {
    const Id first = static_cast<Id>(terms.size());
    const std::vector<Formula> &operands = formula.operands();
    terms.resize(first + operands.size());
    sources.resize(terms.size(), formula);
    sources[id] = formula;
    if (formula.op() == Formula::Op::Constant)
      terms[id] = {formula.op(), formula.constant()};
    else if (formula.op() == Formula::Op::Variable)
      terms[id] = {formula.op(), slots.at(formula.variableName())};
    else
      terms[id] = {formula.op(), first};
    for (size_t i = 0; i < operands.size(); ++i)
      compileInto(first + i, operands[i], slots);
  }

  std::vector<Term> terms;
  std::vector<Formula> sources;
};

} // namespace flyc
