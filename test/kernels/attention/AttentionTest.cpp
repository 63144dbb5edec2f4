// Attention's code and its C++ interface. test/python/package/test_attention.py holds it to
// PyTorch.
#include "flyc/kernels/Attention.h"
#include "ExpectThrows.h"
#include "TestDevice.h"
#include "flyc/Jit.h"
#include "flyc/Trial.h"
#include "flyc/kernels/Library.h"
#include "flyc/kernels/Reference.h"

#include <cmath>

#include <sys/mman.h>

namespace flyc {
namespace {

Variant attentionFor(std::string_view arch, const Settings &settings) {
  Registry registry;
  registerLibrary(registry);
  return registry.variant("attention", arch, settings);
}

Variant published(std::string_view arch, Settings settings) {
  settings.update({{"B", 2}, {"H", 32}, {"Sq", 8192}, {"causal", true}});
  return attentionFor(arch, settings);
}

/// Checks the result over a few trips of the loop, and that no access had a bank conflict.
KernelStats runSmall(const Device &gpu, const Variant &variant) {
  const Artifact artifact = compile(variant, {.cache = CacheMode::Off});
  if (gpu.isEmulated())
    gpu.resetCounters();
  const Trial trial = runTrial(gpu.load(artifact), variant, {{"H", 1}, {"Sq", 260}, {"Sk", 520}});
  EXPECT_TRUE(trial.ok()) << trial.str();
  if (gpu.isEmulated())
    EXPECT_EQ(gpu.counters()["bank_conflicts"], 0);
  return stats(artifact.bytes()).kernels.front();
}

class AttentionLoop : public testing::TestWithParam<std::string> {};

TEST_P(AttentionLoop, IsTighterThanAmds) {
  FLYC_DEVICE_OR_SKIP(gpu, GetParam());
  const bool isGfx950 = GetParam() == "gfx950";
  const KernelStats kernel = runSmall(gpu, published(GetParam(), {}));
  const InstructionMix &path = kernel.hotLoop->steadyPath;
  EXPECT_EQ(kernel.hotLoop->body.matrix, path.matrix);
  EXPECT_EQ(path.opcodes.at(isGfx950 ? "v_mfma_f32_32x32x16_bf16" : "v_mfma_f32_32x32x8_bf16"),
            path.matrix);
  EXPECT_LE(path.total - path.matrix, (isGfx950 ? 8.0 : 6.0) * path.matrix);
  EXPECT_EQ(kernel.scratchBytes, 0U);
}

TEST_P(AttentionLoop, NeitherSpillsNorMovesItsSumsAtAnyHeadSize) {
  FLYC_DEVICE_OR_SKIP(gpu, GetParam());
  for (const char *type : {"bf16", "fp8"}) {
    for (const int size : {64, 128, 192, 256}) {
      if (type == std::string_view("fp8") ? GetParam() != "gfx950" : size == 128)
        continue;
      SCOPED_TRACE(testing::Message() << type << " D=" << size);
      const KernelStats kernel =
          runSmall(gpu, published(GetParam(), {{"dtype", type}, {"D", size}}));
      EXPECT_EQ(kernel.hotLoop->body.scratchAccesses, 0U);
      for (const auto &[opcode, count] : kernel.hotLoop->steadyPath.opcodes)
        EXPECT_FALSE(opcode.starts_with("v_accvgpr")) << count << ' ' << opcode;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Cdna, AttentionLoop, testing::Values("gfx942", "gfx950"),
                         [](const auto &info) { return info.param; });

TEST(Attention, FetchesHeadsOf192ByTheTensorDataMover) {
  FLYC_DEVICE_OR_SKIP(gpu, "gfx1250");
  const KernelStats kernel = runSmall(gpu, published("gfx1250", {{"D", 192}}));
  // Two tiles a trip, of K and of V, in three slabs.
  EXPECT_EQ(kernel.hotLoop->steadyPath.loadsToLds, 12U);
}

TEST(Attention, HoldsHeadsOf192InRdnasRegisters) {
  const Artifact artifact = compile(published("gfx1201", {{"D", 192}}));
  EXPECT_EQ(stats(artifact.bytes()).kernels.front().scratchBytes, 0U);
}

TEST(Attention, TakesOtherTilings) {
  for (const auto &[arch, settings] : std::vector<std::pair<const char *, Settings>>{
           {"gfx942", {{"tile_q", 16}, {"tile_keys", 16}, {"D", 192}}},
           {"gfx942", {{"wave_q", 64}, {"tile_q", 128}, {"D", 64}, {"tile_keys", 128}}},
           {"gfx950", {{"wave_q", 16}, {"tile_keys", 32}}},
           {"gfx950", {{"pipeline", "dual_wave"}, {"tile_q", 64}, {"D", 64}}},
           {"gfx1201", {{"wave_q", 32}, {"tile_keys", 32}}},
           {"gfx1250", {{"wave_q", 16}, {"tile_keys", 128}, {"order", "by_head"}}}}) {
    const Device gpu = test::openDevice(arch);
    if (gpu.arch() != arch)
      continue;
    Settings all{{"causal", true}, {"lse", true}, {"H", 3}, {"Sq", 70}, {"Sk", 150}};
    all.update(settings);
    const Variant variant = attentionFor(arch, all);
    const Trial trial = runTrial(gpu.load(compile(variant)), variant, all, {.graph = true});
    EXPECT_TRUE(trial.ok()) << arch << ' ' << settings.str() << ": " << trial.str();
  }
}

/// Sequences lie 3 GiB apart, in address space that costs memory only where it is written.
TEST(Attention, ReachesPastFourGibibytes) {
  if (test::usesRealDevice())
    GTEST_SKIP() << "it needs the emulator, for sparse memory";
  constexpr int64_t batch = 3, length = 70, size = 64, apart = int64_t{3} << 30;
  constexpr int64_t sequenceBytes = 2 * length * size, bytes = batch * apart;
  for (const auto &[arch, pipeline] : {std::pair{"gfx942", AttentionPipeline::General},
                                       {"gfx950", AttentionPipeline::DualWave},
                                       {"gfx1250", AttentionPipeline::General}}) {
    const Device gpu = Device::emulate(arch);
    auto *memory = static_cast<uint8_t *>(mmap(nullptr, 4 * bytes, PROT_READ | PROT_WRITE,
                                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    ASSERT_NE(memory, MAP_FAILED);
    {
      const HostLoan loan(gpu, memory, 4 * bytes);
      auto input = [](int which, int b) {
        return HostArray::random(bf16, {length, 1, size}, which * batch + b);
      };
      auto tensor = [&](int which) {
        return TensorRef(gpu, memory + which * bytes, bf16, {batch, length, 1, size},
                         {apart / 2, size, size, 1});
      };
      for (int b = 0; b < batch; ++b)
        for (int which = 0; which < 3; ++which)
          std::ranges::copy(input(which, b).bytes(), memory + which * bytes + b * apart);

      const AttentionConfig config{.headSize = size, .pipeline = pipeline};
      const Artifact code = compile("attention", [&](Kernel &k) { attention(k, config); }, arch);
      gpu.load(code)(gpu.stream(), {tensor(0), tensor(1), tensor(2), 0.25, tensor(3)});
      gpu.synchronize();
      for (int b = 0; b < batch; ++b) {
        const HostArray actual = HostArray::fromBytes(
            bf16, {length, 1, size}, memory + 3 * bytes + b * apart, sequenceBytes);
        const HostArray expected =
            ref::attention(input(0, b), input(1, b), input(2, b), 0.25, false).o;
        const Comparison result = compare(actual, expected, {.absolute = 4e-3});
        EXPECT_TRUE(result.ok()) << arch << ", sequence " << b << ": " << result.str();
      }
    }
    munmap(memory, 4 * bytes);
  }
}

TEST(Attention, ChoosesByShape) {
  using enum AttentionPipeline;
  auto on = [](const char *arch, const AttentionConfig &config, const AttentionShape &shape = {}) {
    return chooseAttention(Target::get(arch), config, shape);
  };
  EXPECT_EQ(on("gfx950", {}, {1, 8, 255}).pipeline, General);
  EXPECT_EQ(on("gfx950", {}, {1, 8, 256}).pipeline, DualWave);
  EXPECT_EQ(on("gfx950", {}, {8, 8, 192}).pipeline, DualWave);
  EXPECT_EQ(on("gfx950", {.varlen = true}, {8, 8, 256}).pipeline, General);
  EXPECT_EQ(on("gfx950", {.headSize = 128}).tileQueries, 256);
  EXPECT_EQ(on("gfx950", {.headSize = 256}).tileQueries, 128);
  EXPECT_EQ(on("gfx950", {}, {1, 32, 16384}).order, AttentionOrder::ByHead);
  EXPECT_EQ(on("gfx950", {.causal = true}, {1, 32, 16384}).order, AttentionOrder::ByTile);
  EXPECT_EQ(on("gfx950", {.order = AttentionOrder::ByTile}, {1, 32, 16384}).order,
            AttentionOrder::ByTile);
  EXPECT_EQ(on("gfx942", {}, {1, 8, 512}).tileQueries, 64);
  EXPECT_EQ(on("gfx942", {}, {4, 16, 1024}).tileQueries, 128);
  EXPECT_EQ(on("gfx942", {}, {4, 32, 1024}).tileQueries, 256);
  EXPECT_EQ(on("gfx942", {.headSize = 256}).tileKeys, 32);
  EXPECT_EQ(on("gfx1201", {.headSize = 256}).waveQueries, 16);
  EXPECT_EQ(on("gfx1201", {.headSize = 64}, {1, 2, 64}).waveQueries, 16);
  EXPECT_EQ(on("sm_90", {}).waveQueries, 32);
}

TEST(Attention, EveryOperationHasADefaultThatTraces) {
  for (const Target &target : Target::all())
    for (const char *type : {"bf16", "fp8"})
      for (const int size : {64, 128, 192, 256})
        for (const char *paged : {"none", "linear", "vectorized"})
          for (const int queries : {1, 8192}) {
            const Settings settings{
                {"dtype", type}, {"D", size}, {"paged", paged}, {"Sq", queries}};
            if (type != std::string_view("fp8") || target.name == "gfx950")
              EXPECT_NO_THROW(trace(attentionFor(target.name, settings)))
                  << target.name << ' ' << settings.str();
          }
}

TEST(Attention, RefusesWhatItCannotBuildByName) {
  auto build = [](const char *arch, const Settings &settings) {
    compile(attentionFor(arch, settings), {.cache = CacheMode::Off});
  };
  EXPECT_THROWS(Error, build("gfx942", {{"dtype", "fp8"}}), "fp8 is not supported on gfx942");
  EXPECT_THROWS(Error, build("gfx950", {{"D", 96}}), "D = 96 is not supported");
  EXPECT_THROWS(Error, build("gfx950", {{"page_size", 16}}), "page_size = 16");
  EXPECT_THROWS(Error, build("gfx950", {{"tile_q", 48}}), "tile_q = 48");
  EXPECT_THROWS(Error, build("gfx950", {{"tile_q", 16}, {"wave_q", 32}}), "less than wave_q");
  EXPECT_THROWS(Error, build("gfx1250", {{"tile_keys", 16}}), "tile_keys = 16");
  EXPECT_THROWS(Error, build("gfx1201", {{"pipeline", "dual_wave"}}), "dual_wave is not supported");
  EXPECT_THROWS(Error, build("gfx942", {{"D", 256}, {"tile_keys", 64}}), "lds-overflow");
}

TEST(AttentionReference, AlignsItsMaskBottomRight) {
  const HostArray q = HostArray::fromValues(f32, {3, 1, 1}, {1, 1, 1});
  const HostArray k = HostArray::fromValues(f64, {2, 1, 1}, {0, std::log(3) / 2});
  const ref::Attended result =
      ref::attention(q, k, HostArray::fromValues(f32, {2, 1, 1}, {4, 8}), 2, true);
  const Tolerance close{.absolute = 1e-12};
  EXPECT_TRUE(compare(result.o, HostArray::fromValues(f64, {3, 1, 1}, {0, 4, 7}), close).ok());
  const HostArray lse = HostArray::fromValues(f64, {1, 3}, {-INFINITY, 0, std::log(4)});
  EXPECT_TRUE(compare(result.lse, lse, close).ok());
}

} // namespace
} // namespace flyc
