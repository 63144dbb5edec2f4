// A plan as bytes: the description of the "flyc" ELF note. docs/runtime.md gives the format.
#pragma once

#include "flyc/Plan.h"

#include <span>

namespace flyc {

std::vector<std::byte> encodePlan(const Plan &plan);
/// The result is well formed, but not yet validated.
Plan decodePlan(std::span<const std::byte> bytes);

} // namespace flyc
