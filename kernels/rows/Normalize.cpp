// softmax, rmsnorm and layernorm: one sweep gathers each row's statistics, and one applies them.
#include "rows/Choose.h"
#include "rows/Sweep.h"

#include <cmath>
#include <limits>
#include <numeric>

namespace flyc {
namespace {

View declareInput(Kernel &k, const RowConfig &p) {
  return declareRows(k, p, runLength(p), p.type, p.inPlace);
}

View declareColumns(Kernel &k, std::string_view name, const View &x) {
  return k.in(name, x.type(), {x.extent(1)}, unaligned(x.type()));
}

/// In place is safe, because the thread that writes an element is the only one that reads it.
View declareOutput(Kernel &k, const RowConfig &p, const View &x) {
  return p.inPlace ? x : k.out("y", p.type, {x.extent(0), x.extent(1)}, unaligned(p.type));
}

/// On sm_90 the results leave in parts. With all of a thread's weights in registers at once, too
/// few workgroups would fit.
int partsOf(Kernel &k, const RowTiling &p) {
  return k.target().isAmd() ? 1 : std::gcd(p.vectors, 4);
}

/// A thread's runs are first summed into one, so that nearly every sum is fused with its product.
Value sumOfSquares(const RowTiling &p, const Value &tile) {
  const Shape run{tile.dist().shape()[0], tile.dist().shape()[1] / p.vectors};
  Value sums = tile.tile(run, {0, 0}) * tile.tile(run, {0, 0});
  for (int i = 1; i < p.vectors; ++i)
    sums = fma(tile.tile(run, {0, i}), tile.tile(run, {0, i}), sums);
  return reduceSum(sums, 1);
}

} // namespace

void softmax(Kernel &k, const RowConfig &config) {
  const RowConfig p = chooseRows(k.target(), config);
  const View x = declareInput(k, p), y = declareOutput(k, p, x);
  const Sweep sweep(k, p, runLength(p), x);

  // Starting from a finite maximum, minus infinity never meets itself and makes a NaN.
  Var top = sweep.perRow(std::numeric_limits<float>::lowest()), sum = sweep.perRow(0);
  auto scores = [](const Piece &piece) { return piece.masked(piece.x(), -INFINITY); };
  sweep([&](const Piece &piece) {
    const Value newTop = max(top, reduceMax(scores(piece), 1));
    const Value own = reduceSum(exp(scores(piece) - newTop), 1);
    sum = p.path == RowPath::Registers ? own : sum * exp(top - newTop) + own;
    top = newTop;
  });
  const Value scale = select(sum == 0, 0.0, reciprocal(sum));
  sweep([&](const Piece &piece) { piece.store(y, exp(scores(piece) - top) * scale); });
}

void rmsNorm(Kernel &k, const RowConfig &config) {
  const RowConfig p = chooseRows(k.target(), config);
  const View x = declareInput(k, p), weight = declareColumns(k, "weight", x);
  const View y = declareOutput(k, p, x);
  const Value epsilon = k.scalar("epsilon", f32);
  const Sweep sweep(k, p, runLength(p), x);

  Var squares = sweep.perRow(0);
  sweep([&](const Piece &piece) { squares += sumOfSquares(p, piece.x()); });
  const Value scale = rsqrt(squares / cast(f32, x.extent(1)) + epsilon);
  sweep([&](const Piece &piece) {
    for (const Piece &part : piece.split(piece.x() * scale, partsOf(k, p)))
      part.store(y, part.x() * cast(f32, part.columnsOf(weight)));
  });
}

void layerNorm(Kernel &k, const RowConfig &config) {
  const RowConfig p = chooseRows(k.target(), config);
  const View x = declareInput(k, p);
  const View weight = declareColumns(k, "weight", x), bias = declareColumns(k, "bias", x);
  const View y = declareOutput(k, p, x);
  const Value epsilon = k.scalar("epsilon", f32);
  const Sweep sweep(k, p, runLength(p), x);

  // Each piece is measured from its own mean and then merged, so that a large mean cancels nothing.
  auto deviations = [](const Piece &piece, const Value &from) {
    return piece.x() - piece.masked(from, 0);
  };
  Var mean = sweep.perRow(0), squares = sweep.perRow(0);
  sweep([&](const Piece &piece) {
    const Value before = cast(f32, piece.first()), count = cast(f32, piece.count());
    const Value ownMean = reduceSum(piece.x(), 1) / count;
    const Value ownSquares = sumOfSquares(p, deviations(piece, ownMean));
    if (p.path == RowPath::Registers) {
      mean = ownMean;
      squares = ownSquares;
      return;
    }
    const Value gap = ownMean - mean, shift = gap * (count / (before + count));
    squares += ownSquares + gap * before * shift;
    mean += shift;
  });
  const Value scale = rsqrt(squares / cast(f32, x.extent(1)) + epsilon);
  sweep([&](const Piece &piece) {
    for (const Piece &part : piece.split(deviations(piece, mean) * scale, partsOf(k, p))) {
      // Both are on their way before either is used.
      const Value weights = part.columnsOf(weight), biases = part.columnsOf(bias);
      part.store(y, fma(part.x(), cast(f32, weights), cast(f32, biases)));
    }
  });
}

} // namespace flyc
