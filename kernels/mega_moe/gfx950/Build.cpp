// A call's kernels in order, and the first two of them.
#include "common/MxTile.h"
#include "mega_moe/Targets.h"
#include "mega_moe/gfx950/Kernels.h"
#include "mega_moe/gfx950/Signals.h"

namespace flyc::mega_moe::gfx950 {

void build(Kernel &k, const MegaMoeConfig &chosen) {
  const Layer layer = declareLayer(k, chosen, regions(chosen));
  if (!chosen.prequantized)
    quantizeTokens(k, layer);
  stage1(k, layer);
  gemm2(k, layer);
  const Value workgroups = startCombine(k, layer);
  meetPeers(layer);
  sumResults(layer, workgroups);
}

void quantizeTokens(Kernel &k, const Layer &layer) {
  const Shape tile{8, tileK}, scaleTile{tile[0], tile[1] / mxBlockSize};
  k.grid({ceilDiv(layer.tokens, tile[0]), layer.config.hidden / tile[1]},
         {.waves = 4, .name = "mega_moe_quantize"});
  const Operands place{blockId(0), blockId(1)};
  const Value x = load(layer.x.tile(tile, place), k.blocked(tile, {.vector = 8}));
  const MxTile q = quantizeMxTile(cast(f32, x), layer.config.activations(), tokenRounding);
  store(layer.slots.local("x").tile(tile, place), q.values);
  store(layer.slots.local("x_scales").tile(scaleTile, place), q.scales);
}

void stage1(Kernel &k, const Layer &layer) {
  const MegaMoeConfig &p = layer.config;
  k.grid({p.computeUnits * p.gridMult}, {.waves = stage1Waves(p), .name = "mega_moe_stage1"});
  const Value call = load(layer.slots.local("calls", /*readOnly=*/true), {0}) + 1;

  const View drawn = k.shared("ticket", i32, Layout::rowMajor({1}));
  when(threadId() == 0,
       [&] { store(drawn, {0}, atomicAdd(layer.slots.local("tickets"), {0}, 1)); });
  barrier();
  const Value ticket = load(drawn, {0});

  when(ticket == 0, [&] { plan(k, layer, call); });
  when((ticket > 0) & (ticket <= p.numDispatchCu), [&] { send(k, layer, call, ticket - 1); });
  multiply(k, layer, call);
}

} // namespace flyc::mega_moe::gfx950
