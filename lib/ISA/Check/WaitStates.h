// Finds the hazards whose gap is too short.
#pragma once

#include "ISA/Check/Bounds.h"
#include "ISA/Check/Hazards.h"

namespace flyc::isa {

struct ShortGap {
  const Step *first;
  Hazard hazard;
  unsigned gap;
  std::string_view doubt; ///< Why it may not matter; empty if nothing speaks for that.

  unsigned missing() const { return hazard.gap - gap; }
};

/// The worst for each step that ends one.
std::map<unsigned, ShortGap> findShortGaps(const Function &function, const Bounds &bounds);

/// Instructions that add `missing` to a gap.
std::vector<std::string> padding(unsigned missing, Arch arch);

} // namespace flyc::isa
