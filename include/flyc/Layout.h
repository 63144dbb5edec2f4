// A layout maps coordinates to offsets. It is a shape and a stride, nested alike:
//
//   Layout tile({4, {2, 3}}, {2, {1, 8}});       // prints as (4,(2,3)):(2,(1,8))
//
//           0   1   2   3   4   5                tile({1, {1, 2}}) == 1*2 + 1*1 + 2*8 == 19
//     0     0   1   8   9  16  17                tile({1, 5}) == 19, as 5 is (1,2) in (2,3)
//     1     2   3  10  11  18  19                tile(21) == 19, as 21 is (1,5) in (4,6)
//     2     4   5  12  13  20  21
//     3     6   7  14  15  22  23
//
// An integer stands for a whole nested coordinate, counted with the first leaf fastest. Layouts are
// plain values. Each operation below meets the law stated above it at every coordinate, or throws.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)
namespace flyc {

/// An integer (a leaf), or a tuple of IntTuples: `8`, `{8}`, `{4, {2, 3}}`.
class IntTuple {
public:
  /// In a coordinate given to `slice`: all of this mode. It prints as `_`.
  static constexpr int64_t all = INT64_MIN;
  static constexpr int maxDepth = 16;

  /// The empty tuple.
  IntTuple() = default;
  template <std::integral T>
  IntTuple(T value) : number(static_cast<int64_t>(value)), nesting(0) {}
  IntTuple(std::initializer_list<IntTuple> modes);
  static IntTuple fromModes(std::vector<IntTuple> modes);
  /// A tuple of leaves.
  static IntTuple fromValues(const std::vector<int64_t> &values);
  static IntTuple parse(std::string_view text);

  bool isLeaf() const { return nesting == 0; }
  /// A leaf's integer.
  int64_t value() const;
  /// The number of modes. A leaf counts as its own only mode.
  int rank() const { return isLeaf() ? 1 : static_cast<int>(children.size()); }
  /// 0 for a leaf.
  int depth() const { return nesting; }
  const IntTuple &operator[](int mode) const;
  /// The leaves, left to right.
  std::vector<int64_t> flat() const;
  int64_t product() const;
  std::string str() const;

  bool operator==(const IntTuple &other) const;

private:
  std::vector<IntTuple> children;
  int64_t number = 0;
  int nesting = 1;
};

/// Sizes are at least 1 and strides at least 0. They, `size()` and `cosize()` stay below 2^62.
class Layout {
public:
  struct Leaf {
    int64_t size;
    int64_t stride;
    bool operator==(const Leaf &) const = default;
  };

  /// One element: 1:0.
  Layout();
  Layout(IntTuple shape, IntTuple stride);
  /// Dense, with the last leaf fastest in memory.
  static Layout rowMajor(const IntTuple &shape);
  /// Dense, with the first leaf fastest in memory: the identity on indices.
  static Layout columnMajor(const IntTuple &shape);
  /// The layout whose modes these are.
  static Layout fromModes(const std::vector<Layout> &modes);
  /// A flat layout. No leaves give 1:0, and a single leaf is not wrapped in a tuple.
  static Layout fromLeaves(const std::vector<Leaf> &leaves);
  /// Reads what `str` writes. A shape with no stride is column-major.
  static Layout parse(std::string_view text);
  /// The layout r with r(i) == offsetOf(i) for each index i of `shape`, if there is one. Its shape
  /// is `shape` with leaves split as needed. Every index is visited.
  static std::optional<Layout> fit(const IntTuple &shape,
                                   const std::function<int64_t(int64_t)> &offsetOf);

  const IntTuple &shape() const { return shapeTuple; }
  const IntTuple &stride() const { return strideTuple; }
  int rank() const { return shapeTuple.rank(); }
  int depth() const { return shapeTuple.depth(); }
  /// The number of coordinates.
  int64_t size() const { return count; }
  /// One more than the largest offset.
  int64_t cosize() const { return span; }
  Layout mode(int index) const;
  std::vector<Layout> modes() const;
  /// Every leaf, those of size 1 too, first (fastest) to last.
  const std::vector<Leaf> &leaves() const { return flatLeaves; }

  /// The offset of an index or a coordinate. One outside the shape is an error.
  int64_t operator()(int64_t index) const;
  int64_t operator()(const IntTuple &coordinate) const;

  /// Such as "(128,32):(32,1)".
  std::string str() const;
  /// The same shape and stride. Two layouts are the same function if they coalesce alike.
  bool operator==(const Layout &other) const;

private:
  IntTuple shapeTuple;
  IntTuple strideTuple;
  std::vector<Leaf> flatLeaves;
  int64_t count = 1;
  int64_t span = 1;
};

/// The right operand of a composition, divide or product. A layout applies to the whole left
/// operand, and the integer n means n:1. A list applies mode by mode, and leaves later modes alone.
class Tiler {
public:
  Tiler(Layout layout) : whole(std::move(layout)) {}
  template <std::integral T>
  Tiler(T size) : whole(Layout(size, 1)) {}
  Tiler(std::initializer_list<Tiler> modes);
  static Tiler fromModes(std::vector<Tiler> modes);
  /// A list of integers, nested as `shape` is.
  static Tiler fromShape(const IntTuple &shape);

