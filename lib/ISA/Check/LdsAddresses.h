// Bounds on the LDS bytes that instructions touch, where constants and the thread id settle them.
#pragma once

#include "ISA/Check/Function.h"

#include <map>

namespace flyc::isa {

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

LdsAccesses findLdsAccesses(const Function &function);

} // namespace flyc::isa
