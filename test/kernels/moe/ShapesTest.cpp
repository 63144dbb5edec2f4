// The published shapes: that they compile with no finding, and that their loops are tight.
#include "kernels/moe/Harness.h"

#include <algorithm>
#include <cstdlib>
#include <set>

namespace flyc::test {
namespace {

const std::string qwen = " H=2048 E=256 topk=8";
const std::string large = " H=8192 I=8192 E=16 topk=4 M=32768";
const std::string small = " H=6144 I=1024 E=128 topk=8 M=64";
const std::string narrowMx = " H=7168 I=256 E=257 topk=9";
const std::string wideMx = " H=7168 I=2048 E=32 topk=8";

std::vector<KernelStats> kernelsOf(const Variant &variant) {
  return stats(compileCleanly(variant).bytes()).kernels;
}

double perMatrixInstruction(const KernelStats &kernel) {
  const InstructionMix &body = kernel.hotLoop.value().body;
  return static_cast<double>(body.total - body.matrix) / body.matrix;
}

void expectTightLoops(const Variant &moe, const std::vector<KernelStats> &kernels) {
  const Settings &chosen = moe.params();
  for (const std::string stage : {"1", "2"}) {
    const auto ours = std::ranges::find(kernels, "moe_stage" + stage, &KernelStats::name);
    ASSERT_NE(ours, kernels.end());
    const int64_t trip = chosen.integer("tile_k" + stage) * chosen.integer("stages");
    if (chosen.integer(stage == "1" ? "H" : "I") <= trip)
      continue; // One trip is no loop.
    const Settings sameTile{{"dtype", chosen.text("dtype")},
                            {"preshuffled", chosen.text("layout") != "canonical"},
                            {"tile_m", chosen.text("tile_m")},
                            {"tile_n", chosen.text("tile_n" + stage)},
                            {"tile_k", chosen.text("tile_k" + stage)},
                            {"waves_m", 1},
                            {"waves_n", chosen.text("waves")},
                            {"stages", chosen.text("stages")},
                            {"K", 8192}};
    const KernelStats dense =
        stats(compile(variantOf("gemm", moe.arch(), sameTile)).bytes()).kernels[0];
    EXPECT_LE(perMatrixInstruction(*ours), 1.25 * perMatrixInstruction(dense)) << "stage " << stage;
  }
}

/// Compiles each configuration once, however many sizes lead to it.
void expectCleanAndTight(const std::string &arch, const std::string &words) {
  static std::set<std::string> seen;
  SCOPED_TRACE(arch + ' ' + words);
  const Variant moe = variantOf("moe", arch, Compiled::parse(words));
  if (!seen.insert(arch + moe.params().str()).second)
    return;
  std::vector<KernelStats> kernels;
  ASSERT_NO_THROW(kernels = kernelsOf(moe));
  if (moe.params().text("path") == "general")
    expectTightLoops(moe, kernels);
}

TEST(MoeShapes, QwenAndItsShardsOnRadeon) {
  for (const char *width : {" I=512", " I=256", " I=128"})
    for (const char *tokens : {" M=1", " M=2", " M=3", " M=4", " M=5", " M=8", " M=16"})
      expectCleanAndTight("gfx1201", qwen + width + tokens);
}

TEST(MoeShapes, EachBenchmarkOnOneTarget) {
  expectCleanAndTight("gfx942", "dtype=fp8 layout=shuffled" + large);
  expectCleanAndTight("gfx950", "dtype=bf16" + small);
  expectCleanAndTight("gfx950", "dtype=mxfp4 layout=interleaved M=32768" + wideMx);
  expectCleanAndTight("gfx1250", "dtype=a8w4 layout=interleaved M=16" + narrowMx);
  expectCleanAndTight("gfx1250", "dtype=fp8 layout=shuffled" + large);
}

TEST(MoeShapes, EveryBenchmarkOnEveryTarget) {
  if (!std::getenv("FLYC_MOE_EVERY"))
    GTEST_SKIP() << "set FLYC_MOE_EVERY=1 for this sweep, which takes minutes";
  for (const std::string arch : {"gfx942", "gfx950", "gfx1201", "gfx1250"}) {
    for (const char *width : {" I=512", " I=256", " I=128"})
      for (const char *tokens : {" M=1", " M=5", " M=8", " M=16"})
        expectCleanAndTight(arch, qwen + width + tokens);
    for (const std::string &shape : {large, small})
      for (const char *type : {"dtype=bf16", "dtype=bf16 layout=shuffled",
                               "dtype=fp8 layout=shuffled", "dtype=int8 layout=shuffled"})
        expectCleanAndTight(arch, type + shape);
  }
  for (const auto &[arch, type] :
       {std::pair{"gfx950", "mxfp4"}, {"gfx950", "a8w4"}, {"gfx1250", "a8w4"}})
    for (const std::string &shape : {narrowMx, wideMx})
      for (const int tokens : {16, 256, 2048, 32768})
        expectCleanAndTight(arch, std::string("layout=interleaved dtype=") + type + shape +
                                      " M=" + std::to_string(tokens));
}

TEST(MoeShapes, NarrowLayersDoNotStallTheTensorDataMover) {
  for (const char *words : {"dtype=bf16 H=64", "dtype=a8w4 layout=interleaved H=256"})
    EXPECT_NO_THROW(compileCleanly(variantOf("moe", "gfx1250", Compiled::parse(words)))) << words;
}

TEST(MoeShapes, BothPathsCompileForHopper) {
  for (const char *words : {" path=direct M=1", " path=general M=512"})
    EXPECT_NO_THROW(
        compileCleanly(variantOf("moe", "sm_90", Compiled::parse("I=512" + qwen + words))))
        << words;
}

} // namespace
} // namespace flyc::test
