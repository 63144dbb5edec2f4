// What the library's kernels should compute, in plain host loops that share nothing with them:
//
//   HostArray expected = ref::gemm(a, w, {.scaleA = sa, .scaleW = sw});
//   Comparison result = compare(c, expected, {.absolute = 1e-3, .ulps = 1});
//
// Inputs may have any element type. The arithmetic and the results are f64.
#pragma once

#include "flyc/HostArray.h"
#include "flyc/kernels/Moe.h"

#include <optional>

#pragma GCC visibility push(default)
namespace flyc::ref {

struct GemmOptions {
  /// A scale for each row, [M] and [N], or an e8m0 one for each 32 of K, unshuffled.
  std::optional<HostArray> scaleA;
  std::optional<HostArray> scaleW;
  /// [N].
  std::optional<HostArray> bias;
  Activation activation = Activation::None;
};

/// activation(A * W^T + bias) for A [M, K] and unshuffled W [N, K], each times its scales.
HostArray gemm(const HostArray &a, const HostArray &w, const GemmOptions &options = {});

struct Attended {
  HostArray o;
  /// [H, Sq].
  HostArray lse;
};

/// softmax(scale * q k^T) v for one sequence: q is [Sq, H, D], and k and v are [Sk, Hkv, D]. If
/// causal, query i sees key j if j <= i + Sk - Sq. One that sees none gets zeros and minus
/// infinity.
Attended attention(const HostArray &q, const HostArray &k, const HostArray &v, double scale,
                   bool causal);

double activate(Activation activation, double x);

/// Along the last axis. A row that is all minus infinity gives zeros.
HostArray softmax(const HostArray &x);
/// x / sqrt(mean(x^2) + epsilon) * weight, along the last axis.
HostArray rmsNorm(const HostArray &x, const HostArray &weight, double epsilon);
/// (x - mean(x)) / sqrt(variance(x) + epsilon) * weight + bias, along the last axis. The variance
/// divides by the row's length.
HostArray layerNorm(const HostArray &x, const HostArray &weight, const HostArray &bias,
                    double epsilon);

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
