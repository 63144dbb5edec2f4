// The `default` and `tdm` dispatches. They differ in how a row gets its slot and travels, and share
// the ending, in which the ranks tell each other how many rows they sent.
#include "common/Rounding.h"
#include "flyc/AMD.h"
#include "mega_moe/gfx1250/Stages.h"

namespace flyc::mega_moe::gfx1250 {
namespace {

constexpr Atomically inBlock{Order::Relaxed, Scope::Block};
constexpr Atomically onDevice{Order::Relaxed, Scope::Device};

/// The symbol holds the geometry, so that any profiler tells a layer's dispatches apart.
void start(Kernel &k, const MegaMoeConfig &p, const std::string &backend) {
  const std::string name = "mega_moe_dispatch_" + backend + "_" + std::to_string(p.dispatchBlocks) +
                           "x" + std::to_string(p.dispatchWarps);
  k.grid({p.dispatchBlocks}, {.waves = p.dispatchWarps, .name = name});
}

/// A token's routes, one in each of the first `topk` lanes.
struct Routes {
  Value expert;
  Value rank;
  /// Whether the expert exists, and no earlier route goes to its rank.
  Value isSent;
};

Routes routesOf(const Layer &layer, const Value &token) {
  const MegaMoeConfig &p = layer.config;
  const Value expert = load(layer.ids[token], {laneId()});
  const Value isValid = (laneId() < p.topk) & isExpert(p, expert);
  const Value rank = select(isValid, expert / p.localExperts(), -1);
  Value isSent = isValid;
  for (int earlier = 0; earlier + 1 < p.topk; ++earlier)
    isSent = isSent & ((laneId() <= earlier) | (rank != shuffle(rank, earlier)));
  return {expert, rank, isSent};
}

Value destinationCode(const MegaMoeConfig &p, const Value &isSent, const Value &rank,
                      const Value &slot) {
  return select(isSent, rank * receiveSlots(p) + slot, p.ranks * receiveSlots(p));
}

Value sourceCode(const Layer &layer, const Value &token) {
  return layer.rank * layer.config.maxTokens + token;
}

/// Gives each lane, for each peer in turn, to `body`.
void forEachPeer(const Layer &layer, const std::function<void(const Value &peer)> &body) {
  for (const Value &peer : loop(laneId(), layer.config.ranks, lanes))
    body(peer);
}

/// One wave posts this rank's counts and collects the others'. Gives the rows received.
Value exchangeCounts(const Layer &layer) {
  const Slots &slots = layer.slots;
  forEachPeer(layer, [&](const Value &peer) {
    const Value count = atomicSwap(slots.local("send_counts"), {peer}, 0, onDevice);
    const View mailboxes = slots.peer("recv_num", peer);
    spinUntil([&] { return atomicLoad(mailboxes, {layer.rank}, acrossRanks) == 0; });
    fence(Order::Release, Scope::System);
    atomicStore(mailboxes, {layer.rank}, count + 1, acrossRanks);
  });

  const View mailboxes = slots.local("recv_num");
  Var received = constant(i32, 0);
  forEachPeer(layer, [&](const Value &source) {
    Var posted = constant(i32, 0);
    spinUntil([&] {
      posted = atomicLoad(mailboxes, {source}, acrossRanks);
      return posted > 0;
    });
    atomicStore(mailboxes, {source}, 0, acrossRanks);
    received += posted - 1;
  });
  fence(Order::Acquire, Scope::System);
  return waveSum(received);
}

/// The workgroup that finishes last speaks for the rank, so none waits for one that has not
/// started.
void finish(const Layer &layer, const std::function<void(const Value &received)> &record) {
  fence(Order::Release, Scope::Block);
  barrier();
  when(waveId() == 0, [&] {
    const View arrivals = layer.slots.local("arrivals");
    fence(Order::Release, Scope::System);
    Var earlier = constant(i32, 0);
    when(laneId() == 0, [&] { earlier = atomicAdd(arrivals, {0}, 1, onDevice); });
    when(uniform(earlier) == layer.config.dispatchBlocks - 1, [&] {
      fence(Order::Acquire, Scope::Device);
      const Value received = exchangeCounts(layer);
      when(laneId() == 0, [&] {
        record(received);
        atomicStore(arrivals, {0}, 0, onDevice);
        atomicStore(layer.slots.local("tok_off"), {0}, 0, acrossRanks);
      });
    });
  });
}

/// By one wave, through registers.
void copyRow(const View &to, const View &from, int length) {
  constexpr int run = 8, step = run * lanes;
  const int inFlight = std::min(divideUp(length, step), 7);
  for (const Value &first : loop(0, length, inFlight * step)) {
    auto place = [&](int part) { return first + part * step + laneId() * run; };
    std::vector<Value> parts;
    parts.reserve(inFlight);
    for (int part = 0; part < inFlight; ++part)
      parts.push_back(amd::bufferLoad(from, {place(part)}, run));
    for (int part = 0; part < inFlight; ++part)
      amd::bufferStore(to, {place(part)}, parts[part]);
  }
}

/// A wave takes a route, and claims a slot for it with an atomic of its own.
void dispatchByRoute(Kernel &k, const Layer &layer) {
  const MegaMoeConfig &p = layer.config;
  const Slots &slots = layer.slots;
  start(k, p, "default");

  const Value first = waveId() * p.dispatchBlocks + blockId(0);
  for (const Value &route :
       loop(first, layer.tokens * p.topk, p.dispatchBlocks * p.dispatchWarps)) {
    const Value token = route / p.topk, s = route % p.topk;
    const Routes routes = routesOf(layer, token);
    const Value isSent = anyInWave(routes.isSent & (laneId() == s));
    const Value rank = shuffle(routes.rank, s);

    Var claimed = constant(i32, 0);
    when(laneId() == 0, [&] {
      when(isSent, [&] {
        claimed = atomicAdd(slots.peer("tok_off", rank), {0}, 1, acrossRanks);
        atomicAdd(slots.local("send_counts"), {rank}, 1, onDevice);
        store(slots.peer("recv_to_src_token", rank), {claimed}, sourceCode(layer, token));
      });
      store(slots.local("dest_map"), {token, s}, destinationCode(p, isSent, rank, claimed));
    });
    const Value slot = uniform(claimed);
    when(isSent, [&] {
      store(slots.peer("out_idx", rank)[slot], {laneId()}, routes.expert);
      store(slots.peer("out_wts", rank)[slot], {laneId()}, load(layer.weights[token], {laneId()}));
      copyRow(slots.peer("disp_out", rank)[slot], layer.x[token], p.hidden);
    });
  }
  finish(layer, [&](const Value &received) { store(slots.local("total_recv"), {0}, received); });
}

/// A workgroup reserves one run of slots on each rank. A wave then relays each of its tokens
/// through a tile in shared memory: one load by the tensor data mover, and a store for each rank.
class TileDispatch {
public:
  TileDispatch(Kernel &k, const Layer &layer)
      : k(k), layer(layer), p(layer.config), slots(layer.slots),
        tiles(k.shared("tiles", bf16, Layout::rowMajor({p.dispatchWarps, p.hidden}))),
        counts(table("counts", p.ranks)), firstSlots(table("first_slots", p.ranks)),
        assigned(table("assigned", p.ranks)), listStarts(table("list_starts", p.ranks)),
        listLength(table("list_length", 1)), list(table("list", mostSendsPerBlock(p))),
        firstToken(waveId() * p.dispatchBlocks + blockId(0)) {}

