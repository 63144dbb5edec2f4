// The gfx950 MegaMoE: the shared scenarios in each of its modes, and then each of its knobs.
#include "kernels/mega_moe/Harness.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <sstream>

namespace flyc::test {
namespace {

using enum MegaMoeType;
using enum Switch;

/// Each of the three modes in one type and, with long tests, in the other too.
std::vector<Flavour> flavours() {
  std::vector<Flavour> all{
      {"a8w4_fixed_slots", "gfx950", {.type = A8w4, .maxTokens = 32}},
      {"a4w4_planned", "gfx950", {.type = A4w4, .maxTokens = 256}},
      {"a8w4_large", "gfx950", {.type = A8w4, .maxTokens = 1025, .externalCounting = On}},
      {"a4w4_fixed_slots", "gfx950", {.type = A4w4, .maxTokens = 32}},
      {"a8w4_planned", "gfx950", {.type = A8w4, .maxTokens = 256}},
      {"a4w4_large", "gfx950", {.type = A4w4, .maxTokens = 1025, .externalCounting = On}}};
  all.resize(wantsLongTests() ? 6 : 3);
  return all;
}

INSTANTIATE_TEST_SUITE_P(Gfx950, MegaMoeScenario, testing::ValuesIn(flavours()), nameOf);

class Gfx950Knobs : public testing::TestWithParam<const char *> {};

MegaMoeConfig parse(const std::string &text) {
  std::istringstream words(text);
  return MegaMoeConfig::fromSettings(Settings::parse(
      {std::istream_iterator<std::string>(words), std::istream_iterator<std::string>()}));
}

TEST_P(Gfx950Knobs, GiveTheSameResult) {
  World world("gfx950", parse(GetParam()));
  for (const int seed : {1, 2}) {
    world.seedSchedule(seed);
    std::vector<int64_t> counts(world.config.ranks, world.config.maxTokens == 1 ? 1 : 70);
    counts.back() -= seed - 1;
    world.expectRight(world.batches(counts));
  }
}

INSTANTIATE_TEST_SUITE_P(
    Each, Gfx950Knobs,
    testing::Values(
        "dtype=a4w4 max_tokens=70 E=4 tile_m=64 grid_mult=4 work_shards=8 use_tile_resource=false",
        "dtype=a4w4 max_tokens=2048 E=2 tile_m=128 tile_n=512 down_tile_m=64 chunk_rows=1024",
        "max_tokens=2048 E=2 tile_m=128 tile_n=512 down_tile_m=64 down_tile_n=128 persist_cu=1 "
        "H=768",
        "max_tokens=300 E=4 compute_units=7 num_dispatch_cu=6 chunk_rows=5 external_grouping=true",
        "dtype=a4w4 max_tokens=256 E=4 prequantized=true tile_n=128 work_shards=2 topk=3",
        "max_tokens=128 ranks=3 E=3 prequantized=true topk=1 H=768 I=512",
        "max_tokens=256 ranks=1 E=67 topk=1", "max_tokens=1 E=2 H=8448"),
    [](const auto &info) {
      std::string name = info.param;
      std::ranges::replace_if(name, [](unsigned char c) { return !std::isalnum(c); }, '_');
      return name;
    });

TEST(Gfx950MegaMoe, RanksInDifferentBucketsAgreeOnEachOthersTiles) {
  World world("gfx950", {.type = A4w4, .experts = 2, .topk = 1, .maxTokens = 256});
  const Target &target = Target::get("gfx950");
  ASSERT_NE(chooseMegaMoe(target, world.config, 200).tileM,
            chooseMegaMoe(target, world.config, 3).tileM);
  world.expectRight(world.batches({200, 3}));
  world.expectRight(world.batches({3, 200}));
}

TEST(Gfx950MegaMoe, ANanSpoilsOnlyItsOwnTokenAndOnlyInThatCall) {
  for (const int maxTokens : {32, 1025}) {
    World world("gfx950", {.experts = 2, .maxTokens = maxTokens});
    std::vector<MegaMoeBatch> batches = world.batches({32, 32});
    batches[1].x.set(batches[1].x.indexOf({31, 7}), NAN);
    const HostArray out = world.run(batches);
    const Comparison result =
        ref::megaMoe("gfx950", world.config, world.experts, MegaMoeBatch::joined(batches))
            .compare(out);
    EXPECT_TRUE(result.ok()) << result.str();
    EXPECT_TRUE(std::isnan(out.at({63, 0})));
    EXPECT_FALSE(std::isnan(out.at({62, 0})));
    world.expectRight(world.batches({32, 30}));
  }
}

} // namespace
} // namespace flyc::test
