// The four kernels, and the roles within the second. Protocol.h describes how they fit together.
#pragma once

#include "mega_moe/Layer.h"
#include "mega_moe/gfx950/Protocol.h"

namespace flyc::mega_moe::gfx950 {

void quantizeTokens(Kernel &k, const Layer &layer);
void stage1(Kernel &k, const Layer &layer);
void gemm2(Kernel &k, const Layer &layer);
/// Starts the combine kernel, and gives how many workgroups it has.
Value startCombine(Kernel &k, const Layer &layer);
void meetPeers(const Layer &layer);
void sumResults(const Layer &layer, const Value &workgroups);

/// `call` is the number that this call's flags carry.
void plan(Kernel &k, const Layer &layer, const Value &call);
/// `sender` counts from 0.
void send(Kernel &k, const Layer &layer, const Value &call, const Value &sender);
void multiply(Kernel &k, const Layer &layer, const Value &call);

/// Workgroup `worker` of `workers` adds its share of this rank's routes to `histogram`.
void countRoutes(Kernel &k, const Layer &layer, const View &histogram, const Operand &worker,
                 int workers);
/// It lists its share in "routes", each at the next place that its expert's cursor gives.
void groupRoutes(Kernel &k, const Layer &layer, const View &cursors, const Operand &worker,
                 int workers);

/// Runs `body` in a thread each for the indices below `count`. The loop is the same in all lanes.
inline void forEachIndex(Kernel &k, const Operand &count,
                         const std::function<void(const Value &)> &body) {
  for (Value first : loop(0, count, k.threads())) {
    const Value index = first + threadId();
    when(index < count, [&] { body(index); });
  }
}

} // namespace flyc::mega_moe::gfx950