  /// Empty for a list.
  const std::optional<Layout> &layout() const { return whole; }
  const std::vector<Tiler> &modes() const { return children; }
  /// Such as "[4:1,8:2]".
  std::string str() const;

private:
  Tiler() = default;
  std::optional<Layout> whole;
  std::vector<Tiler> children;
  int nesting = 0;
};

/// The index of a coordinate in a shape, and with a stride its offset.
int64_t crd2idx(const IntTuple &coordinate, const IntTuple &shape);
int64_t crd2idx(const IntTuple &coordinate, const IntTuple &shape, const IntTuple &stride);
/// The coordinate c, nested as `shape` is, with crd2idx(c, shape) == index.
IntTuple idx2crd(int64_t index, const IntTuple &shape);

/// The mode at a path: get(x, {1, 0}) is mode 0 of mode 1.
IntTuple get(const IntTuple &tuple, const std::vector<int> &path);
Layout get(const Layout &layout, const std::vector<int> &path);

struct Slice {
  /// A mode for each `IntTuple::all` in the coordinate.
  Layout layout;
  int64_t offset = 0;
};
/// r.offset + r.layout(c) == layout(`coordinate` with c in place of its `all`s).
Slice slice(const Layout &layout, const IntTuple &coordinate);

/// r(i) == layout(i), with the same leaves and no nesting.
Layout flatten(const Layout &layout);
/// r(i) == layout(i), with the fewest leaves.
Layout coalesce(const Layout &layout);
/// Coalesces each mode that is a leaf of `profile`, whose values are ignored: {1, 1} keeps rank 2.
Layout coalesce(const Layout &layout, const IntTuple &profile);
/// Coalesced, without the leaves of stride 0.
Layout filter(const Layout &layout);

/// Whether no two coordinates share an offset.
bool isInjective(const Layout &layout);
/// Whether the offsets are 0 to size() - 1, each once.
bool isBijective(const Layout &layout);

/// r(c) == a(b(c)) for each coordinate c of b. b must stay inside a.
Layout composition(const Layout &a, const Tiler &b);
/// The increasing r such that filter(layout)(i) + r(j) reaches each offset below n exactly once,
/// for the least possible n >= cover.
Layout complement(const Layout &layout, int64_t cover = 1);
/// layout(r(i)) == i. For an injective layout, r.size() is the first offset that it misses.
Layout rightInverse(const Layout &layout);
/// r(layout(i)) == i. The layout must be injective, and each stride must divide the next larger.
Layout leftInverse(const Layout &layout);

/// Splits into (tile, rest): r(i, j) == layout(tile(i) + complement(tile, layout.size())(j)).
/// The tiles must cover the layout exactly. By mode: ((tileM, restM), (tileN, restN), ...).
Layout logicalDivide(const Layout &layout, const Tiler &tile);
/// As ((tileM, tileN), (restM, restN, ...)).
Layout zippedDivide(const Layout &layout, const Tiler &tile);
/// As ((tileM, tileN), restM, restN, ...).
Layout tiledDivide(const Layout &layout, const Tiler &tile);

/// Repeats a block, as (block, copies): r(i, j) == block(i) + complement(block, n)(copies(j)) with
/// n = block.size() * copies.cosize(). By mode: ((blockM, copiesM), (blockN, copiesN), ...).
Layout logicalProduct(const Layout &block, const Tiler &copies);
/// As ((blockM, blockN), (copiesM, copiesN, ...)).
Layout zippedProduct(const Layout &block, const Tiler &copies);
/// As ((blockM, blockN), copiesM, copiesN, ...).
Layout tiledProduct(const Layout &block, const Tiler &copies);
/// The whole-layout product as ((blockM, copiesM), (blockN, copiesN)): blocks side by side.
Layout blockedProduct(const Layout &block, const Layout &copies);
/// The whole-layout product as ((copiesM, blockM), (copiesN, blockN)): blocks interleaved.
Layout rakedProduct(const Layout &block, const Layout &copies);

/// The same bits of memory, counted in elements of another width. Only the contiguous leaves change
/// size, and they must hold whole new elements: (8,32):(32,1) from 16 to 128 bits is (8,4):(4,1).
Layout recast(const Layout &layout, int fromBits, int toBits);

/// A permutation of element offsets that spreads rows over LDS banks: it XORs the `bits` bits at
/// `base + shift` into those at `base`. It is its own inverse. The default is the identity.
struct Swizzle {
  int bits = 0;
  int base = 0;
  int shift = 0;

  /// Reads what `str` writes, and validates it.
  static Swizzle parse(std::string_view text);
  /// Throws if a field is negative, or if the two bit ranges overlap or pass bit 62.
  void validate() const;
  /// Also throws if some offset below `size` would move to `size` or beyond.
  void validate(int64_t size) const;

  bool isIdentity() const { return bits == 0; }
  /// The bits that may change.
  int64_t mask() const { return ((int64_t{1} << bits) - 1) << base; }
  int64_t operator()(int64_t offset) const { return offset ^ ((offset >> shift) & mask()); }

  /// Such as "xor(3,3,3)": bits, base, shift.
  std::string str() const;
  /// The same function, so all identities are equal.
  bool operator==(const Swizzle &other) const {
    return bits == other.bits && (isIdentity() || (base == other.base && shift == other.shift));
  }
};

/// The swizzle that moves the same bits of memory. It must not split an element of the new width.
Swizzle recast(const Swizzle &swizzle, int fromBits, int toBits);

} // namespace flyc
#pragma GCC visibility pop
