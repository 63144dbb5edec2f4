// The two products. Their number of rows is known only on the device, so a fixed grid takes the
// tiles in turn.
#include "moe/Experts.h"

#include "common/MxTile.h"
#include "mega_moe/Targets.h"
#include "mega_moe/gfx1250/Stages.h"

namespace flyc::mega_moe::gfx1250 {
namespace {

constexpr int waves = 4;
constexpr int blocksPerUnit = 2;

GemmTiling tilingOf(int tileM, int tileN, int K) {
  const bool isTall = tileM == tallestTile;
  return {.tileM = tileM,
          .tileN = tileN,
          .tileK = isTall || K % 512 != 0 ? 128 : 256,
          .wavesM = 1,
          .wavesN = waves,
          .stages = isTall && K % 384 == 0 ? 3 : 2};
}

struct Tile {
  Value row;
  Value column;
  Value expert;
};

/// Starts a kernel that runs `body` for each tile that has rows.
void forEachTile(Kernel &k, const Layer &layer, const std::string &name, int tileM, int columns,
                 const std::function<void(const Tile &)> &body) {
  const MegaMoeConfig &p = layer.config;
  const int mostRowTiles = rowCapacity(p) / tileM;
  const int blocks = static_cast<int>(
      std::min<int64_t>(int64_t{mostRowTiles} * columns, blocksPerUnit * p.computeUnits));
  k.grid({blocks}, {.waves = waves, .name = name});

  const Value rows = load(layer.slots.local("num_valid", true), {0});
  for (const Value &tile :
       loop(blockId(0), clamp(rows / tileM, 0, mostRowTiles) * columns, blocks)) {
    const Value row = tile / columns;
    const Value expert =
        load(layer.slots.local("sorted_expert_ids", true), {row / (p.tileM / tileM)});
    body({row, tile % columns, expert});
    barrier();
  }
}

Factor rowsOf(const Kernel &k, const Slots &slots, const char *values, const char *scales,
              const Tile &tile) {
  return {slots.local(values, true), shuffledScales(k.target(), slots.local(scales, true)),
          tile.row};
}

/// Each wave sends its share of the rows, with a store by the tensor data mover for each.
void scatter(const Layer &layer, const View &staged, const Tile &tile) {
  const MegaMoeConfig &p = layer.config;
  const int share = p.downTileM / waves, routes = p.maxTokens * p.topk;
  // The lanes look up all the addresses at once, so that the loop waits for no load.
  const Value first = waveId() * share;
  const Value place =
      load(layer.slots.local("ep_rowmap", true), {tile.row * p.downTileM + first + laneId()});
  const View returned = layer.slots.peer("comb_inp", max(place, 0) / routes);
  const Value address =
      returned[max(place, 0) % routes].tile({p.downTileN}, {tile.column}).address();
  forEachLaneWhere((laneId() < share) & (place >= 0), [&](const Value &lane) {
    const View row = viewAt(shuffle(address, lane), bf16, {p.downTileN}, {.alignment = 16});
    copyAsync(row, staged[first + lane], {.path = CopyPath::Dma, .perWave = true});
  });
  wait({staged});
}

} // namespace

void gateAndUp(Kernel &k, const Layer &layer) {
  const MegaMoeConfig &p = layer.config;
  const Slots &slots = layer.slots;
  const int columns = 2 * p.intermediate / p.tileN;
  forEachTile(k, layer, "mega_moe_gemm1", p.tileM, columns, [&](const Tile &tile) {
    const ExpertWeights w1(k.target(), WeightLayout::Interleaved, layer.w1, layer.scaleW1);
    const GateUp sums =
        multiplyGateUp(k, tilingOf(p.tileM, p.tileN, p.hidden),
                       rowsOf(k, slots, "rows", "row_scales", tile), w1, tile.expert, tile.column);
    const MxTile h = quantizeMxTile(swiglu(sums, layer.clampLimit), f8e4m3, hiddenRounding(p.type));
    auto put = [&](const View &view, const Value &part) {
      store(view.tile(part.dist().shape(), {tile.row, tile.column}), part);
    };
    put(slots.local("hidden"), h.values);
    put(shuffledScales(k.target(), slots.local("hidden_scales")), h.scales);
  });
}

void downAndScatter(Kernel &k, const Layer &layer) {
  const MegaMoeConfig &p = layer.config;
  const Slots &slots = layer.slots;
  const int height = p.downTileM, width = p.downTileN;
  forEachTile(k, layer, "mega_moe_gemm2", height, p.hidden / width, [&](const Tile &tile) {
    const ExpertWeights w2(k.target(), WeightLayout::Shuffled, layer.w2, layer.scaleW2);
    const Value sums = multiplyExpert(k, tilingOf(height, width, p.intermediate),
                                      rowsOf(k, slots, "hidden", "hidden_scales", tile), w2,
                                      tile.expert, tile.column);
    const View weights = viewAt(slots.local("sorted_weights").address(), f32, {rowCapacity(p), 1});
    const Value weight = load(weights.tile({height, 1}, {tile.row, 0}), sums.dist().reduced(1));

    constexpr int padding = 8; // spares the writes their bank conflicts
    const View staged = k.shared("staged", bf16, Layout({height, width}, {width + padding, 1}));
    store(staged, cast(bf16, sums * weight));
    barrier();
    scatter(layer, staged, tile);
  });
}

} // namespace flyc::mega_moe::gfx1250
