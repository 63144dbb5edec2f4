#include "Support/Spelling.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <numeric>

namespace flyc {
namespace {

bool sameLetter(unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); }

/// Adding, dropping or replacing a letter is one edit, and so is swapping two neighbours.
size_t editDistance(std::string_view a, std::string_view b) {
  std::vector edits(a.size() + 1, std::vector<size_t>(b.size() + 1));
  std::iota(edits[0].begin(), edits[0].end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    edits[i][0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replace = edits[i - 1][j - 1] + (sameLetter(a[i - 1], b[j - 1]) ? 0 : 1);
      edits[i][j] = std::min({replace, edits[i - 1][j] + 1, edits[i][j - 1] + 1});
      if (i > 1 && j > 1 && sameLetter(a[i - 1], b[j - 2]) && sameLetter(a[i - 2], b[j - 1]))
        edits[i][j] = std::min(edits[i][j], edits[i - 2][j - 2] + 1);
    }
  }
  return edits.back().back();
}

} // namespace

std::string unknownName(std::string_view what, std::string_view typed,
                        const std::vector<std::string> &valid) {
  const std::string problem = fmt::format("unknown {} '{}'", what, typed);
  if (valid.empty())
    return problem + "; there are none";
  auto distance = [&](const std::string &name) { return editDistance(typed, name); };
  const std::string &nearest = *std::ranges::min_element(valid, {}, distance);
  if (distance(nearest) <= std::max<size_t>(1, (typed.size() + 2) / 3))
    return fmt::format("{}; did you mean '{}'?", problem, nearest);
  return fmt::format("{}; choose from {}", problem, fmt::join(valid, ", "));
}

} // namespace flyc
