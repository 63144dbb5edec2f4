// Flash attention, forward: o = softmax(scale * q k^T) v for each sequence and head.
//
//   AttentionConfig config = chooseAttention(Target::get("gfx950"), {.causal = true});
//   Artifact code = compile("attention", [&](Kernel &k) { attention(k, config); }, "gfx950");
//   gpu.load(code)(stream, {q, k, v, 0.0, o});
//
// The arguments, in order:
//
//   B                                varlen with no cache: a scalar
//   Sq                               varlen: a scalar, the most queries that a sequence has
//   q                                [B, Sq, H, D]; varlen: [total_q, H, D]
//   k, v                             [B, Sk, Hkv, D]; varlen: [total_k, Hkv, D]; or see `KvCache`
//   descale_q, descale_k, descale_v  fp8: f32[1]
//   cu_seqlens_q                     varlen: i32[B + 1], where each sequence starts
//   cu_seqlens_k                     varlen with no cache: the same for the keys
//   block_table, seqlens_k           with a cache: i32[B, max_pages] and i32[B]
//   scale                            a scalar; 0 stands for 1 / sqrt(D)
//   o                                as q; bf16 for fp8
//   lse                              if asked for: f32[B, H, Sq]
#pragma once

#include "flyc/Target.h"

#pragma GCC visibility push(default)
namespace flyc {

class Kernel;

/// A paged cache, in which key j of sequence b is row j % page of page block_table[b, j / page].
enum class KvCache {
  None,
  /// k and v are [pages, page, Hkv, D].
  Linear,
  /// With x elements in 16 bytes, k is [pages, Hkv, D / x, page, x] and v is
  /// [pages, Hkv, page / x, D, x].
  Vectorized,
};

enum class AttentionPipeline {
  Automatic,
  /// One tile of keys at a time, with the next on its way. It runs on every target.
  General,
  /// Phases of loading and of multiplying, in which two groups of waves take turns.
  DualWave,
};

/// The order in which workgroups start.
enum class AttentionOrder {
  Automatic,
  /// A tile of queries for every head, and then the next.
  ByTile,
  /// Each die finishes one head before it starts the next, so its cache holds few heads' keys.
  ByHead,
};

struct AttentionConfig {
  /// bf16, f16 or f8e4m3.
  DType type = bf16;
  /// D: 64, 128, 192 or 256.
  int headSize = 128;
  /// Query i sees key j if j <= i + Sk - Sq.
  bool causal = false;
  /// Whether to write each row's ln(sum(exp(score))).
  bool lse = false;
  /// Whether sequences of different lengths lie end to end.
  bool varlen = false;
  KvCache cache = KvCache::None;
  /// Keys in a page: a multiple of 64.
  int pageSize = 64;

  // The rest change only the speed. `chooseAttention` fills in whatever is 0 or automatic.

  AttentionPipeline pipeline = AttentionPipeline::Automatic;
  /// The queries of a workgroup and of a wave, and the keys that they meet at a time.
  int tileQueries = 0;
  int waveQueries = 0;
  int tileKeys = 0;
  /// Whether a row keeps its old maximum until a score passes it by a wide margin.
  bool lazyRescale = true;
  /// For the dual-wave pipeline with eight waves: whether its groups run a phase apart, and whether
  /// the one that multiplies by V goes first.
  bool stagger = true;
  bool priority = true;
  AttentionOrder order = AttentionOrder::Automatic;
};

/// Any of these may be unknown. With varlen, `queries` is the most in a sequence.
struct AttentionShape {
  std::optional<int64_t> batch;
  std::optional<int64_t> heads;
  std::optional<int64_t> queries;
};

/// Completes `config`, or refuses by name what the target cannot do.
AttentionConfig chooseAttention(const Target &target, AttentionConfig config,
                                const AttentionShape &shape = {});

void attention(Kernel &k, const AttentionConfig &config);

} // namespace flyc
#pragma GCC visibility pop
