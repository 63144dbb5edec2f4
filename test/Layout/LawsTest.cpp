// Each law of the algebra, at every coordinate of random nested layouts. The oracles work on plain
// lists of offsets. RC_PARAMS="seed=7 max_success=100000" tries other and more cases.
#include "flyc/Error.h"
#include "flyc/Layout.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <set>

namespace flyc {

void showValue(const Layout &layout, std::ostream &out) { out << layout.str(); }

namespace {

using Offsets = std::vector<int64_t>;

// RapidCheck takes its settings only from the environment.
[[maybe_unused]] const int defaultSettings =
    setenv("RC_PARAMS", "seed=1 max_success=400 max_discard_ratio=100", /*overwrite=*/0);

int64_t below(int64_t limit) { return *rc::gen::resize(100, rc::gen::inRange<int64_t>(0, limit)); }
int64_t oneOf(const Offsets &values) { return values[below(std::ssize(values))]; }

/// Groups runs of modes into tuples at random, keeping their order.
Layout nest(std::vector<Layout> modes) {
  for (int64_t groups = below(3); groups > 0; --groups) {
    const auto first = modes.begin() + below(std::ssize(modes));
    const auto last = first + 1 + below(modes.end() - first);
    *first = Layout::fromModes({first, last});
    modes.erase(first + 1, last);
  }
  return modes.size() == 1 && below(2) == 0 ? modes[0] : Layout::fromModes(modes);
}

/// Often dense or padded in some order of its leaves, but with broadcasts and overlaps too.
Layout anyLayout(int maxLeaves = 4) {
  std::vector<Layout> leaves;
  const bool arbitrary = below(3) == 0;
  int64_t span = 1;
  for (int64_t count = 1 + below(maxLeaves); count > 0; --count) {
    const int64_t size = oneOf({2, 1, 2, 3, 4, 4, 5, 6});
    const int64_t stride = arbitrary ? below(13) : span * oneOf({1, 1, 1, 1, 1, 2, 3, 0});
    span = std::max(span, size * stride) + oneOf({0, 0, 0, 0, 0, 0, 0, 1});
    leaves.insert(leaves.begin() + below(std::ssize(leaves) + 1), Layout(size, stride));
  }
  return nest(leaves);
}

Offsets offsetsOf(const Layout &layout) {
  const Offsets sizes = layout.shape().flat();
  const Offsets strides = layout.stride().flat();
  Offsets offsets = {0};
  for (size_t leaf = 0; leaf < sizes.size(); ++leaf) {
    const size_t count = offsets.size();
    for (size_t i = count; i < count * sizes[leaf]; ++i)
      offsets.push_back(offsets[i - count] + strides[leaf]);
  }
  return offsets;
}

/// Every a + b, with a fastest.
Offsets sums(const Offsets &as, const Offsets &bs) {
  Offsets result;
  for (int64_t b : bs)
    for (int64_t a : as)
      result.push_back(a + b);
  return result;
}

Offsets gather(const Offsets &table, Offsets indices) {
  for (int64_t &index : indices)
    index = table.at(index);
  return indices;
}

Offsets sorted(Offsets offsets) {
  std::ranges::sort(offsets);
  return offsets;
}

Offsets upTo(size_t count) {
  Offsets offsets(count);
  std::iota(offsets.begin(), offsets.end(), 0);
  return offsets;
}

bool allDiffer(const Offsets &offsets) {
  return std::set(offsets.begin(), offsets.end()).size() == offsets.size();
}

/// Whether some way to split `sizes` into factors makes `offsets` linear in each, by trying all.
bool isSomeLayout(const Offsets &offsets, Offsets sizes) {
  std::erase(sizes, 1);
  if (sizes.empty())
    return offsets[0] == 0;
  for (int64_t factor = 2; factor <= sizes[0]; ++factor) {
    bool linear = sizes[0] % factor == 0;
    Offsets starts;
    for (int64_t i = 0; linear && i < std::ssize(offsets); ++i) {
      if (i % factor == 0)
        starts.push_back(offsets[i]);
      linear = offsets[i] == starts.back() + i % factor * offsets[1];
    }
    Offsets rest = sizes;
    rest[0] /= factor;
    if (linear && isSomeLayout(starts, rest))
      return true;
  }
  return false;
}

/// Where copies of `block` must start to fill, with no overlap, the shortest range that has at
/// least `cover` offsets: each goes at the first gap. Empty if they cannot.
Offsets tilingOrigins(const Offsets &block, int64_t cover) {
  const int64_t giveUp = 4 * (std::ranges::max(block) + 1) + 2 * cover;
  std::set<int64_t> taken;
  Offsets origins;
  for (int64_t gap = 0; gap < giveUp; ++gap) {
    if (taken.contains(gap))
      continue;
    if (gap >= cover && gap == std::ssize(taken))
      return origins;
    origins.push_back(gap);
    for (int64_t offset : block)
      if (!taken.insert(gap + offset).second)
        return {};
  }
  return {};
}

Offsets withoutBroadcast(const Layout &layout) {
  std::vector<Layout::Leaf> leaves = layout.leaves();
  std::erase_if(leaves, [](const Layout::Leaf &leaf) { return leaf.stride == 0; });
  return offsetsOf(Layout::fromLeaves(leaves));
}

std::optional<Layout> attempt(const std::function<Layout()> &operation) {
  try {
    return operation();
  } catch (const Error &) {
    return std::nullopt;
  }
}

/// Discards the case if the operation refuses it.
Layout assume(const std::function<Layout()> &operation) {
  const std::optional<Layout> result = attempt(operation);
  RC_PRE(result.has_value());
  return *result;
}

/// Whether `fine` is `coarse` with some leaves split further.
bool refines(const IntTuple &fine, const IntTuple &coarse) {
  if (coarse.isLeaf())
    return fine.product() == coarse.value();
  bool result = !fine.isLeaf() && fine.rank() == coarse.rank();
  for (int i = 0; result && i < coarse.rank(); ++i)
    result = refines(fine[i], coarse[i]);
  return result;
}

RC_GTEST_PROP(LayoutLaws, IndicesAndCoordinatesAgree, ()) {
  const Layout layout = anyLayout();
  const Offsets offsets = offsetsOf(layout);
  RC_ASSERT(layout.size() == std::ssize(offsets));
  RC_ASSERT(layout.cosize() == std::ranges::max(offsets) + 1);
  RC_ASSERT(Layout::parse(layout.str()) == layout);
  const Offsets strides = layout.stride().flat();
  for (int64_t i = 0; i < layout.size(); ++i) {
    const IntTuple coordinate = idx2crd(i, layout.shape());
    const Offsets digits = coordinate.flat();
    const int64_t dot = std::inner_product(digits.begin(), digits.end(), strides.begin(), 0L);
    RC_ASSERT((Offsets{layout(i), layout(coordinate), dot, crd2idx(coordinate, layout.shape())} ==
               Offsets{offsets[i], offsets[i], offsets[i], i}));
  }
}

RC_GTEST_PROP(LayoutLaws, SliceFixesTheOtherModes, ()) {
  const Layout layout = Layout::fromModes({anyLayout(2), anyLayout(1), anyLayout(2)});
  const int64_t fixed = below(layout.mode(1).size());
  const Slice part = slice(layout, {IntTuple::all, fixed, IntTuple::all});
  RC_ASSERT(part.layout.rank() == 2);
  for (int64_t i = 0; i < layout.mode(0).size(); ++i)
    for (int64_t k = 0; k < layout.mode(2).size(); ++k)
      RC_ASSERT(part.offset + part.layout({i, k}) == layout({i, fixed, k}));
}

RC_GTEST_PROP(LayoutLaws, RegroupingKeepsEveryOffset, ()) {
  const Layout layout = anyLayout();
  const Layout merged = coalesce(layout);
  RC_ASSERT(offsetsOf(merged) == offsetsOf(layout));
  RC_ASSERT(offsetsOf(flatten(layout)) == offsetsOf(layout));
  RC_ASSERT(offsetsOf(filter(layout)) == withoutBroadcast(layout));
  // The coalesced form depends only on the function.
  RC_ASSERT(merged == *Layout::fit(layout.size(), [&](int64_t i) { return layout(i); }));

  const Layout byMode = coalesce(layout, IntTuple::fromValues(Offsets(layout.rank(), 1)));
  RC_ASSERT(byMode.rank() == layout.rank());
  for (int i = 0; i < layout.rank(); ++i)
    RC_ASSERT(byMode.mode(i) == coalesce(layout.mode(i)));
}

RC_GTEST_PROP(LayoutLaws, CompositionIsRightOrNoLayoutIs, ()) {
  const Layout a = anyLayout();
  const Layout b = anyLayout(3);
  RC_PRE(b.cosize() <= a.size());
  const Offsets wanted = gather(offsetsOf(a), offsetsOf(b));
  const std::optional<Layout> result = attempt([&] { return composition(a, b); });
  RC_TAG(result ? "exists" : "refused");
  RC_ASSERT(result.has_value() == isSomeLayout(wanted, b.shape().flat()));
  if (result) {
    RC_ASSERT(offsetsOf(*result) == wanted);
    RC_ASSERT(refines(result->shape(), b.shape()));
  }
}

RC_GTEST_PROP(LayoutLaws, ComplementFillsTheGapsOrNothingDoes, ()) {
  const Layout layout = anyLayout(3);
  const int64_t cover = 1 + below(3 * layout.cosize());
  const std::optional<Layout> result = attempt([&] { return complement(layout, cover); });
  RC_TAG(result ? "exists" : "refused");
  RC_ASSERT((result ? offsetsOf(*result) : Offsets()) ==
            tilingOrigins(withoutBroadcast(layout), cover));
}

RC_GTEST_PROP(LayoutLaws, InjectiveAndBijectiveAreExact, ()) {
  const Layout layout = anyLayout();
  const Offsets offsets = offsetsOf(layout);
  RC_ASSERT(isInjective(layout) == allDiffer(offsets));
  RC_ASSERT(isBijective(layout) == (sorted(offsets) == upTo(offsets.size())));
}

RC_GTEST_PROP(LayoutLaws, RightInverseFindsEachOffset, ()) {
  const Layout layout = anyLayout();
  const Offsets offsets = offsetsOf(layout);
  const Layout inverse = rightInverse(layout);
  RC_ASSERT(gather(offsets, offsetsOf(inverse)) == upTo(inverse.size()));
  if (allDiffer(offsets))
    RC_ASSERT(std::ranges::count(offsets, inverse.size()) == 0);
}

RC_GTEST_PROP(LayoutLaws, LeftInverseUndoesTheLayout, ()) {
  const Layout layout = anyLayout();
  const Offsets offsets = offsetsOf(layout);
  const std::optional<Layout> inverse = attempt([&] { return leftInverse(layout); });
  RC_TAG(inverse ? "exists" : "refused");
  if (inverse)
    RC_ASSERT(gather(offsetsOf(*inverse), offsets) == upTo(offsets.size()));
  else
    RC_ASSERT(tilingOrigins(offsets, 1).empty());
}

RC_GTEST_PROP(LayoutLaws, DivideVisitsTileByTile, ()) {
  const Layout layout = anyLayout();
  const Layout tile = anyLayout(2);
  const Layout result = assume([&] { return logicalDivide(layout, tile); });
  const Offsets indices =
      sums(offsetsOf(tile), tilingOrigins(withoutBroadcast(tile), layout.size()));
  RC_ASSERT(std::ranges::max(indices) + 1 == layout.size());
  RC_ASSERT(offsetsOf(result) == gather(offsetsOf(layout), indices));
  RC_ASSERT(result.rank() == 2);
  RC_ASSERT(refines(result.shape()[0], tile.shape()));
}

RC_GTEST_PROP(LayoutLaws, ProductRepeatsTheBlock, ()) {
  const Layout block = anyLayout(2);
  const Layout copies = anyLayout(2);
  const Layout result = assume([&] { return logicalProduct(block, copies); });
  const Offsets origins = tilingOrigins(withoutBroadcast(block), block.size() * copies.cosize());
  RC_ASSERT(offsetsOf(result) == sums(offsetsOf(block), gather(origins, offsetsOf(copies))));
  RC_ASSERT(result.mode(0) == block);
  RC_ASSERT(refines(result.shape()[1], copies.shape()));
}

using TilerOperation = Layout (*)(const Layout &, const Tiler &);

void checkArrangements(TilerOperation logical, TilerOperation zipped, TilerOperation tiled) {
  const Layout layout = Layout::fromModes({anyLayout(2), anyLayout(2), anyLayout(1)});
  const Layout tileM = anyLayout(1);
  const Layout m = assume([&] { return logical(layout.mode(0), tileM); });
  const Layout tileN = anyLayout(1);
  const Layout n = assume([&] { return logical(layout.mode(1), tileN); });
  const Layout rest = layout.mode(2);
  const Layout firsts = Layout::fromModes({m.mode(0), n.mode(0)});
  const Tiler tiler = {tileM, tileN};
  RC_ASSERT(logical(layout, tiler) == Layout::fromModes({m, n, rest}));
  RC_ASSERT(zipped(layout, tiler) ==
            Layout::fromModes({firsts, Layout::fromModes({m.mode(1), n.mode(1), rest})}));
  RC_ASSERT(tiled(layout, tiler) == Layout::fromModes({firsts, m.mode(1), n.mode(1), rest}));
}

RC_GTEST_PROP(LayoutLaws, DividesApplyModeByMode, ()) {
  checkArrangements(logicalDivide, zippedDivide, tiledDivide);
}

RC_GTEST_PROP(LayoutLaws, ProductsApplyModeByMode, ()) {
  checkArrangements(logicalProduct, zippedProduct, tiledProduct);
}

RC_GTEST_PROP(LayoutLaws, BlockedAndRakedProductsPairTheModes, ()) {
  const Layout block = Layout::fromModes({anyLayout(1), anyLayout(1)});
  const Layout copies = Layout::fromModes({anyLayout(1), anyLayout(1)});
  const Layout product = assume([&] { return logicalProduct(block, copies); });
  const Layout blocked = blockedProduct(block, copies);
  const Layout raked = rakedProduct(block, copies);
  const int64_t blockRows = block.mode(0).size();
  const int64_t copyRows = copies.mode(0).size();
  for (int64_t index = 0; index < product.size(); ++index) {
    const int64_t inBlock = index % block.size();
    const int64_t copy = index / block.size();
    const int64_t i = inBlock % blockRows, j = inBlock / blockRows;
    const int64_t p = copy % copyRows, q = copy / copyRows;
    RC_ASSERT(blocked({{i, p}, {j, q}}) == product(index));
    RC_ASSERT(raked({{p, i}, {q, j}}) == product(index));
  }
}

/// The address of each pair of bits that a layout's elements hold.
Offsets bitPairsOf(const Layout &layout, int elementBits) {
  Offsets starts = offsetsOf(layout);
  for (int64_t &start : starts)
    start *= elementBits / 2;
  return sorted(sums(upTo(elementBits / 2), starts));
}

RC_GTEST_PROP(LayoutLaws, RecastHoldsTheSameBits, ()) {
  const Layout layout = anyLayout(3);
  const auto from = static_cast<int>(oneOf({4, 6, 8, 16}));
  const auto to = static_cast<int>(oneOf({4, 6, 8, 16, 32}));
  RC_PRE(from != to);
  const Layout result = assume([&] { return recast(layout, from, to); });
  RC_ASSERT(bitPairsOf(result, to) == bitPairsOf(layout, from));

  // Where a leaf keeps its size, a step along it moves by as many bits as before.
  RC_ASSERT(result.leaves().size() == layout.leaves().size());
  for (size_t i = 0; i < layout.leaves().size(); ++i) {
    const Layout::Leaf before = layout.leaves()[i], after = result.leaves()[i];
    if (before.size > 1 && after.size == before.size)
      RC_ASSERT(after.stride * to == before.stride * from);
  }
}

RC_GTEST_PROP(LayoutLaws, SwizzleIsAnInvolutionThatRecasts, ()) {
  const auto bits = static_cast<int>(below(4));
  const Swizzle swizzle{bits, static_cast<int>(below(4)), bits + static_cast<int>(below(3))};
  const int64_t size = 1 + below(600);
  const Swizzle inNibbles = recast(swizzle, 16, 4);
  RC_ASSERT(Swizzle::parse(swizzle.str()) == swizzle);
  RC_ASSERT(recast(inNibbles, 4, 16) == swizzle);

  bool staysInside = true;
  for (int64_t x = 0; x < size; ++x) {
    const int64_t source = x / (1 << (swizzle.base + swizzle.shift)) % (1 << swizzle.bits);
    RC_ASSERT(swizzle(x) == (x ^ source * (1 << swizzle.base)));
    RC_ASSERT(swizzle(swizzle(x)) == x);
    RC_ASSERT(inNibbles(4 * x + 3) == 4 * swizzle(x) + 3);
    staysInside = staysInside && swizzle(x) < size;
  }
  if (staysInside)
    swizzle.validate(size);
  else
    RC_ASSERT_THROWS_AS(swizzle.validate(size), Error);
}

} // namespace
} // namespace flyc
