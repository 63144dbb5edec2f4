// The GEMM on the device: every mode, path and edge, with every element compared.
#include "flyc/kernels/Gemm.h"
#include "ExpectThrows.h"
#include "TestDevice.h"
#include "flyc/Jit.h"
#include "flyc/Trial.h"
#include "flyc/kernels/Library.h"
#include "flyc/kernels/Reference.h"
#include "flyc/kernels/Weights.h"

#include <fmt/format.h>

#include <algorithm>
#include <sys/mman.h>

namespace flyc {
namespace {

Variant gemmFor(std::string_view arch, const Settings &settings) {
  Registry registry;
  registerLibrary(registry);
  return registry.variant("gemm", arch, settings);
}

Artifact build(const Variant &variant) { return compile(variant, {.cache = CacheMode::Off}); }

/// Small integers and scales that are powers of two, so that sums are exact in any order. Integer
/// and four-bit operands keep every code that they were given.
void makeExact(HostArgs &x) {
  for (const char *name : {"a", "b"})
    if (isFloat(x[name].type()) && bitWidth(x[name].type()) > 4)
      x[name] = HostArray::random(i8, x[name].shape(), ++x.seed, -4, 4).converted(x[name].type());
  for (const char *name : {"scale_a", "scale_b"})
    if (x.has(name) && x[name].type() == f32)
      x[name] = x[name].converted(e8m0).converted(f32);
}

void expectExact(const Function &function, const Variant &variant, const Settings &sizes,
                 bool graph = false) {
  HostArgs arguments = prepareArguments(function.plan(), variant, sizes);
  makeExact(arguments);
  const HostArray actual = execute(function, arguments, graph)["c"];
  const HostArray expected = computeReference(function.plan(), variant, arguments)["c"];
  const Comparison result = compare(actual, expected.converted(actual.type()));
  EXPECT_TRUE(result.ok()) << variant.params().str() << " " << sizes.str() << ": " << result.str();
}

void expectClose(const Device &gpu, const Settings &settings) {
  const Variant variant = gemmFor(gpu.arch(), settings);
  const Trial trial = runTrial(gpu.load(build(variant)), variant, settings);
  EXPECT_TRUE(trial.ok()) << settings.str() << ": " << trial.str();
}

struct Mode {
  std::string arch;
  std::string type;
  /// The elements of K in 128 bytes of A.
  int tileK;

