// The elements that one thread takes side by side: enough for 16 bytes of every tensor.
#pragma once

#include "flyc/kernels/Rows.h"
#include "flyc/kernels/Weights.h"

namespace flyc {

inline int runLength(const RowConfig &config) { return 128 / bitWidth(config.type); }
/// A whole MX block, so that its scale needs no other thread.
inline int runLength(const QuantizeConfig &config) { return config.isMx() ? mxBlockSize : 16; }

} // namespace flyc
