// A mixture of experts on one GPU. With e = ids[t, s] and W1's rows split into gate and up,
//
//   out[t] = sum over s of weights[t, s] * W2[e] * (silu(Wgate[e] * x[t]) * (Wup[e] * x[t]))
//
//   MoeConfig config = chooseMoe(target, {.hidden = 2048, .intermediate = 512, .experts = 256,
//                                         .topk = 8}, /*M*/ 4);
//   Artifact artifact = compile("moe", [&](Kernel &k) { fusedMoe(k, config); }, target.name);
//
// The model's sizes are fixed when compiling. The number of tokens, M, is read at each launch.
#pragma once

#include "flyc/kernels/Gemm.h"
#include "flyc/kernels/Weights.h"

#include <string>

#pragma GCC visibility push(default)
namespace flyc {

struct GatingConfig {
  /// Of the logits: f32, f16 or bf16.
  DType type = f32;
  int experts = 8;
  int topk = 2;
  /// Divide the chosen weights by their sum.
  bool renormalize = true;
};

/// (logits [M, E], ids [M, topk], weights [M, topk]): a softmax, and its largest `topk` in
/// descending order. Ties go to the lower expert.
void topkGating(Kernel &k, const GatingConfig &config);

struct SortConfig {
  int experts = 8;
  int topk = 2;
  /// Each expert's routes are padded to whole blocks of this many rows.
  int blockRows = 32;
  /// Whether there is a mask [E], whose zeros remove experts.
  bool masked = false;
  /// The workgroups that share the routes, or 0 to choose. More than 1 take two kernels.
  int chunks = 0;
};

SortConfig chooseSort(SortConfig config, std::optional<int64_t> tokens = {});

/// (ids, weights, [mask], sorted_ids, sorted_weights, sorted_expert_ids, num_valid), byte for byte
/// as AITER lays them out.
void moeSort(Kernel &k, const SortConfig &config);

enum class MoePath {
  Automatic,
  /// Two kernels of dot products and no sort, for a few tokens.
  Direct,
  /// A sort, and two GEMMs on blocks of rows that share an expert.
  General,
};

/// How the general path adds up a token's routes.
enum class MoeEnding {
  /// Whichever should be faster for the number of tokens.
  Automatic,
  /// Straight into `out`, in an order that varies from run to run.
  Atomic,
  /// By one more kernel, in f32 and in order.
  Reduce,
};

/// `chooseMoe` fills in whatever is 0, for the path that it takes.
struct MoeTuning {
  /// Whether weights are loaded as data that is used only once.
  std::optional<bool> streaming;

  // The general path. Stage 1's `tileN1` counts gate and up columns together.
  int tileM = 0;
  int tileN1 = 0;
  int tileK1 = 0;
  int tileN2 = 0;
  int tileK2 = 0;
  int waves = 0;
  int stages = 0;
  int sortChunks = 0;

  // The direct path, for each stage: the waves of a workgroup, the outputs that a wave works on,
  // the lanes along one row of weights, and the 16-byte loads that each makes of that row at a
  // time.
  int waves1 = 0;
  int rows1 = 0;
  int lanes1 = 0;
  int loads1 = 0;
  int waves2 = 0;
  int rows2 = 0;
  int lanes2 = 0;
  int loads2 = 0;
};

struct MoeConfig : MoeTuning {
  /// Of the weights, and of what they are multiplied by. x is f16 for F16, and otherwise bf16.
  GemmType type = GemmType::Bf16;
  /// H, I, E and the routes of a token. H and I include any padding.
  int hidden = 256;
  int intermediate = 256;
  int experts = 8;
  int topk = 2;

  /// bf16, f16 or f32; by default x's type.
  std::optional<DType> out;
  /// i32 or i64.
  DType idType = i32;
  /// Of the routing weights: f32, f16 or bf16.
  DType weightType = f32;
  WeightLayout layout = WeightLayout::Canonical;
  Activation activation = Activation::Silu;
  /// If not, W1 has I rows and there is no up projection.
  bool gated = true;
  /// Gives 16-bit weights a scale for each row, as fp8 and integer ones always have.
  bool scaled = false;
  /// If not 0, there is a mask [E] and the weights hold only the experts that it enables.
  int localExperts = 0;
  bool bias1 = false;
  bool bias2 = false;
  /// The last columns of H and I that are padding. They are not used, and `out` gets zeros there.
  int hiddenPad = 0;
  int intermediatePad = 0;
  /// Whether there is a `limit` on gate and up.
  bool clamp = false;
  /// The routing weight scales gate and up, before their bias, in place of the result.
  bool weightFirst = false;

  MoePath path = MoePath::Automatic;
  MoeEnding ending = MoeEnding::Automatic;

  DType inputType() const { return type == GemmType::F16 ? f16 : bf16; }
  DType outputType() const { return out.value_or(inputType()); }
  bool isQuantized() const { return type != GemmType::Bf16 && type != GemmType::F16; }
  bool isMx() const { return type == GemmType::Mxfp4 || type == GemmType::A8w4; }
};

/// What the direct path asks of a call, in the order of testing. The first nine are AITER's.
enum class DirectGuard {
  Device = 1,
  Bf16,
  Unquantized,
  GatedSilu,
  Canonical,
  Unmasked,
  Unbiased,
  Unpadded,
  FewTokens,
  Unclamped,
  WeightedLast,
  RouteTypes,
};

struct MoeSelection {
  /// Direct or General.
  MoePath path;
  /// The first that the call fails, even where it has asked for its path.
  std::optional<DirectGuard> failedGuard;
  /// Such as "general path: guard 9 fails, as M is 5, not 1 to 4".
  std::string explanation;
};

/// Looks at nothing but its arguments. Asking for the direct path waives the guards on the device
/// and on M. A call that no path supports is an `Error` that says why.
MoeSelection selectMoePath(const Target &target, const MoeConfig &config,
                           std::optional<int64_t> tokens = {});

/// Settles the path, and completes its tuning. The result is right for any number of tokens.
MoeConfig chooseMoe(const Target &target, MoeConfig config, std::optional<int64_t> tokens = {});

/// (x, ids, weights, w1, w2, [scale_w1, scale_w2], [bias1], [bias2], [mask], [limit], out).
void fusedMoe(Kernel &k, const MoeConfig &config);

} // namespace flyc
#pragma GCC visibility pop
