// Bounds on results and on LDS addresses, where constants and the thread id settle them.
#pragma once

#include "ISA/Check/Function.h"

#include <map>

namespace flyc::isa {

/// Bounds on a 32-bit register in every lane. The default says nothing.
struct Interval {
  uint32_t low = 0;
  uint32_t high = UINT32_MAX;

  /// Says nothing if the value may have wrapped.
  static Interval of(uint64_t low, uint64_t high) {
    return high > UINT32_MAX ? Interval{} : Interval{uint32_t(low), uint32_t(high)};
  }
  bool isKnown() const { return high != UINT32_MAX; }
  bool isConstant() const { return low == high; }
  bool operator==(const Interval &) const = default;
};

/// Every byte that an access touches lies in [begin, end).
struct LdsAccess {
  uint64_t begin = 0;
  uint64_t end = 0;
  bool isExact = false; ///< It touches all of them.

  bool overlaps(const LdsAccess &other) const { return begin < other.end && other.begin < end; }
  bool contains(const LdsAccess &other) const { return begin <= other.begin && other.end <= end; }
};

/// By step. One whose address is unknown is absent.
using LdsAccesses = std::map<unsigned, LdsAccess>;

struct Bounds {
  std::vector<Interval> results; ///< Of each step, if it has one of 32 bits.
  LdsAccesses lds;
};

Bounds findBounds(const Function &function);

} // namespace flyc::isa
