// What gating, sorting and the mixture of experts should compute, in plain host loops:
//
//   ref::Routes routes = ref::topkGating(logits, {.experts = 8, .topk = 2});
//   HostArray expected = ref::moe(target, config, {x, routes.ids, routes.weights, w1, w2}).out;
#pragma once

#include "flyc/kernels/Moe.h"

#pragma GCC visibility push(default)
namespace flyc::ref {

struct Routes {
  HostArray ids;
  HostArray weights;
};
Routes topkGating(const HostArray &logits, const GatingConfig &config);

/// What lies past the rows in use is poison.
struct SortedRoutes {
  HostArray ids;
  HostArray weights;
  HostArray experts;
  HostArray numValid;
};
SortedRoutes moeSort(const Routes &routes, const SortConfig &config,
                     const HostArray *mask = nullptr);

/// As the kernel takes them, so the weights are in the configuration's layout.
struct MoeInputs {
  const HostArray &x;
  const HostArray &ids;
  const HostArray &weights;
  const HostArray &w1;
  const HostArray &w2;
  const HostArray *scaleW1 = nullptr;
  const HostArray *scaleW2 = nullptr;
  const HostArray *bias1 = nullptr;
  const HostArray *bias2 = nullptr;
  const HostArray *mask = nullptr;
  double limit = 0;
};

struct MoeResult {
  /// In f64.
  HostArray out;
  /// The most that `out` moves if activations that lie on a tie, to within the error of f32 sums,
  /// are quantised the other way. It is usually 0.
  double slack = 0;
};

/// In f64, but x and the activations are rounded or quantised as the type says.
MoeResult moe(const Target &target, const MoeConfig &config, const MoeInputs &inputs);

/// For a kernel's `out`, with a configuration that `chooseMoe` has completed.
Tolerance moeTolerance(const MoeConfig &config, const MoeResult &expected);

} // namespace flyc::ref
#pragma GCC visibility pop
