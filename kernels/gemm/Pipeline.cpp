#include "gemm/Pipeline.h"

#include "flyc/kernels/Weights.h"

namespace flyc {
namespace {

/// The longest instruction whose K divides the tile's.
TiledMma chooseMma(const Target &target, const GemmTiling &p, DType a, DType w) {
  const DType b = w == i4 ? i8 : w;
  for (const MmaAtom &atom : target.mmaAtoms)
    if (atom.a == a && atom.b == b && atom.m == 16 && p.tileK % atom.k == 0)
      return {atom, {p.wavesM, p.wavesN}};
  return {target.mmaAtom(a, {.b = b}), {p.wavesM, p.wavesN}};
}

/// Sixteen times each int4, which takes only a shift and two masks for eight of them.
Value timesSixteen(const Value &packed) {
  const Value words = bitcast(u32, packed.registers());
  Operands bytes;
  for (int i = 0; i < words.length(); ++i) {
    const Value word = words.isVector() ? words[i] : words;
    bytes.emplace_back((word << 4) & 0xf0f0f0f0);
    bytes.emplace_back(word & 0xf0f0f0f0);
  }
  return fromRegisters(packed.dist(), bitcast(i8, concat(bytes)));
}

std::vector<Var> ring(int count, const Dist &dist, DType type) {
  std::vector<Var> slots;
  slots.reserve(count);
  for (int i = 0; i < count; ++i)
    slots.emplace_back(zeros(dist, type));
  return slots;
}

/// A factor's block scales, fetched a whole tile at a time and `stages - 1` tiles ahead.
class ScaleRing {
public:
  ScaleRing(const Factor &factor, const Dist &dist, int stages)
      : factor(factor), dist(dist), slots(ring(stages, dist, e8m0)) {}

  void fetch(const Value &t, int tile) {
    slots[tile % slots.size()] =
        load(factor.scales->tile(dist.shape(), {factor.rowTile, t + tile}), dist);
  }

  Value part(int tile, int step, int steps) const {
    return slots[tile].get().tile({dist.shape()[0], dist.shape()[1] / steps}, {0, step});
  }

private:
  const Factor &factor;
  Dist dist;
  std::vector<Var> slots;
};

} // namespace

Value multiplyTiles(Kernel &k, const GemmTiling &p, const Factor &a, const Factor &w,
                    const Value &begin, const Value &end) {
  const TiledMma mma = chooseMma(k.target(), p, a.values.type(), w.values.type());
  const int step = mma.step();
  require(p.tileM % (16 * p.wavesM) == 0,
          "tile_m = {} is not a multiple of 16 for each of {} waves", p.tileM, p.wavesM);
  require(p.tileN % (16 * p.wavesN) == 0,
          "tile_n = {} is not a multiple of 16 for each of {} waves", p.tileN, p.wavesN);
  const int sums = p.tileM * p.tileN / k.threads();
  require(sums < k.target().registers,
          "each thread would hold {} sums in {} registers; use a smaller tile or more waves", sums,
          k.target().registers);
  require(p.tileK % step == 0, "tile_k = {} is not a multiple of {}", p.tileK, step);
  require(p.stages >= 2, "stages = {}, but the pipeline needs at least 2", p.stages);
  const int steps = p.tileK / step;  // in a tile
  const int trip = steps * p.stages; // steps in one trip of the loop

  const Dist dA = mma.a({p.tileM, step}), dW = mma.b({p.tileN, step});
  const SharedLayout layout = k.target().sharedLayout(a.values.type(), {p.tileM, p.tileK}, dA);
  const std::vector<View> sA = k.stages("sA", p.stages, a.values.type(), layout);
  Var x = zeros(dA, a.values.type());
  std::vector<Var> y = ring(trip, dW, w.values.type());
  std::vector<ScaleRing> scales;
  if (a.scales) {
    scales.emplace_back(a, mma.scaleA({p.tileM, p.tileK}), p.stages);
    scales.emplace_back(w, mma.scaleB({p.tileN, p.tileK}), p.stages);
  }

  // What moves while step i of the trip that starts at tile t multiplies. Past K it all reads zero.
  auto fetch = [&](const Value &t, int i) {
    if (const int next = i + 1; next >= 0)
      x = load(sA[next / steps % p.stages].tile({p.tileM, step}, {0, next % steps}), dA);
    if (const int tile = (i + trip + 1) / steps - 1; (i + 1) % steps == 0 && tile >= 0)
      copyAsync(sA[tile % p.stages], a.values.tile({p.tileM, p.tileK}, {a.rowTile, t + tile}),
                {p.copy});
    if (const int tile = (i + trip) / steps - 1; i % steps == 0 && tile >= 0)
      for (ScaleRing &side : scales)
        side.fetch(t, tile);
    if (const int far = i + trip - 1; far >= 0) {
      const View tile = w.values.tile({p.tileN, p.tileK}, {w.rowTile, t + far / steps});
      y[far % trip] = load(tile.tile({p.tileN, step}, {0, far % steps}), dW);
    }
  };
  // One barrier a tile: after it the next stage is visible, and nobody still reads the current one.
  auto needsNextStage = [&](int i) { return i + 2 >= 0 && (i + 2) % steps == 0; };
  auto waitForNextStage = [&](int i) { wait({sA[(i + 2) / steps % p.stages]}); };

  for (int i = -trip; i < 0; ++i) {
    fetch(begin, i);
    if (needsNextStage(i)) {
      waitForNextStage(i);
      barrier();
    }
  }
  Var sum = zeros(mma.c({p.tileM, p.tileN}), mma.atom().c);
  for (Value t : loop(begin, end, p.stages)) {
    for (int i = 0; i < trip; ++i) {
      schedule({.percent = 75}, [&] {
        const Value left = x;
        const Value right = w.isPacked ? timesSixteen(y[i]) : cast(mma.atom().b, y[i]);
        auto scale = [&](int side) { return scales[side].part(i / steps, i % steps, steps); };
        fetch(t, i);
        sum = a.scales ? mma(scaled(left, scale(0)), scaled(right, scale(1)), sum)
                       : mma(left, right, sum);
        if (needsNextStage(i))
          waitForNextStage(i);
      });
      if (needsNextStage(i))
        barrier();
    }
  }
  wait(sA);
  return w.isPacked ? sum >> 4 : sum.get();
}

View shuffledWeights(const View &weights) {
  // int4 is shuffled as int8 and then packed.
  const int run = weights.type() == i4 ? 16 : 128 / bitWidth(weights.type());
  return weights.inBlocks(Layout({16, run}, {run, 1}));
}

View shuffledScales(const Target &target, const View &scales) {
  if (mxLayoutFor(target.name) == MxLayout::Gfx950)
    return scales.inBlocks(Layout({{16, 2}, {4, 2}}, {{4, 1}, {64, 2}}));
  return scales.inBlocks(Layout({32, 4}, {4, 1}));
}

} // namespace flyc
