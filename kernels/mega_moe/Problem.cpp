// Seeded weights and tokens for the layer, and a rank's share of them.
#include "flyc/kernels/Weights.h"
#include "mega_moe/Group.h"
#include "mega_moe/Targets.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace flyc {
namespace {

/// [experts, rows, columns], such that a product with values of about 1 is about `gain`.
Quantized randomMatrices(int64_t experts, int64_t rows, int64_t columns, double gain,
                         uint64_t seed) {
  constexpr double rmsOfFp4Codes = 2.93;
  const double scale = gain / (rmsOfFp4Codes * std::sqrt(columns));
  HostArray values(f4e2m1, {experts, rows, columns});
  std::mt19937_64 random(seed);
  for (uint8_t &pair : values.bytes())
    pair = static_cast<uint8_t>(random());
  return {std::move(values), HostArray::random(e8m0, {experts, rows, columns / mxBlockSize}, seed,
                                               scale / 3, scale * 2)};
}

/// Positions `first` to `first + count - 1` of the first axis.
HostArray slice(const HostArray &array, int64_t first, int64_t count) {
  std::vector<int64_t> shape = array.shape();
  const size_t each = array.bytes().size() / shape[0];
  shape[0] = count;
  return HostArray::fromBytes(array.type(), shape, array.data() + first * each, count * each);
}

} // namespace

MegaMoeExperts MegaMoeExperts::random(const MegaMoeConfig &p, uint64_t seed) {
  return {randomMatrices(p.experts, 2 * p.intermediate, p.hidden, 1.5, 2 * seed),
          randomMatrices(p.experts, p.hidden, p.intermediate, 1.5, 2 * seed + 1)};
}

MegaMoeExperts MegaMoeExperts::shard(std::string_view arch, int rank, int ranks) const {
  const int64_t experts = w1.values.extent(0);
  mega_moe::demand(rank >= 0 && rank < ranks && experts % ranks == 0 && experts > 0,
                   "rank " + std::to_string(rank) + " of " + std::to_string(ranks) +
                       " has no equal share of " + std::to_string(experts) + " experts");
  const MxLayout layout = mxLayoutFor(arch);
  auto mine = [&](const HostArray &all) {
    return slice(all, rank * (experts / ranks), experts / ranks);
  };
  return {{shuffleWeights(interleaveGateUp(mine(w1.values), layout)),
           shuffleScales(interleaveGateUp(mine(w1.scales), layout), layout)},
          {shuffleWeights(mine(w2.values)), shuffleScales(mine(w2.scales), layout)}};
}

HostArray MegaMoeBatch::randomIds(const MegaMoeConfig &p, int64_t tokens, uint64_t seed) {
  mega_moe::demand(p.topk <= p.experts, "a token cannot have more distinct experts than there are");
  std::mt19937_64 random(seed);
  std::vector<int> experts(p.experts);
  std::iota(experts.begin(), experts.end(), 0);
  HostArray ids(i32, {tokens, p.topk});
  for (int64_t route = 0; route < ids.size(); ++route) {
    const int64_t slot = route % p.topk;
    std::swap(experts[slot], experts[slot + random() % (p.experts - slot)]);
    ids.set(route, experts[slot]);
  }
  return ids;
}

std::vector<MegaMoeBatch> MegaMoeBatch::random(const MegaMoeConfig &p,
                                               const std::vector<int64_t> &counts, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<MegaMoeBatch> batches;
  batches.reserve(counts.size());
  for (const int64_t n : counts)
    batches.push_back({HostArray::random(bf16, {n, p.hidden}, random()), randomIds(p, n, random()),
                       HostArray::random(f32, {n, p.topk}, random(), 0.5 / p.topk, 1.5 / p.topk)});
  return batches;
}

HostArray joinRows(const std::vector<HostArray> &parts) {
  mega_moe::demand(!parts.empty(), "there is nothing to join");
  std::vector<uint8_t> bytes;
  std::vector<int64_t> shape = {0, parts.front().extent(1)};
  for (const HostArray &part : parts) {
    mega_moe::demand(part.type() == parts.front().type() && part.rank() == 2 &&
                         part.extent(1) == shape[1],
                     "cannot join " + part.describe() + " to " + parts.front().describe());
    shape[0] += part.extent(0);
    bytes.insert(bytes.end(), part.bytes().begin(), part.bytes().end());
  }
  return HostArray::fromBytes(parts.front().type(), shape, bytes.data(), bytes.size());
}

MegaMoeBatch MegaMoeBatch::joined(const std::vector<MegaMoeBatch> &batches) {
  auto all = [&](HostArray MegaMoeBatch::*member) {
    std::vector<HostArray> parts;
    parts.reserve(batches.size());
    for (const MegaMoeBatch &batch : batches)
      parts.push_back(batch.*member);
    return joinRows(parts);
  };
  return {all(&MegaMoeBatch::x), all(&MegaMoeBatch::ids), all(&MegaMoeBatch::weights)};
}

} // namespace flyc
