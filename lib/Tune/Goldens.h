// The figures that a kernel is held to, and whether today's stay within them.
#pragma once

#include "flyc/Settings.h"

#include <optional>

namespace flyc::tune {

/// A figure fails once it has grown by this share.
inline constexpr double gateMargin = 0.05;

struct GateCase {
  std::string kernel;
  std::string arch;
  Settings workload;
  /// Less is better in each. There are none if it could not be evaluated.
  Settings figures;
  /// How the time was found, such as "estimated"; or why there are no figures.
  std::string note;

  std::string title() const;
};

std::vector<GateCase> parseGoldens(std::string_view text, const std::string &fileName);
std::string formatGoldens(const std::vector<GateCase> &cases);

struct GateResult {
  /// Each is missing if there is none for this case.
  std::optional<GateCase> golden, current;
  std::vector<std::string> failures;
  /// Figures that have fallen so far that their golden would hide a regression.
  std::vector<std::string> gains;

  const GateCase &any() const { return current ? *current : *golden; }
};

/// A result for every golden and every current case. Either one without the other fails.
std::vector<GateResult> compareWithGoldens(const std::vector<GateCase> &goldens,
                                           const std::vector<GateCase> &current);

} // namespace flyc::tune
