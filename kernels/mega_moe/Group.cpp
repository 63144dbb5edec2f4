// Drives every rank from one thread. Their kernels wait for each other, so nothing here may wait
// for one rank between the first launch and the last.
#include "mega_moe/Group.h"
#include "mega_moe/Targets.h"

#include <exception>

namespace flyc {
namespace {

using Layer = MegaMoeGroup::Layer;

/// One rank's tensors for one layer.
struct Call {
  Array x, scaleX, ids, weights, w1, scaleW1, w2, scaleW2, out;

  static Call allocate(const MegaMoe &rank, int64_t n) {
    const MegaMoeConfig &p = rank.config();
    const Device gpu = rank.arena().device();
    const int64_t H = p.hidden, I = p.intermediate, experts = p.localExperts();
    return {gpu.allocate(p.prequantized ? p.activations() : bf16, {n, H}),
            gpu.allocate(e8m0, {n, H / mxBlockSize}),
            gpu.allocate(i32, {n, p.topk}),
            gpu.allocate(f32, {n, p.topk}),
            gpu.allocate(f4e2m1, {experts, 2 * I, H}),
            gpu.allocate(e8m0, {experts, 2 * I, H / mxBlockSize}),
            gpu.allocate(f4e2m1, {experts, H, I}),
            gpu.allocate(e8m0, {experts, H, I / mxBlockSize}),
            gpu.allocate(bf16, {n, H})};
  }

  void upload(const MegaMoe &rank, const Layer &layer) const {
    const MegaMoeConfig &p = rank.config();
    const MegaMoeBatch &batch = layer.batches[rank.arena().rank()];
    if (p.prequantized) {
      const Quantized q = quantizeMx(batch.x, p.activations(), mega_moe::tokenRounding);
      x.copyFrom(q.values);
      scaleX.copyFrom(q.scales);
    } else {
      x.copyFrom(batch.x);
    }
    ids.copyFrom(batch.ids);
    weights.copyFrom(batch.weights);
    const MegaMoeExperts mine =
        layer.experts.shard(x.device().arch(), rank.arena().rank(), p.ranks);
    w1.copyFrom(mine.w1.values);
    scaleW1.copyFrom(mine.w1.scales);
    w2.copyFrom(mine.w2.values);
    scaleW2.copyFrom(mine.w2.scales);
    out.copyFrom(HostArray::poisoned(bf16, out.shape()));
  }

