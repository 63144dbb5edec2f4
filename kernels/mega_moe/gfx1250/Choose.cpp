// The back end and the geometry of a layer on gfx1250.
#include "mega_moe/Targets.h"
#include "mega_moe/gfx1250/Geometry.h"

#include <bit>
#include <cstdlib>

namespace flyc::mega_moe::gfx1250 {
namespace {

using std::to_string;

constexpr int any = 0, unbounded = INT32_MAX;

/// The first row that matches is taken.
struct DispatchRow {
  int ranks;
  int hidden;
  int topk;
  int mostTokens;
  int blocks;
  int waves;
};

// These are the geometries that AITER and mori publish for 256 compute units.
// clang-format off
constexpr DispatchRow defaultTable[] = {
    {any, any,  any, 256,       128, 16},
    {8,   any,  any, unbounded, 128, 32},
    {4,   7168, 6,   1024,      192, 32},
    {4,   7168, 6,   unbounded, 256, 32},
    {any, any,  any, unbounded, 192, 32},
};
constexpr DispatchRow tdmTable[] = {
    {4,   7168, 6,   512,        64,  8},
    {4,   7168, 6,   4096,       64, 16},
    {4,   7168, 6,   unbounded, 128, 16},
    {4,   7168, 8,   2048,       64,  8},
    {4,   7168, 8,   4096,       64, 16},
    {4,   7168, 8,   unbounded, 128, 16},
    {any, any,  any, unbounded,  64, 16},
};
// clang-format on

DispatchBackend backendFromEnvironment() {
  const char *variable = std::getenv("MEGA_DISPATCH");
  const std::string name = variable ? variable : "";
  if (name.empty() || name == "default")
    return DispatchBackend::Default;
  demand(name == "tdm" || name == "mori",
         "MEGA_DISPATCH is '" + name + "', but the back ends are default, tdm and mori");
  return name == "tdm" ? DispatchBackend::Tdm : DispatchBackend::Mori;
}

void demandAtMost(const std::string &who, const std::string &what, int64_t value, int64_t most) {
  demand(value <= most,
         what + " is " + to_string(value) + ", but " + who + " takes at most " + to_string(most));
}

void checkShape(const MegaMoeConfig &p) {
  demand(p.type == MegaMoeType::A8w4, "gfx1250 has only dtype = a8w4");
  demand(!p.prequantized, "on gfx1250 tokens travel as bf16, so x cannot be prequantized");
  demand(p.numDispatchCu == 0 && p.gridMult == 0 && p.workShards == 0 && p.chunkRows == 0 &&
             p.persistCu == 0 && p.useTileResource == Switch::Automatic &&
             p.externalGrouping == Switch::Automatic && p.externalCounting == Switch::Automatic &&
             p.streamW1 == Switch::Automatic && p.streamW2 == Switch::Automatic,
         "num_dispatch_cu and gfx950's other knobs do nothing on gfx1250; its dispatch has "
         "dispatch_blocks and dispatch_warps");
  demandAtMost("gfx1250", "ranks", p.ranks, 72);
  demandAtMost("gfx1250", "topk", p.topk, lanes);
  demandAtMost("gfx1250", "E / ranks", p.localExperts(), 512);
  demandAtMost("gfx1250", "ranks * max_tokens", int64_t{p.ranks} * p.maxTokens, (1 << 24) - 1);
  demand(p.hidden % 128 == 0 && p.intermediate % 128 == 0,
         "H = " + to_string(p.hidden) + " and I = " + to_string(p.intermediate) +
             " must be multiples of 128, the K of gfx1250's scaled matrix instruction");
}

/// What mori's kernel assumes, and does not check.
void checkForMori(const MegaMoeConfig &p) {
  const std::string mori = "the mori back end";
  demandAtMost(mori, "ranks", p.ranks, 8);
  demandAtMost(mori, "topk", p.topk, 16);
  demandAtMost(mori, "dispatch_blocks", p.dispatchBlocks, 512);
  demandAtMost(mori, "ranks * max_tokens", receiveSlots(p), 262144 / p.ranks);
}

/// The shared memory of a dispatch by the tensor data mover.
struct SharedNeed {
  int64_t rows;
  /// Counters, and for `tdm` a list of the workgroup's tokens.
  int64_t tables;

