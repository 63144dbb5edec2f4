// The GEMM's parameters, its test inputs, and how its result is judged.
#include "Declarations.h"
#include "common/Rounding.h"
#include "flyc/kernels/Reference.h"
#include "flyc/kernels/Weights.h"
#include "gemm/TypeWords.h"

namespace flyc {
namespace {

void choose(GemmConfig &config, const Request &request) {
  config = chooseGemm(Target::get(request.arch), config,
                      {request.size("M"), request.size("N"), request.size("K")});
}

/// Random bytes are as random shuffled as not, so only the scales need care: sums stay near 1.
void makeInputs(HostArgs &x, const GemmConfig &config) {
  if (!x.has("scale_a"))
    return;
  const bool isInteger = config.type == GemmType::Int8 || config.type == GemmType::Int4;
  const double scale = isInteger ? 1.0 / 128 : 1.0;
  uint64_t seed = x.seed;
  for (const char *name : {"scale_a", "scale_b"})
    x[name] = HostArray::random(x[name].type(), x[name].shape(), ++seed, scale / 8, scale);
}

void reference(HostArgs &x, const GemmConfig &config) {
  ref::GemmOptions options{.activation = config.activation};
  auto plainScales = [&](const char *name, const HostArray &values) {
    if (x[name].type() != e8m0 || !config.preshuffled)
      return x[name];
    return unshuffleScales(x[name], mxLayoutFor(x.arch), values.extent(0), values.extent(1) / 32);
  };
  if (x.has("scale_a")) {
    options.scaleA = plainScales("scale_a", x["a"]);
    options.scaleW = plainScales("scale_b", x["b"]);
  }
  if (config.bias)
    options.bias = x["bias"];
  x["c"] = ref::gemm(x["a"], config.preshuffled ? unshuffleWeights(x["b"]) : x["b"], options);
}

/// Such tiles leave rows, compute units or the pipeline empty, or cannot fit.
bool isHopeless(const GemmConfig &p, const Request &request) {
  const Target &target = Target::get(request.arch);
  const int64_t m = *request.size("M"), n = *request.size("N"), k = *request.size("K");
  const int64_t rows = divideUp(m, p.tileM), tiles = rows * divideUp(n, p.tileN);
  const GemmOperands types = GemmOperands::of(p.type, target);
  const int64_t rowBytes = byteSize(types.a, p.tileK);
  const bool isOversplit = p.splitK > 1 && (tiles * p.splitK > 4 * target.computeUnits ||
                                            p.splitK * p.stages * p.tileK > k);
  // Shuffled block scales come in groups of 32 rows.
  auto suitsWaves = [&](int side, int waves) {
    const bool isMx = types.scales == GemmOperands::Scales::Blocks && p.preshuffled;
    return side == 16 * waves || side % ((isMx ? 32 : 16) * waves) == 0;
  };
  // Groups that hold all the rows are alike, and those of 4 stand for them.
  const bool repeatsAGroup = p.groupM != 4 && rows <= std::min(p.groupM, 4);
  return (p.tileM > 16 && p.tileM >= 2 * m) || rowBytes < 64 || rowBytes > 512 || isOversplit ||
         !suitsWaves(p.tileM, p.wavesM) || !suitsWaves(p.tileN, p.wavesN) || repeatsAGroup ||
         rowBytes * p.tileM * p.stages > target.sharedBytes;
}

Work work(const Settings &s) { return {.flops = 2 * s.real("M") * s.real("N") * s.real("K")}; }

void addWorkloads(Declaration<GemmConfig> &gemm) {
  auto add = [&](const char *arch, const char *type, int m, int n, int k) {
    gemm.workload({{"dtype", type}, {"M", m}, {"N", n}, {"K", k}}, {arch});
  };
  for (const int n : {40960, 77824})
    add("gfx942", "fp8", 16, n, 5120);
  for (const int m : {256, 512})
    add("gfx942", "fp8", m, 2112, 7168);
  for (const char *type : {"fp8", "int8", "int4"})
    add("gfx942", type, 9728, 8192, 8320);
  for (const char *arch : {"gfx942", "gfx950"})
    for (const char *type : {"bf16", "fp8"})
      add(arch, type, 5120, 5120, 8320);
  add("gfx950", "fp8", 9728, 8192, 8320);
  for (const char *type : {"bf16", "fp8", "a8w4"})
    add("gfx950", type, 8192, 8192, 8192);
  for (const int m : {32, 64, 128, 1024, 8192})
    add("gfx950", "mxfp4", m, 8192, 8192);
  add("gfx950", "mxfp4", 16384, 16384, 16384);
  add("gfx1201", "bf16", 4096, 4096, 4096);
  add("gfx1250", "mxfp4", 8192, 8192, 8192);
}

void addExamples(Declaration<GemmConfig> &gemm) {
  const std::vector<std::string> withMx{"gfx950", "gfx1250"};
  const std::vector<std::string> withBytes{"gfx942", "gfx950", "gfx1201", "gfx1250"};
  for (const char *type : {"bf16", "f16"})
    gemm.example({{"dtype", type}, {"M", 77}, {"N", 208}, {"K", 400}});
  for (const char *type : {"fp8", "int8", "int4"})
    gemm.example({{"dtype", type}, {"M", 77}, {"N", 208}, {"K", 400}}, withBytes);
  for (const char *type : {"mxfp4", "a8w4"})
    gemm.example({{"dtype", type}, {"M", 33}, {"N", 256}, {"K", 512}}, withMx);
  gemm.example({{"preshuffled", false}, {"M", 19}, {"N", 75}, {"K", 131}});
  gemm.example({{"M", 1}, {"N", 64}, {"K", 2048}, {"bias", true}, {"activation", "silu"}});
}

} // namespace

Declaration<GemmConfig> declareGemm(Registry &registry) {
  using Config = GemmConfig;
  Declaration<Config> gemm =
      registry.declare<Config>("gemm", "C = A * W^T, on shuffled or plain weights");
  gemm.choice("dtype", &Config::type, "the types of A and W", gemmTypeWords())
      .choice("out", &Config::out, "the type of C and of the bias", std::vector{bf16, f16})
      .param("preshuffled", &Config::preshuffled, "whether W and block scales are shuffled")
      .param("bias", &Config::bias, "add a bias to each column")
      .choice("activation", &Config::activation, "applied last",
              {{"none", Activation::None},
               {"relu", Activation::Relu},
               {"silu", Activation::Silu},
               {"gelu", Activation::Gelu}})
      .param("tile_m", &Config::tileM, "rows per workgroup; 0 chooses, here and below",
             {16, 32, 64, 96, 128, 160, 192, 224, 256})
      .param("tile_n", &Config::tileN, "columns per workgroup", {32, 64, 128, 192, 256})
      .param("tile_k", &Config::tileK, "K per stage", {32, 64, 128, 256, 512})
      .param("waves_m", &Config::wavesM, "waves along M", {1, 2})
      .param("waves_n", &Config::wavesN, "waves along N", {2, 4})
      .param("stages", &Config::stages, "tiles in flight", {2, 3, 4})
      .choice<CopyPath>("copy", &Config::copy, "how A reaches shared memory",
                        {{"auto", CopyPath::Automatic},
                         {"dma", CopyPath::Dma},
                         {"registers", CopyPath::Registers}})
      .param("group_m", &Config::groupM, "rows of tiles that a die takes together", {1, 4, 8})
      .param("split_k", &Config::splitK, "workgroups that share a tile's K", {1, 2, 4, 8, 16})
      .param("k_multiple", &Config::multipleK, "what K must be a multiple of")
      .size("M", 256, "rows of A")
      .size("N", 256, "rows of W")
      .size("K", 512, "columns of both")
      .bucketed("M")
      .select(choose)
      .prune(isHopeless)
      .work(work)
      .inputs(makeInputs)
      .reference(reference);
  addExamples(gemm);
  addWorkloads(gemm);
  return gemm;
}

} // namespace flyc
