// The ways in which a tile gets from global to shared memory.
#pragma once

#include "Conversion/Geometry.h"

namespace fly {

/// Why the copy cannot skip registers; nothing if it can.
std::optional<std::string> obstacleToDma(Emitter &emit, const Views &views, CopyAsyncOp op);
/// How the threads share a copy that goes through their registers.
Dist stagingDist(Emitter &emit, const Views &views, CopyAsyncOp op);

/// The same for the tensor data mover, and the copy itself.
std::optional<std::string> obstacleToTensorDma(Emitter &emit, const Geometry &to,
                                               const Geometry &from);
Operation *emitTensorDma(Emitter &emit, const Geometry &to, const Geometry &from);

} // namespace fly
