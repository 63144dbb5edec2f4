// The planner: tells the owners what this rank will send, and lays out what it will receive.
#include "mega_moe/gfx950/Kernels.h"
#include "mega_moe/gfx950/Signals.h"

#include <bit>

namespace flyc::mega_moe::gfx950 {
namespace {

/// `body(route, id)` for a workgroup's share of the routes, numbered `token * topk + slot`.
void forEachRoute(Kernel &k, const Layer &layer, const Operand &worker, int workers,
                  const std::function<void(const Value &, const Value &)> &body) {
  const Value routes = layer.tokens * layer.config.topk;
  const View ids = layer.ids.reshaped({routes});
  for (Value first : loop(constant(i32, k.threads()) * worker, routes, workers * k.threads())) {
    const Value route = first + threadId();
    when(route < routes, [&] { body(route, load(ids, {route})); });
  }
}

/// The sum of `value` over the lanes before this one.
Value sumOfEarlierLanes(const Value &value) {
  Var sum = value;
  for (int distance = 1; distance < lanes; distance *= 2)
    sum += select(laneId() >= distance, shuffle(sum, max(laneId() - distance, 0)), 0);
  return sum - value;
}

/// In one wave: turns the counts into where each expert's routes start.
void sumCounts(const Layer &layer, const View &counts, const View &cursors) {
  const int experts = layer.config.experts;
  const View starts = layer.slots.local("route_starts");
  Var total = constant(i32, 0);
  for (Value first : loop(0, experts, lanes)) {
    const Value expert = first + laneId();
    const Value count = select(expert < experts, load(counts, {min(expert, experts - 1)}), 0);
    const Value start = total + sumOfEarlierLanes(count);
    when(expert < experts, [&] {
      store(starts, {expert}, start);
      store(cursors, {expert}, start);
    });
    total += waveSum(count);
  }
  store(starts, {experts}, total);
}

/// Counts this rank's routes for their owners, and has them grouped for its senders.
void announceRoutes(Kernel &k, const Layer &layer, const Value &call) {
  const MegaMoeConfig &p = layer.config;
  const View counts = k.shared("counts", i32, Layout::rowMajor({p.experts}));
  if (p.externalCounting == Switch::On) {
    awaitArrivals(layer, "counted", p.numDispatchCu);
    const View histogram = layer.slots.local("histogram");
    forEachIndex(k, p.experts, [&](const Value &e) { store(counts, {e}, load(histogram, {e})); });
  } else {
    forEachIndex(k, p.experts, [&](const Value &e) { store(counts, {e}, 0); });
    barrier();
    countRoutes(k, layer, counts, 0, 1);
  }
  barrier();
  forEachIndex(k, p.experts, [&](const Value &e) {
    store(layer.slots.peer("counts", e / p.localExperts()), {layer.rank, e % p.localExperts()},
          load(counts, {e}));
  });
  tellEveryRank(layer, "counts_ready", call);

  // This much is hidden behind the wait for the other ranks' counts.
  if (p.externalGrouping == Switch::On) {
    when(waveId() == 0, [&] { sumCounts(layer, counts, layer.slots.local("cursors")); });
    arrive(layer, "summed");
  } else {
    when(waveId() == 0, [&] { sumCounts(layer, counts, counts); });
    barrier();
    groupRoutes(k, layer, counts, 0, 1);
    arrive(layer, "grouped");
  }
}

/// Each lane lists the tiles that cover its expert's rows, which begin at tile `place` of "rows".
void listTiles(const Layer &layer, const Value &expert, const Value &rows, const Value &firstTile,
               const Value &place) {
  const MegaMoeConfig &p = layer.config;
  for (Value i : loop(0, uniform(waveMax(ceilDiv(rows, p.tileM))))) {
    when(i * p.tileM < rows, [&] {
      const Value tile = firstTile + i;
      store(layer.slots.local("tile_experts"), {tile}, expert);
      store(layer.slots.local("tile_places"), {tile}, place + i);
      store(layer.slots.local("tile_rows"), {tile}, min(rows - i * p.tileM, p.tileM));
      if (!hasFixedSlots(p))
        store(layer.slots.local("rows_arrived"), {tile}, 0);
    });
  }
}

/// In one wave, with a lane for each expert. Rows go by expert and then by source rank, and each
/// expert starts a new tile.
void layOutRows(const Layer &layer) {
  const MegaMoeConfig &p = layer.config;
  Var tiles = constant(i32, 0);
  for (Value first : loop(0, p.localExperts(), lanes)) {
    const Value expert = first + laneId(); // Past the last, loads give no rows.
    Var rows = constant(i32, 0);
    std::vector<Value> rowsBeforeSource;
    if (hasFixedSlots(p)) {
      rows = atomicSwap(layer.slots.local("claimed"), {expert}, 0, acrossRanks);
    } else {
      const View counts = layer.slots.local("counts");
      for (int source = 0; source < p.ranks; ++source) {
        rowsBeforeSource.push_back(rows);
        rows += load(counts, {source, expert});
      }
    }
    const Value ownTiles = ceilDiv(rows, p.tileM);
    const Value firstTile = tiles + sumOfEarlierLanes(ownTiles);
    tiles += waveSum(ownTiles);

    for (int source = 0; source < std::ssize(rowsBeforeSource); ++source)
      store(layer.slots.peer("first_rows", source), {layer.rank, expert},
            firstTile * p.tileM + rowsBeforeSource[source]);
    listTiles(layer, expert, rows, firstTile,
              hasFixedSlots(p) ? expert * (slotsPerExpert(p) / p.tileM) : firstTile);
  }
  store(layer.slots.local("tile_count"), {0}, tiles);
  // The other ranks may be in other buckets, and so do not know the height of this one's tiles.
  if (!hasFixedSlots(p))
    when(laneId() < p.ranks, [&] {
      store(layer.slots.peer("tile_shifts", laneId()), {layer.rank},
            std::countr_zero<unsigned>(p.tileM));
    });
}

} // namespace

void countRoutes(Kernel &k, const Layer &layer, const View &histogram, const Operand &worker,
                 int workers) {
  forEachRoute(k, layer, worker, workers, [&](const Value &, const Value &id) {
    when(isExpert(layer.config, id), [&] { atomicAdd(histogram, {id}, 1); });
  });
}

void groupRoutes(Kernel &k, const Layer &layer, const View &cursors, const Operand &worker,
                 int workers) {
  const View routes = layer.slots.local("routes"), isSent = layer.slots.local("is_sent");
  forEachRoute(k, layer, worker, workers, [&](const Value &route, const Value &id) {
    store(isSent, {route}, select(isExpert(layer.config, id), constant(i32, 1), 0));
    when(isExpert(layer.config, id), [&] { store(routes, {atomicAdd(cursors, {id}, 1)}, route); });
  });
}

void plan(Kernel &k, const Layer &layer, const Value &call) {
  if (hasFixedSlots(layer.config)) {
    awaitArrivals(layer, "sent", layer.config.numDispatchCu);
    tellEveryRank(layer, "counts_ready", call);
  } else {
    announceRoutes(k, layer, call);
  }
  awaitEveryRank(layer, "counts_ready", call);
  when(waveId() == 0, [&] { layOutRows(layer); });
  tellEveryRank(layer, "plan_ready", call);
}

} // namespace flyc::mega_moe::gfx950
