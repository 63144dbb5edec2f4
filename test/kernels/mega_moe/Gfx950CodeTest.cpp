// The machine code of every bucket at the full v4_pro shape.
#include "kernels/mega_moe/Harness.h"

#include "flyc/Jit.h"

#include <algorithm>

namespace flyc {
namespace {

/// Every bucket's knobs, with the largest max_tokens that has them. With long tests, with each.
std::vector<MegaMoeConfig> everyBucket(MegaMoeType type) {
  std::vector<MegaMoeConfig> configs, outlines;
  for (int maxTokens = 32768; maxTokens >= 1; maxTokens /= 2) {
    for (int tokens = 1; tokens <= maxTokens; tokens *= 2) {
      const MegaMoeConfig config =
          chooseMegaMoe(Target::get("gfx950"), {type, 8, 7168, 3072, 384, 6, maxTokens}, tokens);
      MegaMoeConfig outline = config;
      if (!test::wantsLongTests())
        outline.maxTokens = maxTokens < 256 ? 128 : maxTokens <= 1024 ? 1024 : 32768;
      if (std::ranges::count(outlines, outline) == 0) {
        outlines.push_back(outline);
        configs.push_back(config);
      }
    }
  }
  return configs;
}

unsigned countOf(const KernelStats &kernel, const std::string &opcode) {
  const auto found = kernel.instructions.opcodes.find(opcode);
  return found == kernel.instructions.opcodes.end() ? 0 : found->second;
}

class Gfx950Code : public testing::TestWithParam<MegaMoeType> {};

TEST_P(Gfx950Code, EveryBucketFitsWithNoWaterfallAndNoSpill) {
  for (const MegaMoeConfig &config : everyBucket(GetParam())) {
    SCOPED_TRACE(config.params().str());
    const Artifact artifact = compileMegaMoe(config, "gfx950");
    for (const Finding &finding : check(artifact.bytes()).findings)
      ADD_FAILURE() << finding.str();
    const std::vector<KernelStats> kernels = stats(artifact.bytes()).kernels;
    ASSERT_EQ(kernels.size(), 4U);
    for (const KernelStats &kernel : kernels) {
      SCOPED_TRACE(kernel.name);
      EXPECT_EQ(kernel.waterfallLoops, 0U);
      EXPECT_EQ(kernel.vgprSpills + kernel.sgprSpills + kernel.scratchBytes, 0U);
      EXPECT_LE(kernel.ldsBytes, 160U << 10);
      // The slot table.
      EXPECT_GT(countOf(kernel, "s_buffer_load_dwordx2") + countOf(kernel, "s_buffer_load_dwordx4"),
                0U);
      // The compare with which a waterfall loop would pick out the lanes of one address.
      EXPECT_EQ(countOf(kernel, "v_cmp_eq_u64"), 0U);
    }
    for (const KernelStats &product : {kernels[1], kernels[2]}) {
      SCOPED_TRACE(product.name);
      // Two waves on a SIMD hide each other's waits, and eight waves need that to fit at all.
      EXPECT_GE(product.occupancy, 2U);
      ASSERT_TRUE(product.hotLoop);
      EXPECT_GT(product.hotLoop->steadyPath.matrix, 0U);
      EXPECT_EQ(product.hotLoop->steadyPath.agprMoves, 0U);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(V4Pro, Gfx950Code, testing::Values(MegaMoeType::A4w4, MegaMoeType::A8w4),
                         [](const auto &info) {
                           return info.param == MegaMoeType::A4w4 ? "a4w4" : "a8w4";
                         });

} // namespace
} // namespace flyc
