#include "moe/Requantize.h"

#include "common/MxTile.h"
#include "flyc/Floats.h"

#include <bit>

namespace flyc {
namespace {

constexpr int run = 8;

/// Long rows get a workgroup each, and short ones share one.
Shape pieceOf(const Target &target, int waves, int width) {
  const int64_t oneLoadEach = waves * target.waveSize * run;
  const int64_t columns = std::clamp<int64_t>(std::bit_ceil(static_cast<unsigned>(width)),
                                              mxBlockSize, 4 * oneLoadEach);
  return {std::max<int64_t>(oneLoadEach / columns, 1), columns};
}

View withoutPadding(const RowSource &source) {
  const View values = source.values.range(1, 0, source.columns);
  return source.rowsInUse ? values.range(0, 0, load(*source.rowsInUse, {0})) : values;
}

int64_t piecesIn(const RowSource &source, const Shape &piece) {
  return (source.width + piece[1] - 1) / piece[1];
}

void quantizeRowTile(Kernel &k, const RowSource &source, const ScaledRows &to, const Shape &shape,
                     const Value &rowTile) {
  const DType type = to.values.type();
  const Dist dist = k.blocked(shape, {.vector = run});
  const View x = withoutPadding(source);
  auto piece = [&](const Value &index) {
    return cast(f32, load(x.tile(shape, {rowTile, index}), dist));
  };
  when(rowTile * shape[0] < x.extent(0), [&] {
    // As integers, a NaN beats every number.
    Var amax = zeros(dist.reduced(1), i32);
    for (const Value &index : loop(0, piecesIn(source, shape)))
      amax = max(amax, reduceMax(bitcast(i32, abs(piece(index))), 1));
    const double qmax = type == i8 ? 127 : largestFinite(type);
    const Value ratio = bitcast(f32, amax) / qmax, scale = select(ratio == 0, 1.0, ratio);
    store(to.scales->tile({shape[0], 1}, {rowTile, 0}), scale);
    for (const Value &index : loop(0, piecesIn(source, shape))) {
      const Value exact = piece(index) / scale;
      store(to.values.tile(shape, {rowTile, index}), cast(type, type == i8 ? rint(exact) : exact));
    }
  });
}

} // namespace

Quantizer quantizeByRow(Kernel &k, const std::string &name, const RowSource &source, DType type,
                        int waves) {
  const Value rows = source.values.extent(0);
  const ScaledRows to{k.workspace(name + "_quantized", type, {rows, source.width}),
                      k.workspace(name + "_scales", f32, {rows, 1})};
  const Shape shape = pieceOf(k.target(), waves, source.width);
  auto quantize = [=, &k](const Value &index) { quantizeRowTile(k, source, to, shape, index); };
  return {to, {ceilDiv(rows, shape[0]), quantize}};
}

Quantizer quantizeByBlock(Kernel &k, const std::string &name, const RowSource &source, DType type,
                          int waves) {
  const Value rows = source.values.extent(0);
  const ScaledRows to{k.workspace(name + "_quantized", type, {rows, source.width}),
                      k.workspace(name + "_scales", e8m0, {rows, source.width / mxBlockSize})};
  const Shape shape = pieceOf(k.target(), waves, source.width);
  const int64_t pieces = piecesIn(source, shape);
  auto quantize = [=, &k](const Value &index) {
    const Operands place{index / pieces, index % pieces};
    const Value x =
        load(withoutPadding(source).tile(shape, place), k.blocked(shape, {.vector = run}));
    const MxTile tile = quantizeMxTile(cast(f32, x), type);
    store(to.values.tile(shape, place), tile.values);
    store(to.scales->tile(tile.scales.dist().shape(), place), tile.scales);
  };
  return {to, {ceilDiv(rows, shape[0]) * pieces, quantize}};
}

} // namespace flyc
