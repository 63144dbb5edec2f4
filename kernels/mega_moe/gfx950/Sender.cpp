// The senders: copy each route's row straight to its place on its expert's rank, a row a wave.
#include "mega_moe/gfx950/Kernels.h"
#include "mega_moe/gfx950/Signals.h"

namespace flyc::mega_moe::gfx950 {
namespace {

/// What a wave moves with one load and one store.
struct Sweep {
  View to, from;
  int firstColumn;
  /// The elements of each lane.
  int run;
};

void addSweeps(std::vector<Sweep> &sweeps, const View &to, const View &from, int columns,
               int bytesPerLane) {
  const int run = bytesPerLane * 8 / bitWidth(from.type());
  for (int first = 0; first < columns; first += run * lanes)
    sweeps.push_back({to, from, first, run});
}

/// The wave copies a token's values and scales. A wait for a load also waits for earlier stores,
/// which cross to the peer, so as many loads as possible come before the first store.
void sendRow(const Layer &layer, const Value &token, const Value &owner, const Value &row) {
  constexpr size_t inFlight = 10;
  const MegaMoeConfig &p = layer.config;
  const View x = p.prequantized ? layer.x : layer.slots.local("x");
  const View scales = p.prequantized ? *layer.scaleX : layer.slots.local("x_scales");
  std::vector<Sweep> sweeps;
  addSweeps(sweeps, layer.slots.peer("rows", owner), x, p.hidden, 16);
  addSweeps(sweeps, layer.slots.peer("row_scales", owner), scales, p.hidden / MmaAtom::scaleBlock,
            4);

  auto columnOf = [](const Sweep &sweep) { return laneId() * sweep.run + sweep.firstColumn; };
  for (size_t first = 0; first < sweeps.size(); first += inFlight) {
    const auto batch = std::span(sweeps).subspan(first, std::min(inFlight, sweeps.size() - first));
    std::vector<Value> pieces;
    for (const Sweep &sweep : batch)
      pieces.push_back(load(sweep.from[token], {columnOf(sweep)}, sweep.run));
    for (size_t i = 0; i < batch.size(); ++i) {
      if (p.useTileResource == Switch::On)
        store(batch[i].to[row], {columnOf(batch[i])}, pieces[i]);
      else
        store(batch[i].to, {row, columnOf(batch[i])}, pieces[i]);
    }
  }
}

/// What GEMM2 needs to send a row back.
void sendLabel(const Layer &layer, const Value &route, const Value &weight, const Value &owner,
               const Value &row) {
  const MegaMoeConfig &p = layer.config;
  const Value source = layer.rank * p.maxTokens + route / p.topk;
  store(layer.slots.peer("row_sources", owner), {row, 0},
        cast(u32, source | (route % p.topk << sourceSlotShift)));
  store(layer.slots.peer("row_weights", owner), {row, 0}, weight);
}

/// An expert has a slot for each token, not for each route. So where a token names an expert twice,
/// the first of those routes carries the sum of their weights.
void sendToFixedSlots(Kernel &k, const Layer &layer, const Value &sender) {
  const MegaMoeConfig &p = layer.config;
  // Neighbouring routes go to different workgroups, so that even a few spread over the GPU.
  const Value firstRoute = sender + waveId() * p.numDispatchCu;
  for (Value route : loop(firstRoute, layer.tokens * p.topk, p.numDispatchCu * k.waves())) {
    const Value token = route / p.topk, slot = route % p.topk;
    const Value id = load(layer.ids, {token, slot});
    Var isSent = isExpert(p, id), weight = constant(f32, 0);
    for (int other = 0; other < p.topk; ++other) {
      const Value isSame = load(layer.ids, {token, other}) == id;
      isSent &= !(isSame & (slot > other));
      weight += select(isSame, load(layer.weights, {token, other}), 0);
    }
    store(layer.slots.local("is_sent"), {route}, select(isSent, constant(i32, 1), 0));
    when(isSent, [&] {
      const Value owner = id / p.localExperts(), expert = id % p.localExperts();
      const View claimed = layer.slots.peer("claimed", owner);
      const Value row = expert * slotsPerExpert(p) +
                        oncePerWave([&] { return atomicAdd(claimed, {expert}, 1, acrossRanks); });
      sendRow(layer, token, owner, row);
      when(laneId() == 0, [&] { sendLabel(layer, route, weight, owner, row); });
    });
  }
  arrive(layer, "sent", Scope::System);
}

/// Sends `count` of the grouped routes from `begin`, all to one owner, and then tells it how many
/// rows each of its tiles has gained.
void sendChunk(Kernel &k, const Layer &layer, const Value &owner, const Value &begin,
               const Value &count) {
  const MegaMoeConfig &p = layer.config;
  auto list = [&](const char *name) {
    return k.shared(name, i32, Layout::rowMajor({p.chunkRows}));
  };
  const View tokens = list("chunk_tokens"), rows = list("chunk_rows"), gains = list("chunk_gains");
  const Value shift = load(layer.slots.local("tile_shifts"), {owner});

  forEachIndex(k, count, [&](const Value &i) {
    const View starts = layer.slots.local("route_starts");
    const Value place = begin + i, route = load(layer.slots.local("routes"), {place});
    const Value token = route / p.topk, slot = route % p.topk, id = load(layer.ids, {token, slot});
    const Value inExpert = place - load(starts, {id});
    const Value row =
        load(layer.slots.local("first_rows"), {owner, id % p.localExperts()}) + inExpert;
    sendLabel(layer, route, load(layer.weights, {token, slot}), owner, row);
    store(tokens, {i}, token);
    store(rows, {i}, row);

    // The first of the chunk's rows in each tile speaks for the others.
    const Value height = constant(i32, 1) << shift, inTile = row & (height - 1);
    const Value gain = min(min(count - i, load(starts, {id + 1}) - place), height - inTile);
    store(gains, {i}, select((i == 0) | (inExpert == 0) | (inTile == 0), gain, 0));
  });
  barrier();
  for (Value i : loop(waveId(), count, k.waves()))
    sendRow(layer, load(tokens, {i}), owner, load(rows, {i}));

  publish(Scope::System, [&] {
    const View arrived = layer.slots.peer("rows_arrived", owner);
    for (Value first : loop(0, count, lanes)) {
      const Value i = min(first + laneId(), count - 1), gain = load(gains, {i});
      when((first + laneId() < count) & (gain > 0),
           [&] { atomicAdd(arrived, {load(rows, {i}) >> shift}, gain, acrossRanks); });
    }
  });
  barrier();
}

/// Each owner has its own senders, which take its chunks in turn. Those go in the order of the
/// experts, as do the tiles, so the first tiles can start while later rows still travel.
void sendByPlan(Kernel &k, const Layer &layer, const Value &call, const Value &sender) {
  const MegaMoeConfig &p = layer.config;
  if (p.externalCounting == Switch::On) {
    countRoutes(k, layer, layer.slots.local("histogram"), sender, p.numDispatchCu);
    arrive(layer, "counted");
  }
  if (p.externalGrouping == Switch::On) {
    awaitArrivals(layer, "summed", 1);
    groupRoutes(k, layer, layer.slots.local("cursors"), sender, p.numDispatchCu);
    arrive(layer, "grouped");
  }

  const Value owner = sender % p.ranks, turn = sender / p.ranks;
  const int groupers = p.externalGrouping == Switch::On ? p.numDispatchCu : 1;
  const View grouped = layer.slots.local("grouped"), plans = layer.slots.local("plan_ready");
  await(Scope::System, [&] {
    return (atomicLoad(grouped, {0}) == groupers) &
           (atomicLoad(plans, {owner}, acrossRanks) == call);
  });
  const View starts = layer.slots.local("route_starts");
  const Value begin = load(starts, {owner * p.localExperts()});
  const Value end = load(starts, {(owner + 1) * p.localExperts()});
  for (Value first : loop(begin + turn * p.chunkRows, end, p.numDispatchCu / p.ranks * p.chunkRows))
    sendChunk(k, layer, owner, first, min(end - first, p.chunkRows));
}

} // namespace

void send(Kernel &k, const Layer &layer, const Value &call, const Value &sender) {
  if (hasFixedSlots(layer.config))
    sendToFixedSlots(k, layer, sender);
  else
    sendByPlan(k, layer, call, sender);
}

} // namespace flyc::mega_moe::gfx950
