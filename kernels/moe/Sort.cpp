// Each wave takes a run of consecutive routes, and keeps a counter of its own for each expert. A
// prefix sum turns those counts into the rows where the wave's routes go.
#include "moe/Sort.h"

#include "moe/Limits.h"

#include <bit>

namespace flyc {
namespace {

constexpr int mostThreads = 512;
constexpr int mostCounters = mostExperts;
constexpr Atomically inWorkgroup{.scope = Scope::Block};

/// Sums a number over the workgroup's threads, call after call.
class RunningSum {
public:
  RunningSum(Kernel &k, std::string_view name)
      : k(k), ofWaves(k.shared(name, i32, Layout(k.waves(), 1))), sum(constant(i32, 0)) {}

  /// The sum over earlier threads and earlier calls. Every thread must call it.
  Value before(const Value &number) {
    const int lanes = k.target().waveSize;
    Value inWave = number;
    for (int distance = 1; distance < lanes; distance *= 2)
      inWave = inWave + select(laneId() >= distance, shuffle(inWave, laneId() - distance), 0);
    when(laneId() == lanes - 1, [&] { store(ofWaves, {waveId()}, inWave); });
    barrier();
    Value result = sum + inWave - number;
    for (int wave = 0; wave < k.waves(); ++wave) {
      const Value part = load(ofWaves, {wave});
      result = result + select(wave < waveId(), part, 0);
      sum += part;
    }
    barrier();
    return result;
  }

  Value total() const { return sum; }

private:
  Kernel &k;
  View ofWaves;
  Var sum;
};

struct Route {
  Value token;
  Value slot;
  Value expert;
  /// Whether the lane has a route, and whether that has an expert here.
  Value exists;
  Value isKept;
};

/// One workgroup's share of the routes.
class Chunk {
public:
  Chunk(Kernel &k, const SortConfig &config, const SortViews &views)
      : k(k), p(config), x(views),
        counters(k.shared("counters", i32, Layout::rowMajor({k.waves(), p.experts}))) {}

  void count() const {
    for (const Value &expert : loop(laneId(), p.experts, k.target().waveSize))
      store(counters, {waveId(), expert}, 0);
    barrier();
    forEachRoute([&](const Route &route) {
      when(route.isKept, [&] { atomicAdd(counters, {waveId(), route.expert}, 1, inWorkgroup); });
    });
    barrier();
  }

  void publishCounts() const {
    for (const Value &expert : loop(threadId(), p.experts, k.threads()))
      store(*x.chunkCounts, {blockId(0), expert}, countHere(expert));
  }

  /// Gives each expert its blocks, and turns the counters into rows.
  void plan() const {
    RunningSum blocks(k, "blocks");
    std::optional<RunningSum> enabled;
    if (p.masked)
      enabled.emplace(k, "enabled");
    for (const Value &first : loop(0, p.experts, k.threads())) {
      const Value expert = min(first + threadId(), p.experts - 1);
      const Value exists = first + threadId() < p.experts;
      Var earlier = constant(i32, 0), total = constant(i32, 0);
      when(exists, [&] { countEverywhere(expert, earlier, total); });
      const Value ownBlocks = ceilDiv(total, p.blockRows);
      const Value firstBlock = blocks.before(ownBlocks), endBlock = firstBlock + ownBlocks;
      const Value local =
          enabled ? enabled->before(select(exists & isEnabled(expert), 1, 0)) : expert;
      when(exists, [&] { startCounters(expert, firstBlock * p.blockRows + earlier); });
      // The chunks take turns at the table of blocks, and at the padding.
      for (const Value &block : loop(firstBlock + blockId(0), endBlock, p.chunks))
        store(x.blockExperts, {block}, local);
      pad(firstBlock * p.blockRows + total, endBlock * p.blockRows);
    }
    when((blockId(0) == 0) & (threadId() == 0), [&] {
      store(x.numValid, {0}, blocks.total() * p.blockRows);
      store(x.numValid, {1}, x.tokens);
    });
    barrier();
  }

  void place() const {
    forEachRoute([&](const Route &route) {
      const Value peers = lanesWithExpertOf(route);
      const Value earlierLanes = (constant(u64, 1) << cast(u64, laneId())) - 1;
      const Value rank = cast(i32, countOnes(peers & earlierLanes));
      Var firstRow = constant(i32, 0);
      when(route.isKept & (rank == 0), [&] {
        firstRow =
            atomicAdd(counters, {waveId(), route.expert}, cast(i32, countOnes(peers)), inWorkgroup);
      });
      const Value row = shuffle(firstRow, cast(i32, countTrailingZeros(peers))) + rank;
      const Value weight = cast(f32, load(x.weights, {route.token, route.slot}));
      when(route.isKept, [&] {
        store(x.sortedIds, {row}, route.slot << tokenBits | route.token);
        store(x.sortedWeights, {row}, weight);
      });
      if (x.routeRows)
        when(route.exists, [&] {
          store(*x.routeRows, {route.token, route.slot}, select(route.isKept, row, -1));
        });
    });
  }

private:
  Value isEnabled(const Value &expert) const { return load(*x.mask, {expert}) != 0; }

