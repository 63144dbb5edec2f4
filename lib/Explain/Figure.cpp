// Writes a figure as text or as SVG.
#include "Explain/Figure.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace flyc::explain {
namespace {

size_t longest(const std::vector<std::string> &texts) {
  size_t length = 0;
  for (const std::string &text : texts)
    length = std::max(length, text.size());
  return length;
}

/// In characters.
size_t cellWidth(const Grid &grid) {
  size_t width = longest(grid.columnNames);
  for (const Cell &cell : grid.cells)
    width = std::max(width, cell.text.size());
  return width;
}

void appendLine(std::string &text, std::string_view line) {
  text.append(line.substr(0, line.find_last_not_of(' ') + 1)).append("\n");
}

void appendGrid(std::string &text, const Grid &grid) {
  const size_t margin = longest(grid.rowNames);
  const size_t width = cellWidth(grid) + (std::ranges::any_of(grid.cells, &Cell::marked) ? 1 : 0);
  std::string line(margin + 3, ' ');
  for (const std::string &name : grid.columnNames)
    line += fmt::format("{:>{}} ", name, width);
  appendLine(text, line);
  appendLine(text, std::string(margin + 1, ' ') + '+' +
                       std::string(grid.columnNames.size() * (width + 1), '-'));
  for (size_t row = 0; row < grid.rowNames.size(); ++row) {
    line = fmt::format("{:>{}} | ", grid.rowNames[row], margin);
    for (size_t column = 0; column < grid.columnNames.size(); ++column) {
      const Cell &cell = grid.at(row, column);
      line += fmt::format("{:>{}}{}", cell.text, width, cell.marked ? '*' : ' ');
    }
    appendLine(text, line);
  }
}

/// Draws from the top down, and grows to fit.
class Canvas {
public:
  void line(std::string_view text, bool bold = false) {
    label(border, top, text, bold ? R"( font-weight="bold")" : "");
    right = std::max(right, border + widthOf(text.size()));
    top += rowHeight;
  }

  void gap() { top += rowHeight / 2; }

  void grid(const Grid &grid) {
    const size_t left = border + widthOf(longest(grid.rowNames)) + padding;
    const size_t width = std::max(widthOf(cellWidth(grid)) + 2 * padding, rowHeight);
    for (size_t column = 0; column < grid.columnNames.size(); ++column)
      label(left + column * width + width / 2, top, grid.columnNames[column],
            R"( text-anchor="middle" fill="#666")");
    top += rowHeight;
    for (size_t row = 0; row < grid.rowNames.size(); ++row, top += rowHeight) {
      label(left - padding, top, grid.rowNames[row], R"( text-anchor="end" fill="#666")");
      for (size_t column = 0; column < grid.columnNames.size(); ++column)
        cell(left + column * width, width, grid.at(row, column));
    }
    right = std::max(right, left + grid.columnNames.size() * width);
  }

  std::string finish() const {
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" )"
        R"(viewBox="0 0 {0} {1}" font-family="monospace" font-size="12" xml:space="preserve">)"
        "\n"
        R"(<rect width="{0}" height="{1}" fill="#fff"/>)"
        "\n{2}</svg>\n",
        right + border, top + border, body);
  }

private:
  // In pixels.
  static constexpr size_t border = 12;
  static constexpr size_t padding = 4;
  static constexpr size_t rowHeight = 20;
  static constexpr size_t baseline = 14;

  /// A monospaced character is a little over 0.6 of the font's size wide.
  static size_t widthOf(size_t characters) { return (characters * 22 + 2) / 3; }

  static std::string_view colourOf(const Cell &cell) {
    // Pale, and with no red, which is for marked cells.
    constexpr std::array<std::string_view, 8> palette = {
        "#bcd9f5", "#c5e8bd", "#fbeeb0", "#dccbf0", "#b6e6e0", "#fbd7b0", "#dde5a4", "#d9d9d9"};
    if (cell.marked)
      return "#c62828";
    return cell.group < 0 ? "#fff" : palette[cell.group % palette.size()];
  }

  void cell(size_t left, size_t width, const Cell &cell) {
    body += fmt::format(R"(<rect x="{}" y="{}" width="{}" height="{}" fill="{}" stroke="#999"/>)",
                        left, top, width, rowHeight, colourOf(cell));
    label(left + width / 2, top, cell.text,
          cell.marked ? R"( text-anchor="middle" fill="#fff")" : R"( text-anchor="middle")");
  }

  void label(size_t x, size_t rowTop, std::string_view text, std::string_view attributes) {
    body += fmt::format(R"(<text x="{}" y="{}"{}>)", x, rowTop + baseline, attributes);
    for (char c : text)
      body += c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '&' ? "&amp;" : std::string(1, c);
    body += "</text>\n";
  }

  std::string body;
  size_t top = border;
  size_t right = border;
};

} // namespace

Grid Grid::numbered(std::string caption, int64_t rows, int64_t columns) {
  Grid grid{.caption = std::move(caption), .cells = std::vector<Cell>(rows * columns)};
  for (int64_t row = 0; row < rows; ++row)
    grid.rowNames.push_back(std::to_string(row));
  for (int64_t column = 0; column < columns; ++column)
    grid.columnNames.push_back(std::to_string(column));
  return grid;
}

std::string toText(const Figure &figure) {
  std::string text = figure.title + "\n";
  for (const std::string &note : figure.notes)
    appendLine(text, note);
  for (const Grid &grid : figure.grids) {
    text += "\n";
    if (!grid.caption.empty())
      appendLine(text, grid.caption);
    appendGrid(text, grid);
  }
  return text;
}

std::string toSvg(const Figure &figure) {
  Canvas canvas;
  canvas.line(figure.title, /*bold=*/true);
  for (const std::string &note : figure.notes)
    canvas.line(note);
  for (const Grid &grid : figure.grids) {
    canvas.gap();
    if (!grid.caption.empty())
      canvas.line(grid.caption, /*bold=*/true);
    canvas.grid(grid);
  }
  return canvas.finish();
}

} // namespace flyc::explain
