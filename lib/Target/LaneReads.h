// The reads of shared memory in which a lane receives what other lanes' addresses point at.
#pragma once

#include "flyc/Target.h"

namespace flyc {

/// Such a read of `reader` is a plain read of the distribution that this gives. None if the target
/// has no instruction for it. Exported for the compiler; not public API.
[[gnu::visibility("default")]] std::optional<Dist>
addressesOfRead(const Target &target, int elementBits, const Dist &reader, bool transposes);

} // namespace flyc
