// One rank of the layer: chooses the code for each call, and passes it the rank's memory.
#include "mega_moe/Targets.h"

#include <algorithm>
#include <list>
#include <mutex>

namespace flyc {
namespace {

using namespace mega_moe;

/// The code for one completed configuration.
struct Prepared {
  MegaMoeConfig config;
  Function function;
  std::unique_ptr<ExternalDispatch> external;
};

/// An empty region, whose extents are the sizes that the others may not show: one rank's topk could
/// make up for another's max_tokens, and E shapes nothing on gfx1250. Since ranks compare their
/// layouts as they join, they then compare these too.
constexpr const char *sizesRegion = "layer_sizes";

std::vector<int64_t> sizesOf(const MegaMoeConfig &p) {
  return {0, p.intermediate, p.experts, p.topk};
}

/// An arena from elsewhere need not have that region.
void checkSizes(const MegaMoeConfig &config, const ArenaLayout &layout) {
  auto describe = [](const std::vector<int64_t> &sizes) {
    return "I = " + std::to_string(sizes.at(1)) + ", E = " + std::to_string(sizes.at(2)) +
           " and topk = " + std::to_string(sizes.at(3));
  };
  const std::vector<int64_t> sizes = sizesOf(config);
  for (const ArenaLayout::Region &region : layout.regions())
    if (region.name == sizesRegion && region.shape != sizes)
      throw ArgumentError("mega_moe: the layer has " + describe(sizes) +
                          ", but its arena was laid out for " + describe(region.shape));
}

/// The caller's configuration, with what must not change between calls settled.
MegaMoeConfig settled(MegaMoeConfig config, const Arena &arena) {
  demand(config.ranks == arena.ranks(), "the layer has " + std::to_string(config.ranks) +
                                            " ranks, but its arena " +
                                            std::to_string(arena.ranks()));
  demand(config.maxTokens > 0, "max_tokens must be given");
  if (config.computeUnits == 0)
    config.computeUnits = arena.device().computeUnits();
  // Workgroups that wait for each other must all be resident.
  demand(config.computeUnits <= arena.device().computeUnits(),
         "compute_units is " + std::to_string(config.computeUnits) + ", but the device has only " +
             std::to_string(arena.device().computeUnits()));
  config.dispatchBackend =
      chooseMegaMoe(Target::get(arena.device().arch()), config).dispatchBackend;
  checkSizes(config, arena.layout());
  return config;
}

int64_t countOf(const MegaMoeTokens &tokens) {
  if (tokens.x.kind != Argument::Kind::Tensor || tokens.x.tensor.rank != 2)
    throw ArgumentError("mega_moe: x must be a tensor with a row for each token");
  return tokens.x.tensor.shape[0];
}

} // namespace

struct MegaMoe::State {
  State(const MegaMoeConfig &given, const Arena &arena, MegaMoeCompiler compiler)
      : given(given), config(settled(given, arena)), device(arena.device()),
        target(Target::get(device.arch())), side(hostSideFor(device.arch())),
        compiler(std::move(compiler)), memory(side.regions(chooseMegaMoe(target, config)), arena) {}

  MegaMoeConfig choose(int64_t tokens) const {
    // A table's rows go by what the caller gave, and name compute units only if they are unusual.
    MegaMoeConfig asked = given;
    if (config.computeUnits != target.computeUnits)
      asked.computeUnits = config.computeUnits;
    MegaMoeConfig tuned = withTunedKnobs(target.name, asked, tokens);
    tuned.dispatchBackend = config.dispatchBackend;
    return chooseMegaMoe(target, tuned, tokens);
  }

  /// With a stream, it refuses to compile while that is being captured.
  const Prepared &prepare(int64_t tokens, const Stream *stream = nullptr) {
    if (tokens < 0)
      throw ArgumentError("mega_moe: a call cannot have " + std::to_string(tokens) + " tokens");
    if (tokens > config.maxTokens)
      throw ArgumentError("mega_moe: a call has " + std::to_string(tokens) +
                          " tokens, but max_tokens is " + std::to_string(config.maxTokens));
    const std::lock_guard lock(mutex);
    if (const auto known = byTokens.find(tokens); known != byTokens.end())
      return *known->second;
    const MegaMoeConfig chosen = choose(tokens);
    auto found = std::ranges::find(variants, chosen, &Prepared::config);
    if (found == variants.end()) {
      demand(!stream || !stream->isCapturing(),
             "nothing can be compiled during a graph capture; call prepare(" +
                 std::to_string(tokens) + ") before it");
      found = variants.insert(
          variants.end(),
          {chosen, device.load(compiler(chosen, device.arch())),
           side.externalDispatch ? side.externalDispatch(chosen, memory) : nullptr});
    }
    return *(byTokens[tokens] = &*found);
  }

