#include "mega_moe/gfx950/Signals.h"

#include "flyc/AMD.h"

namespace flyc::mega_moe::gfx950 {

void publish(Scope scope, const std::function<void()> &signal) {
  // A barrier does not wait for stores, and the first wave's fence waits only for its own.
  fence(Order::Release, Scope::Block);
  amd::assembly("s_waitcnt vmcnt(0)");
  barrier();
  when(waveId() == 0, [&] {
    fence(Order::Release, scope);
    signal();
  });
}

void await(Scope scope, const std::function<Value()> &isReady) {
  when(waveId() == 0, [&] { awaitInWave(scope, isReady); });
  shareAwaited();
}

void awaitInWave(Scope scope, const std::function<Value()> &isReady) {
  spinUntil([&] { return allInWave(isReady()); });
  fence(Order::Acquire, scope);
}

void shareAwaited() {
  barrier();
  fence(Order::Acquire, Scope::Block);
}

View flagsOfEachRank(const Layer &layer, std::string_view flags) {
  return layer.slots.peer(flags, min(laneId(), layer.config.ranks - 1));
}

void raiseFlags(const Layer &layer, const View &flags, const Value &call) {
  when(laneId() < layer.config.ranks, [&] { atomicStore(flags, {layer.rank}, call, acrossRanks); });
}

void tellEveryRank(const Layer &layer, std::string_view flags, const Value &call) {
  const View theirs = flagsOfEachRank(layer, flags);
  publish(Scope::System, [&] { raiseFlags(layer, theirs, call); });
}

void awaitRank(const Layer &layer, std::string_view flags, const Value &rank, const Value &call) {
  const View all = layer.slots.local(flags);
  await(Scope::System, [&] { return atomicLoad(all, {rank}, acrossRanks) == call; });
}

void awaitEveryRank(const Layer &layer, std::string_view flags, const Value &call) {
  awaitRank(layer, flags, min(laneId(), layer.config.ranks - 1), call);
}

void arrive(const Layer &layer, std::string_view counter, Scope scope) {
  publish(scope,
          [&] { when(laneId() == 0, [&] { atomicAdd(layer.slots.local(counter), {0}, 1); }); });
}

void awaitArrivals(const Layer &layer, std::string_view counter, int workgroups) {
  const View arrivals = layer.slots.local(counter);
  await(Scope::Device, [&] { return atomicLoad(arrivals, {0}) == workgroups; });
}

Value oncePerWave(const std::function<Value()> &atomic) {
  Var result = constant(i32, 0);
  when(laneId() == 0, [&] { result = atomic(); });
  return uniform(result);
}

} // namespace flyc::mega_moe::gfx950
