// Loads the kernels of Kernels.ll, and runs its exchange on one rank of an arena.
#pragma once

#include "Plans.h"
#include "flyc/Arena.h"

#include <fstream>
#include <iterator>

namespace flyc::test {

inline Function loadTestKernel(Device gpu, Plan plan) {
  plan.arch = gpu.arch();
  std::ifstream file(FLYC_TEST_KERNELS "." + gpu.arch() + ".hsaco", std::ios::binary);
  const std::vector<char> bytes(std::istreambuf_iterator<char>(file), {});
  return gpu.load(Artifact::fromCodeObject(std::as_bytes(std::span(bytes)), plan));
}

inline ArenaLayout exchangeLayout() {
  return ArenaLayout().add("inboxes", i32, {2, 8}).add("flags", i32, {8});
}

/// Queues the call on the device's own stream, and gives its output.
inline Array startExchange(const Arena &arena, int call) {
  const Device gpu = arena.device();
  const Array out = gpu.upload(HostArray::poisoned(i32, {arena.ranks()}));
  loadTestKernel(gpu, exchangePlan())(gpu.stream(), {arena.peers(), arena.rank(), call, out});
  return out;
}

inline std::vector<int32_t> exchanged(int ranks, int call) {
  std::vector<int32_t> values(ranks);
  for (int rank = 0; rank < ranks; ++rank)
    values[rank] = 1000 * call + rank;
  return values;
}

} // namespace flyc::test
