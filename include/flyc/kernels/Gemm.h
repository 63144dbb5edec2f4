// C[M,N] = A[M,K] * W[N,K]^T, with W shuffled ahead of time (flyc/kernels/Weights.h) or plain:
//
//   const Target &target = Target::get("gfx950");
//   GemmConfig config = chooseGemm(target, {.type = GemmType::Mxfp4}, {33, 256, 512});
//   Artifact artifact = compile("gemm", [&](Kernel &k) { gemm(k, config); }, target.name);
//
// The arguments are a, b (the weights), then scale_a and scale_b if the type has scales, bias if
// asked for, and c.
#pragma once

#include "flyc/Target.h"
#include "flyc/View.h"

#pragma GCC visibility push(default)
namespace flyc {

class Kernel;

/// What an epilogue can apply.
enum class Activation {
  None,
  /// max(x, 0)
  Relu,
  /// x / (1 + exp(-x))
  Silu,
  /// x/2 * (1 + tanh(sqrt(2/pi) * (x + 0.044715 x^3)))
  Gelu,
};

enum class GemmType { Bf16, F16, Fp8, Int8, Int4, Mxfp4, A8w4 };

/// What a GemmType means on a target.
struct GemmOperands {
  enum class Scales { None, Rows, Blocks };
  DType a;
  DType w;
  Scales scales;

  static GemmOperands of(GemmType type, const Target &target);
};

/// `chooseGemm` fills in every number that is 0.
struct GemmConfig {
  GemmType type = GemmType::Bf16;
  DType out = bf16;
  /// Whether W and any block scales are shuffled.
  bool preshuffled = true;
  bool bias = false;
  Activation activation = Activation::None;

  int tileM = 0;
  int tileN = 0;
  int tileK = 0;
  int wavesM = 0;
  int wavesN = 0;
  /// The tiles of A in shared memory, and of W in registers.
  int stages = 0;
  CopyPath copy = CopyPath::Automatic;
  /// Workgroups of one die take this many rows of tiles together, to share W in its L2 cache.
  int groupM = 0;
  /// The workgroups that share one tile's K. If more than 1, a second kernel adds their sums.
  int splitK = 0;
  /// What K will be a multiple of. A multiple of `tileK` needs no tests in the loop.
  int multipleK = 0;
};

/// Any of these may be unknown.
struct GemmShape {
  std::optional<int64_t> m;
  std::optional<int64_t> n;
  std::optional<int64_t> k;
};

/// Completes `config` from the target's table.
GemmConfig chooseGemm(const Target &target, GemmConfig config, const GemmShape &shape = {});
/// The least that K must be a multiple of, for the configuration's type and layout.
int leastMultipleK(const Target &target, const GemmConfig &config);

void gemm(Kernel &k, const GemmConfig &config);

} // namespace flyc
#pragma GCC visibility pop
