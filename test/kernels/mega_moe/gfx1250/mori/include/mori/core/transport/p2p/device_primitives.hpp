// The dispatch for gfx1250 uses none of these, so they need no bodies.
#pragma once

namespace mori::core {
template <typename T = void, int = 0, typename... Arguments>
__device__ void WarpCopy(Arguments...);
template <typename T, int, typename... Arguments>
__device__ void WarpAccum(Arguments...);
template <typename T, int, typename... Arguments>
__device__ void WarpAccumLF(Arguments...);
template <int>
struct VecTypeSelector {
  using dataType = uint4;
};
} // namespace mori::core
