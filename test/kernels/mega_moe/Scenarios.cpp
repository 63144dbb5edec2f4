// What every target's MegaMoE must get right, with the sanitizers on.
#include "kernels/mega_moe/Harness.h"

#include <algorithm>

namespace flyc::test {
namespace {

MegaMoeConfig onRanks(const Flavour &flavour, int ranks) {
  MegaMoeConfig config = flavour.config;
  config.ranks = ranks;
  config.experts = ranks == 2 ? 6 : 2 * ranks;
  return config;
}

/// Each seed also has new tokens, and moves every count to the next rank.
void tryUnequalCounts(const Flavour &flavour, std::vector<int64_t> counts, int seeds) {
  World world(flavour.arch, onRanks(flavour, static_cast<int>(counts.size())));
  for (int seed = 1; seed <= seedCount(seeds); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    world.seedSchedule(seed);
    world.expectRight(world.batches(counts));
    std::ranges::rotate(counts, counts.begin() + 1);
  }
}

TEST_P(MegaMoeScenario, TwoRanksUnderManySchedules) { tryUnequalCounts(GetParam(), {32, 32}, 4); }

TEST_P(MegaMoeScenario, FourUnequalRanksUnderManySchedules) {
  tryUnequalCounts(GetParam(), {32, 0, 1, 31}, 3);
}

TEST_P(MegaMoeScenario, EightUnequalRanksUnderManySchedules) {
  tryUnequalCounts(GetParam(), {1, 0, 32, 1, 0, 29, 0, 1}, 2);
}

TEST_P(MegaMoeScenario, ACallWithNoTokensAnywhereKeepsTheRanksInStep) {
  World world(GetParam().arch, onRanks(GetParam(), 2));
  world.expectRight(world.batches({0, 0}));
  world.expectRight(world.batches({1, 1}));
}

TEST_P(MegaMoeScenario, EveryTokenChoosesTheSameExperts) {
  World world(GetParam().arch, onRanks(GetParam(), 4));
  std::vector<MegaMoeBatch> batches = world.batches({32, 32, 31, 32});
  for (MegaMoeBatch &batch : batches)
    for (int64_t route = 0; route < batch.ids.size(); ++route)
      batch.ids.set(route, world.config.experts - 1 - route % world.config.topk);
  world.expectRight(batches);
}

TEST_P(MegaMoeScenario, AnIdOfNoExpertAddsNothingFromTheCallBefore) {
  World world(GetParam().arch, onRanks(GetParam(), 2));
  std::vector<MegaMoeBatch> batches = world.batches({32, 32});
  world.run(batches);
  const int64_t strays[] = {-1, world.config.experts, INT32_MAX, INT32_MIN};
  for (int64_t route = 0; route < batches[0].ids.size(); route += 3)
    batches[0].ids.set(route, strays[route % 4]);
  batches[1].ids.fill(-1);
  world.expectRight(batches);
}

TEST_P(MegaMoeScenario, AnExpertThatATokenNamesTwiceCountsTwice) {
  World world(GetParam().arch, onRanks(GetParam(), 2));
  std::vector<MegaMoeBatch> batches = world.batches({32, 32});
  for (MegaMoeBatch &batch : batches)
    batch.ids.fill(1);
  world.expectRight(batches);
}

TEST_P(MegaMoeScenario, TheOthersWaitForALateRank) {
  World world(GetParam().arch, onRanks(GetParam(), 4));
  for (const int late : {0, 3})
    world.expectRight(world.batches({1, 32, 1, 1}), {.before = world.delaying(late)});
}

TEST_P(MegaMoeScenario, ChainedLayersShareOneArenaWithNoWaitBetween) {
  World world(GetParam().arch, onRanks(GetParam(), 2));
  const MegaMoeExperts other = MegaMoeExperts::random(world.config, 2);
  const std::vector<MegaMoeGroup::Layer> layers{{world.experts, world.batches({32, 1})},
                                                {other, world.batches({32, 1}), true},
                                                {world.experts, world.batches({32, 1}), true}};
  world.seedSchedule(7);
  const std::vector<HostArray> outputs = world.group.run(layers, {.before = world.delaying(1)});
  for (size_t i = 0; i < layers.size(); ++i) {
    MegaMoeBatch all = MegaMoeBatch::joined(layers[i].batches);
    if (i > 0)
      all.x = outputs[i - 1];
    world.expectMatch(outputs[i], layers[i].experts, all);
  }
}

TEST_P(MegaMoeScenario, OneGraphReplaysWithNewTokensAndRoutes) {
  World world(GetParam().arch, onRanks(GetParam(), 2));
  for (const bool graph : {true, true, false, true})
    world.expectRight(world.batches({1, 32}), {.graph = graph});
}

TEST_P(MegaMoeScenario, TheClampLimitBoundsGateAndUp) {
  MegaMoeConfig config = onRanks(GetParam(), 2);
  config.clampLimit = 0.5;
  World world(GetParam().arch, config);
  const std::vector<MegaMoeBatch> batches = world.batches({1, 1});
  const HostArray out = world.expectRight(batches);
  config.clampLimit = 0;
  EXPECT_FALSE(ref::megaMoe(world.arch, config, world.experts, MegaMoeBatch::joined(batches))
                   .compare(out)
                   .ok());
}

} // namespace
} // namespace flyc::test
