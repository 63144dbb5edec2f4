// What the choice of a configuration and the kernel must agree on.
#pragma once

#include "flyc/kernels/Attention.h"

namespace flyc::flash {

/// The elements in 16 bytes: what rows are aligned to, and a vectorised cache keeps side by side.
inline int runOf(DType type) { return 128 / bitWidth(type); }

/// The instruction for both products: the one with the most rows that a wave's queries fill.
const MmaAtom &atomFor(const Target &target, const AttentionConfig &p);
/// The waves per SIMD to leave registers for, or 0 if a wave may need them all.
int occupancyFor(const Target &target, const AttentionConfig &p);

} // namespace flyc::flash
