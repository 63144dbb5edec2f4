// Operations that only regroup a layout's leaves.
#include "Layout/Leaves.h"

#include "Support/Fail.h"

#include <algorithm>

namespace flyc {
namespace {

IntTuple replaceFrom(const IntTuple &profile, const std::vector<IntTuple> &parts, size_t &next) {
  if (profile.isLeaf())
    return parts.at(next++);
  std::vector<IntTuple> modes;
  modes.reserve(profile.rank());
  for (int i = 0; i < profile.rank(); ++i)
    modes.push_back(replaceFrom(profile[i], parts, next));
  return IntTuple::fromModes(std::move(modes));
}

} // namespace

IntTuple replaceLeaves(const IntTuple &profile, const std::vector<IntTuple> &parts) {
  size_t next = 0;
  return replaceFrom(profile, parts, next);
}

Layout replaceLeaves(const IntTuple &profile, const std::vector<Layout> &parts) {
  std::vector<IntTuple> shapes;
  std::vector<IntTuple> strides;
  for (const Layout &part : parts) {
    shapes.push_back(part.shape());
    strides.push_back(part.stride());
  }
  return {replaceLeaves(profile, shapes), replaceLeaves(profile, strides)};
}

std::vector<PlacedLeaf> leavesByStride(const Layout &layout) {
  std::vector<PlacedLeaf> leaves;
  int64_t indexStep = 1;
  for (const auto [size, stride] : layout.leaves()) {
    if (size > 1)
      leaves.push_back({size, stride, indexStep});
    indexStep *= size;
  }
  std::ranges::sort(leaves, {},
                    [](const PlacedLeaf &leaf) { return std::pair(leaf.stride, leaf.indexStep); });
  return leaves;
}

Layout flatten(const Layout &layout) { return Layout::fromLeaves(layout.leaves()); }

Layout coalesce(const Layout &layout) {
  std::vector<Layout::Leaf> merged;
  for (const Layout::Leaf &leaf : layout.leaves()) {
    if (leaf.size == 1)
      continue;
    if (!merged.empty() && merged.back().size * merged.back().stride == leaf.stride)
      merged.back().size *= leaf.size;
    else
      merged.push_back(leaf);
  }
  return Layout::fromLeaves(merged);
}

Layout coalesce(const Layout &layout, const IntTuple &profile) {
  if (profile.isLeaf())
    return coalesce(layout);
  if (profile.rank() > layout.rank())
    fail("the profile {} has more modes than {}", profile.str(), layout.str());
  std::vector<Layout> modes = layout.modes();
  for (int i = 0; i < profile.rank(); ++i)
    modes[i] = coalesce(modes[i], profile[i]);
  return Layout::fromModes(modes);
}

Layout filter(const Layout &layout) {
  std::vector<Layout::Leaf> leaves = layout.leaves();
  std::erase_if(leaves, [](const Layout::Leaf &leaf) { return leaf.stride == 0; });
  return coalesce(Layout::fromLeaves(leaves));
}

} // namespace flyc
