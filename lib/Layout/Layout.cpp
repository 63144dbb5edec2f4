// Making a layout, and evaluating it at coordinates.
#include "flyc/Layout.h"

#include "Layout/Checked.h"
#include "Layout/Leaves.h"

namespace flyc {
namespace {

bool nestAlike(const IntTuple &a, const IntTuple &b) {
  if (a.isLeaf() || b.isLeaf())
    return a.isLeaf() && b.isLeaf();
  if (a.rank() != b.rank())
    return false;
  for (int i = 0; i < a.rank(); ++i)
    if (!nestAlike(a[i], b[i]))
      return false;
  return true;
}

std::vector<int64_t> checkedSizes(const IntTuple &shape) {
  std::vector<int64_t> sizes = shape.flat();
  for (int64_t size : sizes)
    if (size < 1)
      fail("the shape {} has a size of {}; sizes are at least 1", shape.str(),
           IntTuple(size).str());
  return sizes;
}

Layout dense(const IntTuple &shape, bool lastIsFastest) {
  const std::vector<int64_t> sizes = checkedSizes(shape);
  std::vector<IntTuple> strides(sizes.size());
  int64_t stride = 1;
  for (size_t i = 0; i < sizes.size(); ++i) {
    const size_t leaf = lastIsFastest ? sizes.size() - 1 - i : i;
    strides[leaf] = stride;
    stride = checkedProduct(stride, sizes[leaf]);
  }
  return {shape, replaceLeaves(shape, strides)};
}

/// Empty if the coordinate is outside the shape, or nested in another way.
std::optional<int64_t> indexIn(const IntTuple &shape, const IntTuple &coordinate) {
  if (coordinate.isLeaf()) {
    const int64_t index = coordinate.value();
    return index >= 0 && index < shape.product() ? std::optional(index) : std::nullopt;
  }
  if (coordinate.rank() != shape.rank())
    return std::nullopt;
  int64_t index = 0;
  for (int i = shape.rank(); i-- > 0;) {
    const std::optional<int64_t> part = indexIn(shape[i], coordinate[i]);
    if (!part)
      return std::nullopt;
    index = index * shape[i].product() + *part;
  }
  return index;
}

/// Collects the modes that a coordinate keeps, and gives the coordinate with zeros in their place.
IntTuple collectKept(const Layout &layout, const IntTuple &coordinate, std::vector<Layout> &kept) {
  if (coordinate == IntTuple::all) {
    kept.push_back(layout);
    return 0;
  }
  if (coordinate.isLeaf() || coordinate.rank() != layout.rank())
    return coordinate;
  std::vector<IntTuple> modes;
  modes.reserve(layout.rank());
  for (int i = 0; i < layout.rank(); ++i)
    modes.push_back(collectKept(layout.mode(i), coordinate[i], kept));
  return IntTuple::fromModes(std::move(modes));
}

[[noreturn]] void failOutside(const IntTuple &coordinate, const IntTuple &shape) {
  fail("{} is not a coordinate of the shape {}", coordinate.str(), shape.str());
}

} // namespace

Layout::Layout() : Layout(1, 0) {}

Layout::Layout(IntTuple shape, IntTuple stride)
    : shapeTuple(std::move(shape)), strideTuple(std::move(stride)) {
  if (!nestAlike(shapeTuple, strideTuple))
    fail("the shape {} and the stride {} are not nested alike", shapeTuple.str(),
         strideTuple.str());
  const std::vector<int64_t> sizes = checkedSizes(shapeTuple);
  const std::vector<int64_t> strides = strideTuple.flat();
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (strides[i] < 0)
      fail("{} has a stride of {}; strides are at least 0", str(), IntTuple(strides[i]).str());
    int64_t reach = 0;
    if (__builtin_mul_overflow(count, sizes[i], &count) || count >= layoutLimit)
      fail("layout overflow: the size of {} is not below 2^62", str());
    if (strides[i] >= layoutLimit || __builtin_mul_overflow(sizes[i] - 1, strides[i], &reach) ||
        reach >= layoutLimit - span)
      fail("layout overflow: the offsets of {} are not below 2^62", str());
    span += reach;
    flatLeaves.push_back({sizes[i], strides[i]});
  }
}

Layout Layout::rowMajor(const IntTuple &shape) { return dense(shape, /*lastIsFastest=*/true); }
Layout Layout::columnMajor(const IntTuple &shape) { return dense(shape, /*lastIsFastest=*/false); }

Layout Layout::fromModes(const std::vector<Layout> &modes) {
  return replaceLeaves(IntTuple::fromValues(std::vector<int64_t>(modes.size())), modes);
}

Layout Layout::fromLeaves(const std::vector<Leaf> &leaves) {
  if (leaves.size() <= 1)
    return leaves.empty() ? Layout() : Layout(leaves[0].size, leaves[0].stride);
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;
  for (const Leaf &leaf : leaves) {
    sizes.push_back(leaf.size);
    strides.push_back(leaf.stride);
  }
  return {IntTuple::fromValues(sizes), IntTuple::fromValues(strides)};
}

Layout Layout::mode(int index) const {
  if (index < 0 || index >= rank())
    fail("{} has no mode {}: its rank is {}", str(), index, rank());
  return {shapeTuple[index], strideTuple[index]};
}

std::vector<Layout> Layout::modes() const {
  std::vector<Layout> result;
  result.reserve(rank());
  for (int i = 0; i < rank(); ++i)
    result.push_back(mode(i));
  return result;
}

int64_t Layout::operator()(int64_t index) const {
  if (index < 0 || index >= count)
    fail("index {} is outside {}, whose size is {}", IntTuple(index).str(), str(), count);
  int64_t offset = 0;
  for (const Leaf &leaf : flatLeaves) {
    offset += index % leaf.size * leaf.stride;
    index /= leaf.size;
  }
  return offset;
}

int64_t Layout::operator()(const IntTuple &coordinate) const {
  const std::optional<int64_t> index = indexIn(shapeTuple, coordinate);
  if (!index)
    failOutside(coordinate, shapeTuple);
  return (*this)(*index);
}

std::string Layout::str() const { return shapeTuple.str() + ":" + strideTuple.str(); }

bool Layout::operator==(const Layout &other) const {
  return shapeTuple == other.shapeTuple && strideTuple == other.strideTuple;
}

int64_t crd2idx(const IntTuple &coordinate, const IntTuple &shape) {
  return Layout::columnMajor(shape)(coordinate);
}

int64_t crd2idx(const IntTuple &coordinate, const IntTuple &shape, const IntTuple &stride) {
  return Layout(shape, stride)(coordinate);
}

IntTuple idx2crd(int64_t index, const IntTuple &shape) {
  const std::vector<int64_t> sizes = checkedSizes(shape);
  if (index < 0 || index >= shape.product())
    failOutside(index, shape);
  std::vector<IntTuple> digits;
  for (int64_t size : sizes) {
    digits.emplace_back(index % size);
    index /= size;
  }
  return replaceLeaves(shape, digits);
}

Layout get(const Layout &layout, const std::vector<int> &path) {
  Layout mode = layout;
  for (int step : path)
    mode = mode.mode(step);
  return mode;
}

Slice slice(const Layout &layout, const IntTuple &coordinate) {
  std::vector<Layout> kept;
  const std::optional<int64_t> origin =
      indexIn(layout.shape(), collectKept(layout, coordinate, kept));
  if (!origin)
    failOutside(coordinate, layout.shape());
  return {Layout::fromModes(kept), layout(*origin)};
}

} // namespace flyc
