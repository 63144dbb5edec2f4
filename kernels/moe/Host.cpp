// The parameters of gating, sorting and the layer, their test inputs, and how results are judged.
#include "Declarations.h"
#include "flyc/kernels/Reference.h"
#include "gemm/TypeWords.h"

#include <array>
#include <cmath>
#include <numeric>
#include <random>

namespace flyc {
namespace {

/// The first `count` of a shuffle that is the same on every machine.
std::vector<int> distinct(std::mt19937_64 &random, int experts, int count) {
  std::vector<int> all(experts);
  std::iota(all.begin(), all.end(), 0);
  for (int i = 0; i < count; ++i)
    std::swap(all[i], all[i + random() % (experts - i)]);
  all.resize(count);
  return all;
}

/// An even routing, and a mask that enables `enabled` experts if that is not 0.
void makeRouting(HostArgs &x, int experts, int topk, int enabled, DType idType) {
  std::mt19937_64 random(x.seed);
  const int64_t tokens = x.size("M");
  std::vector<int> ids;
  for (int64_t token = 0; token < tokens; ++token)
    for (const int expert : distinct(random, experts, topk))
      ids.push_back(expert);
  x.tensors["ids"] = HostArray::from(ids, {tokens, topk}).converted(idType);
  if (enabled == 0)
    return;
  x.tensors["mask"] = HostArray(i32, {experts});
  for (const int expert : distinct(random, experts, enabled))
    x["mask"].set(expert, 1);
}

void steerSort(HostArgs &x, const SortConfig &p) {
  makeRouting(x, p.experts, p.topk, p.masked ? (p.experts + 1) / 2 : 0, i32);
}

void steerLayer(HostArgs &x, const MoeConfig &p) {
  makeRouting(x, p.experts, p.topk, p.localExperts, p.idType);
}

const HostArray *ifPresent(const HostArgs &x, std::string_view name) {
  return x.has(name) ? &x[name] : nullptr;
}

/// Random bytes are as random shuffled as not. Scales bring weights to about 1, and x brings gate
/// and up to where SiLU bends.
void makeLayerInputs(HostArgs &x, const MoeConfig &p) {
  steerLayer(x, p);
  uint64_t seed = x.seed;
  auto refill = [&](const char *name, double low, double high) {
    x[name] = HostArray::random(x[name].type(), x[name].shape(), ++seed, low, high);
  };
  const double reach = 6 / std::sqrt(p.hidden);
  refill("x", -reach, reach);
  refill("weights", 0.25, 1);
  if (!x.has("scale_w1"))
    return;
  const DType type = x["w1"].type();
  const double scale = type == i8 ? 1.0 / 128 : bitWidth(type) == 4 ? 1.0 / 4 : 1;
  refill("scale_w1", scale / 4, scale);
  refill("scale_w2", scale / 4, scale);
}

void layerReference(HostArgs &x, const MoeConfig &p) {
  const ref::MoeResult result =
      ref::moe(Target::get(x.arch), p,
               {x["x"], x["ids"], x["weights"], x["w1"], x["w2"], ifPresent(x, "scale_w1"),
                ifPresent(x, "scale_w2"), ifPresent(x, "bias1"), ifPresent(x, "bias2"),
                ifPresent(x, "mask"), p.clamp ? x.scalar("limit") : 0});
  x["out"] = result.out;
  x.tensors["slack"] = HostArray::fromValues(f64, {}, {result.slack});
}

std::string explainPath(MoeConfig config, const Request &request) {
  if (!request.has("path") || request.given.text("path") == "auto")
    config.path = MoePath::Automatic;
  return selectMoePath(Target::get(request.arch), config, request.size("M")).explanation;
}

/// The bytes are those of x, out and the experts that an even routing reaches.
Work layerWork(const Settings &s) {
  const double M = s.real("M"), H = s.real("H"), I = s.real("I"), E = s.real("E"),
               topk = s.real("topk");
  const std::string &type = s.text("dtype");
  const double weightBytes = type == "bf16" || type == "f16"   ? 2
                             : type == "fp8" || type == "int8" ? 1
                                                               : 0.5;
  const double share = s.integer("local_experts") != 0 ? s.real("local_experts") / E : 1;
  const double perExpert = (s.boolean("gated") ? 3 : 2) * H * I;
  const double reached = E * (1 - std::pow(1 - topk / E, M));
  return {.flops = 2 * M * topk * perExpert * share,
          .bytes = reached * perExpert * weightBytes * share + 4 * M * H};
}

void addOptions(Declaration<MoeConfig> &moe) {
  using Config = MoeConfig;
  moe.choice("dtype", &Config::type, "the types that the experts multiply", gemmTypeWords())
      .param("H", &Config::hidden, "the hidden size")
      .param("I", &Config::intermediate, "the width of an expert")
      .param("E", &Config::experts, "experts")
      .param("topk", &Config::topk, "routes per token")
      .choice("out_dtype", &Config::out, "the type of out; by default that of x",
              {{"auto", std::nullopt}, {"bf16", bf16}, {"f16", f16}, {"f32", f32}})
      .choice("ids_dtype", &Config::idType, "the type of ids", std::vector{i32, i64})
      .choice("weights_dtype", &Config::weightType, "the type of the routing weights",
              std::vector{f32, bf16, f16})
      .choice("layout", &Config::layout, "how w1, w2 and their block scales are stored",
              {{"canonical", WeightLayout::Canonical},
               {"shuffled", WeightLayout::Shuffled},
               {"interleaved", WeightLayout::Interleaved}})
      .choice("activation", &Config::activation, "applied to the gate",
              {{"silu", Activation::Silu}, {"gelu", Activation::Gelu}, {"relu", Activation::Relu}})
      .param("gated", &Config::gated, "whether w1 has up rows below its gate rows")
      .param("scaled", &Config::scaled, "whether 16-bit weights have a scale for each row")
      .param("local_experts", &Config::localExperts, "if not 0, how many experts a mask enables")
      .param("bias1", &Config::bias1, "add a bias to gate and up")
      .param("bias2", &Config::bias2, "add a bias to the down projection")
      .param("hidden_pad", &Config::hiddenPad, "the last columns of H that are padding")
      .param("intermediate_pad", &Config::intermediatePad, "the last columns of I that are padding")
      .param("clamp", &Config::clamp, "whether gate and up have a limit")
      .param("weight_first", &Config::weightFirst, "apply the routing weight in stage 1")
      .choice("path", &Config::path, "direct waives the guards on the device and on M",
              {{"auto", MoePath::Automatic},
               {"direct", MoePath::Direct},
               {"general", MoePath::General}})
      .choice("ending", &Config::ending, "how the general path sums routes; reduce repeats exactly",
              {{"auto", MoeEnding::Automatic},
               {"atomic", MoeEnding::Atomic},
               {"reduce", MoeEnding::Reduce}},
              {MoeEnding::Atomic, MoeEnding::Reduce});
}

void addTuning(Declaration<MoeConfig> &moe) {
  using Config = MoeConfig;
  moe.choice<std::optional<bool>>("streaming", &Config::streaming, "load weights as used only once",
                                  {{"auto", std::nullopt}, {"false", false}, {"true", true}})
      .param("tile_m", &Config::tileM, "general: rows per block; 0 chooses, here and below",
             {16, 32, 64, 128})
      .param("tile_n1", &Config::tileN1, "general: gate and up columns per workgroup", {128, 256})
      .param("tile_k1", &Config::tileK1, "general: H per pipeline stage")
      .param("tile_n2", &Config::tileN2, "general: output columns per workgroup", {128, 256})
      .param("tile_k2", &Config::tileK2, "general: I per pipeline stage")
      .param("waves", &Config::waves, "general: waves per workgroup")
      .param("stages", &Config::stages, "general: tiles in flight", {2, 3})
      .param("sort_chunks", &Config::sortChunks, "general: workgroups that share the sort")
      .param("waves1", &Config::waves1, "direct, stage 1: waves per workgroup", {2, 4, 8})
      .param("rows1", &Config::rows1, "direct, stage 1: columns of I per wave", {1, 2})
      .param("lanes1", &Config::lanes1, "direct, stage 1: lanes along a row of weights")
      .param("loads1", &Config::loads1, "direct, stage 1: loads that a lane makes of a row at once")
      .param("waves2", &Config::waves2, "direct, stage 2: waves that share a token's routes")
      .param("rows2", &Config::rows2, "direct, stage 2: columns of H per workgroup", {4, 8, 16})
      .param("lanes2", &Config::lanes2, "direct, stage 2: lanes along a row of weights")
      .param("loads2", &Config::loads2,
             "direct, stage 2: loads that a lane makes of a row at once");
}

/// A path ignores the other's parameters, so the tuner tries only their first candidates.
bool variesTheOtherPath(const MoeConfig &p, const Request &) {
  if (p.path == MoePath::Direct)
    return p.tileM > 16 || p.tileN1 > 128 || p.tileN2 > 128 || p.stages > 2 ||
           p.ending == MoeEnding::Reduce;
  return p.waves1 > 2 || p.rows1 > 1 || p.rows2 > 4;
}

void addCases(Declaration<MoeConfig> &moe) {
  moe.example({{"M", 3}, {"H", 264}, {"I", 72}, {"E", 5}, {"topk", 3}})
      .example(
          {{"dtype", "fp8"}, {"layout", "shuffled"}, {"M", 21}, {"H", 144}, {"I", 80}, {"E", 3}},
          {"gfx942", "gfx950", "gfx1201", "gfx1250"})
      .example({{"dtype", "a8w4"}, {"layout", "interleaved"}, {"M", 9}, {"E", 3}},
               {"gfx950", "gfx1250"});

  auto workload = [&](const char *arch, const char *type, const char *layout,
                      std::array<int, 5> n) {
    moe.workload({{"dtype", type},
                  {"layout", layout},
                  {"M", n[0]},
                  {"H", n[1]},
                  {"I", n[2]},
                  {"E", n[3]},
                  {"topk", n[4]}},
                 {arch});
  };
  workload("gfx1201", "bf16", "canonical", {1, 2048, 512, 256, 8});
  workload("gfx1201", "bf16", "canonical", {16, 2048, 512, 256, 8});
  workload("gfx942", "fp8", "shuffled", {64, 6144, 1024, 128, 8});
  workload("gfx950", "mxfp4", "interleaved", {2048, 7168, 256, 257, 9});
  workload("gfx1250", "a8w4", "interleaved", {512, 7168, 2048, 32, 8});
}

} // namespace

Declaration<GatingConfig> declareMoeGating(Registry &registry) {
  using Config = GatingConfig;
  return registry.declare<Config>("moe_gating", "a softmax over experts, and its largest topk")
      .choice("dtype", &Config::type, "the type of the logits", std::vector{f32, bf16, f16})
      .param("E", &Config::experts, "experts")
      .param("topk", &Config::topk, "routes per token")
      .param("renormalize", &Config::renormalize, "divide the chosen weights by their sum")
      .size("M", 64, "tokens")
      .reference([](HostArgs &x, const Config &config) {
        const ref::Routes routes = ref::topkGating(x["logits"], config);
        x["ids"] = routes.ids;
        x["weights"] = routes.weights;
      })
      .example({{"dtype", "bf16"}, {"M", 37}, {"E", 257}, {"topk", 9}})
      .workload({{"M", 4096}, {"E", 256}, {"topk", 8}}, {"gfx950"});
}

Declaration<SortConfig> declareMoeSort(Registry &registry) {
  using Config = SortConfig;
  return registry.declare<Config>("moe_sort", "routes grouped by expert, as AITER lays them out")
      .param("E", &Config::experts, "experts")
      .param("topk", &Config::topk, "routes per token")
      .param("tile_m", &Config::blockRows, "rows per block")
      .param("masked", &Config::masked, "whether a mask removes experts")
      .param("chunks", &Config::chunks, "workgroups that share the routes; 0 chooses",
             {1, 4, 16, 64})
      .size("M", 64, "tokens")
      .bucketed("M")
      .select([](Config &config, const Request &request) {
        config = chooseSort(config, request.size("M"));
      })
      .inputs(steerSort)
      .steering(steerSort)
      .reference([](HostArgs &x, const Config &config) {
        const ref::SortedRoutes sorted =
            ref::moeSort({x["ids"], x["weights"]}, config, ifPresent(x, "mask"));
        x["sorted_ids"] = sorted.ids;
        x["sorted_weights"] = sorted.weights;
        x["sorted_expert_ids"] = sorted.experts;
        x["num_valid"] = sorted.numValid;
      })
      .tolerance(Tolerance{})
      .example({{"M", 300}, {"E", 257}, {"topk", 9}, {"masked", true}})
      .workload({{"M", 4096}, {"E", 256}, {"topk", 8}}, {"gfx950"});
}

Declaration<MoeConfig> declareMoe(Registry &registry) {
  Declaration<MoeConfig> moe =
      registry.declare<MoeConfig>("moe", "a mixture of experts: W2 * (silu(gate) * up), by route");
  addOptions(moe);
  addTuning(moe);
  moe.size("M", 16, "tokens")
      .bucketed("M")
      .scalar("limit", 1.5, "with clamp=true, the limit on gate and up; 0 for none")
      .select([](MoeConfig &config, const Request &request) {
        config = chooseMoe(Target::get(request.arch), config, request.size("M"));
      })
      .explain(explainPath)
      .prune(variesTheOtherPath)
      .work(layerWork)
      .inputs(makeLayerInputs)
      .steering(steerLayer)
      .reference(layerReference)
      .tolerance([](const HostArgs &x, const MoeConfig &config) {
        return ref::moeTolerance(config, {x["out"], x.has("slack") ? x["slack"].get(0) : 0});
      });
  addCases(moe);
  return moe;
}

} // namespace flyc
