// Help for a mistyped name.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace flyc {

/// "unknown target 'gfx95'; did you mean 'gfx950'?", or the valid names where none is near.
/// Exported so that the tools and bindings word it alike; it is not public API.
[[gnu::visibility("default")]] std::string
unknownName(std::string_view what, std::string_view typed, const std::vector<std::string> &valid);

} // namespace flyc
