// Describes the values of the algebra.
#include "Explain/Report.h"

#include "flyc/Error.h"

#include <fmt/core.h>

#include <algorithm>

namespace flyc::explain {
namespace {

constexpr int64_t wrapWidth = 16;
constexpr int64_t jsonOffsetLimit = 1 << 20;

Json toJson(const IntTuple &tuple) {
  if (tuple.isLeaf())
    return tuple.value();
  Json modes = Json::array();
  for (int i = 0; i < tuple.rank(); ++i)
    modes.push_back(toJson(tuple[i]));
  return modes;
}

std::string coverageOf(const Layout &layout) {
  if (isBijective(layout))
    return "bijective";
  try {
    return isInjective(layout) ? "injective" : "not injective";
  } catch (const Error &) {
    return "too large to test for injectivity";
  }
}

/// The offsets swizzle(origin + layout(i)).
struct Offsets {
  const Layout &layout;
  Swizzle swizzle;
  int64_t origin = 0;

  int64_t operator()(int64_t index) const { return swizzle(origin + layout(index)); }

  /// Neighbouring offsets share a colour: those that a swizzle keeps together, or else an eighth
  /// of the whole range.
  Cell cell(int64_t index) const {
    const int64_t offset = (*this)(index);
    const int64_t group =
        swizzle.isIdentity() ? layout(index) / ((layout.cosize() + 7) / 8) : offset >> swizzle.base;
    return {std::to_string(offset), group};
  }
};

/// One mode, as lines of a few offsets each.
Grid wrappedTable(const Offsets &offsets) {
  const int64_t size = offsets.layout.size();
  const int64_t shown = std::min(size, tableLimit * wrapWidth);
  Grid grid = Grid::numbered(shown < size ? fmt::format("The first {} of {}", shown, size) : "",
                             (shown + wrapWidth - 1) / wrapWidth, std::min(shown, wrapWidth));
  for (size_t row = 0; row < grid.rowNames.size(); ++row)
    grid.rowNames[row] = std::to_string(row * wrapWidth);
  for (int64_t index = 0; index < shown; ++index)
    grid.cells[index] = offsets.cell(index);
  return grid;
}

/// The first mode down, and all the others across.
Grid matrixTable(const Offsets &offsets) {
  const int64_t rows = offsets.layout.mode(0).size();
  Grid grid = clippedGrid(offsets.layout.rank() > 2 ? "Mode 0 down, the other modes across" : "",
                          rows, offsets.layout.size() / rows);
  for (int64_t row = 0; row < std::ssize(grid.rowNames); ++row)
    for (int64_t column = 0; column < std::ssize(grid.columnNames); ++column)
      grid.at(row, column) = offsets.cell(row + rows * column);
  return grid;
}

Report tabulate(const char *kind, const std::string &title, const Offsets &offsets) {
  const Layout &layout = offsets.layout;
  Json list;
  if (const Layout plain = coalesce(layout); plain.size() <= jsonOffsetLimit)
    for (int64_t index = 0; index < plain.size(); ++index)
      list.push_back(Offsets{plain, offsets.swizzle, offsets.origin}(index));
  return {
      {title,
       {fmt::format("size {}, cosize {}, {}", layout.size(), layout.cosize(), coverageOf(layout))},
       {layout.rank() < 2 ? wrappedTable(offsets) : matrixTable(offsets)}},
      {{"kind", kind},
       {"text", title},
       {"shape", toJson(layout.shape())},
       {"stride", toJson(layout.stride())},
       {"size", layout.size()},
       {"cosize", layout.cosize()},
       {"offsets", std::move(list)}}};
}

} // namespace

Grid clippedGrid(std::string caption, int64_t rows, int64_t columns) {
  const int64_t shownRows = std::min(rows, tableLimit);
  const int64_t shownColumns = std::min(columns, tableLimit);
  if (shownRows < rows || shownColumns < columns)
    caption += fmt::format("{}he first {}x{} of {}x{}", caption.empty() ? "T" : "; t", shownRows,
                           shownColumns, rows, columns);
  return Grid::numbered(std::move(caption), shownRows, shownColumns);
}

Report report(const IntTuple &tuple) {
  return {{tuple.str()}, {{"kind", "tuple"}, {"text", tuple.str()}, {"value", toJson(tuple)}}};
}

Report report(const Tiler &tiler) {
  return {{tiler.str()}, {{"kind", "tiler"}, {"text", tiler.str()}}};
}

Report report(const Layout &layout) { return tabulate("layout", layout.str(), {layout}); }

Report report(const Slice &slice) {
  Report result = tabulate("slice", fmt::format("{} + {}", slice.offset, slice.layout.str()),
                           {slice.layout, {}, slice.offset});
  result.facts["offset"] = slice.offset;
  return result;
}

std::string expressionFor(const SharedLayout &shared) {
  if (shared.swizzle.isIdentity())
    return shared.layout.str();
  return fmt::format("composition({}, {})", shared.swizzle.str(), shared.layout.str());
}

Report report(const SharedLayout &swizzled) {
  const auto &[layout, swizzle] = swizzled;
  Report result = tabulate("layout", expressionFor(swizzled), {layout, swizzle});
  result.facts["swizzle"] = swizzle.str();
  return result;
}

Report report(const Swizzle &swizzle) {
  const int64_t count = int64_t{1} << swizzle.bits;
  Report result{{swizzle.str()},
                {{"kind", "swizzle"},
                 {"text", swizzle.str()},
                 {"bits", swizzle.bits},
                 {"base", swizzle.base},
                 {"shift", swizzle.shift}}};
  if (swizzle.isIdentity()) {
    result.figure.notes = {"the identity"};
    return result;
  }
  const int64_t rowLength = int64_t{1} << (swizzle.base + swizzle.shift);
  result.figure.notes = {
      fmt::format("rows of {} elements, in chunks of {}", rowLength, int64_t{1} << swizzle.base)};
  Grid grid = clippedGrid("Where each chunk of each row goes", count, count);
  for (int64_t row = 0; row < std::ssize(grid.rowNames); ++row) {
    for (int64_t chunk = 0; chunk < std::ssize(grid.columnNames); ++chunk) {
      const int64_t moved =
          swizzle(row * rowLength + (chunk << swizzle.base)) % rowLength >> swizzle.base;
      grid.at(row, chunk) = {std::to_string(moved), moved};
    }
  }
  result.figure.grids = {std::move(grid)};
  return result;
}

} // namespace flyc::explain
