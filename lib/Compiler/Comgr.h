// Links with ROCm's code object manager, which is opened on first use.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace flyc {

/// Turns one relocatable object into a code object.
std::vector<std::byte> linkWithComgr(std::span<const std::byte> object, std::string_view arch);

/// Identifies comgr's build, for the cache key.
std::string comgrIdentity();

} // namespace flyc
