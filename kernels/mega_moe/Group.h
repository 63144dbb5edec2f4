// Runs every rank of a MegaMoE layer in one process, and judges the result:
//
//   MegaMoeExperts experts = MegaMoeExperts::random(config, /*seed=*/1);
//   std::vector<MegaMoeBatch> batches = MegaMoeBatch::random(config, {5, 0, 32, 17}, /*seed=*/2);
//   MegaMoeGroup group(devices, config, compileMegaMoe);
//   HostArray out = group.run({{experts, batches}}).back();
//   ref::megaMoe("gfx950", config, experts, MegaMoeBatch::joined(batches)).compare(out).ok();
#pragma once

#include "flyc/Estimate.h"
#include "flyc/kernels/MegaMoe.h"
#include "flyc/kernels/Weights.h"

namespace flyc {

/// The MXFP4 weights of all ranks' experts, unshuffled: w1 [experts, 2 * intermediate, hidden],
/// with the gate rows before the up rows, and w2 [experts, hidden, intermediate].
struct MegaMoeExperts {
  Quantized w1, w2;

  /// Scaled so that inputs of about 1 give outputs of about 1.
  static MegaMoeExperts random(const MegaMoeConfig &config, uint64_t seed);
  /// One rank's experts, laid out as `MegaMoeWeights` wants them on `arch`.
  MegaMoeExperts shard(std::string_view arch, int rank, int ranks) const;
};

/// One rank's tokens: bf16 x [n, hidden], i32 ids [n, topk] and f32 weights [n, topk].
struct MegaMoeBatch {
  HostArray x, ids, weights;

  /// A token's experts are distinct, and all are equally likely.
  static HostArray randomIds(const MegaMoeConfig &config, int64_t tokens, uint64_t seed);
  /// A batch for each of `counts`.
  static std::vector<MegaMoeBatch> random(const MegaMoeConfig &config,
                                          const std::vector<int64_t> &counts, uint64_t seed);
  /// The tokens of all, in order.
  static MegaMoeBatch joined(const std::vector<MegaMoeBatch> &batches);
};

/// The rows of several matrices, in order.
HostArray joinRows(const std::vector<HostArray> &parts);

namespace ref {

/// The layer on dequantised weights, with no activation ever rounded: f64 [n, hidden].
HostArray megaMoeOracle(const MegaMoeConfig &config, const MegaMoeExperts &experts,
                        const MegaMoeBatch &batch);

/// Expected values, and how far from each a right kernel may be.
struct Bounded {
  HostArray values;
  HostArray slack;

  Comparison compare(const HostArray &actual) const;
};

/// The layer with activations rounded wherever the kernels of `arch` round them. A sum in f32 can
/// fall on the other side of a rounding boundary. The slack allows for that only in the elements
/// that such a sum feeds, so it stays far below what a lost route would change.
Bounded megaMoe(std::string_view arch, const MegaMoeConfig &config, const MegaMoeExperts &experts,
                const MegaMoeBatch &batch);

/// |actual - expected| / |expected|, over all elements.
double relativeL2(const HostArray &actual, const HostArray &expected);
/// What quantised activations may cost against the oracle, over at least 64 tokens.
double largestRelativeL2(MegaMoeType type);

} // namespace ref

/// All ranks of a layer, on a device each.
class MegaMoeGroup {
public:
  MegaMoeGroup(std::span<const Device> devices, const MegaMoeConfig &config,
               const MegaMoeCompiler &compiler, const ArenaOptions &arena = {});
  /// On arenas that are already there, in the order of their ranks.
  MegaMoeGroup(const std::vector<Arena> &arenas, const MegaMoeConfig &config,
               const MegaMoeCompiler &compiler);

  struct Layer {
    const MegaMoeExperts &experts;
    /// One for each rank.
    std::vector<MegaMoeBatch> batches;
    /// Takes x from the layer before, on the device, and not from `batches`.
    bool isChained = false;
  };
  struct Options {
    /// Replays a graph of all the layers. A later run with the same counts replays the same graph.
    bool graph = false;
    /// Called before each rank's layers are queued, so that it can hold a rank back.
    std::function<void(int rank, const Stream &)> before;
  };
  /// Queues all layers on all ranks, and only then waits. Gives each layer's output, with the
  /// ranks' tokens joined in order.
  std::vector<HostArray> run(const std::vector<Layer> &layers, const Options &options);
  std::vector<HostArray> run(const std::vector<Layer> &layers) { return run(layers, {}); }

  /// The timing model's view of one call on emulated devices, with these ids on each rank. It needs
  /// no weights, and leaves the group unfit for any further use.
  Estimate estimate(const std::vector<HostArray> &ids, const EstimateOptions &options = {}) const;

  const MegaMoe &rank(int index) const { return ranks.at(index); }

private:
  /// Waits for every rank, even if one fails.
  void finish() const;

  struct Buffers;
  std::vector<MegaMoe> ranks;
  std::shared_ptr<Buffers> buffers;
};

} // namespace flyc
