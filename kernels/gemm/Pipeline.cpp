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

  Value part(int tile, const Shape &parts, const Shape &index) const {
    return slots[tile].get().tile({dist.shape()[0] / parts[0], dist.shape()[1] / parts[1]}, index);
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
  /// One for each band of A.
  std::vector<Var> sums;
  /// Empty if it goes straight to registers.
  std::vector<View> stages;
};

Value joinBands(const std::vector<Var> &bands, const Dist &whole) {
  if (bands.size() == 1)
    return bands.front();
  Operands registers;
  for (const Var &band : bands)
    registers.emplace_back(band.get().registers());
  return fromRegisters(whole, concat(registers));
}

/// W needs no shared memory if each lane can load its own part of a step in wide accesses.
bool loadsWell(const TiledMma &mma) { return mma.atom().form != MmaAtom::Form::MmaSync; }

/// Shuffled weights keep their blocks, since a copy that scatters each of them runs at half speed.
/// A block's rows lie in different banks as they are.
SharedLayout stageLayout(const Target &target, const Factor &w, const Shape &tile,
                         const Dist &reader) {
  if (!w.isShuffled)
    return target.sharedLayout(w.values.type(), tile, reader);
  const int run = 128 / bitWidth(w.values.type());
  return Layout({{16, tile[0] / 16}, {run, tile[1] / run}}, {{run, 16 * tile[1]}, {1, 16 * run}});
}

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

  const int bands = a.bands, bandM = p.tileM / bands;
  require(bands == 1 || (p.wavesM == 1 && p.tileM % (16 * bands) == 0 && loadsWell(mma)),
          "{} rows cannot be multiplied in {} bands", p.tileM, bands);

  const Dist dA = mma.a({bandM, step}), dW = mma.b({tileN, step});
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
        {factor, ring(trip, dW, typeW), {}, ring(bands, mma.c({bandM, tileN}), mma.atom().c)});
    if (a.scales)
      all.back().scales.emplace(factor, mma.scaleB({tileN, p.tileK}), p.stages);
    if (!loadsWell(mma))
      all.back().stages = k.stages("sW" + std::to_string(all.size()) + "_", p.stages, typeW,
                                   stageLayout(k.target(), factor, {tileN, p.tileK}, dW));
  }

  // A turn is one band of one step. Past K all reads give zero.
  const int turnsInTile = steps * bands, turns = trip * bands;
  auto throughShared = [&](Var &to, const Dist &dist, const std::vector<View> &stages,
                           const View &from, const Value &row, const Value &t, int turn) {
    const int next = turn + 1;
    if (next >= 0)
      to = load(stages[next / turnsInTile % p.stages].tile(dist.shape(),
                                                           {next % bands, next / bands % steps}),
                dist);
    if (const int tile = (next + turns) / turnsInTile - 1; next % turnsInTile == 0 && tile >= 0)
      copyAsync(stages[tile % p.stages],
                from.tile({dist.shape()[0] * bands, p.tileK}, {row, t + tile}), {p.copy});
  };
  // A's copy goes out in a tile's last step. If it is the larger, that step's W waits for the next,
  // so that the two do not queue for the cache together.
  const bool yieldsToA = steps > 1 && bands == 1 &&
                         p.tileM * steps * bitWidth(typeA) > p.tileN * p.wavesM * bitWidth(typeW);
  auto stepsAskedFor = [&](int i) {
    const bool waits = yieldsToA && (i + trip + 1) % steps == 0;
    return std::max(i + trip - (waits ? 1 : 0), 0);
  };
  // What moves during a turn of the trip that starts at tile t.
  auto fetch = [&](const Value &t, int turn) {
    throughShared(x, dA, sA, rows, rowTile, t, turn);
    if (turn % bands != 0)
      return;
    const int i = turn / bands;
    if (const int tile = (i + trip) / steps - 1; scalesA && i % steps == 0 && tile >= 0) {
      scalesA->fetch(t, tile);
      for (Weights &each : all)
        each.scales->fetch(t, tile);
    }
    for (Weights &each : all) {
      const Factor &factor = each.factor;
      if (!each.stages.empty()) {
        throughShared(each.steps[(i + 1 + trip) % trip], dW, each.stages, factor.values,
                      factor.rowTile, t, turn);
        continue;
      }
      for (int far = stepsAskedFor(i - 1); far < stepsAskedFor(i); ++far) {
        const View tile = factor.values.tile({tileN, p.tileK}, {factor.rowTile, t + far / steps});
        each.steps[far % trip] =
            load(tile.tile({tileN, step}, {0, far % steps}), dW, factor.access);
      }
    }
  };
  auto multiply = [&](const Value &left, Weights &each, int turn) {
    const int i = turn / bands, band = turn % bands;
    const Var &held = each.steps[i];
    const Value right = each.factor.isPacked ? timesSixteen(held) : cast(mma.atom().b, held);
    Var &sum = each.sums[band];
    sum = scalesA
              ? mma(scaled(left, scalesA->part(i / steps, {bands, steps}, {band, i % steps})),
                    scaled(right, each.scales->part(i / steps, {1, steps}, {0, i % steps})), sum)
              : mma(left, right, sum);
  };
  // One barrier a tile: after it the next stage is visible, and nobody still reads the current one.
  auto needsNextStage = [&](int turn) { return turn + 2 >= 0 && (turn + 2) % turnsInTile == 0; };
  auto waitForNextStage = [&](int turn) {
    const int stage = (turn + 2) / turnsInTile % p.stages;
    std::vector<View> copies{sA[stage]};
    for (const Weights &each : all)
      if (!each.stages.empty())
        copies.push_back(each.stages[stage]);
    wait(copies);
  };

  for (int turn = -turns; turn < 0; ++turn) {
    fetch(begin, turn);
    if (needsNextStage(turn)) {
      waitForNextStage(turn);
      barrier();
    }
  }
  for (Value t : loop(begin, end, p.stages)) {
    for (int turn = 0; turn < turns; ++turn) {
      schedule({}, [&] {
        const Value left = x;
        fetch(t, turn);
        for (Weights &each : all)
          multiply(left, each, turn);
        if (needsNextStage(turn))
          waitForNextStage(turn);
      });
      if (needsNextStage(turn))
        barrier();
    }
  }
  wait(sA);
  for (const Weights &each : all)
    if (!each.stages.empty())
      wait(each.stages);
  std::vector<Value> sums;
  sums.reserve(factors);
  for (const Weights &each : all) {
    const Value sum = joinBands(each.sums, mma.c({p.tileM, tileN}));
    sums.push_back(each.factor.isPacked ? sum >> 4 : sum);
  }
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
