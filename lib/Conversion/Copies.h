// The ways in which a tile gets between global and shared memory.
#pragma once

#include "Conversion/Lowering.h"

namespace fly {

/// Why the copy cannot skip registers; nothing if it can.
std::optional<std::string> obstacleToDma(Emitter &emit, const Views &views, CopyAsyncOp op);
/// How the threads share a copy that goes through their registers.
Dist stagingDist(Emitter &emit, const Views &views, CopyAsyncOp op);

/// How many waves share the copy's work.
inline int64_t wavesSharing(Emitter &emit, CopyAsyncOp op) {
  return op.getPerWave() ? 1 : static_cast<int64_t>(emit.launch.getWaves());
}

/// Why the tensor data mover cannot make the copy, and the copy itself.
std::optional<std::string> obstacleToTensorDma(Emitter &emit, const Views &views, CopyAsyncOp op);
void emitTensorDma(Lowering &state, CopyAsyncOp op);

} // namespace fly
