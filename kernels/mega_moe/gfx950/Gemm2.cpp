// GEMM2, whose ending weights each row and writes it to its slot on the token's own rank.
#include "common/MxTile.h"
#include "flyc/AMD.h"
#include "mega_moe/gfx950/Kernels.h"
#include "moe/Experts.h"

namespace flyc::mega_moe::gfx950 {
namespace {

/// Counts the call, and clears what stage 1 counts up. No other workgroup of GEMM2 looks at these.
void prepareNextCall(Kernel &k, const Layer &layer) {
  const MegaMoeConfig &p = layer.config;
  const Slots &slots = layer.slots;
  when(threadId() == 0, [&] {
    store(slots.local("calls"), {0}, load(slots.local("calls"), {0}) + 1);
    for (const char *counter : hasFixedSlots(p)
                                   ? std::vector{"tickets", "sent"}
                                   : std::vector{"tickets", "counted", "summed", "grouped"})
      store(slots.local(counter), {0}, 0);
  });
  store(slots.local("queues"), {threadId(), 0}, 0);
  if (!hasFixedSlots(p))
    forEachIndex(k, p.experts, [&](const Value &e) { store(slots.local("histogram"), {e}, 0); });
}

/// Sends tile `column` of some rows to their slots in `region`. A matrix instruction leaves a lane
/// four columns, so the tile first passes through shared memory, to cross in whole cache lines.
class Scatter {
public:
  /// Starts fetching where the rows came from, which then arrives while the tile is computed.
  Scatter(Kernel &k, const char *region, const View &sources, const Shape &shape, DType type)
      : region(region), run(static_cast<int>(std::min<int64_t>(128 / bitWidth(type), shape[1]))),
        dist(k.blocked(shape, {.vector = run})),
        words(load(sources.tile({shape[0], 1}, {0, 0}), dist.reduced(1))),
        // Sixteen lanes write down a column, so the rows are padded to start in other banks.
        staged(k.shared(region, type, Layout({shape[0], shape[1]}, {paddedRow(shape[1]), 1}))) {}

  /// Fetches the peers' addresses. A wait for one among the stores would also wait for the stores
  /// before it, which cross to the peers, so another load's wait must follow this.
  void locate(const Layer &layer) {
    const MegaMoeConfig &p = layer.config;
    const Value sources = (words + zeros(dist, u32)).registers();
    for (int i = 0; i < dist.registerCount(); i += run) {
      const Value token = cast(i32, sources[i] & ((1 << sourceSlotShift) - 1));
      destinations.push_back(
          {layer.slots.peer(region, token / p.maxTokens),
           token % p.maxTokens * p.topk + cast(i32, sources[i] >> sourceSlotShift)});
    }
  }

  /// Every wave stages its part, and after a barrier sends another.
  void stage(const Value &tile) const { store(staged, tile); }

  void send(const Value &column, const Value &rows) const {
    const Value values = load(staged, dist).registers();
    const Value row = iota(dist, 0).registers(), offset = iota(dist, 1).registers();
    // A tile with fewer runs than there are threads is held several times over.
    const Value isFirstCopy = threadId() < dist.shape()[0] * dist.shape()[1] / run;
    for (int i = 0; i < dist.registerCount(); i += run) {
      const Destination &to = destinations[i / run];
      when(isFirstCopy & (row[i] < rows), [&] {
        store(to.region, {to.slot, column * dist.shape()[1] + offset[i]}, values.elements(i, run));
      });
    }
  }

private:
  struct Destination {
    View region;
    Value slot;
  };

  int64_t paddedRow(int64_t columns) const { return columns > run ? columns + run : columns; }

  const char *region;
  int run;
  Dist dist;
  Value words;
  View staged;
  /// One for each of a thread's runs.
  std::vector<Destination> destinations;
};

/// `part` counts tiles of GEMM2's height, of which there are one or more to each of GEMM1's.
void returnTile(Kernel &k, const Layer &layer, const Value &part, const Value &column) {
  const MegaMoeConfig &p = layer.config;
  auto planned = [&](const char *table, const Value &index) {
    return load(layer.slots.local(table, /*readOnly=*/true), {index});
  };
  const int parts = p.tileM / p.downTileM;
  const Value tile = part / parts, skipped = part % parts * p.downTileM;
  const Value rows = planned("tile_rows", tile) - skipped;
  when(rows > 0, [&] {
    const Value firstRow = planned("tile_places", tile) * p.tileM + skipped;
    auto labels = [&](const char *region) {
      return layer.slots.local(region).window({p.downTileM, 1}, {firstRow, 0});
    };
    const Shape shape{p.downTileM, p.downTileN};
    Scatter scatter(k, "results", labels("row_sources"), shape, returnsFp8(p) ? f8e4m3 : bf16);
    std::optional<Scatter> scatterScales;
    if (returnsFp8(p))
      scatterScales.emplace(k, "result_scales", labels("row_sources"),
                            Shape{shape[0], shape[1] / mxBlockSize}, e8m0);

    // In bands of 32 rows, the taller tile leaves registers for a second workgroup.
    const Factor hidden{.values = layer.slots.local("hidden"),
                        .scales = shuffledScales(k.target(), layer.slots.local("hidden_scales")),
                        .rowTile = part,
                        .bands = p.downTileM / 32};
    ExpertWeights w2(k.target(), WeightLayout::Shuffled, layer.w2, layer.scaleW2);
    w2.access.streaming = p.streamW2 == Switch::On;
    const GemmTiling tiling{p.downTileM, p.downTileN, tileK, 1, k.waves(), stages};
    const Value sums = multiplyExpert(k, tiling, hidden, w2, planned("tile_experts", tile), column);
    scatter.locate(layer);
    if (scatterScales)
      scatterScales->locate(layer);
    amd::schedBarrier();
    const Value weighted = sums * load(labels("row_weights"), sums.dist().reduced(1));

    if (scatterScales) {
      const MxTile q = quantizeMxTile(weighted, f8e4m3);
      scatter.stage(q.values);
      scatterScales->stage(q.scales);
    } else {
      scatter.stage(cast(bf16, weighted));
    }
    // The next product needs this too, and its own barriers come before the next staging.
    barrier();
    scatter.send(column, rows);
    if (scatterScales)
      scatterScales->send(column, rows);
  });
}

} // namespace

void gemm2(Kernel &k, const Layer &layer) {
  const MegaMoeConfig &p = layer.config;
  k.grid({p.hidden / p.downTileN, p.persistCu}, {.waves = 4, .name = "mega_moe_gemm2"});
  when((blockId(0) == 0) & (blockId(1) == 0), [&] { prepareNextCall(k, layer); });
  const Value tiles = load(layer.slots.local("tile_count", /*readOnly=*/true), {0});
  for (Value part : loop(blockId(1), tiles * (p.tileM / p.downTileM), p.persistCu))
    returnTile(k, layer, part, blockId(0));
}

} // namespace flyc::mega_moe::gfx950