  bool isMx() const { return type == "mxfp4" || type == "a8w4"; }
};

std::ostream &operator<<(std::ostream &out, const Mode &mode) {
  return out << mode.arch << ' ' << mode.type;
}

std::vector<Mode> modes() {
  std::vector<Mode> all;
  for (const std::string arch : {"gfx942", "gfx950", "gfx1201", "gfx1250"}) {
    all.insert(all.end(), {{arch, "bf16", 64},
                           {arch, "f16", 64},
                           {arch, "fp8", 128},
                           {arch, "int8", 128},
                           {arch, "int4", 128}});
    if (arch == "gfx950" || arch == "gfx1250")
      all.insert(all.end(), {{arch, "mxfp4", 256}, {arch, "a8w4", 256}});
  }
  return all;
}

class GemmMode : public testing::TestWithParam<Mode> {};

TEST_P(GemmMode, IsExactOnEveryPath) {
  const Mode &mode = GetParam();
  FLYC_DEVICE_OR_SKIP(gpu, mode.arch);
  for (const char *out : {"bf16", "f16"}) {
    for (const std::string copy : {"registers", "dma"}) {
      if (copy == "dma" && mode.arch == "gfx1201")
        continue; // It has none, which Gemm.RefusesWhatItCannotBuild covers.
      const Variant variant = gemmFor(mode.arch, {{"dtype", mode.type},
                                                  {"out", out},
                                                  {"copy", copy},
                                                  {"tile_m", 32},
                                                  {"tile_n", 128},
                                                  {"tile_k", mode.tileK},
                                                  {"k_multiple", mode.tileK}});
      const Function function = gpu.load(build(variant));
      for (const int tiles : {1, 3, 4})
        for (const bool graph : {false, true})
          expectExact(function, variant, {{"M", 33}, {"N", 144}, {"K", tiles * mode.tileK}}, graph);
    }
  }
}

TEST_P(GemmMode, TakesPlainWeightsOfAnyShape) {
  const Mode &mode = GetParam();
  FLYC_DEVICE_OR_SKIP(gpu, mode.arch);
  const int least = mode.isMx() ? 32 : mode.type == "int4" ? 2 : 1;
  const Variant variant = gemmFor(mode.arch, {{"dtype", mode.type},
                                              {"preshuffled", false},
                                              {"tile_m", 16},
                                              {"tile_n", 64},
                                              {"tile_k", mode.tileK}});
  const Function function = gpu.load(build(variant));
  for (const auto [m, n, k] : {std::array{1, 1, least},
                               {19, 75, mode.tileK + 3 * least},
                               {16, 64, 2 * mode.tileK},
                               {5, 8, 0},
                               {0, 8, least}})
    expectExact(function, variant, {{"M", m}, {"N", n}, {"K", k}});
}

TEST_P(GemmMode, SplitsKWithAnEpilogue) {
  const Mode &mode = GetParam();
  FLYC_DEVICE_OR_SKIP(gpu, mode.arch);
  // Five tiles leave the last of the four slices empty.
  expectClose(gpu, {{"dtype", mode.type},
                    {"M", 3},
                    {"N", 272},
                    {"K", 5 * mode.tileK},
                    {"tile_k", mode.tileK},
                    {"split_k", 4},
                    {"bias", true},
                    {"activation", "gelu"}});
}

TEST_P(GemmMode, IsExactWithItsLargestTileAndFreeOfBankConflicts) {
  const Mode &mode = GetParam();
  FLYC_DEVICE_OR_SKIP(gpu, mode.arch);
  const Variant variant =
      gemmFor(mode.arch, {{"dtype", mode.type}, {"M", 8192}, {"N", 8192}, {"K", 8192}});
  const Function function = gpu.load(compile(variant, {.strict = true, .cache = CacheMode::Off}));
  if (gpu.isEmulated())
    gpu.resetCounters();
  expectExact(function, variant, {{"M", 260}, {"N", 256}, {"K", 768}});
  if (gpu.isEmulated())
    EXPECT_EQ(gpu.counters()["bank_conflicts"], 0);
}

INSTANTIATE_TEST_SUITE_P(All, GemmMode, testing::ValuesIn(modes()),
                         [](const auto &info) { return info.param.arch + "_" + info.param.type; });

class GemmTarget : public testing::TestWithParam<std::string> {};

TEST_P(GemmTarget, AppliesEachActivation) {
  FLYC_DEVICE_OR_SKIP(gpu, GetParam());
  for (const char *activation : {"none", "relu", "silu", "gelu"})
    expectClose(gpu, {{"dtype", "fp8"},
                      {"M", 20},
                      {"N", 80},
                      {"K", 144},
                      {"bias", true},
                      {"out", "f16"},
                      {"activation", activation}});
}

TEST_P(GemmTarget, TakesOtherTilings) {
  FLYC_DEVICE_OR_SKIP(gpu, GetParam());
  for (const auto [tileM, tileN, tileK, wavesM, wavesN, stages] : {std::array{96, 192, 32, 2, 2, 3},
                                                                   {48, 64, 96, 1, 4, 2},
                                                                   {64, 32, 64, 4, 2, 4},
                                                                   {16, 16, 32, 1, 1, 2}})
    expectClose(gpu, {{"M", 100},
                      {"N", 208},
                      {"K", 424},
                      {"tile_m", tileM},
                      {"tile_n", tileN},
                      {"tile_k", tileK},
                      {"waves_m", wavesM},
                      {"waves_n", wavesN},
                      {"stages", stages},
                      {"split_k", 1}});
}

TEST(GemmChoice, KeepsWhatIsGivenAndFillsTheRest) {
  const GemmConfig config =
      chooseGemm(Target::get("gfx950"), {.type = GemmType::Fp8, .tileM = 48, .splitK = 2});
  EXPECT_EQ(config.tileM, 48);
  EXPECT_EQ(config.splitK, 2);
  EXPECT_GT(config.tileN, 0);
}

/// A tile that no workgroup took would stay poisoned, and one that two took would be a race.
TEST_P(GemmTarget, RemapsWorkgroupsOneToOne) {
  FLYC_DEVICE_OR_SKIP(gpu, GetParam());
  for (const int group : {1, 3, 8}) {
    const Variant variant =
        gemmFor(GetParam(), {{"tile_m", 16}, {"tile_n", 16}, {"tile_k", 32}, {"group_m", group}});
    const Function function = gpu.load(build(variant));
    for (const int rows : {1, 2, 7, 8, 11})
      for (const int columns : {1, 3, 8, 9})
        expectExact(function, variant, {{"M", 16 * rows - 1}, {"N", 16 * columns}, {"K", 32}});
  }
}

TEST_P(GemmTarget, LeavesTheRowsAfterCUntouched) {
  FLYC_DEVICE_OR_SKIP(gpu, GetParam());
  for (const auto [m, n, k] : {std::array{33, 1024, 2048}, {5133, 64, 512}}) {
    const Settings settings{{"dtype", "fp8"}, {"M", m},       {"N", n},        {"K", k},
                            {"tile_m", 32},   {"tile_n", 64}, {"tile_k", 512}, {"split_k", 1}};
    const Variant variant = gemmFor(GetParam(), settings);
    const Function function = gpu.load(build(variant));
    HostArgs x = prepareArguments(function.plan(), variant, settings);
    makeExact(x);
    const std::array inputs{gpu.upload(x["a"]), gpu.upload(x["b"]), gpu.upload(x["scale_a"]),
                            gpu.upload(x["scale_b"])};
    HostArray expected = HostArray::poisoned(bf16, {m + 64, n});
    const Array guarded = gpu.upload(expected);
    function(gpu.stream(),
             {inputs[0], inputs[1], inputs[2], inputs[3], guarded.ref().slice(0, 0, m)});

    const HostArray product = computeReference(function.plan(), variant, x)["c"].converted(bf16);
    std::ranges::copy(product.bytes(), expected.data());
    const Comparison result = compare(guarded.download(), expected);
    EXPECT_TRUE(result.ok()) << result.str();
  }
}

TEST_P(GemmTarget, CompilesThePublishedShapesWithNoFinding) {
  const bool hasMx = GetParam() == "gfx950" || GetParam() == "gfx1250";
  std::vector<std::tuple<const char *, int, int, int>> shapes{
      {"fp8", 16, 40960, 5120},   {"fp8", 16, 77824, 5120},   {"fp8", 5120, 5120, 8320},
      {"fp8", 9728, 8192, 8320},  {"int8", 9728, 8192, 8320}, {"int4", 9728, 8192, 8320},
      {"bf16", 5120, 5120, 8320}, {"fp8", 256, 2112, 7168},   {"fp8", 512, 2112, 7168}};
  for (const char *type : {"mxfp4", "a8w4"})
    for (const int m : {32, 64, 128, 1024})
      if (hasMx)
        shapes.emplace_back(type, m, 8192, 8192);
  for (const auto &[type, m, n, k] : shapes) {
    const Variant variant = gemmFor(GetParam(), {{"dtype", type}, {"M", m}, {"N", n}, {"K", k}});
    CompileLog log;
    compile(variant, {.cache = CacheMode::Off}, &log);
    for (const Finding &finding : log.findings)
      ADD_FAILURE() << variant.params().str() << "\n" << finding.str();
  }
}

INSTANTIATE_TEST_SUITE_P(All, GemmTarget, testing::Values("gfx942", "gfx950", "gfx1201", "gfx1250"),
                         [](const auto &info) { return info.param; });

TEST(Gemm, KeepsItsSteadyLoopsTight) {
  for (const auto &[arch, type, limit] : {std::tuple{"gfx950", "bf16", 0.59},
                                          {"gfx950", "mxfp4", 0.79},
                                          {"gfx942", "int8", 0.5},
                                          {"gfx942", "fp8", 0.5},
                                          {"gfx1201", "bf16", 1.4}}) {
    const Artifact artifact =
        build(gemmFor(arch, {{"dtype", type}, {"M", 8192}, {"N", 8192}, {"K", 8192}}));
    const KernelStats kernel = stats(artifact.bytes()).kernels.front();
    const InstructionMix &loop = kernel.hotLoop->body;
    SCOPED_TRACE(fmt::format("{} {}", arch, type));
    EXPECT_LE(loop.total - loop.matrix, limit * loop.matrix);
    EXPECT_EQ(loop.agprMoves, 0U);
    EXPECT_EQ(kernel.scratchBytes, 0U);
  }
}

/// Address space that costs memory only where it is written.
class SparseMemory {
public:
  SparseMemory(const Device &gpu, size_t bytes)
      : bytes(bytes),
        data(static_cast<uint8_t *>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))),
        loan(gpu, data, bytes) {}
  SparseMemory(const SparseMemory &) = delete;
  ~SparseMemory() { munmap(data, bytes); }

