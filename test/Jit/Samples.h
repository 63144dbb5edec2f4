// The kernels of SampleKernels.cpp.
#pragma once

#include "flyc/Jit.h"

namespace flyc::test {

inline Registry samples() {
  Registry registry;
  loadPlugin(registry, FLYC_SAMPLE_KERNELS);
  return registry;
}

} // namespace flyc::test
