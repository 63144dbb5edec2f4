// MegaMoE on gfx1250, with our own two dispatches.
#include "ExpectThrows.h"
#include "flyc/Jit.h"
#include "flyc/Profile.h"
#include "kernels/mega_moe/gfx1250/Arenas.h"

#include <algorithm>
#include <cmath>

namespace flyc::test {
namespace {

using enum DispatchBackend;

MegaMoeConfig small(DispatchBackend backend) {
  return {.hidden = 256,
          .intermediate = 128,
          .topk = 3,
          .maxTokens = 32,
          .dispatchBackend = backend,
          .dispatchBlocks = 3,
          .dispatchWarps = 4};
}

INSTANTIATE_TEST_SUITE_P(Gfx1250, MegaMoeScenario,
                         testing::Values(Flavour{"default", "gfx1250", small(Default)},
                                         Flavour{"tdm", "gfx1250", small(Tdm)}),
                         nameOf);

class Gfx1250BackEnds : public testing::TestWithParam<std::vector<int64_t>> {};

TEST_P(Gfx1250BackEnds, LeaveEqualArenasAndIdenticalOutputs) {
  auto configOf = [](DispatchBackend backend) {
    MegaMoeConfig config = small(backend);
    config.ranks = static_cast<int>(GetParam().size());
    return config;
  };
  World byRoute("gfx1250", configOf(Default)), byTile("gfx1250", configOf(Tdm));
  for (int seed = 1; seed <= seedCount(2); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    byRoute.seedSchedule(seed);
    std::vector<MegaMoeBatch> batches = byRoute.batches(GetParam());
    batches[0].ids.set(seed % batches[0].ids.size(), -1);
    const HostArray first = byRoute.run(batches), second = byTile.run(batches);
    expectDelivered(byRoute, batches);
    expectDelivered(byTile, batches);
    EXPECT_TRUE(std::ranges::equal(first.bytes(), second.bytes()));
  }
}

INSTANTIATE_TEST_SUITE_P(Ranks, Gfx1250BackEnds,
                         testing::Values(std::vector<int64_t>{32, 13},
                                         std::vector<int64_t>{5, 0, 32, 1},
                                         std::vector<int64_t>{13, 0, 1, 2, 0, 3, 1, 7}),
                         [](const auto &info) { return std::to_string(info.param.size()); });

struct Case {
  const char *name;
  MegaMoeConfig config;
  std::vector<int64_t> counts;
};
void PrintTo(const Case &each, std::ostream *out) { *out << each.name; }

class Gfx1250Shapes : public testing::TestWithParam<Case> {};

TEST_P(Gfx1250Shapes, AreDeliveredAndRight) {
  World world("gfx1250", GetParam().config);
  world.seedSchedule(1);
  const std::vector<MegaMoeBatch> batches = world.batches(GetParam().counts);
  world.expectRight(batches);
  expectDelivered(world, batches);
}

// clang-format off
INSTANTIATE_TEST_SUITE_P(Each, Gfx1250Shapes, testing::Values(
    Case{"tall_tiles_and_a_sort_in_chunks",
         {.hidden = 384, .intermediate = 384, .experts = 2, .topk = 1, .maxTokens = 150,
          .dispatchBackend = Tdm, .tileM = 128, .downTileM = 64, .sortChunks = 3}, {150, 140}},
    Case{"ranks_that_choose_different_tiles",
         {.intermediate = 128, .experts = 2, .maxTokens = 70, .dispatchBackend = Default}, {70, 2}},
    Case{"wide_tiles", {.hidden = 512, .intermediate = 512, .experts = 2, .maxTokens = 5,
                        .dispatchBackend = Tdm, .tileM = 64, .tileN = 512}, {5, 4}},
    Case{"long_rows", {.hidden = 2176, .intermediate = 128, .experts = 2, .maxTokens = 3,
                       .dispatchBackend = Default, .dispatchWarps = 32}, {3, 1}},
    Case{"the_rows_and_the_waves_of_v4_pro",
         {.hidden = 7168, .intermediate = 128, .experts = 2, .topk = 1, .maxTokens = 17,
          .dispatchBackend = Tdm, .dispatchBlocks = 1, .dispatchWarps = 16}, {17, 1}},
    Case{"a_route_in_every_lane",
         {.ranks = 3, .hidden = 128, .intermediate = 128, .experts = 33, .topk = 32, .maxTokens = 3,
          .dispatchBackend = Tdm, .dispatchBlocks = 1, .dispatchWarps = 1}, {3, 0, 2}},
    Case{"one_rank", {.ranks = 1, .hidden = 128, .intermediate = 128, .experts = 3, .maxTokens = 1,
                      .dispatchBackend = Tdm}, {1}},
    // No workgroup waits for another of its own grid.
    Case{"a_grid_far_larger_than_the_device",
         {.hidden = 128, .intermediate = 128, .experts = 2, .maxTokens = 9, .dispatchBackend = Tdm,
          .computeUnits = 1, .dispatchBlocks = 12, .dispatchWarps = 32}, {9, 8}}),
    [](const auto &info) { return info.param.name; });
// clang-format on

TEST(Gfx1250MegaMoe, TheTwoBackEndsShareTheirMailboxes) {
  int compiles = 0;
  World world("gfx1250", small(Default), [&](MegaMoeConfig chosen, const std::string &arch) {
    chosen.dispatchBackend = compiles++ == 0 ? Default : Tdm;
    return compileMegaMoe(chosen, arch);
  });
  const std::vector<MegaMoeBatch> batches = world.batches({7, 6});
  world.expectRight(batches);
  expectDelivered(world, batches);
  EXPECT_EQ(world.group.rank(0).launches(7).front().name, "mega_moe_dispatch_default_3x4");
  EXPECT_EQ(world.group.rank(1).launches(6).front().name, "mega_moe_dispatch_tdm_3x4");
}

TEST(Gfx1250MegaMoe, MoreRanksThanLanesMeet) {
  MegaMoeConfig config{.ranks = 34, .hidden = 128, .intermediate = 128, .experts = 34};
  config.maxTokens = config.computeUnits = config.dispatchWarps = 1;
  config.dispatchBackend = Tdm;
  World world("gfx1250", config);
  std::vector<int64_t> counts(config.ranks);
  counts.front() = counts.back() = 1;
  std::vector<MegaMoeBatch> batches = world.batches(counts);
  batches.front().ids.set(0, 33);
  world.expectRight(batches);
  expectDelivered(world, batches);
}

TEST(Gfx1250MegaMoe, ANanSpoilsOnlyItsOwnToken) {
  World world("gfx1250", small(Tdm));
  std::vector<MegaMoeBatch> batches = world.batches({4, 4});
  batches[1].x.set(batches[1].x.indexOf({3, 7}), NAN);
  const HostArray out = world.expectRight(batches);
  EXPECT_TRUE(std::isnan(out.at({7, 0})));
  EXPECT_FALSE(std::isnan(out.at({6, 0})));
  world.expectRight(world.batches({4, 4}));
}

TEST(Gfx1250MegaMoe, NothingCompilesAfterPrepareOrDuringACapture) {
  int compiles = 0;
  Artifact any = compileMegaMoe(small(Tdm), "gfx1250");
  // The tables at a size where all of them change rows. Nothing runs, so any code will do.
  const MegaMoeConfig config{.ranks = 4, .hidden = 128, .intermediate = 128, .maxTokens = 5000};
  World world("gfx1250", config, [&](const MegaMoeConfig &, const std::string &) {
    ++compiles;
    return any;
  });
  const MegaMoe &layer = world.group.rank(0);
  const Stream &stream = world.devices[0].stream();
  const Array x = world.devices[0].allocate(bf16, {3, 128});
  EXPECT_THROWS(Error, Graph::capture(stream, [&] { layer(stream, {x}, {}, x); }),
                "call prepare(3) before it");
  EXPECT_EQ(compiles, 0);

  layer.prepare();
  const int prepared = compiles;
  EXPECT_GT(prepared, 3);
  for (int tokens = 0; tokens <= config.maxTokens; ++tokens)
    layer.prepare(tokens);
  EXPECT_EQ(compiles, prepared);
}

TEST(Gfx1250MegaMoe, TheProfileShowsWhatWasLaunched) {
  MegaMoeConfig config = small(Tdm);
  config.computeUnits = 4;
  World world("gfx1250", config);
  world.devices[0].resetCounters();
  const Profile profile(world.devices[0]);
  world.expectRight(world.batches({17, 2}));

  std::string table;
  int64_t waves = 0;
  for (const auto &[launch, calls, microseconds] : profile.rows()) {
    table += launch.name + " " + std::to_string(launch.blocks) + "x" +
             std::to_string(launch.waves) + ", ";
    waves += calls * launch.blocks * launch.waves;
  }
  EXPECT_EQ(table, "memset 0x0, mega_moe_dispatch_tdm_3x4 3x4, moe_sort 1x16, "
                   "mega_moe_quantize 16x8, mega_moe_gemm1 8x4, mega_moe_gemm2 8x4, "
                   "mega_moe_barrier 1x1, mega_moe_combine 2x16, ");
  EXPECT_EQ(world.devices[0].counters().at("waves"), waves);
}

} // namespace
} // namespace flyc::test
