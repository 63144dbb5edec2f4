// Top-k gating. A group of lanes holds a token's logits, and takes the largest out k times.
#include "common/Rounding.h"
#include "flyc/Builder.h"
#include "flyc/kernels/Moe.h"
#include "moe/Limits.h"

#include <bit>
#include <cmath>

namespace flyc {
namespace {

constexpr int mostLogitsPerLane = 32;
constexpr int taken = INT32_MIN;

/// Integers in the order of the floats, all above `taken`. The zeros are equal, and NaN is largest.
Value keyOf(const Value &x) {
  const Value magnitude = bitcast(i32, abs(x));
  return select(x != x, INT32_MAX, select(x < 0, -magnitude, magnitude));
}

Value valueOf(const Value &key) {
  const Value magnitude = bitcast(f32, abs(key));
  return select(key < 0, -magnitude, magnitude);
}

int vectorOf(int experts) { return experts % 4 == 0 ? 4 : 1; }

/// A token spans waves only if it has too many logits for one, since its reductions then go through
/// shared memory.
Dist tokensAcrossLanes(const Target &target, int experts) {
  const int vector = vectorOf(experts), runs = experts / vector;
  const int lanes = std::min<int>(std::bit_ceil(static_cast<unsigned>(runs)), target.waveSize);
  const int tokens = target.waveSize / lanes;
  const int sharers = divideUp(experts, mostLogitsPerLane * lanes);
  const int loads = divideUp(runs, lanes * sharers);
  const Dist::Mode acrossWaves =
      sharers > 1 ? Dist::Mode{sharers, 1, vector * lanes * loads} : Dist::Mode{4, 0, tokens};
  return Dist(2, {{vector, 1, 1}, {loads, 1, vector * lanes}}, {{lanes, 1, vector}, {tokens, 0, 1}},
              {acrossWaves});
}

} // namespace

void topkGating(Kernel &k, const GatingConfig &p) {
  checkRouting(p.experts, p.topk);
  require(p.type == f32 || p.type == f16 || p.type == bf16,
          "the logits must be f32, f16 or bf16, not {}", name(p.type));
  const Value M = k.dim("M");
  const View logits = k.in("logits", p.type, {M, p.experts},
                           {.alignment = vectorOf(p.experts) * bitWidth(p.type) / 8});
  const View ids = k.out("ids", i32, {M, p.topk}, {.alignment = 4});
  const View weights = k.out("weights", f32, {M, p.topk}, {.alignment = 4});
  const Dist dist = tokensAcrossLanes(k.target(), p.experts);
  const int64_t tokens = dist.shape()[0];
  k.grid({ceilDiv(M, tokens)}, {.waves = static_cast<int>(dist.waveCount())});

  const Value expert = iota(dist, 1), exists = expert < p.experts;
  const Value loaded = cast(f32, load(logits.tile(dist.shape(), {blockId(0), 0}), dist));
  const Value x = select(exists, loaded, -INFINITY);
  const Value largest = reduceMax(x, 1);
  const Value shift = select(largest == -INFINITY, 0.0, largest);
  // It is at least 1, unless every logit is minus infinity.
  const Value total = reduceSum(exp(x - shift), 1);
  const Value divisor = select(total == 0, 1.0, total);

  auto slotOf = [&](const View &view, int slot) {
    return view.tile({tokens, 1}, {blockId(0), slot});
  };
  Value keys = select(exists, keyOf(x), taken);
  Value sum = zeros(dist.reduced(1), f32);
  std::vector<Value> chosen;
  for (int slot = 0; slot < p.topk; ++slot) {
    const Value best = reduceMax(keys, 1);
    const Value id = reduceMin(select(keys == best, expert, INT32_MAX), 1);
    keys = select(expert == id, taken, keys);
    store(slotOf(ids, slot), id);
    chosen.push_back(exp(valueOf(best) - shift) / divisor);
    sum = sum + chosen.back();
  }
  for (int slot = 0; slot < p.topk; ++slot)
    store(slotOf(weights, slot), p.renormalize ? chosen[slot] / max(sum, 1e-20) : chosen[slot]);
}

} // namespace flyc
