// GEMM1, which every workgroup of stage 1 ends in: takes tiles from a queue as their rows arrive.
#include "common/MxTile.h"
#include "mega_moe/Targets.h"
#include "mega_moe/gfx950/Kernels.h"
#include "mega_moe/gfx950/Signals.h"
#include "moe/Experts.h"

namespace flyc::mega_moe::gfx950 {
namespace {

/// With two waves on a SIMD, the tallest tile's sums take half of a wave's 256 registers, and its
/// weights a quarter. That leaves room for only a few rows at a time.
int bandsFor(const MegaMoeConfig &p) {
  if (p.tileM < tallestTile || stage1Waves(p) < 8)
    return 1;
  return tallestTile / 16;
}

/// Scales travel row by row, since shuffled they would cross to the peer a byte at a time. This
/// shuffles a tile's into shared memory, where a lane reads four with one dword.
View stageScales(Kernel &k, const View &scales, const Value &place, const MegaMoeConfig &p) {
  const int waves = k.waves(), groups = p.tileM / 32;
  const Shape piece{p.tileM, 32 * waves};
  const int64_t columns = paddedScales(p, piece[1]);
  // A K tile's scales lie together, so one address reaches them. Padding spares bank conflicts.
  const int64_t perTileK = 256 * groups + 64;
  const View staged =
      k.shared("row_scales", e8m0,
               Layout({{16, 2, groups}, {4, 2, columns / 8}}, {{4, 1, 256}, {64, 2, perTileK}}));
  auto dist = [&](Dist::Modes registers) {
    registers.push_back({groups, 0, 32});
    return Dist(2, registers, {{16, 0, 1}, {4, 1, 8}}, {{waves, 1, 32}});
  };
  const Dist byRows = dist({{8, 1, 1}, {2, 0, 16}});
  const Dist byDwords = dist({{2, 0, 16}, {2, 1, 4}, {4, 1, 1}});
  for (int i = 0; i < columns / piece[1]; ++i)
    store(staged.tile(piece, {0, i}),
          redistribute(load(scales.tile(piece, {place, i}), byRows), byDwords, Via::Registers));
  barrier();
  return staged;
}

void multiplyTile(Kernel &k, const Layer &layer, const Value &tile, const Value &column) {
  const MegaMoeConfig &p = layer.config;
  const Value expert = load(layer.slots.local("tile_experts"), {tile});
  const Value place = load(layer.slots.local("tile_places"), {tile});

  // Rows past the tile's true height hold whatever earlier calls left. GEMM2 drops their results.
  const Factor rows{.values = layer.slots.local("rows").tile({p.tileM, p.hidden}, {place, 0}),
                    .scales = stageScales(k, layer.slots.local("row_scales"), place, p),
                    .rowTile = constant(i32, 0),
                    .bands = bandsFor(p)};
  ExpertWeights w1(k.target(), WeightLayout::Interleaved, layer.w1, layer.scaleW1);
  w1.access.streaming = p.streamW1 == Switch::On;
  const GemmTiling tiling{p.tileM, p.tileN, tileK, 1, k.waves(), stages};
  const Value h = swiglu(multiplyGateUp(k, tiling, rows, w1, expert, column), layer.clampLimit);

  const MxTile q = quantizeMxTile(h, p.activations(), hiddenRounding(p.type));
  const View scales = shuffledScales(k.target(), layer.slots.local("hidden_scales"));
  store(layer.slots.local("hidden").tile(q.values.dist().shape(), {tile, column}), q.values);
  store(scales.tile(q.scales.dist().shape(), {tile, column}), q.scales);
}

} // namespace

void multiply(Kernel &k, const Layer &layer, const Value &call) {
  const MegaMoeConfig &p = layer.config;
  const int columns = 2 * p.intermediate / p.tileN;
  awaitRank(layer, "plan_ready", layer.rank, call);
  const Value items = load(layer.slots.local("tile_count"), {0}) * columns;

  // Queue s holds items s, s + shards, and so on. An item is handed out once its rows are there.
  const View taken = k.shared("item", i32, Layout::rowMajor({1}));
  const Value shard = blockId(0) % p.workShards;
  auto take = [&] {
    when(waveId() == 0, [&] {
      const View queues = layer.slots.local("queues");
      const Value item =
          oncePerWave([&] { return atomicAdd(queues, {shard, 0}, 1); }) * p.workShards + shard;
      store(taken, {0}, item);
      if (hasFixedSlots(p))
        return;
      when(item < items, [&] {
        const View arrived = layer.slots.local("rows_arrived");
        const Value tile = item / columns, rows = load(layer.slots.local("tile_rows"), {tile});
        awaitInWave(Scope::System,
                    [&] { return atomicLoad(arrived, {tile}, acrossRanks) == rows; });
      });
    });
    shareAwaited();
    return load(taken, {0});
  };

  Var item = constant(i32, 0);
  loopWhile(
      [&] {
        item = take();
        return item < items;
      },
      [&] { multiplyTile(k, layer, max(item, 0) / columns, max(item, 0) % columns); });
}

} // namespace flyc::mega_moe::gfx950
