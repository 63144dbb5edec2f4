// Ways to take a layout apart by its leaves and put it together again.
#pragma once

#include "flyc/Layout.h"

namespace flyc {

/// `profile` with its leaves replaced, left to right, by `parts`.
IntTuple replaceLeaves(const IntTuple &profile, const std::vector<IntTuple> &parts);
Layout replaceLeaves(const IntTuple &profile, const std::vector<Layout> &parts);

/// A leaf, with the step that it makes in its layout's index.
struct PlacedLeaf {
  int64_t size;
  int64_t stride;
  int64_t indexStep;
};

/// The leaves of size above 1, by increasing stride.
std::vector<PlacedLeaf> leavesByStride(const Layout &layout);

} // namespace flyc
