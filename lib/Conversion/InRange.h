// `castInRange`: conversions from f32 of values that are known to be numbers that fit.
#pragma once

#include "Conversion/Registers.h"

namespace fly {

/// Whether `op` is such a conversion. It takes the promise off, since LLVM would make a broken one
/// poison.
bool takeRangePromise(Operation *op);
/// None where the ordinary conversion is as short.
std::optional<Registers> narrowInRange(Emitter &emit, const Registers &values, DType to);

} // namespace fly