  /// Every lane of the wave runs `visit` together.
  void forEachRoute(const std::function<void(const Route &)> &visit) const {
    const int lanes = k.target().waveSize;
    const Value routes = x.tokens * p.topk;
    const Value perWave = ceilDiv(routes, p.chunks * k.threads()) * lanes;
    const Value first = (blockId(0) * k.waves() + waveId()) * perWave;
    for (const Value &base : loop(first, min(first + perWave, routes), lanes)) {
      const Value index = max(min(base + laneId(), routes - 1), 0);
      const Value token = index / p.topk, slot = index % p.topk;
      const Value named = load(x.ids, {token, slot});
      const Value id = x.firstExpert ? named - cast(named.type(), *x.firstExpert) : named;
      const Value exists = base + laneId() < routes, isValid = (id >= 0) & (id < p.experts);
      const Value expert = cast(i32, select(isValid, id, 0));
      const Value isKept = exists & isValid;
      visit({token, slot, expert, exists, p.masked ? isKept & isEnabled(expert) : isKept});
    }
  }

  /// A bit for each lane whose route is kept and has the same expert.
  Value lanesWithExpertOf(const Route &route) const {
    Value peers = ballot(route.isKept);
    for (int bit = 1; bit < p.experts; bit *= 2) {
      const Value isSet = (route.expert & bit) != 0, others = ballot(isSet);
      peers = peers & select(isSet, others, ~others);
    }
    return peers;
  }

  Value countHere(const Value &expert) const {
    Value sum = load(counters, {0, expert});
    for (int wave = 1; wave < k.waves(); ++wave)
      sum = sum + load(counters, {wave, expert});
    return sum;
  }

  /// Adds the expert's routes in earlier chunks, and in all of them.
  void countEverywhere(const Value &expert, Var &earlier, Var &total) const {
    for (int chunk = 0; chunk < p.chunks; ++chunk) {
      const Value count = p.chunks == 1 ? countHere(expert) : load(*x.chunkCounts, {chunk, expert});
      earlier += select(chunk < blockId(0), count, 0);
      total += count;
    }
  }

  void startCounters(const Value &expert, const Value &firstRow) const {
    Value row = firstRow;
    for (int wave = 0; wave < k.waves(); ++wave) {
      const Value count = load(counters, {wave, expert});
      store(counters, {wave, expert}, row);
      row = row + count;
    }
  }

  /// Every lane has a range of rows. Neighbouring lanes fill one range together, then the next, so
  /// that their stores share a cache line.
  void pad(const Value &firstRow, const Value &endRow) const {
    constexpr int together = 8;
    const Value place = laneId() % together;
    for (const Value &turn : loop(blockId(0), together, p.chunks)) {
      const Value owner = laneId() - place + turn;
      for (const Value &row :
           loop(shuffle(firstRow, owner) + place, shuffle(endRow, owner), together)) {
        store(x.sortedIds, {row}, p.topk << tokenBits | x.tokens);
        store(x.sortedWeights, {row}, 0.0);
      }
    }
  }

  Kernel &k;
  const SortConfig &p;
  SortViews x;
  View counters;
};

} // namespace

Value sortCapacity(const Value &tokens, const SortConfig &p) {
  return tokens * p.topk + (p.experts * p.blockRows - std::min(p.topk, p.experts));
}

int sortWaves(const Target &target, const SortConfig &p) {
  const auto withRoom = std::bit_floor(static_cast<unsigned>(mostCounters / p.experts));
  return std::min(static_cast<int>(withRoom), mostThreads / target.waveSize);
}

void sortRoutes(Kernel &k, const SortConfig &config, const std::function<SortViews()> &views,
                const std::vector<Job> &beside) {
  const SortConfig p = chooseSort(config);
  const int waves = sortWaves(k.target(), p);
  if (p.chunks > 1) {
    k.grid({p.chunks}, {.waves = waves, .name = "moe_count"});
    const Chunk chunk(k, p, views());
    chunk.count();
    chunk.publishCounts();
  }
  auto sort = [&](const Value &) {
    const Chunk chunk(k, p, views());
    chunk.count();
    chunk.plan();
    chunk.place();
  };
  std::vector<Job> jobs{{constant(i32, p.chunks), sort}};
  jobs.insert(jobs.end(), beside.begin(), beside.end());
  launchTogether(k, jobs, {.waves = waves, .name = "moe_sort"});
}

void moeSort(Kernel &k, const SortConfig &config) {
  checkRouting(config.experts, config.topk);
  const SortConfig p = chooseSort(config);
  const Value M = k.dim("M", {.max = mostTokens(p.topk)}), capacity = sortCapacity(M, p);
  constexpr TensorOptions words{.alignment = 4};
  SortViews views{
      .ids = k.in("ids", i32, {M, p.topk}, words),
      .weights = k.in("weights", f32, {M, p.topk}, words),
      .tokens = M,
      .mask = p.masked ? std::optional(k.in("mask", i32, {p.experts}, words)) : std::nullopt,
      .sortedIds = k.out("sorted_ids", i32, {capacity}, words),
      .sortedWeights = k.out("sorted_weights", f32, {capacity}, words),
      .blockExperts = k.out("sorted_expert_ids", i32, {ceilDiv(capacity, p.blockRows)}, words),
      .numValid = k.out("num_valid", i32, {2}, words),
      .chunkCounts = p.chunks > 1
                         ? std::optional(k.workspace("chunk_counts", i32, {p.chunks, p.experts}))
                         : std::nullopt};
  sortRoutes(k, p, [&] { return views; });
}

} // namespace flyc