  std::vector<Argument> arguments(const Plan &plan, const MegaMoeTokens &tokens,
                                  const MegaMoeWeights &weights, const Argument &out) const {
    if ((tokens.scaleX.kind != Argument::Kind::Absent) != config.prequantized)
      throw ArgumentError("mega_moe: scale_x must be given if, and only if, x is prequantized");
    const std::pair<std::string_view, Argument> named[] = {
        {"x", tokens.x},
        {"scale_x", tokens.scaleX},
        {"ids", tokens.ids},
        {"weights", tokens.weights},
        {"w1", weights.w1},
        {"scale_w1", weights.scaleW1},
        {"w2", weights.w2},
        {"scale_w2", weights.scaleW2},
        {"slots", memory.slots()},
        {"rank", memory.arena().rank()},
        {"clamp_limit", config.clampLimit},
        {"out", out},
    };
    std::vector<Argument> ordered;
    ordered.reserve(plan.parameters.size());
    for (const Parameter &parameter : plan.parameters) {
      const auto *found = std::ranges::find_if(
          named, [&](const auto &entry) { return entry.first == parameter.name; });
      ordered.push_back(found != std::end(named) ? found->second : memory.region(parameter.name));
    }
    return ordered;
  }

  MegaMoeConfig given;
  MegaMoeConfig config;
  Device device;
  const Target &target;
  const HostSide &side;
  MegaMoeCompiler compiler;
  RankMemory memory;

  std::mutex mutex;
  std::list<Prepared> variants;
  std::map<int64_t, const Prepared *> byTokens;
};

ArenaLayout MegaMoe::layout(std::string_view arch, const MegaMoeConfig &config) {
  demand(config.maxTokens > 0, "max_tokens must be given");
  Regions regions = hostSideFor(arch).regions(chooseMegaMoe(Target::get(arch), config));
  return regions.symmetric.addAt(0, sizesRegion, i32, sizesOf(config));
}

MegaMoe::MegaMoe(const MegaMoeConfig &config, const Arena &arena, MegaMoeCompiler compiler)
    : state(std::make_shared<State>(config, arena, std::move(compiler))) {}

void MegaMoe::prepare(int64_t tokens) const { state->prepare(tokens); }

void MegaMoe::prepare() const {
  // A table changes its row just after a power of two, or halfway to the next.
  for (int64_t tokens = 1; tokens < state->config.maxTokens; tokens *= 2) {
    prepare(tokens);
    prepare(tokens + 1);
  }
  prepare(state->config.maxTokens);
}

void MegaMoe::operator()(const Stream &stream, const MegaMoeTokens &tokens,
                         const MegaMoeWeights &weights, const Argument &out) const {
  const Prepared &code = state->prepare(countOf(tokens), &stream);
  const std::vector<Argument> all = state->arguments(code.function.plan(), tokens, weights, out);
  if (code.external) {
    if (stream.device() != state->device)
      throw ArgumentError("mega_moe: the stream belongs to another device than the arena");
    code.function.check(all);
    code.external->launch(stream, tokens.x.tensor, tokens.ids.tensor, tokens.weights.tensor);
  }
  code.function(stream, all);
}

void MegaMoe::check(const MegaMoeTokens &tokens, const MegaMoeWeights &weights,
                    const Argument &out) const {
  const Function &function = state->prepare(countOf(tokens)).function;
  function.check(state->arguments(function.plan(), tokens, weights, out));
}

std::vector<MegaMoe::Launch> MegaMoe::launches(int64_t tokens) const {
  const Prepared &code = state->prepare(tokens);
  std::vector<Launch> all;
  if (code.external)
    all.push_back(code.external->geometry());
  Sizes sizes;
  sizes["M"] = tokens;
  for (const Step &step : code.function.plan().steps) {
    int64_t blocks = 1;
    for (const Formula &extent : step.grid)
      blocks *= extent.evaluate(sizes);
    if (!step.symbol.empty() && blocks > 0)
      all.push_back({step.symbol, blocks, step.threads / state->target.waveSize,
                     step.staticSharedBytes + step.dynamicSharedBytes.evaluate(sizes)});
  }
  return all;
}

const MegaMoeConfig &MegaMoe::config() const { return state->config; }

const Arena &MegaMoe::arena() const { return state->memory.arena(); }

HostArray MegaMoe::download(std::string_view region) const {
  return state->memory.download(region);
}

} // namespace flyc
