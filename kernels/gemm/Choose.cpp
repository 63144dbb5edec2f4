// The default configuration for each target, type and shape.
#include "common/Defaults.h"
#include "common/Rounding.h"
#include "flyc/kernels/Gemm.h"
#include "flyc/kernels/Weights.h"

#include <algorithm>
#include <numeric>

namespace flyc {
namespace {

struct Row {
  std::string_view arch;
  int tileM;
  int tileN;
  /// Of a row of A; at least one scale tile for MX types.
  int bytesK;
  int wavesM;
  int wavesN;
  int stages;
  /// Whether it leaves registers for the modes that need more of them.
  bool hasRoom = true;
};

// For each target, from the largest tile to the smallest. The largest is the one whose steady loop
// has the fewest other instructions per matrix instruction; the others trade that for workgroups.
// clang-format off
constexpr Row table[] = {
    {"gfx942",  128, 256, 128, 1, 4, 2},
    {"gfx942",  128, 128, 128, 1, 4, 2},
    {"gfx942",   64, 128, 256, 1, 4, 2},
    {"gfx942",   32, 128, 256, 1, 4, 2},
    {"gfx942",   16,  64, 256, 1, 4, 2},
    {"gfx950",  256, 256, 128, 1, 4, 2, false},
    {"gfx950",  128, 256, 128, 1, 4, 3},
    {"gfx950",  128, 128, 128, 1, 4, 3},
    {"gfx950",   64, 128, 256, 1, 4, 2},
    {"gfx950",   32, 128, 256, 1, 4, 2},
    {"gfx950",   16,  64, 256, 1, 4, 2},
    {"gfx1201", 128, 256,  64, 2, 4, 2, false},
    {"gfx1201", 128, 128,  64, 2, 4, 2},
    {"gfx1201",  64, 128, 128, 1, 4, 2},
    {"gfx1201",  32,  64, 128, 1, 4, 2},
    {"gfx1201",  16,  64, 128, 1, 4, 2},
    {"gfx1250", 256, 256, 128, 2, 2, 2, false},
    {"gfx1250", 128, 256, 128, 1, 4, 3},
    {"gfx1250", 128, 128, 128, 1, 4, 3},
    {"gfx1250",  64, 128, 256, 1, 4, 2},
    {"gfx1250",  32, 128, 256, 1, 4, 2},
    {"gfx1250",  16,  64, 256, 1, 4, 2},
    {"sm_90",   128, 256, 128, 2, 4, 3},
    {"sm_90",   128, 128, 128, 2, 2, 3},
    {"sm_90",    64, 128, 128, 1, 4, 4},
    {"sm_90",    32,  64, 256, 1, 4, 4},
    {"sm_90",    16,  64, 256, 1, 4, 4},
};
// clang-format on

/// What an unknown size is taken to be.
constexpr int64_t typicalSize = 4096;
constexpr int mostSlices = 16;
/// With fewer trips than this, a slice spends its time filling the pipeline.
constexpr int leastTripsPerSlice = 2;

int64_t tilesIn(int64_t m, int64_t n, int tileM, int tileN) {
  return divideUp(m, tileM) * divideUp(n, tileN);
}

/// The largest tile that M fills more than half of, and that keeps most compute units busy. Rows
/// are never given up for that while one tile holds them all: splitting K reads W only once.
const Row &chooseRow(const Target &target, bool needsRoom, int64_t m, int64_t n) {
  const Row *chosen = nullptr;
  for (const Row &row : table) {
    if (row.arch != target.name || (needsRoom && !row.hasRoom))
      continue;
    chosen = &row;
    const bool isBusy = tilesIn(m, n, row.tileM, row.tileN) * 4 >= target.computeUnits * 3;
    if (m > row.tileM / 2 && (isBusy || row.tileM <= 64))
      break;
  }
  if (!chosen)
    throw Error("gemm has no configuration for " + std::string(target.name));
  return *chosen;
}

/// Instructions that take 128 bytes of each row of A need more registers, as do plain block scales
/// and plain rows that are loaded element by element. gfx950's fp8 makes do by taking A in bands.
bool needsRoom(const Target &target, const GemmConfig &config, const GemmShape &shape) {
  const GemmOperands types = GemmOperands::of(config.type, target);
  const int multipleK =
      config.multipleK != 0 ? config.multipleK : static_cast<int>(shape.k.value_or(1) % 128);
  const bool isPiecemeal =
      types.scales == GemmOperands::Scales::Blocks || multipleK * bitWidth(types.a) % 128 != 0;
  const bool fitsInBands = target.name == "gfx950" && config.type == GemmType::Fp8;
  return (byteSize(types.a, target.mmaAtom(types.a).k) >= 128 && !fitsInBands) ||
         (!config.preshuffled && isPiecemeal);
}

void checkRange(const std::string &name, int value, int most) {
  if (value < 0 || value > most)
    throw Error(name + " must be from 1 to " + std::to_string(most) +
                ", or 0 for the default, not " + std::to_string(value));
}

} // namespace

GemmOperands GemmOperands::of(GemmType type, const Target &target) {
  switch (type) {
  case GemmType::Bf16:
    return {bf16, bf16, Scales::None};
  case GemmType::F16:
    return {f16, f16, Scales::None};
  case GemmType::Fp8:
    return {target.e4m3, target.e4m3, Scales::Rows};
  case GemmType::Int8:
    return {i8, i8, Scales::Rows};
  case GemmType::Int4:
    return {i8, i4, Scales::Rows};
  case GemmType::Mxfp4:
    return {f4e2m1, f4e2m1, Scales::Blocks};
  case GemmType::A8w4:
    return {f8e4m3, f4e2m1, Scales::Blocks};
  }
  throw Error("there is no GEMM type number " + std::to_string(static_cast<int>(type)));
}

int leastMultipleK(const Target &target, const GemmConfig &config) {
  const GemmOperands types = GemmOperands::of(config.type, target);
  if (types.scales == GemmOperands::Scales::Blocks) {
    // Shuffled scales come in groups of 8 or 4 blocks, and padding must never be multiplied.
    const int shuffled = mxLayoutFor(target.name) == MxLayout::Gfx950 ? 256 : 128;
    return config.preshuffled ? shuffled : 32;
  }
  if (config.preshuffled)
    return 128 / bitWidth(types.a);
  return types.w == i4 ? 2 : 1;
}

GemmConfig chooseGemm(const Target &target, GemmConfig config, const GemmShape &shape) {
  checkRange("tile_m", config.tileM, 1024);
  checkRange("tile_n", config.tileN, 1024);
  checkRange("tile_k", config.tileK, 2048);
  checkRange("waves_m", config.wavesM, 32);
  checkRange("waves_n", config.wavesN, 32);
  checkRange("stages", config.stages, 8);
  checkRange("group_m", config.groupM, 64);
  checkRange("split_k", config.splitK, 64);
  checkRange("k_multiple", config.multipleK, 1 << 16);

  const GemmOperands types = GemmOperands::of(config.type, target);
  const int least = leastMultipleK(target, config);
  const int64_t m = std::clamp<int64_t>(shape.m.value_or(typicalSize), 1, INT32_MAX);
  const int64_t n = std::clamp<int64_t>(shape.n.value_or(typicalSize), 1, INT32_MAX);
  const bool isCramped = needsRoom(target, config, shape);
  const Row &row = chooseRow(target, isCramped, m, n);
  // Ragged rows cannot use cp.async, so every stage in flight would wait in registers.
  if (isCramped && !target.isAmd()) {
    fill(config.tileK, 32);
    fill(config.stages, 2);
  }
  const int bitsA = bitWidth(types.a);
  fill(config.tileM, row.tileM);
  fill(config.tileN, row.tileN);
  fill(config.tileK, row.bytesK * 8 / bitsA);
  fill(config.stages, row.stages);
  fill(config.wavesN, std::gcd(row.wavesN, std::max(config.tileN / 16, 1)));
  fill(config.wavesM, std::gcd(std::max(row.wavesM * row.wavesN / config.wavesN, 1),
                               std::max(config.tileM / 16, 1)));
  fill(config.groupM, 4);

  // Three classes of K, so that few sizes need a compile of their own.
  const int wholeLoads = std::lcm(least, 128 / bitsA);
  for (const int multiple : {std::lcm(least, config.tileK), wholeLoads})
    if (shape.k && *shape.k % multiple == 0)
      fill(config.multipleK, multiple);
  fill(config.multipleK, least);

  const int64_t trips = shape.k.value_or(0) / (config.tileK * config.stages);
  const int64_t tiles = tilesIn(m, n, config.tileM, config.tileN);
  int slices = 1;
  while (slices < mostSlices && tiles * slices * 2 <= target.computeUnits &&
         trips >= slices * 2 * leastTripsPerSlice)
    slices *= 2;
  fill(config.splitK, slices);
  return config;
}

} // namespace flyc
