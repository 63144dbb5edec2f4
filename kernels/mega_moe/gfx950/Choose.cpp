// The knobs for each bucket of token counts. The rows are those that FlyDSL tuned on an MI355X for
// H = 7168, I = 3072, E = 384 and 8 ranks; other devices get the same share of their compute units.
#include "common/Defaults.h"
#include "mega_moe/Targets.h"
#include "mega_moe/gfx950/Protocol.h"

#include <algorithm>

namespace flyc::mega_moe::gfx950 {
namespace {

using std::to_string;

constexpr int tunedComputeUnits = 256;

enum class Helpers { None, Group, GroupAndCount };

/// It holds from its bucket up to the next row's.
struct Row {
  int bucket;
  int tileM, tileN, gridMult, senders, shards;
  bool tileResource;
  int downTileM, downTileN, persistent;
  Helpers helpers = Helpers::None;
};

// clang-format off
constexpr Row fixedSlots[] = {
  // bucket tile   mult senders shards resource  down tile persistent
  {1,     32, 256,  1,   64,     8,     true,    32, 256,  240},
  {4,     32, 256,  1,   128,    8,     true,    32, 256,  240},
  {8,     32, 256,  2,   128,    8,     true,    32, 128,  240},
  {16,    32, 128,  4,   96,     8,     true,    32, 128,  240},
  {32,    32, 128,  3,   128,    8,     false,   32, 128,  240},
  {64,    32, 128,  3,   224,    8,     false,   32, 256,  240},
  {128,   32, 128,  3,   224,    8,     false,   32, 128,  240},
};
/// For max_tokens from 256 to 1024.
constexpr Row medium[] = {
  {1,     32, 256,  1,   224,    8,     false,   32, 256,  240},
  {4,     32, 256,  1,   128,    8,     false,   32, 256,  240},
  {8,     32, 512,  1,   192,    8,     false,   32, 256,  240},
  {16,    32, 512,  1,   64,     8,     false,   32, 256,  240},
  {64,    32, 512,  1,   160,    8,     false,   32, 256,  240},
  {128,   32, 512,  1,   192,    8,     false,   32, 256,  240},
  {256,   64, 512,  1,   160,    8,     true,    32, 128,  240},
  {512,   64, 512,  1,   64,     8,     true,    32, 256,  240},
};
/// In its place, where the bucket is max_tokens itself.
constexpr Row mediumAndFull[] = {
  {256,   64, 512,  1,   160,    8,     true,    32, 128,  128},
  {512,   64, 512,  2,   128,    8,     false,   32, 128,  240},
  {1024,  64, 512,  2,   128,    8,     false,   32, 256,  240},
};
constexpr Row large[] = {
  {1,     32, 256,  1,   224,    1,     true,    32, 256,  240},
  {4,     32, 256,  1,   128,    1,     true,    32, 256,  240, Helpers::Group},
  {8,     32, 512,  1,   192,    1,     true,    32, 256,  240},
  {16,    32, 512,  1,   64,     1,     true,    32, 256,  240},
  {64,    32, 512,  1,   160,    4,     true,    32, 256,  240},
  {128,   32, 512,  1,   192,    4,     true,    32, 256,  240},
  {256,   64, 512,  1,   160,    4,     true,    32, 128,  240, Helpers::GroupAndCount},
  {512,   64, 512,  1,   64,     4,     true,    32, 256,  240, Helpers::GroupAndCount},
  {1024,  64, 512,  1,   64,     4,     true,    32, 256,  224, Helpers::GroupAndCount},
  {2048,  64, 512,  1,   64,     8,     true,    32, 256,  256, Helpers::GroupAndCount},
  {4096,  128, 512, 1,   64,     4,     true,    64, 256,  240, Helpers::GroupAndCount},
  {8192,  128, 512, 1,   96,     4,     true,    64, 256,  240, Helpers::GroupAndCount},
  {16384, 128, 512, 1,   32,     4,     true,    64, 256,  192, Helpers::GroupAndCount},
  {32768, 128, 512, 1,   32,     4,     true,    64, 256,  240, Helpers::GroupAndCount},
};
// clang-format on

/// Where an activation type wants another number of senders than the rows above, which are a8w4's.
struct Override {
  MegaMoeType type;
  int bucket;
  int senders;
};
constexpr Override overrides[] = {{MegaMoeType::A4w4, 512, 64}};

/// The nearest of 1, 4, 8, 16, ..., 32768. A tie goes up.
int bucketOf(int64_t tokens) {
  constexpr int largest = 32768;
  int bucket = 1;
  for (int next = 4; next <= largest && 2 * tokens >= bucket + next; next *= 2)
    bucket = next;
  return bucket;
}

Row rowFor(const MegaMoeConfig &p, int bucket) {
  using Table = std::span<const Row>;
  const Table table = hasFixedSlots(p)                       ? Table(fixedSlots)
                      : returnsFp8(p)                        ? Table(large)
                      : bucket >= std::max(p.maxTokens, 256) ? Table(mediumAndFull)
                                                             : Table(medium);
  Row row = *std::prev(std::ranges::upper_bound(table, bucket, {}, &Row::bucket));
  for (const Override &other : overrides)
    if (other.type == p.type && other.bucket == bucket)
      row.senders = other.senders;
  return row;
}

/// Each chunk costs a fence, and holds back the tiles that it feeds. So it carries about the bytes
/// of one expert's MXFP8 rows, which is twice as many rows in MXFP4.
int chunkRowsFor(const MegaMoeConfig &p, int bucket) {
  constexpr int64_t mostBytes = 384 * 7168;
  const int64_t bytes = std::min(int64_t{bucket} * p.topk * p.hidden / p.experts, mostBytes);
  const int64_t rows = bytes / byteSize(p.activations(), p.hidden);
  return static_cast<int>(std::clamp<int64_t>(rows, stage1Waves(p), mostChunkRows));
}

/// With few tokens an expert has one tile, which reads its weights once.
bool streamsW1(const MegaMoeConfig &p, int bucket) {
  return bucket > 1 && (bucket <= 256 || (bucket == 512 && p.maxTokens <= bucket));
}

bool streamsW2(int bucket) { return bucket <= 128; }

/// One descriptor reaches less than 2 GiB.
bool needsTileResource(const MegaMoeConfig &p) {
  const int64_t widest = std::max(byteSize(p.activations(), p.hidden), paddedScales(p, 256));
  return receivedRows(p) * widest >= (int64_t{1} << 31) - (1 << 20);
}

using flyc::fill;

void fill(Switch &knob, bool value) {
  if (knob == Switch::Automatic)
    knob = value ? Switch::On : Switch::Off;
}

void demandAmong(const std::string &name, int value, std::initializer_list<int> choices) {
  std::string list;
  for (const int choice : choices)
    list += (list.empty() ? "" : ", ") + to_string(choice);
  demand(std::ranges::count(choices, value) != 0,
         name + " is " + to_string(value) + ", but must be one of " + list);
}

void checkShape(const MegaMoeConfig &p) {
  constexpr int mostExperts = 4096;
  demand(p.hidden % tileK == 0 && p.intermediate % tileK == 0,
         "H = " + to_string(p.hidden) + " and I = " + to_string(p.intermediate) +
             " must be multiples of 256 on gfx950");
  demand(p.ranks <= lanes, "gfx950 takes at most 64 ranks");
  demand(p.experts <= mostExperts, "gfx950 takes at most 4096 experts");
  demand(int64_t{p.ranks} * p.maxTokens <= 1 << sourceSlotShift && tiledRows(p) <= 1 << 30,
         "ranks * max_tokens must be at most 2^24, and that times topk below 2^30");
  demand(p.computeUnits > p.ranks, to_string(p.computeUnits) +
                                       " compute units cannot hold a planner and a sender to each "
                                       "of " +
                                       to_string(p.ranks) + " ranks");
  demand(
      p.dispatchBackend == DispatchBackend::Automatic ||
          p.dispatchBackend == DispatchBackend::Default,
      "dispatch_backend chooses among gfx1250's dispatch kernels; on gfx950 the dispatch is part "
      "of GEMM1");
  demand(
      p.dispatchBlocks == 0 && p.dispatchWarps == 0 && p.sortChunks == 0,
      "dispatch_blocks, dispatch_warps and sort_chunks are gfx1250's; gfx950 has num_dispatch_cu");
}

void checkKnobs(const MegaMoeConfig &p) {
  demandAmong("tile_m", p.tileM, {32, 64, tallestTile});
  demandAmong("tile_n", p.tileN, {128, 256, 512});
  demandAmong("down_tile_m", p.downTileM, {32, 64});
  demandAmong("down_tile_n", p.downTileN, {128, 256});
  demandAmong("grid_mult", p.gridMult, {1, 2, 3, 4, 6, 8, 12, 16, 24, 32});
  demandAmong("work_shards", p.workShards, {1, 2, 4, mostShards});
  demand(p.downTileM <= p.tileM, "down_tile_m must divide tile_m");
  demand(p.workShards <= p.computeUnits * p.gridMult,
         "work_shards is more than the workgroups that would empty them");
  demand(p.numDispatchCu > 0 && p.numDispatchCu % p.ranks == 0 && p.numDispatchCu < p.computeUnits,
         "num_dispatch_cu is " + to_string(p.numDispatchCu) + ", but must be a multiple of the " +
             to_string(p.ranks) + " ranks, and below the " + to_string(p.computeUnits) +
             " compute units");
  demand(p.persistCu > 0 && p.persistCu < 1 << 16, "persist_cu must be from 1 to 65535");
  demand(p.chunkRows > 0 && p.chunkRows <= mostChunkRows, "chunk_rows must be from 1 to 1024");
  demand(p.useTileResource == Switch::On || !needsTileResource(p),
         "the received rows take 2 GiB or more, so use_tile_resource must be on");
  demand(p.externalGrouping == Switch::On || p.externalCounting == Switch::Off,
         "external_counting needs external_grouping");
  demand(p.externalGrouping == Switch::Off || !hasFixedSlots(p),
         "with max_tokens below 256 nothing is counted or grouped, so neither can be external");
}

} // namespace

MegaMoeConfig choose(MegaMoeConfig p, std::optional<int64_t> tokens) {
  checkShape(p);
  const int bucket = bucketOf(tokens.value_or(p.maxTokens));
  const Row row = rowFor(p, bucket);
  auto share = [&](int units) { return units * p.computeUnits / tunedComputeUnits; };
  const int64_t routes = int64_t{bucket} * p.topk;

  p.dispatchBackend = DispatchBackend::Default;
  fill(p.tileM, std::max(row.tileM, p.downTileM));
  fill(p.tileN, row.tileN);
  fill(p.downTileM, std::min(row.downTileM, p.tileM));
  fill(p.downTileN, row.downTileN);
  fill(p.gridMult, row.gridMult);
  fill(p.numDispatchCu, std::max(share(row.senders) / p.ranks, 1) * p.ranks);
  fill(p.workShards, p.computeUnits >= row.shards ? row.shards : 1);
  fill(p.chunkRows, chunkRowsFor(p, bucket));
  // A workgroup past the tiles that so many routes can be expected to fill would only exit.
  const int64_t likelyTiles = std::min(routes, p.localExperts() + routes / p.downTileM);
  fill(p.persistCu, std::clamp<int64_t>(share(row.persistent), 1, likelyTiles));
  fill(p.useTileResource, row.tileResource || needsTileResource(p));
  fill(p.externalGrouping, row.helpers != Helpers::None || p.externalCounting == Switch::On);
  fill(p.externalCounting,
       row.helpers == Helpers::GroupAndCount && p.externalGrouping == Switch::On);
  fill(p.streamW1, streamsW1(p, bucket));
  fill(p.streamW2, streamsW2(bucket));
  checkKnobs(p);
  return p;
}

} // namespace flyc::mega_moe::gfx950
