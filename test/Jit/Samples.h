// The kernels of SampleKernels.cpp.
#pragma once

#include "flyc/Jit.h"
#include "flyc/Registry.h"

namespace flyc::test {

inline Registry samples() {
  Registry registry;
  loadPlugin(registry, FLYC_SAMPLE_KERNELS);
  return registry;
}

} // namespace flyc::test
