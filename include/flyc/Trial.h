// Runs a registered kernel on seeded inputs, and compares every output element with its reference:
//
//   Settings settings = registry.get("gemm")->withDefaultInputs({{"M", 33}});
//   Variant gemm = registry.variant("gemm", gpu.arch(), settings);
//   Trial trial = runTrial(gpu.load(compile(gemm)), gemm, settings, {.graph = true});
//   if (!trial.ok())
//     std::puts(trial.str().c_str());
#pragma once

#include "flyc/Registry.h"
#include "flyc/Runtime.h"

#pragma GCC visibility push(default)
namespace flyc {

struct TrialOptions {
  /// Launch by replaying a captured graph.
  bool graph = false;
  /// Compute the reference and compare. The kernel must have one.
  bool check = true;
  uint64_t seed = 1;
  /// Inputs, by name, to use in place of generated ones.
  std::map<std::string, HostArray> inputs;
};

struct OutputCheck {
  std::string name;
  Tolerance tolerance;
  Comparison comparison;
};

struct Trial {
  /// The inputs, and the outputs as the device left them.
  HostArgs arguments;
  /// One for each output, if they were compared.
  std::vector<OutputCheck> checks;

  bool ok() const;
  /// A line for each check.
  std::string str() const;
};

/// The steps below, in order. `settings` holds the sizes and scalars; those that it lacks take the
/// kernel's defaults.
Trial runTrial(const Function &function, const Variant &variant, const Settings &settings,
               const TrialOptions &options = {});

/// Seeded inputs, as the kernel's input maker leaves them, and poisoned outputs.
HostArgs prepareArguments(const Plan &plan, const Variant &variant, const Settings &settings,
                          const TrialOptions &options = {});
/// Uploads `arguments`, launches, waits, and returns them with the device's outputs.
HostArgs execute(const Function &function, HostArgs arguments, bool graph = false);
/// Returns `arguments` with the reference's outputs.
HostArgs computeReference(const Plan &plan, const Variant &variant, HostArgs arguments);
std::vector<OutputCheck> compareOutputs(const Plan &plan, const Variant &variant,
                                        const HostArgs &actual, const HostArgs &expected);

} // namespace flyc
#pragma GCC visibility pop
