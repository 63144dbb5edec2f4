#include "moe/Requantize.h"

#include "common/MxTile.h"
#include "flyc/Floats.h"

#include <bit>

namespace flyc {
namespace {

constexpr int waves = 4;
constexpr int run = 8;

/// Long rows get a workgroup each, and short ones share one.
Shape pieceOf(const Target &target, int width) {
  const int64_t oneLoadEach = waves * target.waveSize * run;
  const int64_t columns = std::clamp<int64_t>(std::bit_ceil(static_cast<unsigned>(width)),
                                              mxBlockSize, 4 * oneLoadEach);
  return {std::max<int64_t>(oneLoadEach / columns, 1), columns};
}

View withoutPadding(const RowSource &source) {
  const View values = source.values.range(1, 0, source.columns);
  return source.rowsInUse ? values.range(0, 0, load(*source.rowsInUse, {0})) : values;
}

} // namespace

ScaledRows quantizeByRow(Kernel &k, const std::string &name, const RowSource &source, DType type) {
  const Value rows = source.values.extent(0);
  const View q = k.workspace(name + "_quantized", type, {rows, source.width});
  const View scales = k.workspace(name + "_scales", f32, {rows, 1});
  const Shape shape = pieceOf(k.target(), source.width);
  k.grid({ceilDiv(rows, shape[0])}, {.waves = waves, .name = "moe_quantize_" + name});
  const Dist dist = k.blocked(shape, {.vector = run});
  const View x = withoutPadding(source);
  const int64_t pieces = (source.width + shape[1] - 1) / shape[1];
  auto piece = [&](const Value &index) {
    return cast(f32, load(x.tile(shape, {blockId(0), index}), dist));
  };

  when(blockId(0) * shape[0] < x.extent(0), [&] {
    // As integers, a NaN beats every number.
    Var amax = zeros(dist.reduced(1), i32);
    for (Value index : loop(0, pieces))
      amax = max(amax, reduceMax(bitcast(i32, abs(piece(index))), 1));
    const double qmax = type == i8 ? 127 : largestFinite(type);
    const Value ratio = bitcast(f32, amax) / qmax, scale = select(ratio == 0, 1.0, ratio);
    store(scales.tile({shape[0], 1}, {blockId(0), 0}), scale);
    for (Value index : loop(0, pieces)) {
      const Value exact = piece(index) / scale;
      store(q.tile(shape, {blockId(0), index}), cast(type, type == i8 ? rint(exact) : exact));
    }
  });
  return {q, scales};
}

ScaledRows quantizeByBlock(Kernel &k, const std::string &name, const RowSource &source,
                           DType type) {
  const Value rows = source.values.extent(0);
  const View q = k.workspace(name + "_quantized", type, {rows, source.width});
  const View scales = k.workspace(name + "_scales", e8m0, {rows, source.width / mxBlockSize});
  const Shape shape = pieceOf(k.target(), source.width);
  k.grid({ceilDiv(rows, shape[0]), (source.width + shape[1] - 1) / shape[1]},
         {.waves = waves, .name = "moe_quantize_" + name});
  const Operands place{blockId(0), blockId(1)};
  const Value x =
      load(withoutPadding(source).tile(shape, place), k.blocked(shape, {.vector = run}));
  const MxTile tile = quantizeMxTile(cast(f32, x), type);
  store(q.tile(shape, place), tile.values);
  store(scales.tile(tile.scales.dist().shape(), place), tile.scales);
  return {q, scales};
}

} // namespace flyc
