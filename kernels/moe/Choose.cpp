// The default geometry of each path, from the target's resources and the expected routing.
#include "common/Defaults.h"
#include "common/Rounding.h"
#include "flyc/kernels/Moe.h"
#include "moe/Limits.h"

#include <bit>
#include <tuple>

namespace flyc {
namespace {

/// What an unknown number of tokens is taken to be.
constexpr int64_t typicalTokens = 1024;
constexpr int64_t routesPerSortChunk = 2048;
constexpr int mostSortChunks = 64;
/// With fewer routes than this to an expert, its weights are read about once.
constexpr int streamingRoutes = 64;
/// Loading a tile of weights takes about as long as multiplying this many rows by it.
constexpr int rowsPerWeightLoad = 64;
/// In elements. The timing model puts the two endings level about here.
constexpr int64_t mostAtomicsAcrossDies = 8 << 20;
constexpr int elementsPerLoad = 8;
/// The loads that fill a cache line.
constexpr int lanesPerLine = 8;

int powerOfTwoFor(int64_t n) { return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(n))); }

void checkTuning(const MoeTuning &p) {
  for (const auto &[name, value, most] : {std::tuple{"tile_m", p.tileM, 256},
                                          {"tile_n1", p.tileN1, 1024},
                                          {"tile_k1", p.tileK1, 2048},
                                          {"tile_n2", p.tileN2, 1024},
                                          {"tile_k2", p.tileK2, 2048},
                                          {"waves", p.waves, 32},
                                          {"stages", p.stages, 8},
                                          {"sort_chunks", p.sortChunks, mostSortChunks},
                                          {"waves1", p.waves1, 32},
                                          {"rows1", p.rows1, 64},
                                          {"lanes1", p.lanes1, 64},
                                          {"loads1", p.loads1, 32},
                                          {"waves2", p.waves2, 32},
                                          {"rows2", p.rows2, 64},
                                          {"lanes2", p.lanes2, 64},
                                          {"loads2", p.loads2, 32}})
    checkWithin(name, value, 0, most);
}

/// Sixteen loads of weights in flight for each lane, where the rows are long enough.
void chooseDirect(const Target &target, MoeConfig &p) {
  auto groupsOf = [&](int lanes) { return std::max(target.waveSize / lanes, 1); };
  const int64_t runs1 = divideUp(p.hidden, elementsPerLoad);
  // On an H100, small workgroups whose waves each take two rows at a time are 2 to 6% faster.
  const bool isAmd = target.isAmd();
  fill(p.waves1, isAmd ? 4 : 2);
  fill(p.lanes1, std::clamp(powerOfTwoFor(runs1), lanesPerLine, target.waveSize));
  fill(p.loads1, std::min<int64_t>(divideUp(runs1, p.lanes1), 8));
  fill(p.rows1, groupsOf(p.lanes1) * (isAmd ? std::clamp(8 / p.loads1, 1, 2) : 2));

  // Stage 2's rows are short, so fewer lanes to a row mean fewer shuffles for each load.
  const int64_t runs2 = divideUp(p.intermediate, elementsPerLoad);
  fill(p.waves2, divideUp(p.topk, divideUp(p.topk, 16)));
  fill(p.lanes2, std::clamp(powerOfTwoFor(divideUp(runs2, 4)), lanesPerLine, target.waveSize));
  fill(p.loads2, std::min<int64_t>(divideUp(runs2, p.lanes2), 4));
  fill(p.rows2, std::max(groupsOf(p.lanes2), (isAmd ? 4 : 2) * std::min(groupsOf(p.lanes2), 2)));
}

/// The blocks that an even routing fills, allowing for half a block's spread between experts.
int64_t expectedBlocks(const MoeConfig &p, int64_t routes, int rows) {
  const int64_t hit = std::min<int64_t>(routes, p.experts);
  return std::max(hit, routes / rows + hit / 2);
}

