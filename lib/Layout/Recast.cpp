// A layout over the same memory, counted in elements of another width.
#include "Layout/Checked.h"
#include "Layout/Leaves.h"

#include <algorithm>
#include <numeric>

namespace flyc {
namespace {

using Leaf = Layout::Leaf;

/// Cuts each element into `factor`, along the leaf of stride 1. Fails if there is none.
bool split(std::vector<Leaf> &leaves, int64_t factor) {
  auto contiguous = std::ranges::find_if(
      leaves, [](const Leaf &leaf) { return leaf.stride == 1 && leaf.size > 1; });
  if (contiguous == leaves.end())
    contiguous = std::ranges::find(leaves, 1, &Leaf::stride);
  if (contiguous == leaves.end())
    return false;
  for (Leaf &leaf : leaves) {
    int64_t &scaled = &leaf == &*contiguous ? leaf.size : leaf.stride;
    scaled = checkedProduct(scaled, factor);
  }
  return true;
}

/// Joins each aligned run of `factor` elements into one. Fails unless the leaves of small stride
/// fill such a run exactly, and all others step by whole runs.
bool join(std::vector<Leaf> &leaves, int64_t factor) {
  std::vector<Leaf> run;
  for (Leaf &leaf : leaves) {
    if (leaf.size == 1 || leaf.stride % factor == 0) {
      leaf.stride = (leaf.stride + factor - 1) / factor;
      continue;
    }
    if (factor % leaf.stride != 0)
      return false;
    const int64_t inside = std::min(leaf.size, factor / leaf.stride);
    if (leaf.size % inside != 0)
      return false;
    run.push_back({inside, leaf.stride});
    // Only the leaf that starts the run stays marked as contiguous, for a later split to find.
    const bool vanishes = leaf.size == inside && leaf.stride != 1;
    leaf = {leaf.size / inside, vanishes ? 0 : 1};
  }
  const Layout element = Layout::fromLeaves(run);
  return element.size() == factor && isBijective(element);
}

} // namespace

Layout recast(const Layout &layout, int fromBits, int toBits) {
  if (fromBits < 1 || toBits < 1)
    fail("cannot recast from {} to {} bits: widths are at least 1", fromBits, toBits);
  const int common = std::gcd(fromBits, toBits);
  std::vector<Leaf> leaves = layout.leaves();
  if (fromBits > common && !split(leaves, fromBits / common))
    fail("cannot recast {} from {} to {} bits: no leaf has stride 1", layout.str(), fromBits,
         toBits);
  if (toBits > common && !join(leaves, toBits / common))
    fail("cannot recast {} from {} to {} bits: its leaves do not make whole, aligned elements of "
         "the new width",
         layout.str(), fromBits, toBits);

  std::vector<Layout> parts;
  parts.reserve(leaves.size());
  for (const Leaf &leaf : leaves)
    parts.emplace_back(leaf.size, leaf.stride);
  return replaceLeaves(layout.shape(), parts);
}

} // namespace flyc
