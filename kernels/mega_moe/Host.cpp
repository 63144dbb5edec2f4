// The layer's parameters by name, and how `flyc run` tries it on several devices.
#include "Declarations.h"
#include "flyc/Trial.h"
#include "flyc/kernels/MegaMoeTrial.h"

namespace flyc {
namespace {

using Config = MegaMoeConfig;

void choose(Config &config, const Request &request) {
  config = chooseMegaMoe(Target::get(request.arch), config, request.size("M"));
}

std::vector<Device> devicesLike(Device first, int ranks) {
  if (!first.isEmulated() && Device::count() < ranks)
    throw Error("mega_moe: " + std::to_string(ranks) + " ranks need as many GPUs, and there are " +
                std::to_string(Device::count()) + "; use fewer ranks, or the emulator");
  std::vector<Device> devices;
  devices.reserve(ranks);
  for (int i = 0; i < ranks; ++i)
    devices.push_back(first.isEmulated() ? Device::emulate(first.arch(), i) : Device::open(i));
  return devices;
}

/// Every rank gets M random tokens. The result holds all ranks' tokens, in order.
Trial runOnAllRanks(const Function &function, const Variant &variant, const Settings &given,
                    const TrialOptions &options) {
  constexpr int enoughTokensForL2 = 64;
  if (!options.inputs.empty())
    throw UsageError("mega_moe: a trial makes every rank's inputs itself; to pass your own, use "
                     "the MegaMoe class");
  given.requireAmong(variant.kernel().settingNames());
  Trial trial{{variant.arch(), variant.kernel().withDefaultInputs(given), options.seed}};
  HostArgs &x = trial.arguments;
  x.settings.update(variant.params());
  Config config = *static_cast<const Config *>(variant.config());
  config.clampLimit = x.scalar("clamp_limit");

  MegaMoeGroup group(devicesLike(function.device(), config.ranks), config,
                     [&](const Config &, const std::string &) { return function.artifact(); },
                     {.cached = function.device().isEmulated()});
  const MegaMoeExperts experts = MegaMoeExperts::random(config, options.seed);
  const std::vector<MegaMoeBatch> batches =
      MegaMoeBatch::random(config, std::vector(config.ranks, x.size("M")), options.seed);
  const MegaMoeBatch all = MegaMoeBatch::joined(batches);
  const HostArray out = group.run({{experts, batches}}, {.graph = options.graph}).front();
  x.tensors = {{"x", all.x}, {"ids", all.ids}, {"weights", all.weights}, {"out", out}};
  if (!options.check)
    return trial;

  trial.checks.push_back({"out", {}, ref::megaMoe(x.arch, config, experts, all).compare(out)});
  if (out.extent(0) >= enoughTokensForL2) {
    const double error = ref::relativeL2(out, ref::megaMoeOracle(config, experts, all));
    const Tolerance floor{.absolute = ref::largestRelativeL2(config.type)};
    trial.checks.push_back({"relative L2 against the unquantised oracle", floor,
                            compare(HostArray::fromValues(f64, {1}, {error}), {f64, {1}}, floor)});
  }
  return trial;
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
      .param("tile_m", &Config::tileM, "rows in a tile of GEMM1")
      .param("tile_n", &Config::tileN, "its columns, gate and up together")
      .param("down_tile_m", &Config::downTileM, "rows in a tile of GEMM2")
      .param("down_tile_n", &Config::downTileN, "its columns")
      .param("num_dispatch_cu", &Config::numDispatchCu, "gfx950: workgroups that send rows")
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
      .param("dispatch_blocks", &Config::dispatchBlocks, "gfx1250: workgroups of the dispatch")
      .param("dispatch_warps", &Config::dispatchWarps, "gfx1250: waves in each")
      .param("sort_chunks", &Config::sortChunks, "gfx1250: workgroups that sort the routes");
}

void addGfx1250Cases(Declaration<Config> &layer) {
  for (const char *backend : {"default", "tdm"}) {
    layer.example({{"dispatch_backend", backend}, {"M", 5}, {"compute_units", 2}}, {"gfx1250"});
    layer.workload({{"dispatch_backend", backend}, {"ranks", 4}, {"H", 7168}, {"I", 3072}, {"E", 384}, {"topk", 6},
                    {"M", std::string_view(backend) == "tdm" ? 4096 : 256}}, {"gfx1250"});
  }
}

void addGfx950Cases(Declaration<Config> &layer) {
  layer.example({{"dtype", "a8w4"}, {"M", 5}, {"compute_units", 8}}, {"gfx950"})
      .example({{"dtype", "a4w4"}, {"M", 5}, {"max_tokens", 256}, {"compute_units", 8}},
               {"gfx950"});
  const std::pair<const char *, int> published[] = {
      {"a4w4", 512}, {"a4w4", 1024}, {"a8w4", 4096}, {"a8w4", 8192}};
  for (const auto &[type, tokens] : published)
    layer.workload({{"dtype", type},
                    {"ranks", 8},
                    {"H", 7168},
                    {"I", 3072},
                    {"E", 384},
                    {"topk", 6},
                    {"M", tokens}},
                   {"gfx950"});
}

const RegisteredKernel &declared() {
  static const std::shared_ptr<const RegisteredKernel> kernel = [] {
    Registry registry;
    declareMegaMoe(registry);
    return registry.get("mega_moe");
  }();
  return *kernel;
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
      .trial(runOnAllRanks)
      .work(workOf);
  addGfx950Cases(layer);
  addGfx1250Cases(layer);
  return layer;
}

MegaMoeConfig MegaMoeConfig::fromSettings(const Settings &settings) {
  std::vector<std::string> names = declared().settingNames();
  std::erase(names, "M");
  settings.requireAmong(names);
  MegaMoeConfig config;
  for (const RegisteredKernel::Param &param : declared().params)
    if (settings.contains(param.name))
      param.set(&config, settings);
  if (settings.contains("clamp_limit"))
    config.clampLimit = settings.real("clamp_limit");
  return config;
}

Settings MegaMoeConfig::params() const {
  Settings settings;
  for (const RegisteredKernel::Param &param : declared().params)
    settings.set(param.name, param.get(this));
  return settings;
}

} // namespace flyc
