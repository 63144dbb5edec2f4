// Colour and tables for what the commands print.
#pragma once

#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

namespace flyc::cli {

enum class Style { Bold, Error, Warning, Good };

/// `text` in `style` if `stream` is a terminal and NO_COLOR is not set; otherwise as it is.
std::string styled(std::string_view text, Style style, std::FILE *stream = stdout);

/// Prints left-aligned columns to standard output, two spaces apart.
void printTable(const std::vector<std::vector<std::string>> &rows, int indent = 0);

/// "812 B", "1.5 KiB", "20.0 MiB".
std::string formatBytes(uint64_t bytes);

} // namespace flyc::cli
