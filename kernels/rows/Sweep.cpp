#include "rows/Sweep.h"

#include <algorithm>
#include <numeric>

namespace flyc {
namespace {

constexpr int leastWorkgroup = 256;
/// Leaves room to round a row's length up to whole pieces.
constexpr int64_t longestRow = 1 << 30;

/// Neighbouring threads take neighbouring runs of a row, and those left over take further rows.
Dist spreadRows(const Target &target, const RowTiling &p, int run) {
  const int64_t lanes = std::min(p.threads, target.waveSize);
  const int64_t rowsInWave = target.waveSize / lanes;
  const int64_t rows = std::max(leastWorkgroup / p.threads, 1);
  return {2,
          {{run, 1, 1}, {p.vectors, 1, int64_t{run} * p.threads}},
          {{lanes, 1, run}, {rowsInWave, 0, 1}},
          {{p.threads / lanes, 1, run * lanes}, {rows / rowsInWave, 0, rowsInWave}}};
}

Value tilesAlong(const View &x, int axis, const Dist &dist, const Shape &padding) {
  return ceilDiv(ceilDiv(x.extent(axis), padding[axis]) * padding[axis], dist.shape()[axis]);
}

} // namespace

TensorOptions unaligned(DType type) { return {.alignment = std::max(bitWidth(type) / 8, 1)}; }

View declareRows(Kernel &k, const RowTiling &tiling, int run, DType type, bool isWritten) {
  const int64_t longest =
      tiling.path == RowPath::Loop ? longestRow : int64_t{tiling.threads} * tiling.vectors * run;
  const Value M = k.dim("M");
  const Value N = k.dim("N", {.multipleOf = tiling.multipleN, .max = longest});
  TensorOptions options = unaligned(type);
  options.strideMultiple = 1;
  return isWritten ? k.inOut("x", type, {M, N}, options) : k.in("x", type, {M, N}, options);
}

Piece::Piece(const RowTiling &tiling, int run, const Dist &dist, const View &x, const Value &index)
    : dist(dist), grain(std::gcd(tiling.multipleN, run)), parts(grain == run ? 1 : tiling.vectors),
      index(index), length(x.extent(1)), values(cast(f32, load(x, dist, blockId(0)))) {}

Piece::Piece(const Piece &whole, const Value &tile, int number, int count)
    : dist(whole.dist.cropped({whole.dist.shape()[0], whole.dist.shape()[1] / count})),
      grain(whole.grain), parts(std::max(whole.parts / count, 1)),
      index(whole.index * count + number), length(whole.length),
      values(tile.tile(dist.shape(), {0, number})) {}

std::vector<Piece> Piece::split(const Value &tile, int count) const {
  std::vector<Piece> pieces;
  pieces.reserve(count);
  for (int number = 0; number < count; ++number)
    pieces.push_back(Piece(*this, tile, number, count));
  return pieces;
}

Value Piece::masked(const Value &tile, double filler) const {
  const Value room = count() - iota(dist, 1).registers()[0];
  Operands isInside;
  for (int reg = 0; reg < dist.registerCount(); ++reg)
    isInside.push_back(reg % grain == 0 ? Operand(dist.at(0, 0, reg)[1] < room) : isInside.back());
  return select(fromRegisters(dist, concat(isInside)), tile, filler);
}

View Piece::part(const View &matrix, const Shape &shape, const Operand &rowTile, int number) const {
  return matrix.tile(shape, {rowTile, index * parts + number});
}

Value Piece::load(const View &matrix, const Dist &whole, const Operand &rowTile) const {
  const Shape shape{whole.shape()[0], whole.shape()[1] / parts};
  Operands loaded;
  for (int i = 0; i < parts; ++i)
    loaded.emplace_back(
        flyc::load(part(matrix, shape, rowTile, i), whole.cropped(shape)).registers());
  return fromRegisters(whole, concat(loaded));
}

Value Piece::columnsOf(const View &vector) const {
  return load(vector.reshaped({1, length}), dist.reduced(0), 0);
}

void Piece::store(const View &matrix, const Value &tile) const {
  const Shape shape{dist.shape()[0], dist.shape()[1] / parts};
  for (int i = 0; i < parts; ++i)
    flyc::store(part(matrix, shape, blockId(0), i), cast(matrix.type(), tile.tile(shape, {0, i})));
}

Sweep::Sweep(Kernel &k, const RowTiling &tiling, int run, const View &x, const Shape &padding)
    : tiling(tiling), run(run), dist(spreadRows(k.target(), tiling, run)), x(x),
      pieces(tilesAlong(x, 1, dist, padding)) {
  k.grid({tilesAlong(x, 0, dist, padding)}, {.waves = dist.waveCount()});
  if (tiling.path == RowPath::Registers)
    resident.emplace(tiling, run, dist, x, constant(i32, 0));
}

void Sweep::operator()(const std::function<void(const Piece &)> &visit) const {
  if (resident)
    return visit(*resident);
  for (const Value &index : loop(0, pieces))
    visit(Piece(tiling, run, dist, x, index));
}

} // namespace flyc
