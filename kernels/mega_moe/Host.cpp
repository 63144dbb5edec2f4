// The layer's parameters by name, with its examples, workloads and tuning.
#include "Declarations.h"
#include "mega_moe/AllRanks.h"
#include "mega_moe/Targets.h"

namespace flyc {
namespace {

using Config = MegaMoeConfig;

void choose(Config &config, const Request &request) {
  config = chooseMegaMoe(Target::get(request.arch), config, request.size("M"));
}

/// A slot table of random numbers would send the kernels anywhere.
void refuseLoneLaunch(HostArgs &) {
  throw Error(
      "mega_moe: one rank cannot be launched by itself; use `flyc run`, or the MegaMoe class");
}

/// One rank's, if the routes spread evenly.
Work workOf(const Settings &s) {
  const double routes = s.real("M") * s.real("topk"), matrices = 3 * s.real("H") * s.real("I");
  const double experts = std::min(routes, s.real("E") / s.real("ranks"));
  return {.flops = 2 * routes * matrices, .bytes = experts * matrices * (0.5 + 1.0 / mxBlockSize)};
}

void addKnobs(Declaration<Config> &layer) {
  const std::vector<std::pair<std::string, Switch>> switches{
      {"auto", Switch::Automatic}, {"false", Switch::Off}, {"true", Switch::On}};
  layer.param("compute_units", &Config::computeUnits, "of the device; 0 chooses, here and below")
      .param("tile_m", &Config::tileM, "rows in a tile of GEMM1", {32, 64, 128})
      .param("tile_n", &Config::tileN, "its columns, gate and up together")
      .param("down_tile_m", &Config::downTileM, "rows in a tile of GEMM2", {32, 64})
      .param("down_tile_n", &Config::downTileN, "its columns")
      .param("num_dispatch_cu", &Config::numDispatchCu, "gfx950: workgroups that send rows",
             {32, 64, 96, 128, 160, 192, 224})
      .param("grid_mult", &Config::gridMult, "gfx950: workgroups of stage 1 for each compute unit")
      .param("work_shards", &Config::workShards, "gfx950: queues of GEMM1 tiles")
      .param("chunk_rows", &Config::chunkRows, "gfx950: rows that a sender copies between signals")
      .param("persist_cu", &Config::persistCu, "gfx950: GEMM2 workgroups for each column of tiles")
      .choice("use_tile_resource", &Config::useTileResource,
              "gfx950: senders base a buffer descriptor at each row", switches)
      .choice("external_grouping", &Config::externalGrouping,
              "gfx950: the senders group the routes by expert", switches)
      .choice("external_counting", &Config::externalCounting, "gfx950: they count them too",
              switches)
      .choice("stream_w1", &Config::streamW1, "gfx950: w1 is not kept in the caches", switches)
      .choice("stream_w2", &Config::streamW2, "gfx950: nor is w2", switches)
      .param("dispatch_blocks", &Config::dispatchBlocks, "gfx1250: workgroups of the dispatch")
      .param("dispatch_warps", &Config::dispatchWarps, "gfx1250: waves in each")
      .param("sort_chunks", &Config::sortChunks, "gfx1250: workgroups that sort the routes");
}

/// A workload simulates every workgroup of every rank, so it is far smaller than a real layer.
Settings workloadWith(const Settings &changes) {
  Settings settings{{"ranks", 2}, {"H", 1024}, {"I", 1024}, {"E", 16}, {"topk", 4}, {"M", 128}};
  settings.update(changes);
  return settings;
}

void addGfx1250Cases(Declaration<Config> &layer) {
  for (const char *backend : {"default", "tdm"}) {
    layer.example({{"dispatch_backend", backend}, {"M", 5}, {"compute_units", 2}}, {"gfx1250"});
    layer.workload(workloadWith({{"dispatch_backend", backend}}), {"gfx1250"});
  }
}

void addGfx950Cases(Declaration<Config> &layer) {
  layer.example({{"dtype", "a8w4"}, {"M", 5}, {"compute_units", 8}}, {"gfx950"})
      .example({{"dtype", "a4w4"}, {"M", 5}, {"max_tokens", 256}, {"compute_units", 8}}, {"gfx950"})
      .workload(workloadWith({{"dtype", "a8w4"}, {"M", 8}}), {"gfx950"})
      .workload(workloadWith({{"dtype", "a4w4"}, {"M", 256}}), {"gfx950"})
      .workload(workloadWith({{"dtype", "a8w4"}, {"M", 256}, {"max_tokens", 2048}}), {"gfx950"});
}

const std::shared_ptr<const RegisteredKernel> &declared() {
  static const std::shared_ptr<const RegisteredKernel> kernel = [] {
    Registry registry;
    declareMegaMoe(registry);
    addLibraryTuning(registry);
    return registry.get("mega_moe");
  }();
  return kernel;
}

} // namespace

Declaration<Config> declareMegaMoe(Registry &registry) {
  Declaration<Config> layer =
      registry.declare<Config>("mega_moe", "a mixture of experts that is spread over several GPUs");
  layer
      .choice("dtype", &Config::type, "the types of the activations and the weights",
              {{"a4w4", MegaMoeType::A4w4}, {"a8w4", MegaMoeType::A8w4}})
      .param("ranks", &Config::ranks, "GPUs")
      .param("H", &Config::hidden, "the hidden size")
      .param("I", &Config::intermediate, "the width of an expert")
      .param("E", &Config::experts, "experts, over all ranks")
      .param("topk", &Config::topk, "experts for each token")
      .param("max_tokens", &Config::maxTokens,
             "the most on a rank; 0 rounds M up to a power of two")
      .param("prequantized", &Config::prequantized, "x comes as MX values and scales")
      .choice("dispatch_backend", &Config::dispatchBackend,
              "gfx1250: how tokens travel; auto reads MEGA_DISPATCH",
              {{"auto", DispatchBackend::Automatic},
               {"default", DispatchBackend::Default},
               {"tdm", DispatchBackend::Tdm},
               {"mori", DispatchBackend::Mori}});
  addKnobs(layer);
  layer.size("M", 32, "tokens on each rank")
      .scalar("clamp_limit", 0, "bounds the gate and up projections; 0 for none")
      .select(choose)
      .inputs(refuseLoneLaunch)
      .trial(mega_moe::runOnAllRanks)
      .estimate(mega_moe::estimateOnAllRanks)
      .bucketed("M")
      .work(workOf);
  addGfx950Cases(layer);
  addGfx1250Cases(layer);
  return layer;
}

MegaMoeConfig mega_moe::withTunedKnobs(std::string_view arch, MegaMoeConfig config,
                                       int64_t tokens) {
  const Settings defaults = declared()->defaultParams();
  Settings given{{"M", tokens}};
  for (const auto &[name, value] : config.params())
    if (value != defaults.text(name))
      given.set(name, value);
  const Variant variant(declared(), arch, given);
  if (!variant.tunedBy().empty())
    for (const RegisteredKernel::Param &param : declared()->params)
      if (!param.candidates.empty())
        param.set(&config, variant.params());
  return config;
}

MegaMoeConfig MegaMoeConfig::fromSettings(const Settings &settings) {
  std::vector<std::string> names = declared()->settingNames();
  std::erase(names, "M");
  settings.requireAmong(names);
  MegaMoeConfig config;
  for (const RegisteredKernel::Param &param : declared()->params)
    if (settings.contains(param.name))
      param.set(&config, settings);
  if (settings.contains("clamp_limit"))
    config.clampLimit = settings.real("clamp_limit");
  return config;
}

Settings MegaMoeConfig::params() const {
  Settings settings;
  for (const RegisteredKernel::Param &param : declared()->params)
    settings.set(param.name, param.get(this));
  return settings;
}

} // namespace flyc
