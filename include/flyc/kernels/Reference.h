// What the library's kernels should compute, in plain host loops that share nothing with them:
//
//   HostArray expected = ref::gemm(a, w, {.scaleA = sa, .scaleW = sw});
//   Comparison result = compare(c, expected, {.absolute = 1e-3, .ulps = 1});
//
// Inputs may have any element type. The arithmetic and the results are f64.
#pragma once

#include "flyc/HostArray.h"
#include "flyc/kernels/Activation.h"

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

} // namespace flyc::ref
#pragma GCC visibility pop
