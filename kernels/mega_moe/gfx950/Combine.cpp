// The combine: waits until every rank's GEMM2 has ended, and sums each token's slots in f32.
#include "common/Rounding.h"
#include "flyc/kernels/Weights.h"
#include "mega_moe/gfx950/Kernels.h"
#include "mega_moe/gfx950/Signals.h"

namespace flyc::mega_moe::gfx950 {
namespace {

constexpr int combineWaves = 4, combineRun = 8;
constexpr int combineColumns = combineWaves * lanes * combineRun;

int piecesOfRow(const MegaMoeConfig &p) { return divideUp(p.hidden, combineColumns); }

} // namespace

Value startCombine(Kernel &k, const Layer &layer) {
  constexpr int perComputeUnit = 4;
  // Even a rank with no tokens must come to the barrier.
  const Value workgroups = max(
      min(layer.tokens * piecesOfRow(layer.config), layer.config.computeUnits * perComputeUnit), 1);
  k.grid({workgroups}, {.waves = combineWaves, .name = "mega_moe_combine"});
  return workgroups;
}

void meetPeers(const Layer &layer) {
  // GEMM2 has ended, so whichever workgroup starts first can say that this rank is done.
  const Value call = load(layer.slots.local("calls", /*readOnly=*/true), {0});
  when(waveId() == 0, [&] {
    const View announced = layer.slots.local("announced"), done = flagsOfEachRank(layer, "done");
    when(oncePerWave([&] { return atomicSwap(announced, {0}, call); }) != call, [&] {
      fence(Order::Release, Scope::System);
      raiseFlags(layer, done, call);
    });
  });
  awaitEveryRank(layer, "done", call);
}

void sumResults(const Layer &layer, const Value &workgroups) {
  const MegaMoeConfig &p = layer.config;
  const int pieces = piecesOfRow(p);
  const View isSent = layer.slots.local("is_sent", /*readOnly=*/true);
  const View results = layer.slots.local("results");
  for (Value item : loop(blockId(0), layer.tokens * pieces, workgroups)) {
    const Value token = item / pieces;
    const Value column = item % pieces * combineColumns + threadId() * combineRun;
    std::optional<Value> sum;
    for (int slot = 0; slot < p.topk; ++slot) {
      // An unsent route's slot holds an earlier call's row. One outside the view reads as zeros.
      const Value route = token * p.topk + slot;
      const Value row = select(load(isSent, {route}) != 0, route, -1);
      Value result = cast(f32, load(results[row], {column}, combineRun, {.streaming = true}));
      if (returnsFp8(p))
        result = result *
                 cast(f32, load(layer.slots.local("result_scales")[row], {column / mxBlockSize}));
      sum = sum ? *sum + result : result;
    }
    store(layer.out[token], {column}, cast(bf16, *sum));
  }
}

} // namespace flyc::mega_moe::gfx950
