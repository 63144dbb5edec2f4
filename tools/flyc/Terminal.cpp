// Colour and tables for what the commands print.
#include "Terminal.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

namespace flyc::cli {
namespace {

bool wantsColour(std::FILE *stream) {
  const char *noColour = std::getenv("NO_COLOR");
  const char *terminal = std::getenv("TERM");
  if ((noColour && *noColour) || (terminal && std::string_view(terminal) == "dumb"))
    return false;
  return isatty(fileno(stream));
}

} // namespace

std::string styled(std::string_view text, Style style, std::FILE *stream) {
  if (!wantsColour(stream))
    return std::string(text);
  constexpr const char *codes[] = {"1", "1;31", "1;35", "1;32"};
  return fmt::format("\033[{}m{}\033[0m", codes[static_cast<int>(style)], text);
}

void printTable(const std::vector<std::vector<std::string>> &rows, int indent) {
  std::vector<size_t> widths;
  for (const auto &row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  for (const auto &row : rows) {
    std::string line(indent, ' ');
    for (size_t column = 0; column < row.size(); ++column)
      line += fmt::format("{:{}}", row[column], widths[column] + 2);
    line.erase(line.find_last_not_of(' ') + 1);
    fmt::print("{}\n", line);
  }
}

std::string formatBytes(uint64_t bytes) {
  if (bytes < 1024)
    return fmt::format("{} B", bytes);
  constexpr const char *units[] = {"KiB", "MiB", "GiB", "TiB"};
  double amount = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < std::size(units); ++unit)
    amount /= 1024;
  return fmt::format("{:.1f} {}", amount, units[unit]);
}

} // namespace flyc::cli