  size_t bytes;
  uint8_t *data;
  HostLoan loan;
};

Artifact withPlan(const Artifact &artifact, const Plan &plan) {
  std::vector<std::byte> bytes(artifact.bytes().begin(), artifact.bytes().end());
  // Under another owner's name, the old plan is just an unknown note.
  constexpr int ownerOffset = 12;
  std::ranges::search(bytes, detail::encodePlanNote(artifact.plan()))[ownerOffset] = std::byte{'x'};
  return Artifact::fromCodeObject(bytes, plan);
}

/// The first workgroup of each die starts an eighth further into the tensors, so eight of them
/// reach far past 4 GiB without the emulator running millions more.
TEST(Gemm, ReachesPastFourGibibytes) {
  if (test::usesRealDevice())
    GTEST_SKIP() << "it needs the emulator, for sparse memory";
  constexpr int64_t m = int64_t{1} << 26, n = 64, k = 64, tileM = 16, dies = 8;
  for (const char *arch : {"gfx942", "gfx950", "gfx1250"}) {
    const Device gpu = Device::emulate(arch);
    const Artifact whole =
        build(gemmFor(arch, {{"tile_m", tileM}, {"tile_n", n}, {"tile_k", k}, {"group_m", 1}}));
    Plan plan = whole.plan();
    plan.steps.front().grid[0] = dies;

    const SparseMemory a(gpu, 2 * m * k), c(gpu, 2 * m * n);
    const HostArray w = HostArray::random(i8, {n, k}, 1, -4, 4).converted(bf16);
    const Array b = gpu.upload(shuffleWeights(w));
    auto rowsOf = [](int die) {
      return HostArray::random(i8, {tileM, k}, 2 + die, -4, 4).converted(bf16);
    };
    for (int die = 0; die < dies; ++die) {
      const HostArray rows = rowsOf(die);
      std::ranges::copy(rows.bytes(), a.data + die * a.bytes / dies);
    }
    gpu.load(withPlan(whole, plan))(gpu.stream(), {TensorRef(gpu, a.data, bf16, {m, k}), b,
                                                   TensorRef(gpu, c.data, bf16, {m, n})});
    gpu.synchronize();
    for (int die = 0; die < dies; ++die) {
      const auto actual =
          HostArray::fromBytes(bf16, {tileM, n}, c.data + die * c.bytes / dies, 2 * tileM * n);
      const Comparison result = compare(actual, ref::gemm(rowsOf(die), w).converted(bf16));
      EXPECT_TRUE(result.ok()) << arch << ", " << die << " GiB in: " << result.str();
    }
  }
}