  void run() {
    fetch(firstToken);
    count();
    barrier();
    reserve();
    barrier();
    sendRows();
    barrier();
    sendMetadata();
    wait({tiles});
  }

private:
  View table(std::string_view name, int length) { return k.shared(name, i32, Layout(length, 1)); }
  int tokenStep() const { return p.dispatchBlocks * p.dispatchWarps; }
  /// Counting and sending must split the tokens alike, or a run would overflow.
  Loop myTokens() const { return loop(firstToken, layer.tokens, tokenStep()); }

  void fetch(const Value &token) {
    when(token < layer.tokens, [&] {
      wait({tiles});
      copyAsync(tiles[waveId()], layer.x[token], {.path = CopyPath::Dma, .perWave = true});
    });
  }

  void count() {
    for (const Value &rank : loop(threadId(), p.ranks, k.threads())) {
      store(counts, {rank}, 0);
      store(assigned, {rank}, 0);
    }
    when(threadId() == 0, [&] { store(listLength, {0}, 0); });
    barrier();
    for (const Value &token : myTokens()) {
      const Routes routes = routesOf(layer, token);
      when(routes.isSent, [&] { atomicAdd(counts, {routes.rank}, 1, inBlock); });
    }
  }

  void reserve() {
    for (const Value &rank : loop(threadId(), p.ranks, k.threads())) {
      const Value rows = load(counts, {rank});
      when(rows > 0, [&] {
        store(firstSlots, {rank}, atomicAdd(slots.peer("tok_off", rank), {0}, rows, acrossRanks));
        store(listStarts, {rank}, atomicAdd(listLength, {0}, rows, inBlock));
        atomicAdd(slots.local("send_counts"), {rank}, rows, onDevice);
      });
    }
  }

