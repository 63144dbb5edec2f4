// Arithmetic on the modes of distributions. Exported for the compiler; not public API.
#pragma once

#include "flyc/Dist.h"

#include <optional>

namespace flyc {

/// Moves `coordinate` by the steps that `index` counts through `modes`.
void advance(Shape &coordinate, const Dist::Modes &modes, int64_t index);

/// Splits off the first `size` steps: the modes that they span, and the rest.
[[gnu::visibility("default")]] std::optional<std::pair<Dist::Modes, Dist::Modes>>
splitModes(const Dist::Modes &modes, int64_t size);

/// For each register of `dist`, the register of `source` in the same thread that holds the element
/// `origin` further on; none if data would have to change threads. Axes on which `source` has
/// extent 1 broadcast.
[[gnu::visibility("default")]] std::optional<std::vector<int>>
registersFrom(const Dist &dist, const Dist &source, const Shape &origin = {});

} // namespace flyc
