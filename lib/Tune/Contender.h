// Compiled code, with all that it takes to run it on one problem.
#pragma once

#include "flyc/Artifact.h"
#include "flyc/Registry.h"

namespace flyc::tune {

struct Contender {
  Artifact artifact;
  Variant variant;
  /// The sizes and scalars.
  Settings inputs;

  const Plan &plan() const { return artifact.plan(); }
  /// As its kernel declares it. Otherwise it has no flops, and moves each tensor once.
  Work work() const;
  /// The type and shape of each tensor that the caller passes, as one line.
  std::string describeTensors() const;
  /// Why a launch at these sizes would be refused; empty if it would not.
  std::string refusal() const;
};

/// The sizes and scalars in `given`, which may hold parameters too, with the kernel's defaults.
Settings inputsOf(const RegisteredKernel &kernel, const Settings &given);

} // namespace flyc::tune
