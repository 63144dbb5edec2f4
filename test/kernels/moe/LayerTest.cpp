// The whole layer on the device, by both paths, with every element compared.
#include "kernels/moe/Harness.h"

#include <cmath>

namespace flyc::test {
namespace {

using Layer = OnTarget;
FLYC_MOE_ON(Layer, "gfx942", "gfx950", "gfx1201", "gfx1250");
using MxLayer = OnTarget;
FLYC_MOE_ON(MxLayer, "gfx950", "gfx1250");

/// Sums in f32 leave the least room for error.
const std::string precise = " out_dtype=f32";
const std::string allOptions = " bias1=true bias2=true clamp=true E=6 local_experts=4";

/// Tokens 0 and 1 get ids that name no expert, and token 2 names one expert twice.
void spoilRoutes(HostArgs &x) {
  HostArray &ids = x["ids"];
  const int64_t topk = ids.extent(1);
  for (int64_t slot = 0; slot < topk; ++slot)
    ids.set(slot, slot % 2 == 0 ? -1 : x.size("E"));
  ids.set(topk, INT32_MIN);
  x["weights"].set(topk, NAN);
  x["x"].set(0, INFINITY);
  ids.set(2 * topk, ids.get(2 * topk + 1));
}

/// The mask enables all 6 experts, and the weights hold 4. Only token 1 goes to one of the others.
void expectNanFromAMissingExpert(const Device &gpu, const std::string &words) {
  const Compiled moe(gpu, "moe",
                     words + " M=3 E=6 local_experts=4 bias1=true bias2=true" + precise);
  HostArgs x = moe.inputs();
  x["ids"] = HostArray::from(std::vector{0, 3, 2, 5, 1, 2}, {3, 2});
  x["mask"] = HostArray::from(std::vector{1, 1, 1, 1, 0, 0});
  HostArgs tooMany = x;
  tooMany["mask"].fill(1);
  HostArgs actual = execute(moe.function, tooMany);

  const HostArray dropped = moe.check(x)["out"];
  for (int64_t i = dropped.extent(1); i < 2 * dropped.extent(1); ++i) {
    ASSERT_TRUE(std::isnan(actual["out"].get(i))) << words;
    actual["out"].set(i, dropped.get(i));
  }
  moe.expectRight(x, actual);
}

TEST_P(Layer, EveryTypeAndLayout) {
  for (const char *words :
       {"dtype=bf16 layout=interleaved tile_m=32", "dtype=f16 layout=shuffled ending=reduce",
        "dtype=fp8 tile_m=64", "dtype=int8 layout=interleaved ending=reduce",
        "dtype=int4 layout=shuffled"})
    Compiled(*gpu, "moe", words + precise + " M=37 H=304 I=144 E=3").check();
}

TEST_P(Layer, SixteenBitEndings) {
  for (const char *words : {"dtype=bf16 ending=atomic tile_m=128", "dtype=f16 ending=atomic",
                            "dtype=bf16 ending=reduce"})
    Compiled(*gpu, "moe", std::string(words) + " M=150 H=136 I=72 E=4 topk=3 sort_chunks=2")
        .check();
}

TEST_P(Layer, SizesThatDivideByNothing) {
  for (const char *path : {"direct", "general"})
    for (const char *sizes : {" H=1 I=1 E=1 topk=1 M=1", " H=75 I=37 E=5 topk=3 M=4"})
      Compiled(*gpu, "moe", std::string("path=") + path + sizes).check();
}

TEST_P(Layer, BiasClampAndMask) {
  const Compiled moe(*gpu, "moe",
                     "M=29 H=128 I=80 ids_dtype=i64 weights_dtype=bf16 scaled=true" + allOptions +
                         precise);
  HostArgs x = moe.inputs();
  x["ids"].set(3, 0x1p32); // whose low half is a valid id
  moe.check(x);
  x.settings.set("limit", 0);
  moe.check(x);
  Compiled(*gpu, "moe",
           "dtype=int8 M=29 H=128 I=80 weight_first=true ending=reduce" + allOptions + precise)
      .check();
  Compiled(*gpu, "moe", "M=9 H=64 I=144 gated=false activation=gelu bias1=true" + precise).check();
}

TEST_P(Layer, AnEnabledExpertWithNoWeightsGivesNan) {
  for (const char *words : {"ending=atomic weight_first=true H=64 I=32",
                            "ending=reduce dtype=int8 layout=interleaved H=64 I=32"})
    expectNanFromAMissingExpert(*gpu, words);
}

TEST_P(Layer, PaddingIsNeverUsed) {
  const Compiled moe(*gpu, "moe",
                     "M=19 H=136 I=72 E=3 hidden_pad=24 intermediate_pad=16 bias1=true bias2=true" +
                         precise);
  HostArgs x = moe.inputs();
  auto spoil = [&](const char *name,
                   const std::function<bool(int64_t row, int64_t column)> &isPadding) {
    const int64_t columns = x[name].extent(-1);
    for (int64_t i = 0; i < x[name].size(); ++i)
      if (isPadding(i / columns, i % columns))
        x[name].set(i, NAN);
  };
  spoil("x", [](int64_t, int64_t h) { return h >= 112; });
  spoil("w1", [](int64_t i, int64_t h) { return i % 72 >= 56 || h >= 112; });
  spoil("w2", [](int64_t h, int64_t i) { return i >= 56 || h % 136 >= 112; });
  const HostArgs result = moe.check(x);
  EXPECT_EQ(result["out"].at({18, 112}), 0);
  EXPECT_TRUE(std::isfinite(result["out"].at({18, 111})));
  Compiled(*gpu, "moe",
           "dtype=fp8 layout=shuffled M=9 H=128 I=96 hidden_pad=48 intermediate_pad=16" + precise)
      .check();
}

TEST_P(Layer, OddRoutings) {
  for (const char *words : {"ending=atomic", "ending=reduce", "path=direct"}) {
    const Compiled moe(*gpu, "moe", std::string(words) + " M=21 H=64 I=40 E=9 topk=3");
    HostArgs x = moe.inputs();
    spoilRoutes(x);
    EXPECT_EQ(moe.check(x)["out"].at({0, 5}), 0) << words;

    x = moe.inputs();
    x["ids"].fill(7);
    moe.check(x);
    x["ids"].fill(-1);
    moe.check(x);
    for (const int tokens : {0, 1, 70})
      moe.check(moe.inputs(tokens));
  }
}

TEST_P(Layer, AGraphFollowsChangedRouting) {
  for (const char *words : {"path=general M=40 sort_chunks=2", "path=direct M=4"}) {
    const Compiled moe(*gpu, "moe", std::string(words) + " H=64 I=40 E=9 topk=3");
    HostArgs x = moe.inputs();
    std::vector<Array> arrays;
    for (const char *name : {"x", "ids", "weights", "w1", "w2", "out"})
      arrays.push_back(gpu->upload(x[name]));
    const std::vector<Argument> arguments(arrays.begin(), arrays.end());
    const Stream &stream = gpu->stream();
    moe.function.reserve(stream, arguments);
    const Graph graph = Graph::capture(stream, [&] { moe.function(stream, arguments); });

    // From many blocks to one expert's and back, so that stale tables would show.
    for (const int highest : {8, 0, 5}) {
      x["ids"] = HostArray::random(i32, x["ids"].shape(), highest, -1, highest);
      arrays[1].copyFrom(x["ids"]);
      graph.replay(stream);
      stream.synchronize();
      HostArgs actual = x;
      actual["out"] = arrays.back().download();
      moe.expectRight(x, actual);
    }
  }
}

TEST_P(Layer, ThePathsAgree) {
  const std::string sizes = " M=4 H=520 I=136 E=6 topk=4";
  const Compiled direct(*gpu, "moe", "path=direct" + sizes);
  const Compiled general(*gpu, "moe", "path=general" + sizes + precise);
  const HostArray expected = general.check()["out"];
  const Comparison result = compare(direct.check()["out"], expected,
                                    {.absolute = 1e-3 * rootMeanSquare(expected), .ulps = 0.5});
  EXPECT_TRUE(result.ok()) << result.str();
}

TEST_P(Layer, TheDirectPathTakesAnyGeometry) {
  for (const char *words :
       {"waves1=3 rows1=8 lanes1=8 loads1=2 waves2=2 rows2=6 lanes2=32 loads2=1",
        "waves1=1 rows1=2 lanes1=32 loads1=1 waves2=8 rows2=64 lanes2=1 loads2=2 streaming=false"})
    Compiled(*gpu, "moe", std::string(words) + " path=direct M=2 H=328 I=280 E=5 topk=5").check();
}

TEST_P(Layer, ResultsWithoutAtomicsRepeatExactly) {
  if (!gpu->isEmulated())
    GTEST_SKIP() << "only the emulator can be told to change the order of workgroups";
  for (const char *words : {"ending=reduce", "path=direct"}) {
    const Compiled moe(*gpu, "moe", std::string(words) + " M=9 H=64 I=40 E=6 topk=5");
    const HostArray once = moe.check()["out"];
    gpu->setEmulatorOption("seed", 7);
    EXPECT_TRUE(moe.check()["out"] == once) << words;
    gpu->setEmulatorOption("seed", 0);
  }
}

TEST_P(MxLayer, EveryLayout) {
  for (const char *words : {"dtype=mxfp4 layout=interleaved tile_m=128 H=512",
                            "dtype=a8w4 layout=interleaved tile_m=16 tile_n1=128",
                            "dtype=mxfp4 layout=shuffled I=512 ending=reduce",
                            "dtype=a8w4 layout=canonical H=352 I=96"})
    Compiled(*gpu, "moe", words + precise + " M=37 E=3").check();
}

TEST_P(MxLayer, OptionsAndOddRoutes) {
  const Compiled moe(*gpu, "moe",
                     "dtype=a8w4 layout=interleaved M=11 hidden_pad=96 intermediate_pad=32" +
                         allOptions + precise);
  HostArgs x = moe.inputs();
  spoilRoutes(x);
  moe.check(x);
}

TEST_P(MxLayer, AnEnabledExpertWithNoWeightsGivesNan) {
  expectNanFromAMissingExpert(*gpu, "dtype=a8w4 layout=interleaved");
}

TEST(MoeOnRadeon, FourTokensGoDirectAndFiveDoNot) {
  FLYC_DEVICE_OR_SKIP(gpu, "gfx1201");
  for (const int tokens : {4, 5}) {
    const Compiled moe(gpu, "moe", "path=auto H=256 I=128 topk=8 M=" + std::to_string(tokens));
    EXPECT_EQ(moe.variant.params().text("path"), tokens == 4 ? "direct" : "general");
    EXPECT_EQ(moe.variant.explanation(),
              tokens == 4 ? "direct path: every guard holds"
                          : "general path: guard 9 fails, as M is 5, not 1 to 4");
    moe.check();
  }
}

TEST(MoeOnRadeon, ACallThatFailsOneGuardIsStillRight) {
  FLYC_DEVICE_OR_SKIP(gpu, "gfx1201");
  for (const char *option :
       {"dtype=f16", "scaled=true", "activation=relu", "layout=shuffled", "local_experts=5",
        "bias1=true", "bias2=true", "hidden_pad=16", "intermediate_pad=16", "clamp=true",
        "weight_first=true", "ids_dtype=i64", "weights_dtype=f16"}) {
    const Compiled moe(gpu, "moe", std::string(option) + " M=2 H=64 I=32");
    EXPECT_EQ(moe.variant.params().text("path"), "general") << option;
    moe.check();
  }
}

} // namespace
} // namespace flyc::test