/// The block height whose rounds of workgroups take the least time.
int chooseBlockRows(const Target &target, const MoeConfig &p, int64_t routes) {
  const int64_t columns = divideUp(2 * p.intermediate, 256);
  auto cost = [&](int rows) {
    return divideUp(expectedBlocks(p, routes, rows) * columns, target.computeUnits) *
           (rows + rowsPerWeightLoad);
  };
  // Shuffled block scales load as whole dwords only from 32 rows.
  int best = p.isMx() ? 32 : 16;
  // The tensor data mover takes gathered rows in scalar registers, and more would spill.
  const int most = target.hasTensorDma ? 64 : 128;
  for (int rows = 2 * best; rows <= most; rows *= 2)
    if (cost(rows) < cost(best))
      best = rows;
  return best;
}

/// Atomics save a launch. But several dies share no L2 cache to add in, so there each costs more
/// than a store and a load.
MoeEnding chooseEnding(const Target &target, const MoeConfig &p, int64_t routes) {
  const bool canAdd = p.outputType() == f32 || p.hidden % 2 == 0;
  const bool areTooMany = target.dies > 1 && routes * p.hidden > mostAtomicsAcrossDies;
  return canAdd && !areTooMany ? MoeEnding::Atomic : MoeEnding::Reduce;
}

void chooseGeneral(const Target &target, MoeConfig &p, int64_t tokens) {
  fill(p.tileM, chooseBlockRows(target, p, tokens * p.topk));
  const bool hasRoom = target.registers >= 512;
  fill(p.waves, hasRoom || p.tileM <= 64 ? 4 : 8);
  fill(p.stages, 2);
  const int tileN = p.waves * (hasRoom && p.tileM >= 64 ? 64 : 32);
  // A wave that holds whole MX blocks of both gate and up requantises them by itself.
  fill(p.tileN1, p.isMx() ? p.waves * 64 : tileN);
  fill(p.tileN2, tileN);

  const DType rows = GemmOperands::of(p.type, target).a;
  const int bytesK = (hasRoom ? 256 : 128) / (p.tileM > 64 ? 2 : 1);
  // A trip of the loop takes every stage, and more than K would multiply zeros.
  auto tileK = [&](int depth) {
    const int least = std::max(64 * 8 / bitWidth(rows), target.mmaAtom(rows).k);
    return std::max(std::min(bytesK * 8 / bitWidth(rows), powerOfTwoFor(divideUp(depth, p.stages))),
                    least);
  };
  // A tile of one step would wait for its gathered rows as soon as it had asked for them.
  const int leastK1 = target.hasTensorDma ? 2 * target.mmaAtom(rows).k : 0;
  fill(p.tileK1, std::max(tileK(p.hidden), leastK1));
  fill(p.tileK2, tileK(p.intermediate));
  fill(p.sortChunks, chooseSort({.experts = p.experts, .topk = p.topk}, tokens).chunks);
  if (p.ending == MoeEnding::Automatic)
    p.ending = chooseEnding(target, p, tokens * p.topk);
}

} // namespace

SortConfig chooseSort(SortConfig config, std::optional<int64_t> tokens) {
  // These may be only one rank's experts, so a token can have more routes than that.
  checkWithin("E", config.experts, 1, mostExperts);
  checkWithin("topk", config.topk, 1, mostRoutesPerToken);
  checkWithin("tile_m", config.blockRows, 1, 256);
  checkWithin("chunks", config.chunks, 0, mostSortChunks);
  const int64_t routes =
      std::clamp<int64_t>(tokens.value_or(typicalTokens), 1, mostTokens(config.topk)) * config.topk;
  fill(config.chunks,
       std::min(powerOfTwoFor(divideUp(routes, routesPerSortChunk)), mostSortChunks));
  return config;
}

MoeConfig chooseMoe(const Target &target, MoeConfig config, std::optional<int64_t> tokens) {
  config.path = selectMoePath(target, config, tokens).path;
  checkTuning(config);
  const int64_t expected =
      std::clamp<int64_t>(tokens.value_or(typicalTokens), 1, mostTokens(config.topk));
  if (!config.streaming)
    config.streaming = expected * config.topk / config.experts < streamingRoutes;
  if (config.path == MoePath::Direct)
    chooseDirect(target, config);
  else
    chooseGeneral(target, config, expected);
  return config;
}

} // namespace flyc
