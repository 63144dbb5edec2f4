// Takes each wait and each barrier out of a kernel in turn, and sees who notices.
#pragma once

#include "flyc/Artifact.h"

#include <functional>

namespace flyc::isa::test {

struct MutationScore {
  unsigned byChecker = 0;
  unsigned byEmulator = 0;
  unsigned harmless = 0;
  /// Removals that were neither caught nor shown to be harmless.
  std::vector<std::string> survivors;

  std::string str() const;
};

/// How many the checker finds, as errors or as warnings.
unsigned unwaitedResults(std::span<const std::byte> image);

/// `emulatorObjects` runs an artifact, and says whether the emulator reported a finding.
MutationScore mutate(const Artifact &original,
                     const std::function<bool(const Artifact &)> &emulatorObjects);

} // namespace flyc::isa::test
