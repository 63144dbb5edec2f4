// Takes one piece of the gfx1250 protocol out at a time, and expects the emulator to notice.
#include "flyc/Jit.h"
#include "kernels/mega_moe/Harness.h"
#include "mega_moe/Targets.h"
#include "mega_moe/gfx1250/Stages.h"

#include <algorithm>

namespace flyc::test {
namespace {

namespace layer = mega_moe::gfx1250;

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

/// Changes the first `count` such operations in the layer's dialect text. The dispatch comes first.
MegaMoeCompiler replacing(const std::string &op, const std::string &replacement, int count = 1) {
  return [=](const MegaMoeConfig &config, const std::string &arch) {
    std::string text =
        Program::trace("mega_moe", [&](Kernel &k) { megaMoe(k, config); }, arch).text();
    for (int i = 0; i < count; ++i)
      text.replace(text.find(op), op.size(), replacement);
    return compile(Program::parse(text, "mega_moe.mlir", arch));
  };
}

MegaMoeCompiler without(const std::vector<layer::Stage> &leftOut) {
  return [=](const MegaMoeConfig &config, const std::string &arch) {
    auto source = [&](Kernel &k) {
      const mega_moe::Layer declared = mega_moe::declareLayer(k, config, layer::regions(config));
      for (const layer::Stage stage : layer::stages)
        if (std::ranges::count(leftOut, stage) == 0)
          stage(k, declared);
    };
    return compile("mega_moe", source, arch);
  };
}

TEST_P(Gfx1250Races, WithoutTheReleaseFence) {
  EXPECT_TRUE(isRace(outcomeOf(replacing("fly.fence release system", "")), "release fence"));
}

// Both must narrow, since the last workgroup's fence carries the others' writes onward.
TEST_P(Gfx1250Races, WithReleaseFencesThatStopAtTheDevice) {
  const auto narrowed = replacing("fly.fence release system", "fly.fence release device", 2);
  EXPECT_TRUE(isRace(outcomeOf(narrowed), "release fence of system scope"));
}

TEST_P(Gfx1250Races, WithoutEachWaveDrainingItsStores) {
  EXPECT_TRUE(isRace(outcomeOf(replacing("fly.fence release block", "")), "mega_moe_dispatch"));
}

TEST_P(Gfx1250Races, WithoutTheBarrierBeforeTheCombine) {
  EXPECT_TRUE(isRace(outcomeOf(without({layer::meetRanks})), "mega_moe_combine"));
}

// With no combine either, only the next dispatch is left to race.
TEST_P(Gfx1250Races, WithoutTheBarrierBetweenTwoDispatches) {
  EXPECT_EQ(outcomeOf(without({layer::combine})), "");
  EXPECT_TRUE(isRace(outcomeOf(without({layer::meetRanks, layer::combine})), "mega_moe_dispatch"));
}

INSTANTIATE_TEST_SUITE_P(Each, Gfx1250Races,
                         testing::Values(DispatchBackend::Default, DispatchBackend::Tdm),
                         [](const auto &info) {
                           return info.param == DispatchBackend::Tdm ? "tdm" : "default";
                         });

} // namespace
} // namespace flyc::test
