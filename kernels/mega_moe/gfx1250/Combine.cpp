// The barrier between the ranks, and the sum of each token's returned rows.
#include "common/Rounding.h"
#include "mega_moe/gfx1250/Stages.h"

namespace flyc::mega_moe::gfx1250 {

void meetRanks(Kernel &k, const Layer &layer) {
  const Slots &slots = layer.slots;
  k.grid({1}, {.waves = 1, .name = "mega_moe_barrier"});

  // The count is kept in the arena, since an instance with one of its own would start again from 0,
  // and pass the barrier on the flags of an earlier instance.
  const View reached = slots.local("cross_device_barrier");
  const Value phase = atomicLoad(reached, {layer.rank}, acrossRanks) + 1;
  fence(Order::Release, Scope::System);
  for (const Value &peer : loop(laneId(), layer.config.ranks, lanes))
    atomicStore(slots.peer("cross_device_barrier", peer), {layer.rank}, phase, acrossRanks);
  // A peer may already be a phase ahead.
  for (const Value &peer : loop(laneId(), layer.config.ranks, lanes))
    spinUntil([&] { return atomicLoad(reached, {peer}, acrossRanks) >= phase; });
  fence(Order::Acquire, Scope::System);
}

void combine(Kernel &k, const Layer &layer) {
  constexpr int waves = 16, run = 8, width = run * lanes;
  const MegaMoeConfig &p = layer.config;
  const int piecesPerRow = divideUp(p.hidden, width);
  const Value pieces = layer.tokens * piecesPerRow;
  const Value blocks = min(ceilDiv(pieces, waves), 2 * p.computeUnits);
  k.grid({blocks}, {.waves = waves, .name = "mega_moe_combine"});

  const View returned = layer.slots.local("comb_inp");
  for (const Value &piece : loop(blockId(0) * waves + waveId(), pieces, blocks * waves)) {
    const Value token = piece / piecesPerRow;
    const Value column = piece % piecesPerRow * width + laneId() * run;
    auto row = [&](int s) {
      // Nothing came back for an id that is no expert's, and its slot holds an earlier call's row.
      const Value expert = load(layer.ids, {token, s});
      const Value slot = select(isExpert(p, expert), token * p.topk + s, -1);
      return cast(f32, load(returned[slot].tile({p.hidden}, {0}), {column}, run));
    };
    Value sum = row(0);
    for (int s = 1; s < p.topk; ++s)
      sum = sum + row(s);
    store(layer.out[token], {column}, cast(bf16, sum));
  }
}

} // namespace flyc::mega_moe::gfx1250
