#include "Support/Spelling.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

namespace flyc {
namespace {

bool sameLetter(unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); }

size_t editDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replace = diagonal + (sameLetter(letter, b[j - 1]) ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replace, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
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
