// What each operator of a Formula computes, for the evaluators of trees and of compiled formulas.
#pragma once

#include "flyc/Formula.h"

#include <algorithm>

namespace flyc {

struct FormulaFault {
  /// Finishes the sentence "the formula ...".
  const char *what;
};

/// Applies `op`, calling `operand(i)` for each operand that it needs. Throws a FormulaFault.
template <typename Operand>
int64_t applyOperator(Formula::Op op, const Operand &operand) {
  using enum Formula::Op;
  const int64_t a = operand(0);
  if (op == Select)
    return operand(a ? 1 : 2);
  if (op == And)
    return a && operand(1);
  if (op == Or)
    return a || operand(1);

  const int64_t b = operand(1);
  int64_t result = 0;
  bool overflowed = false;
  switch (op) {
  case Add:
    overflowed = __builtin_add_overflow(a, b, &result);
    break;
  case Subtract:
    overflowed = __builtin_sub_overflow(a, b, &result);
    break;
  case Multiply:
    overflowed = __builtin_mul_overflow(a, b, &result);
    break;
  case Divide:
  case CeilDivide:
    if (b == 0)
      throw FormulaFault{"divides by zero"};
    overflowed = a == INT64_MIN && b == -1;
    if (!overflowed)
      result = a / b + (op == CeilDivide && a % b != 0 && (a < 0) == (b < 0));
    break;
  case Remainder:
    if (b == 0)
      throw FormulaFault{"divides by zero"};
    return b == -1 ? 0 : a % b;
  case Min:
    return std::min(a, b);
  case Max:
    return std::max(a, b);
  case Equal:
    return a == b;
  case NotEqual:
    return a != b;
  case Less:
    return a < b;
  case LessEqual:
    return a <= b;
  default:
    throw FormulaFault{"has an unknown operator"};
  }
  if (overflowed)
    throw FormulaFault{"overflows 64 bits"};
  return result;
}

} // namespace flyc
