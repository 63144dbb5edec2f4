// Artifacts for the mock CUDA driver.
#pragma once

#include "Plans.h"
#include "flyc/Runtime.h"

namespace flyc::test {

/// `plan` for sm_90, with all its shared memory dynamic and kernels that do nothing.
inline Artifact emptyPtxArtifact(Plan plan) {
  plan.arch = "sm_90";
  std::string ptx = ".version 7.8\n.target sm_90\n";
  for (Step &step : plan.steps) {
    step.staticSharedBytes = 0;
    if (step.symbol.empty())
      continue;
    std::string parameters;
    for (const KernelArgument &argument : step.arguments) {
      int bits = argument.kind == KernelArgument::Kind::Dimension ? 32 : 64;
      if (argument.kind == KernelArgument::Kind::Scalar)
        bits = bitWidth(plan.parameters[argument.index].type);
      parameters += (parameters.empty() ? ".param .b" : ", .param .b") + std::to_string(bits) +
                    " p" + std::to_string(parameters.size());
    }
    ptx += ".entry " + step.symbol + "(" + parameters + ") { ret; }\n";
  }
  return Artifact::fromPtx(ptx, plan);
}

} // namespace flyc::test
