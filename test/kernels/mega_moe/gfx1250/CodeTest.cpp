// The machine code of every bucket at the full v4_pro shape.
#include "flyc/Jit.h"
#include "mega_moe/Targets.h"
#include "mega_moe/gfx1250/Stages.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

namespace flyc::mega_moe::gfx1250 {
namespace {

/// No table changes its row except after a power of two.
std::vector<MegaMoeConfig> everyBucket(DispatchBackend backend, int ranks) {
  const MegaMoeConfig v4Pro{.ranks = ranks,
                            .hidden = 7168,
                            .intermediate = 3072,
                            .experts = 384,
                            .topk = 6,
                            .maxTokens = 32768,
                            .dispatchBackend = backend};
  std::vector<MegaMoeConfig> configs;
  for (int tokens = 1; tokens <= v4Pro.maxTokens; tokens *= 2) {
    const MegaMoeConfig config = chooseMegaMoe(Target::get("gfx1250"), v4Pro, tokens);
    if (std::ranges::count(configs, config) == 0)
      configs.push_back(config);
  }
  return configs;
}

/// Gives the names of its kernels.
std::vector<std::string> expectWithinBudget(const Artifact &artifact) {
  for (const Finding &finding : check(artifact.bytes()).findings)
    ADD_FAILURE() << finding.str();
  std::vector<std::string> names;
  for (const KernelStats &kernel : stats(artifact.bytes()).kernels) {
    SCOPED_TRACE(names.emplace_back(kernel.name));
    EXPECT_EQ(kernel.waterfallLoops, 0U);
    EXPECT_EQ(kernel.vgprSpills + kernel.sgprSpills + kernel.scratchBytes, 0U);
    EXPECT_LE(kernel.ldsBytes, 327680U);
    const auto &opcodes = kernel.instructions.opcodes;
    const bool isTdm = kernel.name.starts_with("mega_moe_dispatch_tdm");
    EXPECT_EQ(opcodes.contains("tensor_load_to_lds"),
              isTdm || kernel.name.starts_with("mega_moe_gemm"));
    EXPECT_EQ(opcodes.contains("tensor_store_from_lds"), isTdm || kernel.name == "mega_moe_gemm2");
  }
  return names;
}

class Gfx1250Buckets : public testing::TestWithParam<int> {};

// Buckets share most of their kernels, so each stage is compiled alone, and once.
TEST_P(Gfx1250Buckets, AllFitWithNoWaterfallAndNoSpill) {
  std::set<std::string> programs, names;
  for (const DispatchBackend backend : {DispatchBackend::Default, DispatchBackend::Tdm}) {
    for (const MegaMoeConfig &config : everyBucket(backend, GetParam())) {
      SCOPED_TRACE(config.params().str());
      for (const Stage stage : stages) {
        auto source = [&](Kernel &k) { stage(k, declareLayer(k, config, regions(config))); };
        const Program program = Program::trace("mega_moe", source, "gfx1250");
        if (programs.insert(program.text()).second)
          for (const std::string &name : expectWithinBudget(compile(program)))
            names.insert(name);
      }
    }
  }
  // Seven besides the dispatches, which have three geometries each on four ranks.
  EXPECT_EQ(names.size(), GetParam() == 4 ? 7U + 3 + 3 : 7U + 2 + 1);
}

INSTANTIATE_TEST_SUITE_P(V4ProRanks, Gfx1250Buckets, testing::Values(4, 8),
                         testing::PrintToStringParamName());

TEST(Gfx1250Code, TheLargestBucketFitsAsOneArtifact) {
  const MegaMoeConfig largest = everyBucket(DispatchBackend::Tdm, 4).back();
  EXPECT_EQ(expectWithinBudget(compileMegaMoe(largest, "gfx1250")).size(), 8U);
}

} // namespace
} // namespace flyc::mega_moe::gfx1250
