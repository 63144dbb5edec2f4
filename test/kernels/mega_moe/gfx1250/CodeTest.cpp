// The machine code of every bucket at the full v4_pro shape.
#include "flyc/Jit.h"
#include "flyc/kernels/MegaMoe.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace flyc {
namespace {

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

bool has(const KernelStats &kernel, const std::string &opcode) {
  return kernel.instructions.opcodes.contains(opcode);
}

class Gfx1250Code : public testing::TestWithParam<std::tuple<DispatchBackend, int>> {};

TEST_P(Gfx1250Code, EveryBucketFitsWithNoWaterfallAndNoSpill) {
  const auto [backend, ranks] = GetParam();
  for (const MegaMoeConfig &config : everyBucket(backend, ranks)) {
    SCOPED_TRACE(config.params().str());
    const Artifact artifact = compileMegaMoe(config, "gfx1250");
    for (const Finding &finding : check(artifact.bytes()).findings)
      ADD_FAILURE() << finding.str();
    const std::vector<KernelStats> kernels = stats(artifact.bytes()).kernels;
    ASSERT_EQ(kernels.size(), config.sortChunks > 1 ? 8U : 7U);
    for (const KernelStats &kernel : kernels) {
      SCOPED_TRACE(kernel.name);
      EXPECT_EQ(kernel.waterfallLoops, 0U);
      EXPECT_EQ(kernel.vgprSpills + kernel.sgprSpills + kernel.scratchBytes, 0U);
      EXPECT_LE(kernel.ldsBytes, 327680U);
      const bool isTdm = kernel.name.starts_with("mega_moe_dispatch_tdm");
      const bool isGemm = kernel.name.starts_with("mega_moe_gemm");
      EXPECT_EQ(has(kernel, "tensor_load_to_lds"), isTdm || isGemm);
      EXPECT_EQ(has(kernel, "tensor_store_from_lds"), isTdm || kernel.name == "mega_moe_gemm2");
    }
  }
}

INSTANTIATE_TEST_SUITE_P(V4Pro, Gfx1250Code,
                         testing::Combine(testing::Values(DispatchBackend::Default,
                                                          DispatchBackend::Tdm),
                                          testing::Values(4, 8)),
                         [](const auto &info) {
                           const bool isTdm = std::get<0>(info.param) == DispatchBackend::Tdm;
                           return (isTdm ? "tdm_" : "default_") +
                                  std::to_string(std::get<1>(info.param));
                         });

} // namespace
} // namespace flyc
