// Checks many functions of the same operands in one kernel, bit for bit.
#pragma once

#include "Builder/Harness.h"

namespace flyc::test {

/// Holds every value of every integer type.
__extension__ using Exact = __int128;

/// The bits of up to three operands.
using Case = std::array<uint64_t, 3>;

struct Check {
  std::string name;
  std::function<Value(const Value &, const Value &, const Value &)> onGpu;
  /// The result's bits; any above its width are ignored. With none, the case is not defined.
  std::function<std::optional<uint64_t>(const Case &)> onHost;
  /// For a float result. With none, even the sign of a zero must match.
  std::optional<Tolerance> tolerance;
};

/// Each takes another path: the scalar unit, the vector unit, packed instructions, whole dwords.
enum class Form { Uniform = 0, PerLane = 1, Pairs = 2, Eights = 8 };

class ElementwiseTest : public OnTarget {
protected:
  static void checkAll(Form form, DType type, const std::vector<Case> &cases,
                       const std::vector<Check> &checks);
  /// With each case as constants in the kernel, so that the compiler works the results out.
  static void checkFolded(DType type, const std::vector<Case> &cases,
                          const std::vector<Check> &checks);
};

Exact integerOf(DType type, uint64_t bits);
/// The bits of the values at which a type's operations go wrong.
std::vector<uint64_t> edgesOf(DType type);
/// Every pair of edges, and `count` random cases.
std::vector<Case> casesOf(DType type, int count);

} // namespace flyc::test
