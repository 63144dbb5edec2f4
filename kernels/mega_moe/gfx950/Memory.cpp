// What the kernels keep where. Protocol.h says how it is used.
#include "mega_moe/Targets.h"
#include "mega_moe/gfx950/Protocol.h"

namespace flyc::mega_moe::gfx950 {

Regions regions(const MegaMoeConfig &p) {
  constexpr int64_t block = MmaAtom::scaleBlock, shortestTile = 32, cacheLine = 16;
  const int64_t P = p.ranks, T = p.maxTokens, H = p.hidden, I = p.intermediate, E = p.experts;
  const int64_t routes = T * p.topk, rows = receivedRows(p), tiles = tiledRows(p) / shortestTile;
  Regions all;

  // A row for each route that comes to this rank, in the order of the experts.
  all.symmetric
      .add("rows", p.activations(), {rows, H})
      // Padded, they cross in whole cache lines, and GEMM1 needs no test of where they end.
      .add("row_scales", e8m0, {rows, paddedScales(p, 256)})
      .add("row_weights", f32, {rows, 1})
      .add("row_sources", u32, {rows, 1});
  // A flag from each rank.
  all.symmetric.add("counts_ready", i32, {P}).add("plan_ready", i32, {P}).add("done", i32, {P});
  // The calls that have reached GEMM2. No peer reads it, but it must last as long as the flags that
  // are compared with it: a new instance that counted from 0 would take old flags for new ones.
  all.symmetric.add("calls", i32, {1});
  // A slot for each of this rank's own routes.
  all.symmetric.add("results", returnsFp8(p) ? f8e4m3 : bf16, {routes, H});
  if (returnsFp8(p))
    all.symmetric.add("result_scales", e8m0, {routes, H / block});

  all.local.add("x", p.activations(), {T, H})
      .add("x_scales", e8m0, {T, H / block})
      .add("is_sent", i32, {routes})
      .add("hidden", p.activations(), {tiledRows(p), I})
      .add("hidden_scales", e8m0, {tiledRows(p), I / block})
      // The planner's list of tiles: each one's expert, its place in `rows`, and its true height.
      .add("tile_count", i32, {1})
      .add("tile_experts", i32, {tiles})
      .add("tile_places", i32, {tiles})
      .add("tile_rows", i32, {tiles})
      // The last call that the peers have been told of.
      .add("announced", i32, {1})
      .add("tickets", i32, {1})
      .add("queues", i32, {mostShards, cacheLine});

  if (hasFixedSlots(p)) {
    all.symmetric.add("claimed", i32, {p.localExperts()});
    all.local.add("sent", i32, {1});
    return all;
  }
  all.symmetric
      // What each rank will send to each of this rank's experts.
      .add("counts", i32, {P, p.localExperts()})
      // From each owner: where this rank's rows go, by expert, and log2 of the tiles' height.
      .add("first_rows", i32, {P, p.localExperts()})
      .add("tile_shifts", i32, {P})
      .add("rows_arrived", i32, {tiles});
  all.local.add("histogram", i32, {E})
      .add("cursors", i32, {E})
      // This rank's routes by expert, and where each expert's begin.
      .add("routes", i32, {routes})
      .add("route_starts", i32, {E + 1})
      // How many workgroups have finished each step.
      .add("counted", i32, {1})
      .add("summed", i32, {1})
      .add("grouped", i32, {1});
  return all;
}

} // namespace flyc::mega_moe::gfx950
