// Quantises rows on the device, step for step in the arithmetic of flyc/kernels/Weights.h.
#include "flyc/Floats.h"
#include "flyc/kernels/Weights.h"
#include "gemm/Pipeline.h"
#include "rows/Choose.h"
#include "rows/Sweep.h"

#include <cmath>

namespace flyc {
namespace {

constexpr int mantissaBits = 23;
constexpr int infinityBits = 0xff << mantissaBits;
constexpr int unitScale = 0x7f, nanScale = 0xff;

/// The bits of each row's largest magnitude. As integers, a NaN beats every number.
Value largestBits(const Value &tile) { return reduceMax(bitcast(i32, abs(tile)), 1); }

void quantizeByRow(Kernel &k, const QuantizeConfig &p, const View &x, const View &q) {
  const View scales = k.out("scales", f32, {x.extent(0)}, unaligned(f32));
  const Sweep sweep(k, p, runLength(p), x);
  const double qmax = q.type() == i8 ? 127 : largestFinite(q.type());

  Var amax = bitcast(i32, sweep.perRow(0));
  sweep([&](const Piece &piece) { amax = max(amax, largestBits(piece.x())); });
  const Value ratio = bitcast(f32, amax) / qmax;
  const Value scale = select(ratio == 0, 1.0, ratio);
  store(scales.reshaped({x.extent(0), 1}).tile(scale.dist().shape(), {blockId(0), 0}), scale);
  sweep([&](const Piece &piece) {
    // A product with the reciprocal would break ties differently. The cast saturates, but to -128.
    const Value exact = piece.x() / scale;
    piece.store(q, q.type() == i8 ? rint(select(exact < -qmax, -qmax, exact)) : exact);
  });
}

/// The rows and blocks that the scales are padded to multiples of.
Shape scalePadding(const Target &target, const QuantizeConfig &p) {
  if (!p.shuffled)
    return {1, 1};
  return {32, mxLayoutFor(target.name) == MxLayout::Gfx950 ? 8 : 4};
}

/// Each thread takes one block of each piece.
void quantizeByBlock(Kernel &k, const QuantizeConfig &p, const View &x, const View &q) {
  const Value M = x.extent(0), N = x.extent(1);
  const Shape padding = scalePadding(k.target(), p);
  const int64_t paddedColumns = padding[1] * mxBlockSize;
  const View plain = k.out(
      "scales", e8m0, {ceilDiv(M, padding[0]) * padding[0], ceilDiv(N, paddedColumns) * padding[1]},
      unaligned(e8m0));
  const View scales = p.shuffled ? shuffledScales(k.target(), plain) : plain;
  const Sweep sweep(k, p, runLength(p), x, {padding[0], paddedColumns});
  const Dist blockEach =
      Dist::blocked({k.threads(), mxBlockSize}, mxBlockSize, k.target().waveSize, k.waves());
  const float inverseQmax = 1 / static_cast<float>(largestFinite(q.type()));

  sweep([&](const Piece &piece) {
    const Value amax = largestBits(fromRegisters(blockEach, piece.x().registers())).registers()[0];
    const Value least = bitcast(i32, bitcast(f32, amax) * inverseQmax);
    const Value exponent = (least + ((1 << mantissaBits) - 1)) >> mantissaBits; // rounded up
    const Value inverse = bitcast(f32, (2 * unitScale - exponent) << mantissaBits);
    const Value isFinite = amax < infinityBits;
    piece.store(q, piece.x() * select(isFinite, inverse, NAN));

    const Value row = blockId(0) * piece.x().extent(0) + threadId() / p.threads;
    const Value block = piece.first() / mxBlockSize + threadId() % p.threads;
    const Value isPadding = (row >= M) | (block * mxBlockSize >= N);
    const Value code = select(isPadding, unitScale, select(isFinite, exponent, nanScale));
    store(scales, {row, block}, bitcast(e8m0, cast(u8, code)));
  });
}

} // namespace

void quantize(Kernel &k, const QuantizeConfig &config) {
  const QuantizeConfig p = chooseQuantize(k.target(), config);
  const DType type = p.quantizedType(k.target());
  const View x = declareRows(k, p, runLength(p), p.type);
  const View q = k.out("q", type, {x.extent(0), x.extent(1)}, unaligned(type));
  if (p.isMx())
    quantizeByBlock(k, p, x, q);
  else
    quantizeByRow(k, p, x, q);
}

} // namespace flyc
