// What can be proved about a kernel's values: their range, what divides them, and whether all lanes
// of a wave agree on them.
#pragma once

#include "Dialect/Fly/Fly.h"

#include <mlir/Interfaces/InferIntRangeInterface.h>

namespace fly {

/// Answers are cached by value, so no value that it has seen may be erased while it is in use.
class Facts {
public:
  Facts(LaunchOp launch, const Target &target);

  /// Of an integer scalar.
  ConstantIntRanges range(Value value) { return number(value).range; }
  int64_t min(Value value) { return range(value).smin().getSExtValue(); }
  int64_t max(Value value) { return range(value).smax().getSExtValue(); }
  bool isNonNegative(Value value) { return min(value) >= 0; }
  /// A number that divides `value`; 0 if it is zero.
  int64_t factor(Value value) { return number(value).factor; }
  bool isMultiple(Value value, int64_t of) { return factor(value) % of == 0; }

  bool isUniform(Value value);
  /// Whether all lanes of a wave reach `op` together.
  bool isConvergent(Operation *op);

  /// Records that `replacement` has the same value as `original`.
  void inherit(Value replacement, Value original);

private:
  struct Number {
    ConstantIntRanges range;
    int64_t factor = 1;
  };

  Number number(Value value);
  Number derive(Value value);
  Number deriveId(IdOp id);
  int64_t deriveFactor(Operation *op);

  LaunchOp launch;
  const Target &target;
  DenseMap<Value, Number> numbers;
  DenseMap<Value, bool> uniform;
  int depth = 0;
};

} // namespace fly
