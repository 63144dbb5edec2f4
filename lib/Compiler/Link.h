// Links in process, with no temporary file.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace flyc {

/// Turns one relocatable object into a code object. Any thread may call it.
std::vector<std::byte> linkWithLld(std::span<const std::byte> object);

} // namespace flyc
