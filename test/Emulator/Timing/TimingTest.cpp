// The timing model, on kernels whose times follow from first principles or from one another.
#include "ExpectThrows.h"
#include "Support/Files.h"
#include "flyc/Arena.h"
#include "flyc/Builder.h"
#include "flyc/Estimate.h"
#include "flyc/Jit.h"
#include "flyc/Registry.h"
#include "flyc/Runtime.h"

#include <gtest/gtest.h>

namespace flyc {
namespace {

using Trips = std::function<Value()>;

Artifact build(const std::function<void(Kernel &)> &source, const char *arch = "gfx950") {
  return compile("timed", source, arch, {.cache = CacheMode::Off});
}

/// A kernel whose waves each issue 16 matrix instructions a trip, one workgroup to a unit.
void multiply(Kernel &k, const Value &workgroups, const Trips &trips) {
  const View a = k.in("a", bf16, {128, 32}), c = k.out("c", f32, {128, 128});
  k.grid({workgroups}, {.waves = 4});
  const TiledMma mma(k.target().mmaAtom(bf16), {2, 2});
  const View stage = k.shared("stage", bf16, Layout::rowMajor({k.target().sharedBytes / 64, 32}));
  store(stage.tile({128, 32}, {0, 0}), load(a, k.blocked({128, 32}, {.vector = 8})));
  barrier();
  const Value left = load(stage.tile({128, 32}, {0, 0}), mma.a({128, 32}));
  const Value right = load(stage.tile({128, 32}, {0, 0}), mma.b({128, 32}));
  Var sum = zeros(mma.c({128, 128}), f32);
  for ([[maybe_unused]] const Value &trip : loop(0, trips()))
    sum = mma(left, right, sum);
  store(c, sum);
}

void multiplyEvenly(Kernel &k) {
  const Value workgroups = k.scalar("workgroups", i32), trips = k.scalar("trips", i32);
  multiply(k, workgroups, [&] { return Value(trips); });
}

double timeOf(const Artifact &artifact, int workgroups, int trips,
              const EstimateOptions &options = {}) {
  return estimate(artifact, {{"workgroups", workgroups}, {"trips", trips}}, options).microseconds;
}

TEST(Timing, OneUnitReachesItsShareOfThePublishedPeak) {
  struct Peak {
    const char *arch;
    double teraflopsPerUnit;
  };
  for (const Peak &peak : {Peak{"gfx942", 1307.0 / 304}, Peak{"gfx950", 2500.0 / 256},
                           Peak{"gfx1201", 191.0 / 32}, Peak{"gfx1250", 5000.0 / 256}}) {
    constexpr int trips = 20000;
    const Estimate result =
        estimate(build(multiplyEvenly, peak.arch), {{"workgroups", 1}, {"trips", trips}});
    const double flops = 2.0 * 128 * 128 * 32 * trips;
    EXPECT_EQ(result.launches[0].matrixFlops, flops) << peak.arch;
    EXPECT_EQ(result.launches[0].bound, "matrix") << peak.arch;
    const double share = flops / result.microseconds / 1e6 / peak.teraflopsPerUnit;
    EXPECT_GT(share, 0.75) << peak.arch;
    EXPECT_LT(share, 1.01) << peak.arch;
  }
}

TEST(Timing, OneWorkgroupTooManyCostsAWholeRound) {
  const Artifact artifact = build(multiplyEvenly);
  const double full = timeOf(artifact, 256, 2000);
  // Half-empty rounds draw less power, and so run faster.
  EXPECT_GT(timeOf(artifact, 257, 2000), 1.4 * full);
  EXPECT_NEAR(timeOf(artifact, 512, 2000), 2 * full, 0.04 * full);
}

TEST(Timing, SamplingAndExtrapolationAgreeWithTheWholeRun) {
  const Artifact artifact = build(multiplyEvenly);
  const double sampled = timeOf(artifact, 512, 300);
  EXPECT_NEAR(timeOf(artifact, 512, 300, {.everyTrip = true}), sampled, 0.01 * sampled);
  EXPECT_NEAR(timeOf(artifact, 512, 300, {.wholeGrid = true}), sampled, 0.1 * sampled);
}

TEST(Timing, LengthsThatFollowADigitOfTheIndexAreFound) {
  // As in causal attention. With the longest last, the tail is long.
  for (const bool isLongestFirst : {false, true}) {
    const Artifact artifact = build([&](Kernel &k) {
      multiply(k, k.scalar("workgroups", i32), [&] {
        const Value tile = blockId(0) / 3 % 35;
        return 20 * (isLongestFirst ? 35 - tile : tile + 1);
      });
    });
    const Settings sizes{{"workgroups", 3 * 35 * 8}};
    const Estimate sampled = estimate(artifact, sizes);
    const Estimate whole = estimate(artifact, sizes, {.wholeGrid = true});
    EXPECT_LT(sampled.launches[0].sampledWorkgroups, 100);
    EXPECT_NEAR(sampled.launches[0].matrixFlops / whole.launches[0].matrixFlops, 1, 0.02);
    EXPECT_NEAR(sampled.microseconds / whole.microseconds, 1, 0.08);
  }
}

TEST(Timing, InputsAndEarlierLaunchesSteerLaterOnes) {
  Registry registry;
  auto source = [](Kernel &k) {
    const View given = k.in("given", i32, {1}), a = k.in("a", bf16, {16, 32});
    const View table = k.workspace("table", i32, {1000}), c = k.out("c", f32, {16, 16});
    k.grid({1000}, {.waves = 1});
    store(table, {blockId(0)}, load(given, {0}));
    k.grid({1}, {.waves = 1});
    const TiledMma mma(k.target().mmaAtom(bf16), {1, 1});
    Var sum = zeros(mma.c({16, 16}), f32);
    for ([[maybe_unused]] const Value &trip : loop(0, uniform(load(table, {777}))))
      sum = mma(load(a, mma.a({16, 32})), load(a, mma.b({16, 32})), sum);
    store(c, sum);
  };
  registry.add("steered", source).steering([](HostArgs &x) {
    x.tensors["given"] = HostArray::from(std::vector{300});
  });
  const Variant variant = registry.variant("steered", "gfx950");
  const Artifact artifact = compile(variant, {.cache = CacheMode::Off});
  auto tripsOf = [](const Estimate &result) {
    return result.launches.at(1).matrixFlops / (2 * 16 * 16 * 32);
  };
  EXPECT_EQ(tripsOf(estimate(artifact, {})), 0);
  EXPECT_EQ(tripsOf(estimate(artifact, variant, {})), 300);
  const EstimateOptions given{.inputs = {{"given", HostArray::from(std::vector{41})}}};
  EXPECT_EQ(tripsOf(estimate(artifact, variant, {}, given)), 41);
  const EstimateOptions tooLong{.inputs = {{"given", HostArray::from(std::vector{1, 2})}}};
  EXPECT_THROWS(Error, estimate(artifact, {}, tooLong), "given must be i32[1]");
}

TEST(Timing, NoWorkgroupSeesWhatAnEarlierTryOfItWrote) {
  const Artifact artifact = build([](Kernel &k) {
    const View count = k.inOut("count", i32, {1});
    multiply(k, constant(i32, 1), [&] {
      const Value before = load(count, {0});
      barrier();
      store(count, {0}, before + 100);
      return uniform(before) + 10;
    });
  });
  EXPECT_EQ(estimate(artifact, {}).launches[0].matrixFlops, 10 * 2 * 128 * 128 * 32);
}

TEST(Timing, ALoopThatCountsInVectorRegistersIsNotSkimmed) {
  const Artifact artifact = build([](Kernel &k) {
    const View a = k.in("a", bf16, {16, 32}), c = k.out("c", f32, {16, 16});
    k.grid({1}, {.waves = 1});
    const TiledMma mma(k.target().mmaAtom(bf16), {1, 1});
    const Value left = load(a, mma.a({16, 32})), right = load(a, mma.b({16, 32}));
    Var sum = zeros(mma.c({16, 16}), f32), count = laneId();
    loopWhile([&] { return anyInWave(count < 500); },
              [&] {
                sum = mma(left, right, sum);
                count += 1;
              });
    store(c, sum);
  });
  EXPECT_EQ(estimate(artifact, {}).launches[0].matrixFlops, 500 * 2 * 16 * 16 * 32);
}

TEST(Timing, AWaterfallLoopIsSlower) {
  const Array out = Device::emulate("gfx950").allocate(i32, {64});
  const std::array<void *, 2> table = {nullptr, out.data()};
  const auto bytes = std::as_bytes(std::span(table));
  RawLaunch launch{.block = {64, 1, 1}};
  launch.arguments.push_back({.bytes = {bytes.begin(), bytes.end()}, .bufferBytes = 16});
  launch.add("buffer:256");
  auto timeOfKind = [&](const std::string &kind) {
    const std::string code = readFile(FLYC_FAULTS "/waterfall." + kind + ".hsaco");
    return estimate(std::as_bytes(std::span(code)), launch).microseconds;
  };
  EXPECT_GT(timeOfKind("bad"), timeOfKind("good"));
}

/// Each rank works for a while, raises `raised` on the other, and waits for its own flag to be 1.
Estimate shakeHands(std::array<int, 2> trips, int raised) {
  static const Artifact artifact = build([](Kernel &k) {
    const View peers = k.in("peers", u64, {2}), sink = k.out("sink", f32, {1});
    const Value rank = k.scalar("rank", i32), count = k.scalar("trips", i32);
    const Value value = k.scalar("raised", i32);
    k.grid({1}, {.waves = 1});
    Var x = cast(f32, laneId());
    for ([[maybe_unused]] const Value &trip : loop(0, count))
      x = x * x + 1.0f;
    store(sink, {0}, x);
    auto flagOf = [&](const Value &peer) { return viewAt(load(peers, {peer}), i32, {1}); };
    atomicStore(flagOf(1 - rank), {0}, value, {Order::Release, Scope::System});
    const View mine = flagOf(rank);
    spinUntil([&] { return atomicLoad(mine, {0}, {Order::Relaxed, Scope::System}) == 1; });
  });
  const std::array devices = {Device::emulate("gfx950", 0), Device::emulate("gfx950", 1)};
  const std::vector<Arena> arenas = Arena::create(devices, ArenaLayout().add("flag", i32, {1}));
  const std::array streams = {devices[0].stream(), devices[1].stream()};
  const std::array functions = {devices[0].load(artifact), devices[1].load(artifact)};
  const std::array sinks = {devices[0].allocate(f32, {1}), devices[1].allocate(f32, {1})};
  auto queue = [&](int rank) {
    functions[rank](streams[rank], {arenas[rank].peers(), sinks[rank], rank, trips[rank], raised});
  };
  return estimate(streams, queue, {.trace = true});
}

TEST(Timing, ARankSpinsUntilALateOneArrives) {
  const Estimate prompt = shakeHands({0, 0}, 1), late = shakeHands({0, 20000}, 1);
  ASSERT_EQ(late.launches.size(), 2U);
  // At least two instructions of four cycles a trip, at 2.4 GHz.
  EXPECT_GT(late.launches[1].microseconds, prompt.microseconds + 66);
  EXPECT_NEAR(late.launches[0].microseconds, late.launches[1].microseconds, 3);
  EXPECT_EQ(late.launches[0].bound, "spin wait");
  EXPECT_NE(late.launches[1].bound, "spin wait");
  for (const char *text : {"rank 0: timed", "rank 1: timed", "spin wait", "TimingTest"})
    EXPECT_NE(late.trace.find(text), std::string::npos) << text;
}

TEST(Timing, AFlagThatNeverComesIsADeadlock) {
  EXPECT_THROWS(Error, shakeHands({0, 0}, 2), "[deadlock]");
  const Artifact alone = build([](Kernel &k) {
    const View flag = k.inOut("flag", i32, {1});
    k.grid({8}, {.waves = 1});
    spinUntil([&] { return atomicLoad(flag, {0}) == 1; });
  });
  EXPECT_THROWS(Error, estimate(alone, {}), "[deadlock]");
  const Artifact byAtomics = build([](Kernel &k) {
    const View flag = k.inOut("flag", i32, {1});
    const Value step = k.scalar("step", i32);
    k.grid({8}, {.waves = 1});
    spinUntil([&] { return atomicAdd(flag, {0}, step) == 1; });
  });
  EXPECT_THROWS(Error, estimate(byAtomics, {{"step", 0}}), "[deadlock]");
}

TEST(Timing, ASampledWorkgroupMayWaitForOneThatIsNotSampled) {
  const Artifact artifact = build([](Kernel &k) {
    const View flag = k.inOut("flag", i32, {1});
    k.grid({1000}, {.waves = 1});
    when(blockId(0) == 3, [&] { atomicStore(flag, {0}, 1); });
    spinUntil([&] { return atomicLoad(flag, {0}) == 1; });
  });
  const LaunchEstimate launch = estimate(artifact, {}).launches[0];
  EXPECT_LT(launch.sampledWorkgroups, 1000);
  EXPECT_LT(launch.microseconds, 10);
}

} // namespace
} // namespace flyc
