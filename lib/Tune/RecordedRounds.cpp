#include "Tune/RecordedRounds.h"

#include "Support/Fail.h"

#include <algorithm>
#include <optional>
#include <sstream>

namespace flyc::tune {
namespace {

/// Without their quotes and spaces, and without the empty ones at the end.
std::vector<std::string> cellsOf(const std::string &line) {
  // A comma beside another separator is part of a cell, so that 1,5;2,5 is refused and not misread.
  const size_t other = line.find_first_of(";\t");
  const char separator = other == std::string::npos ? ',' : line[other];
  std::vector<std::string> cells;
  std::istringstream stream(line);
  for (std::string cell; std::getline(stream, cell, separator);) {
    cell.erase(cell.find_last_not_of(" \t\"") + 1);
    cells.push_back(cell.erase(0, cell.find_first_not_of(" \t\"")));
  }
  while (!cells.empty() && cells.back().empty())
    cells.pop_back();
  return cells;
}

std::optional<double> numberIn(const std::string &cell) {
  std::istringstream stream(cell);
  double number = 0;
  return stream >> number && stream.eof() ? std::optional(number) : std::nullopt;
}

/// A malformed time must not pass for a title, though a title may start with a digit.
bool looksLikeNumber(const std::string &cell) {
  return numberIn(cell) ||
         (!cell.empty() && cell.find_first_not_of("0123456789.,+- ") == std::string::npos);
}

} // namespace

RecordedRounds parseRounds(const std::string &text, const std::string &fileName) {
  RecordedRounds recorded;
  std::istringstream lines(text);
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    const std::vector<std::string> cells = cellsOf(line);
    if (cells.empty())
      continue;
    if (recorded.sides[0].times.empty() && std::ranges::none_of(cells, looksLikeNumber)) {
      if (cells.size() == 2)
        recorded.titles = {cells[0], cells[1]};
      continue;
    }
    if (cells.size() != 2)
      fail("{}:{}: expected 2 columns, with A's time and B's, but found {}", fileName, number,
           cells.size());
    for (size_t side = 0; side < cells.size(); ++side) {
      const double time = numberIn(cells[side]).value_or(0);
      if (time <= 0)
        fail("{}:{}: expected a positive time, such as 0.5585, but found '{}'", fileName, number,
             cells[side]);
      recorded.sides[side].times.push_back(time);
    }
  }
  if (recorded.sides[0].times.empty())
    fail("{} holds no rounds; each is a line with two times, as in 0.5585,0.5511", fileName);
  return recorded;
}

} // namespace flyc::tune