  explicit SharedNeed(const MegaMoeConfig &p) : rows(int64_t{p.dispatchWarps} * 2 * p.hidden) {
    auto words = [](int64_t count) { return (count * 4 + 15) / 16 * 16; };
    tables = 4 * words(p.ranks);
    if (p.dispatchBackend == DispatchBackend::Tdm)
      tables += words(1) + words(mostSendsPerBlock(p));
  }
};

void chooseDispatch(MegaMoeConfig &p, int64_t tokens) {
  const bool usesTiles = p.dispatchBackend != DispatchBackend::Default;
  auto matches = [&](const DispatchRow &row) {
    auto is = [](int wanted, int value) { return wanted == any || wanted == value; };
    return is(row.ranks, p.ranks) && is(row.hidden, p.hidden) && is(row.topk, p.topk) &&
           tokens <= row.mostTokens;
  };
  const DispatchRow &row = usesTiles ? *std::ranges::find_if(tdmTable, matches)
                                     : *std::ranges::find_if(defaultTable, matches);
  const int budget = Target::get("gfx1250").sharedBytes;
  auto fits = [&] {
    const SharedNeed need(p);
    return !usesTiles || need.rows + need.tables <= budget;
  };

  if (p.dispatchBlocks == 0)
    p.dispatchBlocks = std::min(row.blocks, p.computeUnits);
  demand(p.dispatchBlocks >= 1 && p.dispatchBlocks <= 1 << 16,
         "dispatch_blocks is " + to_string(p.dispatchBlocks) + ", but must be from 1 to 65536");
  if (p.dispatchWarps == 0) {
    p.dispatchWarps = row.waves;
    while (p.dispatchWarps > 1 && !fits())
      p.dispatchWarps /= 2;
  }
  demand(p.dispatchWarps >= 1 && p.dispatchWarps <= 32,
         "dispatch_warps is " + to_string(p.dispatchWarps) + ", but must be from 1 to 32");

  const SharedNeed need(p);
  demand(fits(),
         "a dispatch of " + to_string(p.dispatchWarps) + " warps at H = " + to_string(p.hidden) +
             " needs " + to_string(need.rows) + " bytes of LDS for their rows and " +
             to_string(need.tables) + " for tables, but a workgroup of gfx1250 has " +
             to_string(budget) +
             (need.rows > need.tables ? "; lower dispatch_warps" : "; raise dispatch_blocks") +
             " [lds-overflow]");
  if (usesTiles)
    demandAtMost("a row of the tensor data mover", "H", p.hidden, 32767);
}

void chooseTiles(MegaMoeConfig &p, int64_t tokens) {
  // Rounded, so that the choice changes only after a power of two.
  const int64_t perExpert =
      static_cast<int64_t>(std::bit_ceil<uint64_t>(tokens)) * p.topk / p.localExperts();
  if (p.tileM == 0)
    p.tileM = std::max(perExpert > 64 ? tallestTile : perExpert > 24 ? 64 : 32, p.downTileM);
  if (p.tileN == 0)
    p.tileN = 256;
  if (p.downTileM == 0)
    p.downTileM = p.tileM;
  if (p.downTileN == 0)
    p.downTileN = p.hidden % 256 == 0 ? 256 : 128;

  auto isHeight = [](int rows) { return rows == 32 || rows == 64 || rows == tallestTile; };
  demand(isHeight(p.tileM) && isHeight(p.downTileM) && p.downTileM <= p.tileM,
         "tile_m = " + to_string(p.tileM) + " and down_tile_m = " + to_string(p.downTileM) +
             " must be 32, 64 or 128, and the second no larger");
  demand((p.tileN == 256 || p.tileN == 512) && 2 * p.intermediate % p.tileN == 0,
         "tile_n = " + to_string(p.tileN) + " must be 256 or 512, and divide 2 * I");
  demand((p.downTileN == 128 || p.downTileN == 256) && p.hidden % p.downTileN == 0,
         "down_tile_n = " + to_string(p.downTileN) + " must be 128 or 256, and divide H");
}

/// Few steps, since each is another artifact to compile.
void chooseSortChunks(MegaMoeConfig &p, int64_t tokens) {
  const uint64_t routes = std::bit_ceil<uint64_t>(tokens) * p.ranks * p.topk;
  if (p.sortChunks == 0)
    p.sortChunks = routes <= 1 << 12 ? 1 : routes <= 1 << 15 ? 8 : mostSortChunks;
  demand(p.sortChunks >= 1 && p.sortChunks <= mostSortChunks,
         "sort_chunks is " + to_string(p.sortChunks) + ", but must be from 1 to 64");
}

} // namespace

MegaMoeConfig choose(MegaMoeConfig p, std::optional<int64_t> tokens) {
  checkShape(p);
  if (p.dispatchBackend == DispatchBackend::Automatic)
    p.dispatchBackend = backendFromEnvironment();
  chooseDispatch(p, tokens.value_or(p.maxTokens));
  chooseTiles(p, tokens.value_or(p.maxTokens));
  chooseSortChunks(p, tokens.value_or(p.maxTokens));
  if (p.dispatchBackend == DispatchBackend::Mori)
    checkForMori(p);
  return p;
}

} // namespace flyc::mega_moe::gfx1250
