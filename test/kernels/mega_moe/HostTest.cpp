// MegaMoE's host side: its references, its tables, and what it refuses.
#include "kernels/mega_moe/Harness.h"

#include "ExpectThrows.h"
#include "flyc/kernels/Reference.h"

#include <cmath>

namespace flyc::test {
namespace {

using enum MegaMoeType;

TEST(MegaMoeReference, TheOracleIsTwoPlainProductsAndAGate) {
  const MegaMoeConfig config{.ranks = 1, .experts = 1, .topk = 1, .clampLimit = 1};
  const MegaMoeExperts experts = MegaMoeExperts::random(config, 3);
  const MegaMoeBatch batch = MegaMoeBatch::random(config, {1}, 4).front();
  const HostArray both = ref::gemm(batch.x, dequantize(experts.w1).reshaped({512, 256}));
  HostArray h(f64, {1, 256});
  for (int i = 0; i < 256; ++i) {
    const double gate = std::fmin(both.get(i), 1),
                 up = std::fmax(std::fmin(both.get(256 + i), 1), -1);
    h.set(i, batch.weights.get(0) * gate / (1 + std::exp(-gate)) * up);
  }
  const Comparison result =
      compare(ref::megaMoeOracle(config, experts, batch),
              ref::gemm(h, dequantize(experts.w2).reshaped({256, 256})), {.absolute = 1e-12});
  EXPECT_TRUE(result.ok()) << result.str();
}

TEST(MegaMoeReference, ALostRoutePassesTheL2FloorButNotTheElements) {
  for (const MegaMoeType type : {A4w4, A8w4}) {
    const MegaMoeConfig config{.type = type, .topk = 6, .maxTokens = 2048};
    const MegaMoeExperts experts = MegaMoeExperts::random(config, 1);
    MegaMoeBatch batch = MegaMoeBatch::random(config, {64}, 2).front();
    const ref::Bounded expected = ref::megaMoe("gfx950", config, experts, batch);
    const HostArray oracle = ref::megaMoeOracle(config, experts, batch);

    batch.ids.set(100, -1);
    const HostArray lacking = ref::megaMoe("gfx950", config, experts, batch).values;
    EXPECT_LT(ref::relativeL2(lacking, oracle), ref::largestRelativeL2(type));
    EXPECT_GT(expected.compare(lacking).mismatches, config.hidden * 3 / 4);
    EXPECT_FALSE(expected.compare(oracle).ok());
  }
}

MegaMoeConfig v4Pro(MegaMoeType type, int maxTokens, int64_t tokens) {
  return chooseMegaMoe(Target::get("gfx950"), {type, 8, 7168, 3072, 384, 6, maxTokens}, tokens);
}

TEST(MegaMoeTables, GiveThePublishedCellForEachBucket) {
  struct Cell {
    int maxTokens, tokens, tileM, tileN, gridMult, senders;
  };
  const Cell cells[] = {{128, 0, 32, 256, 1, 64},       {128, 2, 32, 256, 1, 64},
                        {128, 3, 32, 256, 1, 128},      {128, 6, 32, 256, 2, 128},
                        {128, 16, 32, 128, 4, 96},      {128, 47, 32, 128, 3, 128},
                        {128, 48, 32, 128, 3, 224},     {256, 1, 32, 256, 1, 224},
                        {256, 8, 32, 512, 1, 192},      {256, 32, 32, 512, 1, 64},
                        {256, 64, 32, 512, 1, 160},     {256, 128, 32, 512, 1, 192},
                        {256, 256, 64, 512, 1, 160},    {512, 512, 64, 512, 2, 128},
                        {1024, 512, 64, 512, 1, 64},    {1024, 1024, 64, 512, 2, 128},
                        {2048, 2048, 64, 512, 1, 64},   {32768, 3072, 128, 512, 1, 64},
                        {32768, 8192, 128, 512, 1, 96}, {65536, 65536, 128, 512, 1, 32}};
  for (const Cell &cell : cells) {
    const MegaMoeConfig p = v4Pro(A8w4, cell.maxTokens, cell.tokens);
    EXPECT_EQ(std::tuple(p.tileM, p.tileN, p.gridMult, p.numDispatchCu),
              std::tuple(cell.tileM, cell.tileN, cell.gridMult, cell.senders))
        << cell.tokens << " of " << cell.maxTokens;
    EXPECT_EQ(chooseMegaMoe(Target::get("gfx950"), p), p);
  }
}

TEST(MegaMoeTables, AreKeyedByTheActivationType) {
  EXPECT_EQ(v4Pro(A4w4, 512, 512).numDispatchCu, 64);
  EXPECT_EQ(v4Pro(A4w4, 1024, 1024).numDispatchCu, 128);
  EXPECT_EQ(v4Pro(A8w4, 32768, 32768).chunkRows, 384);
  EXPECT_EQ(v4Pro(A4w4, 32768, 32768).chunkRows, 768);
}

TEST(MegaMoeConfiguration, IsRefusedWithTheReason) {
  const std::pair<Settings, const char *> cases[] = {
      {{{"E", 7}}, "cannot be shared equally by 2 ranks"},
      {{{"ranks", 0}}, "ranks is 0"},
      {{{"H", 384}}, "multiples of 256"},
      {{{"topk", 257}}, "topk is 257"},
      {{{"clamp_limit", -1}}, "clamp_limit"},
      {{{"max_tokens", 1 << 24}}, "at most 2^24"},
      {{{"num_dispatch_cu", 3}}, "a multiple of the 2 ranks"},
      {{{"num_dispatch_cu", 256}}, "below the 256 compute units"},
      {{{"compute_units", 2}}, "cannot hold a planner"},
      {{{"grid_mult", 5}}, "grid_mult is 5"},
      {{{"down_tile_m", -32}}, "down_tile_m is -32"},
      {{{"tile_m", 32}, {"down_tile_m", 64}}, "must divide"},
      {{{"dispatch_backend", "tdm"}}, "gfx1250"},
      {{{"sort_chunks", 8}}, "gfx1250"},
      {{{"dispatch_backend", "tmd"}}, "tdm"},
      {{{"external_grouping", true}}, "nothing is counted"},
      {{{"max_tokens", 256}, {"external_counting", true}, {"external_grouping", false}},
       "needs external_grouping"},
      {{{"max_tokens", 1 << 22}, {"use_tile_resource", false}}, "2 GiB"}};
  for (const auto &[settings, words] : cases)
    EXPECT_THROWS(
        Error, chooseMegaMoe(Target::get("gfx950"), MegaMoeConfig::fromSettings(settings)), words);
  EXPECT_THROWS(Error, chooseMegaMoe(Target::get("gfx942"), {}), "gfx950 and gfx1250");
}

TEST(MegaMoeClass, RefusesAnArenaOfAnotherLayer) {
  const std::vector devices{Device::emulate("gfx950", 0), Device::emulate("gfx950", 1)};
  const Arena arena = Arena::create(devices, MegaMoe::layout("gfx950", {.maxTokens = 8})).front();
  EXPECT_THROWS(Error, MegaMoe({.maxTokens = 16}, arena, compileMegaMoe), "region 'results'");
  EXPECT_THROWS(Error, MegaMoe({.ranks = 4, .maxTokens = 8}, arena, compileMegaMoe), "4 ranks");
  EXPECT_THROWS(Error, MegaMoe({}, arena, compileMegaMoe), "max_tokens must be given");
}

TEST(MegaMoeClass, ARefusedCallQueuesNothingAndTheNextWorks) {
  World world("gfx950", {.experts = 2, .maxTokens = 8});
  const MegaMoe &layer = world.group.rank(0);
  const Device gpu = world.devices[0];
  const Array x = gpu.allocate(bf16, {8, 256}), out = gpu.allocate(bf16, {8, 256});
  const Array tooMany = gpu.allocate(bf16, {9, 256});
  const Array ids = gpu.allocate(i32, {8, 2}), weights = gpu.allocate(f32, {8, 2});
  const Array w1 = gpu.allocate(f4e2m1, {1, 512, 256}), s1 = gpu.allocate(e8m0, {1, 512, 8});
  const Array w2 = gpu.allocate(f4e2m1, {1, 256, 256}), s2 = gpu.allocate(e8m0, {1, 256, 8});
  auto call = [&](const MegaMoeTokens &tokens, const MegaMoeWeights &experts) {
    return [&, tokens, experts] { layer(gpu.stream(), tokens, experts, out); };
  };
  EXPECT_THROWS(Error, Graph::capture(gpu.stream(), call({x, ids, weights}, {w1, s1, w2, s2})),
                "call prepare(8)");
  EXPECT_THROWS(ArgumentError, call({tooMany, ids, weights}, {w1, s1, w2, s2})(),
                "max_tokens is 8");
  EXPECT_THROWS(ArgumentError, call({x, weights, ids}, {w1, s1, w2, s2})(), "ids");
  EXPECT_THROWS(ArgumentError, call({x, ids, weights}, {w2, s2, w1, s1})(), "w1");
  EXPECT_THROWS(ArgumentError, call({x, ids, weights, s1}, {w1, s1, w2, s2})(), "scale_x");
  world.expectRight(world.batches({8, 8}));
}

TEST(MegaMoeClass, CompilesEachBucketOnceAndListsItsLaunches) {
  int compiles = 0;
  World world("gfx950", {.experts = 2, .maxTokens = 6}, [&](const auto &config, const auto &arch) {
    ++compiles;
    return compileMegaMoe(config, arch);
  });
  const MegaMoe &layer = world.group.rank(0);
  layer.prepare();
  EXPECT_EQ(compiles, 3); // 1, 4 and 8
  for (int tokens = 0; tokens <= 6; ++tokens)
    layer.prepare(tokens);
  EXPECT_EQ(compiles, 3);

  const std::vector<MegaMoe::Launch> launches = layer.launches(6);
  ASSERT_EQ(launches.size(), 4U);
  EXPECT_EQ(launches[1].name, "mega_moe_stage1");
  EXPECT_EQ(launches[1].blocks, 2 * world.devices[0].computeUnits());
  EXPECT_EQ(launches[1].waves, 4);
  EXPECT_EQ(layer.launches(0).size(), 3U);
}

} // namespace
} // namespace flyc::test
