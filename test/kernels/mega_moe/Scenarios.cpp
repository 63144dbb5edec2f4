// What every target's MegaMoE must get right, with the sanitizers on.
#include "kernels/mega_moe/Harness.h"

#include "flyc/kernels/Reference.h"

#include <algorithm>

namespace flyc::test {
namespace {

MegaMoeConfig onRanks(const Flavour &flavour, int ranks) {
  MegaMoeConfig config = flavour.config;
  config.ranks = ranks;
  config.experts = ranks == 2 ? 6 : 2 * ranks;
  return config;
}

/// Each layer after the first takes the output of the one before it.
void expectRightChain(World &world, const std::vector<MegaMoeGroup::Layer> &layers,
                      const MegaMoeGroup::Options &options) {
  const std::vector<HostArray> outputs = world.group.run(layers, options);
  for (size_t i = 0; i < layers.size(); ++i) {
    MegaMoeBatch all = MegaMoeBatch::joined(layers[i].batches);
    if (i > 0)
      all.x = outputs[i - 1];
    world.expectMatch(outputs[i], layers[i].experts, all);
  }
}

/// Three tokens in four choose `hottest` and the experts after it.
std::vector<MegaMoeBatch> skewed(std::vector<MegaMoeBatch> batches, const MegaMoeConfig &config,
                                 int hottest) {
  for (MegaMoeBatch &batch : batches)
    for (int64_t route = 0; route < batch.ids.size(); ++route)
      if (route / config.topk % 4 != 3)
        batch.ids.set(route, (hottest + route % config.topk) % config.experts);
  return batches;
}

/// Two chained layers, of which one is skewed, with a late rank. Each seed shuffles the schedule,
/// has new tokens, and moves the counts, the hot experts and the late rank. Odd seeds replay a
/// graph.
void tryEverythingAtOnce(const Flavour &flavour, std::vector<int64_t> counts, int seeds) {
  const int ranks = static_cast<int>(counts.size());
  World world(flavour.arch, onRanks(flavour, ranks));
  const MegaMoeExperts other = MegaMoeExperts::random(world.config, 2);
  for (int seed = 1; seed <= seedCount(seeds); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    world.seedSchedule(seed);
    expectRightChain(world,
                     {{world.experts, skewed(world.batches(counts), world.config, 3 * seed)},
                      {other, world.batches(counts), /*isChained=*/true}},
                     {.graph = seed % 2 == 1, .before = world.delaying((seed + seed / 3) % ranks)});
    std::ranges::rotate(counts, counts.begin() + 1);
  }
}

TEST_P(MegaMoeScenario, TwoRanksUnderManySchedules) {
  tryEverythingAtOnce(GetParam(), {32, 32}, 2);
  tryEverythingAtOnce(GetParam(), {0, 29}, 1);
}

TEST_P(MegaMoeScenario, FourRanksUnderManySchedules) {
  tryEverythingAtOnce(GetParam(), {32, 0, 1, 31}, 2);
}

TEST_P(MegaMoeScenario, EightRanksUnderManySchedules) {
  tryEverythingAtOnce(GetParam(), {1, 0, 32, 1, 0, 29, 0, 1}, 2);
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

HostArray rmsNormalised(const HostArray &x) {
  HostArray gains(f32, {x.extent(1)});
  gains.fill(1);
  return ref::rmsNorm(x, gains, 1e-6).converted(bf16);
}

void addTo(HostArray &sum, const HostArray &term) {
  for (int64_t i = 0; i < sum.size(); ++i)
    sum.set(i, sum.get(i) + term.get(i));
}

double logitsDiff(const HostArray &x, const HostArray &y) {
  double products = 0, squares = 0;
  for (int64_t i = 0; i < x.size(); ++i) {
    products += x.get(i) * y.get(i);
    squares += x.get(i) * x.get(i) + y.get(i) * y.get(i);
  }
  return 1 - 2 * products / squares;
}

/// x += layer(rmsnorm(x)), as in a transformer. The oracle runs a chain of its own.
TEST_P(MegaMoeScenario, AResidualChainStaysNearTheOracles) {
  constexpr int64_t each = 32;
  World world(GetParam().arch, onRanks(GetParam(), 2));
  const int64_t H = world.config.hidden;
  HostArray actual = HostArray::random(f32, {2 * each, H}, 1), expected = actual;
  for (int layer = 0; layer < (wantsLongTests() ? 61 : 2); ++layer) {
    const MegaMoeExperts experts = MegaMoeExperts::random(world.config, 10 + layer);
    std::vector<MegaMoeBatch> batches = world.batches({each, each});
    MegaMoeBatch all = MegaMoeBatch::joined(batches);
    all.x = rmsNormalised(expected);
    addTo(expected, ref::megaMoeOracle(world.config, experts, all));

    const HostArray x = rmsNormalised(actual);
    const size_t half = x.bytes().size() / 2;
    for (size_t rank = 0; rank < 2; ++rank)
      batches[rank].x = HostArray::fromBytes(bf16, {each, H}, x.data() + rank * half, half);
    const HostArray out = world.group.run({{experts, batches}}).front();
    world.expectMatch(out, experts, MegaMoeBatch::joined(batches));
    addTo(actual, out);
  }
  RecordProperty("logits_diff", std::to_string(logitsDiff(actual, expected)));
  // MXFP4's own rounding takes a long chain past the bound, though every layer is exact.
  if (world.config.type == MegaMoeType::A4w4 && wantsLongTests())
    GTEST_SKIP() << "the bound is not held for 61 layers of a4w4, whose logits_diff is "
                 << logitsDiff(actual, expected);
  EXPECT_LT(logitsDiff(actual, expected), 0.1);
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
