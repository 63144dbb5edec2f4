// Tells tensors that share memory from ones that only alternate in it.
#pragma once

#include "flyc/Runtime.h"

namespace flyc {

/// Whether two tensors whose spans cross are provably different columns of the same rows. The
/// strides are positive, and stand in for the tensors' own.
bool areInterleaved(const TensorRef &a, const int64_t *aStrides, const TensorRef &b,
                    const int64_t *bStrides);

} // namespace flyc
