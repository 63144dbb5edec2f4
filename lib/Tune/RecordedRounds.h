// Rounds that were timed elsewhere, as a script or a spreadsheet saves them.
#pragma once

#include "Tune/Rounds.h"

#include <array>
#include <string>

namespace flyc::tune {

struct RecordedRounds {
  std::array<std::string, 2> titles = {"the first column", "the second column"};
  std::array<Rounds, 2> sides;
};

/// From two columns with commas, semicolons or tabs between them. Lines with no number may come
/// first, and the last of those gives the titles.
RecordedRounds parseRounds(const std::string &text, const std::string &fileName);

} // namespace flyc::tune