  MegaMoeTokens tokens(const MegaMoe &rank, const Array &input) const {
    return {input, ids, weights, rank.config().prequantized ? Argument(scaleX) : Argument()};
  }
  MegaMoeWeights experts() const { return {w1, scaleW1, w2, scaleW2}; }
};

/// All that a graph freezes: for each layer, whether it is chained and each rank's count.
std::vector<int64_t> outlineOf(const std::vector<Layer> &layers, size_t ranks) {
  std::vector<int64_t> outline;
  for (const Layer &layer : layers) {
    mega_moe::demand(layer.batches.size() == ranks, "a layer needs a batch for each rank");
    mega_moe::demand(!layer.isChained || !outline.empty(), "the first layer cannot be chained");
    outline.push_back(layer.isChained);
    for (const MegaMoeBatch &batch : layer.batches)
      outline.push_back(batch.x.extent(0));
  }
  return outline;
}

std::vector<Arena> arenasOn(std::span<const Device> devices, const MegaMoeConfig &config,
                            const ArenaOptions &options) {
  mega_moe::demand(!devices.empty() && std::ssize(devices) == config.ranks,
                   "a group needs a device for each rank");
  return Arena::create(devices, MegaMoe::layout(devices.front().arch(), config), options);
}

} // namespace

struct MegaMoeGroup::Buffers {
  std::vector<int64_t> outline;
  /// By rank, and then by layer.
  std::vector<std::vector<Call>> calls;
  std::vector<Graph> graphs;
};

MegaMoeGroup::MegaMoeGroup(std::span<const Device> devices, const MegaMoeConfig &config,
                           const MegaMoeCompiler &compiler, const ArenaOptions &options)
    : MegaMoeGroup(arenasOn(devices, config, options), config, compiler) {}

MegaMoeGroup::MegaMoeGroup(const std::vector<Arena> &arenas, const MegaMoeConfig &config,
                           const MegaMoeCompiler &compiler) {
  mega_moe::demand(std::ssize(arenas) == config.ranks, "a group needs an arena for each rank");
  for (const Arena &arena : arenas) {
    mega_moe::demand(arena.rank() == std::ssize(ranks), "the arenas must come in order of rank");
    ranks.emplace_back(config, arena, compiler);
  }
}

std::vector<HostArray> MegaMoeGroup::run(const std::vector<Layer> &layers, const Options &options) {
  const std::vector<int64_t> outline = outlineOf(layers, ranks.size());
  if (!buffers || buffers->outline != outline) {
    Buffers fresh{outline, std::vector<std::vector<Call>>(ranks.size())};
    for (size_t r = 0; r < ranks.size(); ++r)
      for (const Layer &layer : layers)
        fresh.calls[r].push_back(Call::allocate(ranks[r], layer.batches[r].x.extent(0)));
    buffers = std::make_shared<Buffers>(std::move(fresh));
  }
  auto streamOf = [&](size_t r) -> const Stream & { return ranks[r].arena().device().stream(); };
  auto tokensOf = [&](size_t r, size_t l) {
    const std::vector<Call> &calls = buffers->calls[r];
    return calls[l].tokens(ranks[r], layers[l].isChained ? calls[l - 1].out : calls[l].x);
  };
  auto queue = [&](size_t r) {
    for (size_t l = 0; l < layers.size(); ++l)
      ranks[r](streamOf(r), tokensOf(r, l), buffers->calls[r][l].experts(),
               buffers->calls[r][l].out);
  };

  // A refusal after the first launch would leave the ranks before it waiting.
  for (size_t r = 0; r < ranks.size(); ++r)
    for (size_t l = 0; l < layers.size(); ++l)
      ranks[r].check(tokensOf(r, l), buffers->calls[r][l].experts(), buffers->calls[r][l].out);
  // The data arrives after the capture, so only a replay can have produced the result.
  for (size_t r = buffers->graphs.size(); options.graph && r < ranks.size(); ++r)
    buffers->graphs.push_back(Graph::capture(streamOf(r), [&] { queue(r); }));
  for (size_t r = 0; r < ranks.size(); ++r)
    for (size_t l = 0; l < layers.size(); ++l)
      buffers->calls[r][l].upload(ranks[r], layers[l]);

  for (size_t r = 0; r < ranks.size(); ++r) {
    if (options.before)
      options.before(static_cast<int>(r), streamOf(r));
    if (options.graph)
      buffers->graphs[r].replay(streamOf(r));
    else
      queue(r);
  }
  finish();

  std::vector<HostArray> outputs;
  for (size_t l = 0; l < layers.size(); ++l) {
    std::vector<HostArray> parts;
    for (const std::vector<Call> &calls : buffers->calls)
      parts.push_back(calls[l].out.download());
    outputs.push_back(joinRows(parts));
  }
  return outputs;
}

Estimate MegaMoeGroup::estimate(const std::vector<HostArray> &ids,
                                const EstimateOptions &options) const {
  mega_moe::demand(ids.size() == ranks.size(), "an estimate needs the ids of each rank");
  std::vector<Call> calls;
  std::vector<Stream> streams;
  for (size_t r = 0; r < ranks.size(); ++r) {
    ranks[r].prepare(ids[r].extent(0));
    calls.push_back(Call::allocate(ranks[r], ids[r].extent(0)));
    calls[r].ids.copyFrom(ids[r]);
    streams.push_back(ranks[r].arena().device().stream());
  }
  auto queue = [&](int r) {
    ranks[r](streams[r], calls[r].tokens(ranks[r], calls[r].x), calls[r].experts(), calls[r].out);
  };
  return flyc::estimate(streams, queue, options);
}

void MegaMoeGroup::finish() const {
  // A fault on one rank leaves the others waiting for it. Their deadlock is not the cause.
  std::exception_ptr cause, consequence;
  for (const MegaMoe &rank : ranks) {
    try {
      rank.arena().synchronize(rank.arena().device().stream());
    } catch (const Error &error) {
      const bool isWaiting = std::string_view(error.what()).find("[deadlock]") != std::string::npos;
      std::exception_ptr &kept = isWaiting ? consequence : cause;
      if (!kept)
        kept = std::current_exception();
    }
  }
  if (cause || consequence)
    std::rethrow_exception(cause ? cause : consequence);
}

} // namespace flyc
