// A mixture-of-experts layer whose experts are spread over several GPUs. Each rank passes its own
// tokens and its own experts' weights, and gets its tokens' results back:
//
//   MegaMoeConfig config{.ranks = 8, .hidden = 7168, .intermediate = 3072, .experts = 384,
//                        .topk = 6, .maxTokens = 512};
//   Arena arena = Arena::join(gpu, rank, 8, MegaMoe::layout(gpu.arch(), config), allGather);
//   MegaMoe layer(config, arena, compileMegaMoe);
//   layer(stream, {x, ids, weights}, {w1, scaleW1, w2, scaleW2}, out);   // on every rank
//
// Expert e lives on rank e / (experts / ranks).
#pragma once

#include "flyc/Arena.h"
#include "flyc/Profile.h"
#include "flyc/Settings.h"
#include "flyc/Target.h"

#pragma GCC visibility push(default)
namespace flyc {

class Kernel;

/// The activations are MXFP4 or MXFP8, and the weights always MXFP4.
enum class MegaMoeType { A4w4, A8w4 };

/// How tokens travel on gfx1250. `Automatic` is what MEGA_DISPATCH names, or else `Default`.
enum class DispatchBackend { Automatic, Default, Tdm, Mori };

/// A knob that the target's table sets unless the caller does.
enum class Switch { Automatic, Off, On };

struct MegaMoeConfig {
  // These must be the same on every rank.

  MegaMoeType type = MegaMoeType::A8w4;
  int ranks = 2;
  int hidden = 256;
  /// The width of one expert.
  int intermediate = 256;
  /// Over all ranks.
  int experts = 8;
  int topk = 2;
  /// The most tokens that a rank passes in one call.
  int maxTokens = 0;
  /// If positive, the gate is at most this, and the up projection within plus and minus it.
  double clampLimit = 0;
  DispatchBackend dispatchBackend = DispatchBackend::Automatic;

  // These may differ between ranks and between calls. `chooseMegaMoe` fills in whatever is 0.

  /// x comes as MX values and unshuffled scales, and not as bf16.
  bool prequantized = false;
  int computeUnits = 0;
  /// The tile of GEMM1. Its columns count gate and up together.
  int tileM = 0;
  int tileN = 0;
  /// The tile of GEMM2.
  int downTileM = 0;
  int downTileN = 0;

  /// gfx950: how many workgroups of the first stage send rows before they multiply.
  int numDispatchCu = 0;
  /// gfx950: the first stage's workgroups for each compute unit.
  int gridMult = 0;
  /// gfx950: the queues that hand out the tiles of GEMM1.
  int workShards = 0;
  /// gfx950: the rows that a sender copies between two signals.
  int chunkRows = 0;
  /// gfx950: the persistent workgroups of GEMM2, for each column of tiles.
  int persistCu = 0;
  /// gfx950: a buffer descriptor for each tile of rows, in place of one for them all.
  Switch useTileResource = Switch::Automatic;
  /// gfx950: the senders, and not the planner, group the routes by expert, and count them.
  Switch externalGrouping = Switch::Automatic;
  Switch externalCounting = Switch::Automatic;
  /// gfx950: a product's weights are read once, so they should not push the rows out of the caches.
  Switch streamW1 = Switch::Automatic;
  Switch streamW2 = Switch::Automatic;

  /// gfx1250: the geometry of the dispatch kernel.
  int dispatchBlocks = 0;
  int dispatchWarps = 0;
  /// gfx1250: the workgroups that sort the received routes by expert.
  int sortChunks = 0;

  /// By the names that `flyc list mega_moe` shows, such as {{"dtype", "a4w4"}, {"H", 7168}}.
  static MegaMoeConfig fromSettings(const Settings &settings);
  /// The compile-time parameters by those names, which is all but `clampLimit`.
  Settings params() const;

  int localExperts() const { return experts / ranks; }
  /// The element type of quantised activations.
  DType activations() const { return type == MegaMoeType::A4w4 ? f4e2m1 : f8e4m3; }
  bool operator==(const MegaMoeConfig &) const = default;
};

/// Completes `config` for a call with so many tokens, or throws what the target cannot do. The
/// code for one count is right for any other, only perhaps slower.
MegaMoeConfig chooseMegaMoe(const Target &target, MegaMoeConfig config,
                            std::optional<int64_t> tokens = {});

/// One rank's kernels. Launch them through `MegaMoe`, which owns the memory that they meet in.
void megaMoe(Kernel &k, const MegaMoeConfig &config);

/// Gives the code for a completed configuration: from the JIT, or from artifacts made earlier.
using MegaMoeCompiler = std::function<Artifact(const MegaMoeConfig &, const std::string &arch)>;
/// The JIT.
Artifact compileMegaMoe(const MegaMoeConfig &config, const std::string &arch);

/// A rank's n tokens, for any n from 0 to `maxTokens`.
struct MegaMoeTokens {
  /// bf16 [n, hidden], or MX values if the layer is `prequantized`.
  Argument x;
  /// i32 [n, topk]. A route whose id is no expert's adds nothing.
  Argument ids;
  /// f32 [n, topk].
  Argument weights;
  /// e8m0 [n, hidden / 32], if the layer is `prequantized`.
  Argument scaleX = {};
};

/// A rank's own experts, with gate and up interleaved and all four shuffled for the target.
struct MegaMoeWeights {
  /// f4e2m1 [local experts, 2 * intermediate, hidden], and an e8m0 for each 32.
  Argument w1, scaleW1;
  /// f4e2m1 [local experts, hidden, intermediate], and an e8m0 for each 32.
  Argument w2, scaleW2;
};

/// One rank of the layer; a cheap handle. One instance serves any number of layers of one shape.
/// Calls are collective: every rank makes the same number of them, one after another on a stream.
class MegaMoe {
public:
  /// The regions that the arena must have.
  static ArenaLayout layout(std::string_view arch, const MegaMoeConfig &config);

  /// The arena must be zeroed, and used by nothing else.
  MegaMoe(const MegaMoeConfig &config, const Arena &arena, MegaMoeCompiler compiler);

  /// Compiles and loads what a call with so many tokens needs. A call does that by itself, except
  /// during a graph capture.
  void prepare(int64_t tokens) const;
  /// The same for every count up to `maxTokens`.
  void prepare() const;

  /// Queues the layer, with `out` bf16 [n, hidden]. If it throws, nothing was queued.
  void operator()(const Stream &stream, const MegaMoeTokens &tokens, const MegaMoeWeights &weights,
                  const Argument &out) const;
  /// Prepares, and throws as that call would, but queues nothing.
  void check(const MegaMoeTokens &tokens, const MegaMoeWeights &weights, const Argument &out) const;

  using Launch = Profile::Launch;
  /// What a call with so many tokens launches, in order.
  std::vector<Launch> launches(int64_t tokens) const;

  const MegaMoeConfig &config() const;
  const Arena &arena() const;
  /// Waits for the device, and copies a region of the arena or of the rank's own scratch memory.
  HostArray download(std::string_view region) const;

private:
  struct State;
  std::shared_ptr<State> state;
};

} // namespace flyc
#pragma GCC visibility pop