  void sendRows() {
    for (const Value &token : myTokens()) {
      const Routes routes = routesOf(layer, token);
      Var slot = constant(i32, 0);
      when(routes.isSent, [&] {
        const Value place = atomicAdd(assigned, {routes.rank}, 1, inBlock);
        store(list, {load(listStarts, {routes.rank}) + place}, token);
        slot = load(firstSlots, {routes.rank}) + place;
      });
      store(slots.local("dest_map")[token], {laneId()},
            destinationCode(p, routes.isSent, routes.rank, slot));

      wait({tiles});
      forEachLaneWhere(routes.isSent, [&](const Value &lane) {
        const View row = slots.peer("disp_out", shuffle(routes.rank, lane))[shuffle(slot, lane)];
        copyAsync(row, tiles[waveId()], {.path = CopyPath::Dma, .perWave = true});
      });
      fetch(token + tokenStep());
    }
  }

  /// A wave writes all that goes to one rank, so that neighbouring lanes write neighbouring words.
  void sendMetadata() {
    for (const Value &rank : loop(waveId(), p.ranks, p.dispatchWarps)) {
      const Value rows = load(counts, {rank});
      when(rows > 0, [&] {
        const Value firstSlot = load(firstSlots, {rank}), start = load(listStarts, {rank});
        for (const Value &row : loop(laneId(), rows, lanes))
          store(slots.peer("recv_to_src_token", rank), {firstSlot + row},
                sourceCode(layer, load(list, {start + row})));
        for (const Value &route : loop(laneId(), rows * p.topk, lanes)) {
          const Value row = route / p.topk, s = route % p.topk, token = load(list, {start + row});
          store(slots.peer("out_idx", rank), {firstSlot + row, s}, load(layer.ids, {token, s}));
          store(slots.peer("out_wts", rank), {firstSlot + row, s}, load(layer.weights, {token, s}));
        }
      });
    }
  }

  Kernel &k;
  const Layer &layer;
  const MegaMoeConfig &p;
  const Slots &slots;
  View tiles;
  /// For each rank: the workgroup's rows, their first slot there, and how many have a slot yet.
  View counts, firstSlots, assigned;
  /// The workgroup's tokens in the order of their slots, rank after rank.
  View listStarts, listLength, list;
  Value firstToken;
};

void dispatchByTile(Kernel &k, const Layer &layer) {
  const MegaMoeConfig &p = layer.config;
  const View total = k.workspace("total_recv", i32, {1}); // gets the region of that name
  k.zero(total);
  start(k, p, "tdm");
  TileDispatch(k, layer).run();
  finish(layer, [&](const Value &received) { atomicAdd(total, {0}, received, onDevice); });
}

} // namespace

void dispatch(Kernel &k, const Layer &layer) {
  if (layer.config.dispatchBackend == DispatchBackend::Default)
    dispatchByRoute(k, layer);
  else if (layer.config.dispatchBackend == DispatchBackend::Tdm)
    dispatchByTile(k, layer);
}

} // namespace flyc::mega_moe::gfx1250
