// From received tokens to the rows of the first product.
#include "common/MxTile.h"
#include "common/Rounding.h"
#include "gemm/Pipeline.h"
#include "mega_moe/Targets.h"
#include "mega_moe/gfx1250/Stages.h"
#include "moe/Limits.h"
#include "moe/Sort.h"

namespace flyc::mega_moe::gfx1250 {
namespace {

void sortReceived(Kernel &k, const Layer &layer) {
  const MegaMoeConfig &p = layer.config;
  const Slots &slots = layer.slots;
  const SortConfig sort{
      .experts = p.localExperts(), .topk = p.topk, .blockRows = p.tileM, .chunks = p.sortChunks};
  sortRoutes(k, sort, [&] {
    return SortViews{.ids = slots.local("out_idx", true),
                     .weights = slots.local("out_wts", true),
                     .tokens =
                         clamp(load(slots.local("total_recv", true), {0}), 0, receiveSlots(p)),
                     .firstExpert = layer.rank * p.localExperts(),
                     .sortedIds = slots.local("sorted_ids"),
                     .sortedWeights = slots.local("sorted_weights"),
                     .blockExperts = slots.local("sorted_expert_ids"),
                     .numValid = slots.local("num_valid"),
                     .chunkCounts = slots.local("chunk_counts")};
  });
}

/// A wave takes a row. Padding rows become zeros.
void quantizeRows(Kernel &k, const Layer &layer) {
  constexpr int waves = 8, run = 16, width = run * lanes, blocksPerUnit = 4;
  const MegaMoeConfig &p = layer.config;
  const Slots &slots = layer.slots;
  const int mostTiles = rowCapacity(p) / waves;
  const int blocks = std::min(mostTiles, blocksPerUnit * p.computeUnits);
  k.grid({blocks}, {.waves = waves, .name = "mega_moe_quantize"});
  const Dist dist = k.blocked({waves, width}, {.vector = run});

  const Value rows = load(slots.local("num_valid", true), {0});
  for (const Value &tile : loop(blockId(0), clamp(rows / waves, 0, mostTiles), blocks)) {
    const Value row = tile * waves + waveId();
    const Value route = load(slots.local("sorted_ids", true), {row});
    const Value s = route >> tokenBits, isPadding = s >= p.topk;
    const Value slot = select(isPadding, -1, route & ((1 << tokenBits) - 1));
    const Value source = load(slots.local("recv_to_src_token", true), {slot});
    when(laneId() == 0, [&] {
      store(slots.local("ep_rowmap"), {row}, select(isPadding, -1, source * p.topk + s));
    });

    const View received = slots.local("disp_out")[slot];
    const View values = slots.local("rows");
    const View scales = shuffledScales(k.target(), slots.local("row_scales"));
    for (const Value &piece : loop(0, divideUp(p.hidden, width))) {
      const Value x = fromRegisters(dist, load(received, {piece * width + laneId() * run}, run));
      const MxTile q = quantizeMxTile(cast(f32, x), f8e4m3, tokenRounding);
      store(values.tile(dist.shape(), {tile, piece}), q.values);
      store(scales.tile(q.scales.dist().shape(), {tile, piece}), q.scales);
    }
  }
}

} // namespace

void prepareRows(Kernel &k, const Layer &layer) {
  sortReceived(k, layer);
  quantizeRows(k, layer);
}

} // namespace flyc::mega_moe::gfx1250
