// Sums a vector over the ranks of an arena: each sends its copy to all, and adds up what it gets.
#include <flyc/Builder.h>
#include <flyc/Registry.h>

using namespace flyc;

namespace {

void allReduce(Kernel &k) {
  constexpr int tile = 1024;
  Value ranks = k.dim("ranks"), n = k.dim("n", {.multipleOf = 4});
  View x = k.in("x", f32, {n}), peers = k.in("peers", u64, {ranks});
  // Calls count from 1, so a flag never needs clearing.
  Value rank = k.scalar("rank", i32), call = k.scalar("call", i32);
  Value inboxOffset = k.scalar("inbox_offset", u64), flagsOffset = k.scalar("flags_offset", u64);
  View sum = k.out("sum", f32, {n});
  k.grid({ceilDiv(n, tile)}, {.waves = 4});

  const Dist dist = k.blocked({tile}, {.vector = 4});
  auto mine = [](const View &vector) { return vector.tile({tile}, {blockId(0)}); };
  // A rank can be one call ahead of another, so calls take turns with two inboxes.
  auto inboxOf = [&](const Value &peer) {
    return viewAt(load(peers, {peer}) + inboxOffset, f32, {2, ranks, n},
                  {.alignment = 16})[call % 2];
  };
  auto flagsOf = [&](const Value &peer) {
    return viewAt(load(peers, {peer}) + flagsOffset, i32, {ceilDiv(n, tile), ranks})[blockId(0)];
  };

  const Value values = load(mine(x), dist);
  for (Value peer : loop(0, ranks))
    store(mine(inboxOf(peer)[rank]), values);
  fence(Order::Release, Scope::System);
  barrier();

  when(threadId() == 0, [&] {
    for (Value peer : loop(0, ranks))
      atomicStore(flagsOf(peer), {rank}, call, {.scope = Scope::System});
    for (Value peer : loop(0, ranks))
      spinUntil(
          [&] { return atomicLoad(flagsOf(rank), {peer}, {.scope = Scope::System}) >= call; });
  });
  barrier();
  fence(Order::Acquire, Scope::System);

  Var total = zeros(dist, f32);
  for (Value peer : loop(0, ranks))
    total += load(mine(inboxOf(rank)[peer]), dist);
  store(mine(sum), total);
}

} // namespace

extern "C" void flycRegister(Registry &registry) {
  registry.add("all_reduce", allReduce, "the sum of x over all ranks");
}
