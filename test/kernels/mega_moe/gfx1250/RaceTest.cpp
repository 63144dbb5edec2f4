// Takes one piece of the gfx1250 protocol out at a time, and expects the emulator to notice.
#include "flyc/Jit.h"
#include "kernels/mega_moe/Harness.h"
#include "mega_moe/Targets.h"
#include "mega_moe/gfx1250/Stages.h"

namespace flyc::test {
namespace {

class Gfx1250Races : public testing::TestWithParam<DispatchBackend> {
protected:
  /// What two calls on two ranks end in: an error's text, or nothing.
  static std::string outcomeOf(const MegaMoeCompiler &compiler) {
    const MegaMoeConfig config{.hidden = 128,
                               .intermediate = 128,
                               .experts = 2,
                               .maxTokens = 8,
                               .dispatchBackend = GetParam(),
                               .dispatchBlocks = 2,
                               .dispatchWarps = 2};
    World world("gfx1250", config, compiler);
    try {
      world.group.run(
          {{world.experts, world.batches({8, 8})}, {world.experts, world.batches({8, 8})}});
    } catch (const Error &error) {
      return error.what();
    }
    return "";
  }

  static testing::AssertionResult isRace(const std::string &outcome, const char *detail) {
    const bool holds = outcome.find("[data-race]") != std::string::npos &&
                       outcome.find(detail) != std::string::npos;
    return (holds ? testing::AssertionSuccess() : testing::AssertionFailure()) << outcome;
  }
};

/// Deletes the first such operation from the layer's dialect text.
MegaMoeCompiler without(const std::string &op) {
  return [=](const MegaMoeConfig &config, const std::string &arch) {
    std::string text =
        Program::trace("mega_moe", [&](Kernel &k) { megaMoe(k, config); }, arch).text();
    return compile(Program::parse(text.erase(text.find(op), op.size()), "mega_moe.mlir", arch));
  };
}

/// The layer up to its second product, and then the given stages.
MegaMoeCompiler endingIn(const std::vector<void (*)(Kernel &, const mega_moe::Layer &)> &stages) {
  return [=](const MegaMoeConfig &config, const std::string &arch) {
    auto source = [&](Kernel &k) {
      using namespace mega_moe::gfx1250;
      const mega_moe::Layer layer = mega_moe::declareLayer(k, config, regions(config));
      for (const auto stage : {dispatch, prepareRows, gateAndUp, downAndScatter})
        stage(k, layer);
      for (const auto stage : stages)
        stage(k, layer);
    };
    return compile("mega_moe", source, arch);
  };
}

TEST_P(Gfx1250Races, WithoutTheReleaseFence) {
  EXPECT_TRUE(isRace(outcomeOf(without("fly.fence release system")), "release fence"));
}

TEST_P(Gfx1250Races, WithoutEachWaveDrainingItsStores) {
  EXPECT_TRUE(isRace(outcomeOf(without("fly.fence release block")), "mega_moe_dispatch"));
}

TEST_P(Gfx1250Races, WithoutTheBarrierBeforeTheCombine) {
  EXPECT_TRUE(isRace(outcomeOf(endingIn({mega_moe::gfx1250::combine})), "mega_moe_combine"));
}

// With no combine either, only the next dispatch is left to race.
TEST_P(Gfx1250Races, WithoutTheBarrierBetweenTwoDispatches) {
  EXPECT_EQ(outcomeOf(endingIn({mega_moe::gfx1250::meetRanks})), "");
  EXPECT_TRUE(isRace(outcomeOf(endingIn({})), "mega_moe_dispatch"));
}

INSTANTIATE_TEST_SUITE_P(Each, Gfx1250Races,
                         testing::Values(DispatchBackend::Default, DispatchBackend::Tdm),
                         [](const auto &info) {
                           return info.param == DispatchBackend::Tdm ? "tdm" : "default";
                         });

} // namespace
} // namespace flyc::test
