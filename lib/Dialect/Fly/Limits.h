// How large a program may be. The limits lie far above any real kernel, and turn a runaway C++ loop
// into an error before it exhausts the stack, the memory or the author's patience.
#pragma once

#include <cstdint>

namespace fly {

/// In the source, and again once tiles have become each thread's instructions.
constexpr int64_t maxOperations = 200'000;
/// Of those, the declarations and the arithmetic outside the kernels.
constexpr int64_t maxHostOperations = 4096;
constexpr int maxNesting = 64;
/// Of loops in the conditions of other loops. Each doubles the work of following copies.
constexpr int maxNestingInConditions = 8;
/// The views and allocations between a view and its memory.
constexpr int maxViewDepth = 256;

} // namespace fly
