// Takes one piece of the gfx950 protocol out at a time, and expects the emulator to notice.
#include "kernels/mega_moe/Harness.h"

#include "flyc/Jit.h"
#include "mega_moe/Targets.h"
#include "mega_moe/gfx950/Kernels.h"

#include <algorithm>

namespace flyc::test {
namespace {

/// What two calls on two ranks end in: an error's text, or nothing.
std::string outcomeOf(const MegaMoeConfig &config, const MegaMoeCompiler &compiler) {
  World world("gfx950", config, compiler);
  try {
    world.group.run(
        {{world.experts, world.batches({16, 16})}, {world.experts, world.batches({16, 16})}});
  } catch (const Error &error) {
    return error.what();
  }
  return "";
}

/// A fence: its text in the dialect, and how many of the same come before it.
struct Fence {
  const char *name;
  bool hasFixedSlots;
  const char *text;
  int index;
};

void PrintTo(const Fence &fence, std::ostream *out) { *out << fence.name; }

MegaMoeCompiler without(const Fence &fence) {
  return [=](const MegaMoeConfig &config, const std::string &arch) {
    std::string text =
        Program::trace("mega_moe", [&](Kernel &k) { megaMoe(k, config); }, arch).text();
    const std::string op = std::string("fly.fence ") + fence.text;
    size_t place = text.find(op);
    for (int i = 0; i < fence.index; ++i)
      place = text.find(op, place + 1);
    return compile(Program::parse(text.erase(place, op.size()), "mega_moe.mlir", arch));
  };
}

class Gfx950Fence : public testing::TestWithParam<Fence> {};

TEST_P(Gfx950Fence, TakingItOutIsARace) {
  const MegaMoeConfig config{.experts = 2,
                             .maxTokens = GetParam().hasFixedSlots ? 16 : 256,
                             .computeUnits = 5,
                             .gridMult = 1};
  const std::string outcome = outcomeOf(config, without(GetParam()));
  EXPECT_NE(outcome.find("[data-race]"), std::string::npos) << outcome;
  EXPECT_NE(outcome.find("fence"), std::string::npos) << outcome;
}

INSTANTIATE_TEST_SUITE_P(Each, Gfx950Fence,
                         testing::Values(Fence{"release_of_counts", false, "release system", 0},
                                         Fence{"release_of_routes", false, "release device", 0},
                                         Fence{"release_of_plan", false, "release system", 1},
                                         Fence{"release_of_rows", false, "release system", 2},
                                         Fence{"release_of_rows_in_fixed_slots", true,
                                               "release system", 2},
                                         Fence{"acquire_of_counts", false, "acquire system", 0},
                                         Fence{"acquire_of_plan", false, "acquire system", 1},
                                         Fence{"acquire_of_rows", false, "acquire system", 3},
                                         Fence{"acquire_of_results", false, "acquire system", 4}),
                         [](const auto &info) { return info.param.name; });

/// The library's kernels, with or without the barrier that ends a call.
MegaMoeCompiler assembled(bool withBarrier) {
  return [=](const MegaMoeConfig &config, const std::string &arch) {
    auto source = [&](Kernel &k) {
      using namespace mega_moe::gfx950;
      const mega_moe::Layer layer = mega_moe::declareLayer(k, config, regions(config));
      quantizeTokens(k, layer);
      stage1(k, layer);
      gemm2(k, layer);
      const Value workgroups = startCombine(k, layer);
      if (withBarrier)
        meetPeers(layer);
      sumResults(layer, workgroups);
    };
    return compile("mega_moe", source, arch);
  };
}

TEST(Gfx950Barrier, TakingItOutFromBetweenTwoDispatchesIsARace) {
  const MegaMoeConfig config{.experts = 2, .maxTokens = 16};
  EXPECT_EQ(outcomeOf(config, assembled(true)), "");
  const std::string outcome = outcomeOf(config, assembled(false));
  EXPECT_NE(outcome.find("[data-race]"), std::string::npos) << outcome;
}

TEST(Gfx950Tickets, SendersThatCannotAllStartAreADeadlock) {
  World world("gfx950", {.experts = 2, .maxTokens = 16, .computeUnits = 32, .numDispatchCu = 30});
  world.expectRight(world.batches({16, 16}));
  for (const Device &device : world.devices)
    device.setEmulatorOption("compute_units", 1);
  try {
    world.run(world.batches({16, 16}));
    ADD_FAILURE() << "30 senders ran on one compute unit";
  } catch (const Error &error) {
    EXPECT_NE(std::string(error.what()).find("[deadlock]"), std::string::npos) << error.what();
  }
}

TEST(Gfx950Tickets, AGridFarLargerThanTheDeviceCompletesInAnyOrder) {
  World world("gfx950", {.experts = 2, .maxTokens = 256, .computeUnits = 3, .gridMult = 32});
  for (int seed = 1; seed <= seedCount(3); ++seed) {
    world.seedSchedule(seed);
    world.expectRight(world.batches({16, 16}));
  }
}

} // namespace
} // namespace flyc::test
