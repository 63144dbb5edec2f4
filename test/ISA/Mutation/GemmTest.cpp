// Every wait and barrier of the library's GEMM is either guarded by a check or provably spare.
#include "ISA/Mutation/Mutants.h"
#include "flyc/Jit.h"
#include "flyc/Trial.h"
#include "flyc/kernels/Library.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <iostream>

namespace flyc::isa::test {
namespace {

class GemmMutation : public testing::TestWithParam<const char *> {};

TEST_P(GemmMutation, EveryRemovalIsCaughtOrHarmless) {
  Device gpu = Device::emulate(GetParam());
  gpu.setEmulatorOption("sanitize", 1);
  Registry registry;
  registerLibrary(registry);
  // The configuration of a large problem, launched on a corner of one tile.
  Variant gemm = registry.variant("gemm", gpu.arch(),
                                  {{"dtype", "bf16"}, {"M", 4096}, {"N", 4096}, {"K", 4096}});
  Artifact original = compile(gemm);
  ASSERT_EQ(unwaitedResults(original.bytes()), 0U);
  auto withTrips = [&](int trips) -> Settings {
    return {{"M", 48}, {"N", 64}, {"K", trips * gemm.params().integer("tile_k", 1, INT32_MAX)}};
  };

  // Between them, these run the prologue alone, and the loop with each way out of it.
  std::vector<HostArgs> launches;
  for (int trips : {6, 5, 1, 2})
    launches.push_back(prepareArguments(original.plan(), gemm, withTrips(trips)));
  auto emulatorObjects = [&](const Artifact &artifact) {
    Function function = gpu.load(artifact);
    try {
      for (const HostArgs &arguments : launches)
        execute(function, arguments);
      return false;
    } catch (const Error &error) {
      std::string_view text = error.what();
      return std::ranges::any_of(findingIds(), [&](std::string_view id) {
        return text.find(id) != std::string_view::npos;
      });
    }
  };
  ASSERT_TRUE(runTrial(gpu.load(original), gemm, withTrips(6)).ok());
  ASSERT_FALSE(emulatorObjects(original));

  MutationScore score = mutate(original, emulatorObjects);
  std::cout << gpu.arch() << ": " << score.str() << "\n";
  EXPECT_EQ(score.survivors, std::vector<std::string>());
  EXPECT_GT(score.byChecker, 0U);
  EXPECT_GT(score.byEmulator, 0U);
}

INSTANTIATE_TEST_SUITE_P(Targets, GemmMutation,
                         testing::Values("gfx942", "gfx950", "gfx1201", "gfx1250"));

} // namespace
} // namespace flyc::isa::test
