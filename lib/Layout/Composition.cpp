// Composition: by arithmetic on strides where that is provably right, else point by point.
#include "Layout/Composition.h"

#include "Layout/Checked.h"
#include "Layout/Leaves.h"

namespace flyc {
namespace {

using Leaf = Layout::Leaf;

/// Reads an index of `a` as a mixed-radix number, with a digit for each leaf. If each leaf of b
/// splits into parts that move one digit each, and all the parts together never carry out of a
/// digit, then a is linear on b's offsets, and the composition can be taken leaf by leaf.
std::optional<Layout> composeByDigits(const Layout &a, const Layout &b) {
  const std::vector<Leaf> digits = coalesce(a).leaves();
  std::vector<int64_t> highest(digits.size());
  std::vector<Layout> composed;
  for (auto [size, stride] : b.leaves()) {
    std::vector<Leaf> parts;
    for (size_t i = 0; size > 1 && stride > 0; ++i) {
      const int64_t radix = digits.at(i).size;
      if (stride % radix == 0) {
        stride /= radix;
        continue;
      }
      const bool endsHere = (size - 1) * stride < radix;
      if (!endsHere && (radix % stride != 0 || size % (radix / stride) != 0))
        return std::nullopt;
      const int64_t steps = endsHere ? size : radix / stride;
      highest[i] += (steps - 1) * stride;
      if (highest[i] >= radix)
        return std::nullopt;
      parts.push_back({steps, stride * digits[i].stride});
      size /= steps;
      stride = 1;
    }
    if (size > 1)
      parts.push_back({size, 0});
    composed.push_back(Layout::fromLeaves(parts));
  }
  return replaceLeaves(b.shape(), composed);
}

/// The only coalesced leaves that could give offsetOf(i * step) for i below `size`: each runs for
/// as long as the offsets stay evenly spaced.
std::optional<Layout> guessLeaves(int64_t size, int64_t step,
                                  const std::function<int64_t(int64_t)> &offsetOf) {
  std::vector<Leaf> leaves;
  while (size > 1) {
    const int64_t stride = offsetOf(step);
    if (stride < 0)
      return std::nullopt;
    int64_t run = 2;
    for (int64_t last = stride; run < size && last < layoutLimit; last += stride, ++run)
      if (offsetOf(run * step) != last + stride)
        break;
    if (size % run != 0)
      return std::nullopt;
    leaves.push_back({run, stride});
    size /= run;
    step *= run;
  }
  return Layout::fromLeaves(leaves);
}

} // namespace

std::optional<Layout> Layout::fit(const IntTuple &shape,
                                  const std::function<int64_t(int64_t)> &offsetOf) {
  const Layout indices = columnMajor(shape);
  std::vector<Layout> parts;
  for (const auto [size, step] : indices.leaves()) {
    std::optional<Layout> part = guessLeaves(size, step, offsetOf);
    if (!part)
      return std::nullopt;
    parts.push_back(std::move(*part));
  }
  Layout candidate = replaceLeaves(shape, parts);
  for (int64_t i = 0; i < candidate.size(); ++i)
    if (candidate(i) != offsetOf(i))
      return std::nullopt;
  return candidate;
}

Layout compose(const Layout &a, const Layout &b) {
  if (b.cosize() > a.size())
    fail("cannot compose {} with {}: the second reaches index {}, but the first has size {}",
         a.str(), b.str(), b.cosize() - 1, a.size());
  if (std::optional<Layout> result = composeByDigits(a, b))
    return *result;
  if (b.size() > enumerationLimit)
    fail("cannot compose {} with {}: their sizes and strides do not divide each other, and {} "
         "points are too many to try one by one",
         a.str(), b.str(), b.size());
  if (std::optional<Layout> result = Layout::fit(b.shape(), [&](int64_t i) { return a(b(i)); }))
    return *result;
  fail("no layout is the composition of {} with {}: the second steps unevenly across the leaves "
       "of the first",
       a.str(), b.str());
}

} // namespace flyc
