// What the branches taken along one path say about its scalar registers.
#pragma once

#include "ISA/Check/Bounds.h"

#include <bitset>

namespace flyc::isa {

enum class Feasible : uint8_t { No, Perhaps, Yes };

using RegisterSet = std::bitset<Registers::firstVector>;
RegisterSet scalarsWrittenBy(const Step &step);

/// The values that are not known, shared by all the paths of one search. Number 0 is zero.
struct Unknowns {
  /// The arguments, loads and so on that a value was computed from, hashed.
  using Inputs = std::bitset<512>;
  struct Unknown {
    Inputs inputs;
    Interval range;
  };

  std::vector<Unknown> all = {{{}, {0, 0}}};
  unsigned inputCount = 0;
};

/// Each register is an unknown plus a constant, and each condition bounds the difference of two
/// unknowns. That decides the chains of tests on one index or counter that kernels are made of.
class Conditions {
public:
  Conditions(const Function &function, const Bounds &bounds, Unknowns &unknowns);

  void step(const Step &step);
  /// These now hold anything.
  void forget(const RegisterSet &registers);
  /// `Perhaps` if the branch hangs on the same inputs as earlier ones, in a way that is not
  /// decided.
  Feasible assume(const Step &branch, bool taken);

private:
  struct Value {
    unsigned unknown = 0;
    int64_t offset = 0;
  };
  enum class Relation : uint8_t { Equal, Unequal, Less, NotLess, Greater, NotGreater };
  struct Comparison {
    Value left;
    Value right;
    Relation relation;
    bool isSigned = false;
  };
  struct Difference {
    int64_t low = INT64_MIN;
    int64_t high = INT64_MAX;
    std::set<int64_t> excluded;
    bool assumedSigned = false;
    bool assumedUnsigned = false;

    bool narrow(Relation relation, int64_t bound);
  };

  Value valueOf(const Operand &operand) const;
  Value input(Interval range = {});
  Value derived(const Unknowns::Inputs &inputs, Interval range);
  std::optional<Value> linearResult(const Step &step) const;
  std::optional<Comparison> comparisonOf(const Step &step) const;
  Feasible assume(Comparison comparison);
  bool isFree(unsigned left, unsigned right) const;

  const Function *function;
  const Bounds *bounds;
  Unknowns *unknowns;
  std::array<Value, Registers::firstVector> values;
  std::optional<Comparison> scc;
  std::map<std::pair<unsigned, unsigned>, Difference> differences;
  Unknowns::Inputs tested;
};

} // namespace flyc::isa
