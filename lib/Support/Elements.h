// What the files that implement HostArray share.
#pragma once

#include "flyc/HostArray.h"

#include <limits>

namespace flyc {

/// Such as "bf16[77, 192]".
std::string describeArray(DType type, const std::vector<int64_t> &shape);

/// The product of the extents. A negative extent, or a product that could overflow, is an error.
int64_t elementCount(DType type, const std::vector<int64_t> &shape);

/// An element's value with no rounding, which a double cannot give for 64-bit integers.
long double exactValue(const HostArray &array, int64_t index);
static_assert(std::numeric_limits<long double>::digits >= 64);

} // namespace flyc