TEST(Gemm, RefusesWhatItCannotBuild) {
  EXPECT_THROWS(Error, build(gemmFor("gfx942", {{"dtype", "mxfp4"}})), "gfx942");
  EXPECT_THROWS(Error, build(gemmFor("gfx1201", {{"copy", "dma"}})), "cannot use DMA");
  EXPECT_THROWS(Error, build(gemmFor("gfx950", {{"tile_m", 24}})),
                "tile_m = 24 is not a multiple of 16");
  EXPECT_THROWS(Error, build(gemmFor("gfx950", {{"tile_k", 40}})), "tile_k = 40 is not a multiple");
  EXPECT_THROWS(Error, build(gemmFor("gfx950", {{"tile_m", -1}})), "tile_m must be from 1");
  EXPECT_THROWS(Error, build(gemmFor("gfx1201", {{"tile_m", 256}, {"tile_n", 256}})), "256 sums");
  EXPECT_THROWS(Error, build(gemmFor("gfx950", {{"stages", 1}})), "at least 2");
  EXPECT_THROWS(Error, build(gemmFor("gfx950", {{"k_multiple", 4}})), "need a multiple of 8");
  EXPECT_THROWS(Error, build(gemmFor("gfx942", {{"tile_m", 256}, {"tile_n", 64}, {"tile_k", 128}})),
                "lds-overflow");
}

} // namespace
} // namespace flyc
