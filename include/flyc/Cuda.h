// What is particular to NVIDIA's GPUs. Their artifacts hold PTX, which the driver compiles at load:
//
//   Artifact add = wrapPtx(text, plan);   // plan.arch is "sm_90"
//   openCudaDevice().load(add);           // as does Device::open(), where there is no AMD GPU
#pragma once

#include "flyc/Runtime.h"

#pragma GCC visibility push(default)
namespace flyc {

inline bool isNvidia(std::string_view arch) { return arch.starts_with("sm_"); }

/// Each kernel of `ptx` takes its step's arguments as parameters, in order.
Artifact wrapPtx(std::string_view ptx, const Plan &plan);
/// It lives as long as the artifact. It is empty for an AMD target.
std::string_view ptxOf(const Artifact &artifact);

/// The GPU that CUDA gives this number. `Device::open` counts AMD's GPUs first, and then these.
Device openCudaDevice(int ordinal = 0);
/// As `inspectDriver`, which looks at HIP.
DriverReport inspectCudaDriver();

} // namespace flyc
#pragma GCC visibility pop
