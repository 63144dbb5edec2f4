// What the emulator found in a run, in the form that the checker's findings have.
#pragma once

#include "flyc/Check.h"

namespace flyc::cli {

/// The finding that a failed synchronisation quotes, if it quotes one.
std::optional<Finding> findingIn(std::string_view errorText);

/// A warning for each instruction that the emulator's counters charge with bank conflicts.
std::vector<Finding> bankConflictsIn(const std::map<std::string, int64_t> &counters);

} // namespace flyc::cli
