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

/// One W: the steps of it that are in flight, and its sums.
struct Weights {
  const Factor &factor;
  std::vector<Var> steps;
  std::optional<ScaleRing> scales;
  Var sum;
  /// Empty if it goes straight to registers.
  std::vector<View> stages;
};

/// W needs no shared memory if each lane can load its own part of a step in wide accesses.
bool loadsWell(const TiledMma &mma) { return mma.atom().form != MmaAtom::Form::MmaSync; }

void checkTiling(Kernel &k, const GemmTiling &p, int factors, int step) {
  require(p.tileM % (16 * p.wavesM) == 0,
          "tile_m = {} is not a multiple of 16 for each of {} waves", p.tileM, p.wavesM);
  require(p.tileN % (16 * factors * p.wavesN) == 0,
          "tile_n = {} is not a multiple of {} for each of {} waves", p.tileN, 16 * factors,
          p.wavesN);
  const int sums = p.tileM * p.tileN / k.threads();
  require(sums < k.target().registers,
          "each thread would hold {} sums in {} registers; use a smaller tile or more waves", sums,
          k.target().registers);
  require(p.tileK % step == 0, "tile_k = {} is not a multiple of {}", p.tileK, step);
  require(p.stages >= 2, "stages = {}, but the pipeline needs at least 2", p.stages);
}

} // namespace

std::vector<Value> multiplyTiles(Kernel &k, const GemmTiling &p, const Factor &a,
                                 const std::vector<Factor> &w, const Value &begin,
                                 const Value &end) {
  const DType typeA = a.values.type(), typeW = w.front().values.type();
  const TiledMma mma = chooseMma(k.target(), p, typeA, typeW);
  const int step = mma.step(), factors = static_cast<int>(w.size());
  checkTiling(k, p, factors, step);
  const int tileN = p.tileN / factors;
  const int steps = p.tileK / step;  // in a tile
  const int trip = steps * p.stages; // steps in one trip of the loop

  const Dist dA = mma.a({p.tileM, step}), dW = mma.b({tileN, step});
  const SharedLayout layout = k.target().sharedLayout(typeA, {p.tileM, p.tileK}, dA);
  const std::vector<View> sA = k.stages("sA", p.stages, typeA, layout);
  const View rows = a.rowList ? a.values.gathered(*a.rowList) : a.values;
  const Value rowTile = a.rowList ? constant(i32, 0) : a.rowTile;
  Var x = zeros(dA, typeA);
  std::optional<ScaleRing> scalesA;
  if (a.scales)
    scalesA.emplace(a, mma.scaleA({p.tileM, p.tileK}), p.stages);
  std::vector<Weights> all;
  all.reserve(factors);
  for (const Factor &factor : w) {
    all.push_back(
        {factor, ring(trip, dW, typeW), {}, zeros(mma.c({p.tileM, tileN}), mma.atom().c)});
    if (a.scales)
      all.back().scales.emplace(factor, mma.scaleB({tileN, p.tileK}), p.stages);
    if (!loadsWell(mma))
      all.back().stages = k.stages("sW" + std::to_string(all.size()) + "_", p.stages, typeW,
                                   k.target().sharedLayout(typeW, {tileN, p.tileK}, dW));
  }

  // What moves while step i of the trip that starts at tile t multiplies. Past K it all reads zero.
  auto fetch = [&](const Value &t, int i) {
    const int next = i + 1;
    auto throughShared = [&](Var &to, const Dist &dist, const std::vector<View> &stages,
                             const View &from, const Value &row) {
      if (next >= 0)
        to = load(stages[next / steps % p.stages].tile(dist.shape(), {0, next % steps}), dist);
      if (const int tile = (next + trip) / steps - 1; next % steps == 0 && tile >= 0)
        copyAsync(stages[tile % p.stages], from.tile({dist.shape()[0], p.tileK}, {row, t + tile}),
                  {p.copy});
    };
    throughShared(x, dA, sA, rows, rowTile);
    if (const int tile = (i + trip) / steps - 1; scalesA && i % steps == 0 && tile >= 0) {
      scalesA->fetch(t, tile);
      for (Weights &each : all)
        each.scales->fetch(t, tile);
    }
    for (Weights &each : all) {
      const Factor &factor = each.factor;
      if (!each.stages.empty()) {
        throughShared(each.steps[(next + trip) % trip], dW, each.stages, factor.values,
                      factor.rowTile);
      } else if (const int far = i + trip - 1; far >= 0) {
        const View tile = factor.values.tile({tileN, p.tileK}, {factor.rowTile, t + far / steps});
        each.steps[far % trip] =
            load(tile.tile({tileN, step}, {0, far % steps}), dW, factor.access);
      }
    }
  };
  auto multiply = [&](const Value &left, Weights &each, int i) {
    const Var &held = each.steps[i];
    const Value right = each.factor.isPacked ? timesSixteen(held) : cast(mma.atom().b, held);
    auto scale = [&](const ScaleRing &side) { return side.part(i / steps, i % steps, steps); };
    each.sum =
        scalesA ? mma(scaled(left, scale(*scalesA)), scaled(right, scale(*each.scales)), each.sum)
                : mma(left, right, each.sum);
  };
  // One barrier a tile: after it the next stage is visible, and nobody still reads the current one.
  auto needsNextStage = [&](int i) { return i + 2 >= 0 && (i + 2) % steps == 0; };
  auto waitForNextStage = [&](int i) {
    const int stage = (i + 2) / steps % p.stages;
    std::vector<View> copies{sA[stage]};
    for (const Weights &each : all)
      if (!each.stages.empty())
        copies.push_back(each.stages[stage]);
    wait(copies);
  };

  for (int i = -trip; i < 0; ++i) {
    fetch(begin, i);
    if (needsNextStage(i)) {
      waitForNextStage(i);
      barrier();
    }
  }
  for (Value t : loop(begin, end, p.stages)) {
    for (int i = 0; i < trip; ++i) {
      schedule({.percent = 75}, [&] {
        const Value left = x;
        fetch(t, i);
        for (Weights &each : all)
          multiply(left, each, i);
        if (needsNextStage(i))
          waitForNextStage(i);
      });
      if (needsNextStage(i))
        barrier();
    }
  }
  wait(sA);
  for (const Weights &each : all)
    if (!each.stages.empty())
      wait(each.stages);
  std::vector<Value> sums;
  sums.reserve(factors);
  for (const Weights &each : all)
    sums.push_back(each.factor.isPacked ? each.sum >> 4 : each.sum.get());
  return sums;
}

Value multiplyTiles(Kernel &k, const GemmTiling &tiling, const Factor &a, const Factor &w,
                    const Value &begin, const Value &end) {
  return multiplyTiles(k, tiling, a, std::vector{w}, begin, end).front();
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
