// Tilers, and the operations that take one: composition, divides and products.
#include "Layout/Checked.h"
#include "Layout/Composition.h"

#include <algorithm>

namespace flyc {
namespace {

using Operation = Layout (*)(const Layout &, const Layout &);

Layout byMode(Operation operation, const Layout &layout, const Tiler &tiler) {
  if (tiler.layout())
    return operation(layout, *tiler.layout());
  if (std::ssize(tiler.modes()) > layout.rank())
    fail("the tiler {} has more modes than {}", tiler.str(), layout.str());
  std::vector<Layout> modes = layout.modes();
  for (size_t i = 0; i < tiler.modes().size(); ++i)
    modes[i] = byMode(operation, modes[i], tiler.modes()[i]);
  return Layout::fromModes(modes);
}

Layout divide(const Layout &layout, const Layout &tile) {
  const Layout tiles = Layout::fromModes({tile, complement(tile, layout.size())});
  if (tiles.cosize() != layout.size())
    fail("cannot divide {} by {}: whole tiles cover {} elements, not {}", layout.str(), tile.str(),
         tiles.cosize(), layout.size());
  return compose(layout, tiles);
}

Layout multiply(const Layout &block, const Layout &copies) {
  const Layout origins = complement(block, checkedProduct(block.size(), copies.cosize()));
  return Layout::fromModes({block, compose(origins, copies)});
}

/// Turns ((a0, b0), (a1, b1), c), with a pair wherever the tiler has a layout, into
/// ((a0, a1), (b0, b1, c)).
Layout unzip(const Layout &pairs, const Tiler &tiler) {
  if (tiler.layout())
    return pairs;
  std::vector<Layout> firsts;
  std::vector<Layout> seconds = pairs.modes();
  for (size_t i = 0; i < tiler.modes().size(); ++i) {
    const Layout pair = unzip(seconds[i], tiler.modes()[i]);
    firsts.push_back(pair.mode(0));
    seconds[i] = pair.mode(1);
  }
  return Layout::fromModes({Layout::fromModes(firsts), Layout::fromModes(seconds)});
}

/// Turns (a, (b0, b1)) into (a, b0, b1).
Layout unpackSecond(const Layout &pair) {
  std::vector<Layout> modes = pair.mode(1).modes();
  modes.insert(modes.begin(), pair.mode(0));
  return Layout::fromModes(modes);
}

Layout padToRank(const Layout &layout, int rank) {
  std::vector<Layout> modes = layout.modes();
  modes.resize(rank);
  return Layout::fromModes(modes);
}

/// The product, with mode i of its half `inner` paired before mode i of its other half.
Layout pairedProduct(const Layout &block, const Layout &copies, int inner) {
  const int rank = std::max(block.rank(), copies.rank());
  const Layout product = multiply(padToRank(block, rank), padToRank(copies, rank));
  std::vector<Layout> modes;
  modes.reserve(rank);
  for (int i = 0; i < rank; ++i)
    modes.push_back(Layout::fromModes({get(product, {inner, i}), get(product, {1 - inner, i})}));
  return Layout::fromModes(modes);
}

} // namespace

Tiler::Tiler(std::initializer_list<Tiler> modes) : Tiler(fromModes(modes)) {}

Tiler Tiler::fromModes(std::vector<Tiler> modes) {
  Tiler tiler;
  for (const Tiler &mode : modes)
    tiler.nesting = std::max(tiler.nesting, mode.nesting + 1);
  if (tiler.nesting > IntTuple::maxDepth)
    fail("tilers nest at most {} deep", IntTuple::maxDepth);
  tiler.children = std::move(modes);
  return tiler;
}

Tiler Tiler::fromShape(const IntTuple &shape) {
  if (shape.isLeaf())
    return shape.value();
  std::vector<Tiler> modes;
  modes.reserve(shape.rank());
  for (int i = 0; i < shape.rank(); ++i)
    modes.push_back(fromShape(shape[i]));
  return fromModes(std::move(modes));
}

std::string Tiler::str() const {
  if (whole)
    return whole->str();
  std::string text = "[";
  for (const Tiler &child : children)
    text += (text.size() > 1 ? "," : "") + child.str();
  return text + "]";
}

Layout composition(const Layout &a, const Tiler &b) { return byMode(compose, a, b); }

Layout logicalDivide(const Layout &layout, const Tiler &tile) {
  return byMode(divide, layout, tile);
}

Layout zippedDivide(const Layout &layout, const Tiler &tile) {
  return unzip(logicalDivide(layout, tile), tile);
}

Layout tiledDivide(const Layout &layout, const Tiler &tile) {
  return unpackSecond(zippedDivide(layout, tile));
}

Layout logicalProduct(const Layout &block, const Tiler &copies) {
  return byMode(multiply, block, copies);
}

Layout zippedProduct(const Layout &block, const Tiler &copies) {
  return unzip(logicalProduct(block, copies), copies);
}

Layout tiledProduct(const Layout &block, const Tiler &copies) {
  return unpackSecond(zippedProduct(block, copies));
}

Layout blockedProduct(const Layout &block, const Layout &copies) {
  return pairedProduct(block, copies, /*inner=*/0);
}

Layout rakedProduct(const Layout &block, const Layout &copies) {
  return pairedProduct(block, copies, /*inner=*/1);
}

} // namespace flyc
