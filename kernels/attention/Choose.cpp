// The default configuration, worked out from the target's limits and the shape.
#include "attention/Choose.h"

#include "common/Defaults.h"

#include <algorithm>
#include <bit>

namespace flyc {
namespace {

using Pipeline = AttentionPipeline;

/// What an unknown size is taken to be.
constexpr int64_t typicalBatch = 2, typicalHeads = 32, typicalQueries = 8192;
/// Two stages each of K and V.
constexpr int buffers = 4;
constexpr int simds = 4;

void check(bool condition, const std::string &complaint) {
  if (!condition)
    throw Error("attention: " + complaint);
}

void checkAmong(const std::string &what, int value, std::initializer_list<int> allowed) {
  std::string list;
  for (const int each : allowed)
    list += (list.empty() ? "" : ", ") + std::to_string(each);
  check(std::ranges::count(allowed, value) != 0,
        what + " = " + std::to_string(value) + " is not supported; it can be " + list);
}

bool hasAtom(const Target &target, DType type, int rows) {
  return std::ranges::any_of(target.mmaAtoms,
                             [&](const MmaAtom &atom) { return atom.a == type && atom.m == rows; });
}

/// Its phases leave no registers to pass K and V through, or to transpose V in.
bool canRunDualWave(const Target &target, DType type) {
  return target.dmaBytes == 16 && target.transposingRead(bitWidth(type)) &&
         hasAtom(target, type, 32);
}

void checkOperation(const Target &target, const AttentionConfig &p) {
  const std::string arch(target.name), type(name(p.type));
  check(p.type == bf16 || p.type == f16 || p.type == f8e4m3,
        "dtype = " + type + " is not supported; it can be bf16, f16 or fp8 (f8e4m3)");
  checkAmong("D", p.headSize, {64, 128, 192, 256});
  check(p.type != f8e4m3 || canRunDualWave(target, p.type), "fp8 is not supported on " + arch);
  check(p.pageSize > 0 && p.pageSize % 64 == 0 && p.pageSize <= 1 << 16,
        "page_size = " + std::to_string(p.pageSize) + " is not a multiple of 64, up to 65536");
  check(p.pipeline != Pipeline::DualWave || canRunDualWave(target, p.type),
        "pipeline = dual_wave is not supported on " + arch);
}

void checkTiles(const Target &target, const AttentionConfig &p) {
  const int leastKeys = flash::atomFor(target, p).k;
  check(p.tileQueries >= p.waveQueries, "tile_q is less than wave_q");
  check(p.tileKeys >= std::max(leastKeys, flash::atomFor(target, p).n),
        "tile_keys = " + std::to_string(p.tileKeys) + " is less than one matrix instruction takes");
  check(p.cache == KvCache::None || p.pageSize % p.tileKeys == 0,
        "page_size is not a multiple of tile_keys");
  check(p.pipeline != Pipeline::DualWave || (p.waveQueries == 32 && p.tileKeys >= 64),
        "pipeline = dual_wave needs wave_q = 32 and tile_keys of at least 64");
}

/// The registers of a lane's sums for the output.
int sumsPerLane(const Target &target, const AttentionConfig &p, int waveQueries) {
  return waveQueries * p.headSize / target.waveSize;
}

int64_t sharedBytes(const AttentionConfig &p, int tileKeys) {
  return buffers * byteSize(p.type, tileKeys * p.headSize);
}

void chooseDualWave(AttentionConfig &p) {
  fill(p.waveQueries, 32);
  // Each wave fetches at least a kibibyte of a tile, so short rows need more keys or fewer waves.
  const bool hasShortRows = byteSize(p.type, p.headSize) < 128;
  fill(p.tileKeys, hasShortRows && (p.cache == KvCache::None || p.pageSize % 128 == 0) ? 128 : 64);
  // Above 128, the phases do not fit half the registers of a SIMD.
  fill(p.tileQueries, p.headSize > 128 || (hasShortRows && p.tileKeys < 128) ? 128 : 256);
}

/// Reading K and V from shared memory is what limits a warp, so it takes as many queries as fit.
void chooseForWarps(AttentionConfig &p) {
  fill(p.waveQueries, 32);
  fill(p.tileQueries, 128);
  fill(p.tileKeys, p.waveQueries * p.headSize >= 32 * 128 ? 32 : 64);
}

void chooseGeneral(const Target &target, AttentionConfig &p, int64_t batch, int64_t heads,
                   int64_t queries) {
  const bool fillsTheGpu = batch * heads * ((queries + 127) / 128) >= target.computeUnits;
  const int wanted = queries > 128 && heads >= 32 && batch * queries >= 4096 ? 256
                     : queries > 64 && fillsTheGpu                           ? 128
                                                                             : 64;
  if (p.tileQueries == 16)
    fill(p.waveQueries, 16);
  if (!target.isAmd() && p.headSize <= 128 && wanted > 64)
    return chooseForWarps(p);
  // With few registers, two waves could not hold their halves of the next tile as well.
  const bool hasFewRegisters = target.registers <= 256;
  const bool holds32 = sumsPerLane(target, p, 32) * 4 <= target.registers &&
                       (!hasFewRegisters || wanted >= 32 * simds);
  fill(p.waveQueries, holds32 ? 32 : 16);
  // Beside long rows of Q and O, a thread has room for only a small part of the next tile.
  if (target.isAmd() && hasFewRegisters && p.headSize > 128)
    fill(p.tileQueries, 256);
  const bool fitsTwice = sumsPerLane(target, p, p.waveQueries) * 8 <= target.registers;
  // Two waves to a SIMD must share its registers, unless a wave's limit is a small part of them.
  const int mostWaves = fitsTwice || hasFewRegisters ? 2 * simds : simds;
  // Fewer threads would each carry too much of the next tile.
  const int leastWaves = p.headSize > 128 ? mostWaves : 1;
  fill(p.tileQueries, std::clamp(wanted, leastWaves * p.waveQueries, mostWaves * p.waveQueries));

  // A small workgroup leaves shared memory for a second.
  const int sharers = p.tileQueries / p.waveQueries <= simds && p.headSize <= 128 ? 2 : 1;
  const bool fits = sharedBytes(p, 64) * sharers <= target.sharedBytes &&
                    (!hasFewRegisters || p.waveQueries < 32);
  fill(p.tileKeys, fits || p.type == f8e4m3 ? 64 : 32);
}

} // namespace

const MmaAtom &flash::atomFor(const Target &target, const AttentionConfig &p) {
  const int rows = p.waveQueries % 32 == 0 && hasAtom(target, p.type, 32) ? 32 : 16;
  for (const MmaAtom &atom : target.mmaAtoms)
    if (atom.a == p.type && atom.b == p.type && atom.m == rows && p.headSize % atom.k == 0 &&
        p.tileKeys % atom.k == 0)
      return atom;
  return target.mmaAtom(p.type, {.rows = rows});
}

int flash::occupancyFor(const Target &target, const AttentionConfig &p) {
  // The sums and the queries stay for the whole loop, and may take half of a wave's registers.
  const int sums = sumsPerLane(target, p, p.waveQueries);
  return (sums + sums * bitWidth(p.type) / 32) * 4 <= target.registers ? 2 : 0;
}

AttentionConfig chooseAttention(const Target &target, AttentionConfig p,
                                const AttentionShape &shape) {
  checkOperation(target, p);
  checkAmong("tile_q", p.tileQueries, {0, 16, 32, 64, 128, 256});
  checkAmong("wave_q", p.waveQueries, {0, 16, 32, 64});
  checkAmong("tile_keys", p.tileKeys, {0, 16, 32, 64, 128});
  auto known = [](std::optional<int64_t> size, int64_t typical) {
    return std::clamp<int64_t>(size.value_or(typical), 1, 1 << 20);
  };
  const int64_t batch = known(shape.batch, typicalBatch), heads = known(shape.heads, typicalHeads);
  const int64_t queries = known(shape.queries, typicalQueries);

  if (p.pipeline == Pipeline::Automatic) {
    const int64_t leastQueries = p.varlen ? 257 : batch >= 8 ? 192 : 256;
    AttentionConfig dual = p;
    chooseDualWave(dual);
    // A vectorised V has to pass through registers.
    const bool suits = canRunDualWave(target, p.type) && p.cache != KvCache::Vectorized &&
                       dual.waveQueries == 32 && dual.tileKeys >= 64 && dual.tileQueries >= 128;
    p.pipeline = suits && queries >= leastQueries ? Pipeline::DualWave : Pipeline::General;
  }
  if (p.pipeline == Pipeline::DualWave)
    chooseDualWave(p);
  else
    chooseGeneral(target, p, batch, heads, queries);
  checkTiles(target, p);

  // Causal workgroups differ in length, and there it is better to start all the long ones first.
  const bool hasLongHeads = shape.queries && !p.causal && queries >= 64 * p.tileQueries;
  if (p.order == AttentionOrder::Automatic)
    p.order =
        hasLongHeads && heads % target.dies == 0 ? AttentionOrder::ByHead : AttentionOrder::ByTile;
  return p;
}

} // namespace flyc
