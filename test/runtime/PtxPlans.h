// Artifacts for the mock CUDA driver.
#pragma once

#include "Plans.h"
#include "flyc/Cuda.h"

namespace flyc::test {

/// `plan` for sm_90, with all its shared memory dynamic and kernels that do nothing.
inline Artifact emptyPtxArtifact(Plan plan) {
  plan.arch = "sm_90";
  std::string ptx = ".version 7.8\n.target sm_90\n";
  for (Step &step : plan.steps) {
    step.staticSharedBytes = 0;
    if (!step.symbol.empty())
      ptx += ".entry " + step.symbol + "() { ret; }\n";
  }
  return wrapPtx(ptx, plan);
}

} // namespace flyc::test
