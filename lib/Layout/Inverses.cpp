// What a layout's offsets leave out, and the ways back from offsets to indices.
#include "Layout/Checked.h"
#include "Layout/Leaves.h"

#include <algorithm>
#include <map>

namespace flyc {

using Leaf = Layout::Leaf;

bool isInjective(const Layout &layout) {
  if (layout.size() > layout.cosize())
    return false;
  // A leaf that steps past all that the smaller strides reach causes no collision, so only the
  // leaves up to the last one that does not are worth visiting.
  std::vector<Leaf> leaves;
  size_t tangled = 0;
  int64_t reach = 0;
  for (const PlacedLeaf &leaf : leavesByStride(layout)) {
    if (leaf.stride == 0)
      return false;
    leaves.push_back({leaf.size, leaf.stride});
    if (leaf.stride <= reach)
      tangled = leaves.size();
    reach += (leaf.size - 1) * leaf.stride;
  }
  leaves.resize(tangled);
  const Layout suspect = Layout::fromLeaves(leaves);
  if (suspect.size() > enumerationLimit)
    fail("cannot tell whether {} is injective: its leaves interleave, and {} points are too many "
         "to try one by one",
         layout.str(), suspect.size());
  std::vector<int64_t> offsets(suspect.size());
  for (int64_t i = 0; i < suspect.size(); ++i)
    offsets[i] = suspect(i);
  std::ranges::sort(offsets);
  return std::ranges::adjacent_find(offsets) == offsets.end();
}

bool isBijective(const Layout &layout) { return rightInverse(layout).size() == layout.size(); }

Layout complement(const Layout &layout, int64_t cover) {
  if (cover < 1)
    fail("the complement of {} must cover at least 1 offset, not {}", layout.str(), cover);
  std::vector<Leaf> gaps;
  int64_t filled = 1;
  for (const PlacedLeaf &leaf : leavesByStride(filter(layout))) {
    if (leaf.stride % filled != 0)
      fail("no layout is the complement of {}: the stride {} is not a multiple of {}, the span of "
           "the leaves before it in memory",
           layout.str(), leaf.stride, filled);
    gaps.push_back({leaf.stride / filled, filled});
    filled = leaf.size * leaf.stride;
  }
  if (cover > filled)
    gaps.push_back({(cover - 1) / filled + 1, filled});
  return coalesce(Layout::fromLeaves(gaps));
}

Layout rightInverse(const Layout &layout) {
  // Each chain of leaves reaches every offset below its key. Overlapping leaves give a choice.
  std::map<int64_t, std::vector<Leaf>> chains = {{1, {}}};
  for (const PlacedLeaf &leaf : leavesByStride(layout)) {
    const auto shorter = chains.find(leaf.stride);
    if (shorter == chains.end())
      continue;
    std::vector<Leaf> chain = shorter->second;
    chain.push_back({leaf.size, leaf.indexStep});
    chains.emplace(leaf.size * leaf.stride, std::move(chain));
  }
  return coalesce(Layout::fromLeaves(chains.rbegin()->second));
}

Layout leftInverse(const Layout &layout) {
  if (!isInjective(layout))
    fail("no layout is the left inverse of {}: two of its coordinates share an offset",
         layout.str());
  // Each leaf becomes a digit of the offset. A digit runs up to the next stride, padding included.
  std::vector<Leaf> digits = {{1, 0}};
  int64_t unit = 1;
  for (const PlacedLeaf &leaf : leavesByStride(coalesce(layout))) {
    if (leaf.stride % unit != 0)
      fail("cannot find a left inverse of {}: each stride must divide the next larger one, but {} "
           "does not divide {}",
           layout.str(), unit, leaf.stride);
    digits.back().size = leaf.stride / unit;
    digits.push_back({leaf.size, leaf.indexStep});
    unit = leaf.stride;
  }
  return coalesce(Layout::fromLeaves(digits));
}

} // namespace flyc
