// Picks a row kernel's tiling from the length of its rows.
#include "rows/Choose.h"
#include "common/Rounding.h"

#include <algorithm>
#include <bit>

namespace flyc {
namespace {

constexpr int mostThreads = 1024;
/// A thread of the largest workgroup has 128 registers, and holds a weight and a bias for each.
constexpr int usualElements = 32;
constexpr int mostElements = 128;
/// For rows of unknown length, and those that a loop reads only once.
constexpr int usualThreads = 256;

void refuseUnless(bool condition, const char *name, int value, const std::string &rule) {
  if (!condition)
    throw Error(std::string(name) + " = " + std::to_string(value) + ", but it must be " + rule);
}

void checkType(DType type) {
  if (type != f32 && type != f16 && type != bf16)
    throw Error("rows are f32, f16 or bf16, not " + std::string(name(type)));
}

void checkGiven(const RowTiling &p, int run) {
  refuseUnless(p.threads >= 0 && p.threads <= mostThreads && (p.threads & (p.threads - 1)) == 0,
               "threads", p.threads, "a power of two up to " + std::to_string(mostThreads));
  refuseUnless(p.vectors >= 0 && p.vectors <= mostElements / run, "vectors", p.vectors,
               "from 1 to " + std::to_string(mostElements / run));
  refuseUnless(p.multipleN >= 0, "n_multiple", p.multipleN, "positive");
}

int threadsFor(int64_t runs, int limit) {
  return static_cast<int>(std::bit_ceil<uint64_t>(std::clamp<int64_t>(runs, 1, limit)));
}

/// A row first widens to a wave, which keeps its accesses dense. Then each lane takes more of it,
/// since sums between waves cost barriers. Only after that does it take more waves.
void complete(RowTiling &p, const Target &target, int run, std::optional<int64_t> n) {
  checkGiven(p, run);
  if (p.multipleN == 0)
    p.multipleN = n && *n % run == 0 ? run : 1;
  // The code for a ragged end takes more vector registers, and scalar ones for each vector.
  const bool isRagged = p.multipleN % run != 0;
  const int usualVectors = std::min(usualElements / run, isRagged ? 4 : usualElements);

  const int64_t runs = n ? divideUp(*n, run) : int64_t{usualThreads} * usualVectors;
  // So does a loop on sm_90, where the largest workgroup's threads have only 64.
  const bool isCramped = !target.isAmd() && runs > int64_t{mostThreads} * usualVectors;
  const int limit = isRagged || isCramped ? mostThreads / 2 : mostThreads;
  if (p.threads == 0) {
    const int64_t needed = divideUp(runs, p.vectors != 0 ? p.vectors : usualVectors);
    p.threads = std::max(threadsFor(runs, target.waveSize), threadsFor(needed, limit));
  }
  if (p.vectors == 0)
    p.vectors = static_cast<int>(std::clamp<int64_t>(divideUp(runs, p.threads), 1, usualVectors));
  if (p.path == RowPath::Automatic)
    p.path = n && runs <= int64_t{p.threads} * p.vectors ? RowPath::Registers : RowPath::Loop;
}

} // namespace

RowConfig chooseRows(const Target &target, RowConfig config, std::optional<int64_t> n) {
  checkType(config.type);
  complete(config, target, runLength(config), n);
  return config;
}

DType QuantizeConfig::quantizedType(const Target &target) const {
  if (isMx())
    return to == QuantizeTo::Mxfp4 ? f4e2m1 : f8e4m3;
  return to == QuantizeTo::Int8 ? i8 : target.e4m3;
}

QuantizeConfig chooseQuantize(const Target &target, QuantizeConfig config,
                              std::optional<int64_t> n) {
  checkType(config.type);
  if (config.shuffled && !config.isMx())
    throw Error(
        "only MX scales are shuffled; a scale for each row is already as the GEMM reads it");
  if (config.isMx()) {
    refuseUnless(config.vectors <= 1, "vectors", config.vectors, "1 for an MX type");
    if (config.path == RowPath::Registers)
      throw Error("an MX type reads each row once, in a loop; it has no path through registers");
    config.path = RowPath::Loop;
    if (config.threads == 0 && n)
      config.threads = threadsFor(divideUp(*n, mxBlockSize), usualThreads);
  }
  const bool isMultipleGiven = config.multipleN != 0;
  complete(config, target, runLength(config), n);
  if (config.to == QuantizeTo::Mxfp4 && config.multipleN % 2 != 0) {
    refuseUnless(!isMultipleGiven, "n_multiple", config.multipleN, "even, for whole bytes of fp4");
    config.multipleN = 2;
  }
  return config;
}

} // namespace flyc
