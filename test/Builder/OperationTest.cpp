// Whole operations: arguments, grids, several kernels, printing and inline assembly.
#include "Builder/Harness.h"
#include "ExpectThrows.h"

namespace flyc::test {
namespace {

using Operations = OnTarget;
FLYC_ON_EVERY_TARGET(Operations);

TEST_P(Operations, ScalarsOfEveryTypeArrive) {
  HostArray out = HostArray::poisoned(f64, {6});
  auto source = [](Kernel &k) {
    std::vector<Value> scalars;
    for (const DType type : {i32, i64, u32, f64, f32, u64})
      scalars.push_back(k.scalar("as_" + std::string(name(type)), type));
    const View results = k.out("out", f64, {6});
    k.grid({1}, {.waves = 1});
    for (int index = 0; index < 6; ++index)
      store(results, {index}, cast(f64, scalars[index]));
  };
  run(source, {INT32_MIN, -(int64_t{1} << 40), UINT32_MAX, 0.1, -2.5F, uint64_t{1} << 63, &out});
  EXPECT_TRUE(matches(out, HostArray::from(std::vector<double>{INT32_MIN, -0x1p40, UINT32_MAX, 0.1,
                                                               -2.5, 0x1p63})));
}

TEST_P(Operations, EveryThreadKnowsItsPlace) {
  for (const int waves : {1, 3, 1024 / lanes()}) {
    const Shape shape{2, 3, 4, waves * lanes()};
    HostArray out = HostArray::poisoned(i32, shape);
    auto source = [&](Kernel &k) {
      const View ids = k.out("out", i32, {k.dim("x"), 3, k.dim("z"), waves * lanes()});
      k.grid({ids.extent(0), 3, ids.extent(2)}, {.waves = waves});
      const Value block = blockId(0) * 100 + blockId(1) * 10 + blockId(2);
      store(ids, {blockId(0), blockId(1), blockId(2), threadId()},
            block * 10000 + waveId() * 100 + laneId());
    };
    run(source, {&out});
    EXPECT_TRUE(matches(out, tabulate(i32, shape, [](const Shape &at) {
                          return (at[0] * 100 + at[1] * 10 + at[2]) * 10000 +
                                 at[3] / lanes() * 100 + at[3] % lanes();
                        })));
  }
}

// The grid is a formula that the host evaluates, so it must mean what it would on the GPU.
TEST_P(Operations, TheHostComputesAsTheGpuDoes) {
  using Size = Value (*)(const Value &);
  const std::vector<std::pair<Size, int (*)(int)>> sizes{
      {[](const Value &x) { return x / 4 + 9; }, [](int x) { return x / 4 + 9; }},
      {[](const Value &x) { return x % 4 + 9; }, [](int x) { return x % 4 + 9; }},
      {[](const Value &x) { return ceilDiv(x, 4) + 9; }, [](int x) { return (x + 39) / 4; }},
      {[](const Value &x) { return select((x < 0) | (x == 6), 2, min(x, 7) << 1); },
       [](int x) { return x < 0 || x == 6 ? 2 : std::min(x, 7) * 2; }}};
  const Function function = build([&](Kernel &k) {
    const Value x = k.scalar("x", i32);
    const View counts = k.out("counts", i32, {std::ssize(sizes)});
    k.zero(counts);
    for (int index = 0; index < std::ssize(sizes); ++index) {
      k.grid({sizes[index].first(x)}, {.waves = 1});
      when(laneId() == 0, [&] { atomicAdd(counts, {index}, 1); });
    }
  });
  for (const int x : {-9, -4, -1, 0, 6, 13}) {
    HostArray counts = HostArray::poisoned(i32, {std::ssize(sizes)});
    run(function, {x, &counts});
    EXPECT_TRUE(matches(counts, tabulate(i32, counts.shape(),
                                         [&](const Shape &at) { return sizes[at[0]].second(x); })))
        << x;
  }
}

// The host counts in signed 64 bits, and a kernel in the types that the author chose.
TEST_P(Operations, ASizeThatTheGpuWouldSeeOtherwiseIsRefused) {
  using V = const Value &;
  struct Size {
    DType type;
    Value (*of)(V);
    int64_t givesThree;
    int64_t differs;
  };
  const Size sizes[] = {{i32, [](V x) { return x * x % 6; }, 3, 1 << 16},
                        {i64, [](V x) { return cast(i32, x) % 6; }, 9, int64_t{1} << 32},
                        {u32, [](V x) { return min(cast(i32, x), 5); }, 3, UINT32_MAX},
                        {i32, [](V x) { return cast(i32, cast(u32, x) % 6); }, 9, -6},
                        {i32, [](V x) { return cast(i32, cast(i64, cast(u32, x)) % 6); }, 9, -6}};
  for (const Size &size : sizes) {
    SCOPED_TRACE(&size - sizes);
    const Function function = build([&](Kernel &k) {
      const Value count = size.of(k.scalar("x", size.type));
      const View out = k.out("out", i32, {1});
      k.grid({count}, {.waves = 1});
      store(out, {blockId(0)}, count);
    });
    HostArray out = HostArray::poisoned(i32, {1});
    EXPECT_THROWS(ArgumentError, run(function, {size.differs, &out}),
                  "x = " + std::to_string(size.differs));
    run(function, {size.givesThree, &out});
    EXPECT_EQ(out.get(0), 3);
  }
}

TEST_P(Operations, ACastThatIsNoSizeMayLoseBits) {
  HostArray out = HostArray::poisoned(u32, {1});
  auto source = [](Kernel &k) {
    const Value low = cast(u32, k.scalar("seed", u64));
    const Value mixed = low / 3 ^ k.scalar("salt", u32);
    k.grid({1}, {.waves = 1});
    store(k.out("out", u32, {1}), {laneId()}, mixed);
  };
  run(source, {UINT64_MAX, UINT32_MAX, &out});
  EXPECT_EQ(out.get(0), 0xaaaaaaaa);
}

TEST_P(Operations, AnUnsignedNumberThatIsOnlyComparedMayBeLarge) {
  const Function function = build([](Kernel &k) {
    const Value seed = k.scalar("seed", u32);
    k.require(seed != 0, "the seed must not be zero");
    k.grid({1}, {.waves = 1});
    store(k.out("out", u32, {1}), {laneId()}, seed);
  });
  HostArray out = HostArray::poisoned(u32, {1});
  run(function, {3'000'000'000U, &out});
  EXPECT_EQ(out.get(0), 3e9);
  EXPECT_THROWS(ArgumentError, run(function, {0, &out}), "must not be zero");
}

void sumOfSquares(Kernel &k) {
  const Value n = k.dim("n");
  const View in = k.in("in", i32, {n});
  const View total = k.out("total", i32, {1});
  const Value blocks = ceilDiv(n, 256);
  const View partial = k.workspace("partial", i32, {blocks});
  k.require(n != 13, "n is unlucky");
  k.grid({blocks}, {.name = "squares"});
  const Value x = load(in.tile({256}, {blockId(0)}), k.blocked({256}));
  store(partial.tile({1}, {blockId(0)}), reduceSum(x * x, 0));
  k.zero(total);
  k.grid({ceilDiv(blocks, 2)}, {.waves = 1});
  when(laneId() < 2, [&] { atomicAdd(total, {0}, load(partial, {2 * blockId(0) + laneId()})); });
}

TEST_P(Operations, StepsRunInOrderThroughAWorkspace) {
  const Function function = build(sumOfSquares);
  const Stream &stream = gpu().stream();
  for (const int n : {0, 1, 1100}) {
    const HostArray values = HostArray::random(i32, {n}, 1);
    const Array in = gpu().upload(values);
    const Array total = gpu().upload(HostArray::poisoned(i32, {1}));
    function.reserve(stream, {in, total});
    const Graph graph = Graph::capture(stream, [&] { function(stream, {in, total}); });
    graph.replay(stream);
    graph.replay(stream);
    double expected = 0;
    for (int index = 0; index < n; ++index)
      expected += values.get(index) * values.get(index);
    EXPECT_EQ(total.download().get(0), expected) << n;
  }
  HostArray unlucky(i32, {13});
  HostArray total(i32, {1});
  EXPECT_THROWS(ArgumentError, run(function, {&unlucky, &total}), "n is unlucky");
}

TEST_P(Operations, DeclaredFactsAreCheckedAtLaunch) {
  const Function function = build([](Kernel &k) {
    k.out("out", f32, {k.dim("n", {.multipleOf = 4, .max = 16})});
    k.grid({1});
  });
  for (const int n : {6, 20}) {
    HostArray out(f32, {n});
    EXPECT_THROWS(ArgumentError, run(function, {&out}), std::to_string(n));
  }
}

TEST_P(Operations, PrintWritesALineForEachActiveThread) {
  const Function function = build([](Kernel &k) {
    const Value x = k.scalar("x", f32);
    k.grid({1}, {.waves = 2});
    when(threadId() == lanes() + 1, [&] {
      print("plain");
      print("{} {} {} {}", {-laneId(), cast(u64, -laneId()), x, cast(bf16, x) * 2});
    });
    when(laneId() == 3, [&] { print("twice"); });
  });
  testing::internal::CaptureStdout();
  run(function, {-0.75F});
  std::istringstream printed(testing::internal::GetCapturedStdout());
  std::multiset<std::string> lines;
  for (std::string line; std::getline(printed, line);)
    lines.insert(line);
  EXPECT_EQ(lines, (std::multiset<std::string>{"plain", "-1 18446744073709551615 -0.75 -1.5",
                                               "twice", "twice"}));
}

TEST_P(Operations, AssemblyTakesEveryKindOfOperand) {
  FLYC_SKIP_UNLESS_AMD();
  using enum amd::Register;
  HostArray in = HostArray::random(i32, {lanes()}, 1);
  HostArray out = HostArray::poisoned(i32, {3, lanes()});
  auto source = [](Kernel &k) {
    const View values = k.in("in", i32, {lanes()});
    const View results = k.out("out", i32, {3, lanes()});
    const Value mask = k.scalar("mask", i32);
    k.grid({1}, {.waves = 1});
    const Value x = load(values, {laneId()});
    // The first result is written before the input's last read.
    const std::vector<Value> both = amd::assembly("v_xor_b32 $0, $3, $2\nv_lshlrev_b32 $1, $4, $2",
                                                  {{Vector, i32}, {Vector, i32}},
                                                  {{Vector, x}, {Scalar, mask}, {Immediate, 3}});
    store(results, {0, laneId()}, both[0]);
    store(results, {1, laneId()}, both[1]);
    // The comparison lives in SCC, which the assembly changes without saying so.
    const Value isLarge = mask > 100;
    const Value before = select(isLarge, mask, 7);
    const Value sum = amd::assembly("s_add_u32 $0, $1, 1", {{Scalar, i32}}, {{Scalar, before}})[0];
    store(results, {2, laneId()}, select(isLarge, sum, -1));
  };
  run(source, {&in, &out, 0x155});
  EXPECT_TRUE(matches(out, tabulate(i32, out.shape(), [&](const Shape &at) {
                        const int x = static_cast<int>(in.get(at[1]));
                        return std::array{x ^ 0x155, x * 8, 0x156}[at[0]];
                      })));
}

} // namespace
} // namespace flyc::test
