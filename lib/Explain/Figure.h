// What `flyc layout` shows, as lines and grids that can be written as text or as SVG.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace flyc::explain {

struct Cell {
  std::string text;
  /// Cells of one group get one colour. Negative for none.
  int64_t group = -1;
  /// Stands out, as a conflict does.
  bool marked = false;
};

struct Grid {
  std::string caption;
  std::vector<std::string> rowNames;
  std::vector<std::string> columnNames;
  /// Row by row.
  std::vector<Cell> cells;

  /// Empty cells, with the rows and columns numbered from 0.
  static Grid numbered(std::string caption, int64_t rows, int64_t columns);
  Cell &at(size_t row, size_t column) { return cells.at(row * columnNames.size() + column); }
  const Cell &at(size_t row, size_t column) const {
    return cells.at(row * columnNames.size() + column);
  }
};

struct Figure {
  std::string title;
  std::vector<std::string> notes;
  std::vector<Grid> grids;
};

/// A marked cell ends in '*'.
std::string toText(const Figure &figure);
std::string toSvg(const Figure &figure);

} // namespace flyc::explain
