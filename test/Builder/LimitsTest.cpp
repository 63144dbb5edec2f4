// A kernel at each of the limits in docs/limits.md works, and one beyond it is refused.
#include "Builder/Harness.h"
#include "ExpectThrows.h"

namespace flyc::test {
namespace {

class Limits : public OnTarget {
protected:
  /// Runs one wave, and gives what its first thread stored.
  static int64_t resultOf(const std::function<Value(Kernel &)> &body) {
    HostArray result = tabulate(i32, {1}, [](const Shape &) { return -12345; });
    run(
        [&](Kernel &k) {
          const View out = k.out("out", i32, {1});
          k.grid({1}, {.waves = 1});
          store(out, {threadId()}, body(k));
        },
        {&result});
    return static_cast<int64_t>(result.get(0));
  }
};
FLYC_ON_TARGETS(Limits, "gfx950");

TEST_P(Limits, ARunawayLoopEnds) {
  auto runaway = [](Kernel &) -> Value {
    for (Value x = threadId();;)
      x = x + x;
  };
  EXPECT_THROWS(Error, resultOf(runaway), "the kernel has more than 200000 operations");
}

TEST_P(Limits, AFewOperationsOnHugeTiles) {
  auto huge = [](Kernel &k) {
    Value tile = iota(k.blocked({int64_t{lanes()} * 512}), 0);
    for (int i = 0; i < 5000; ++i)
      tile = tile * tile;
    return tile.registers()[0];
  };
  EXPECT_THROWS(Error, resultOf(huge), "becomes more than 200000 operations in each thread");
}

TEST_P(Limits, ATileFarLargerThanTheRegisters) {
  auto tooLarge = [](Kernel &k) {
    return iota(k.blocked({int64_t{lanes()} * 1025}), 0).registers()[0];
  };
  EXPECT_THROWS(Error, resultOf(tooLarge),
                "takes 1025 registers in each thread, but gfx950 has 512");
}

TEST_P(Limits, ArithmeticOnTheHost) {
  auto chain = [](int length) {
    return [length](Kernel &k) {
      Value size = k.scalar("n", i32);
      const View out = k.out("out", i32, {1});
      const Value step = size;
      for (int i = 0; i < length; ++i)
        size = size ^ (size + step);
      k.grid({1}, {.waves = 1});
      store(out, {threadId()}, size);
    };
  };
  uint32_t expected = 7;
  for (int i = 0; i < 2000; ++i)
    expected ^= expected + 7;
  HostArray result(i32, {1});
  run(chain(2000), {7, &result});
  EXPECT_EQ(result.bits(0), expected);
  EXPECT_THROWS(Error, build(chain(2100)), "more than 4096 operations stand outside the kernels");
}

TEST_P(Limits, NestedBranches) {
  auto nested = [](int depth) {
    return [depth](Kernel &) -> Value {
      Var count = constant(i32, 0);
      const std::function<void(int)> descend = [&](int level) {
        if (level < depth)
          when(laneId() <= level, [&] {
            count += 1;
            descend(level + 1);
          });
      };
      descend(0);
      return count;
    };
  };
  EXPECT_EQ(resultOf(nested(64)), 64);
  EXPECT_THROWS(Error, resultOf(nested(65)), "loops and branches nest more than 64 deep");
}

TEST_P(Limits, LoopsInConditions) {
  auto nested = [](int depth) {
    return [depth](Kernel &) -> Value {
      Var tests = constant(i32, 0);
      const std::function<void(int)> descend = [&](int level) {
        auto condition = [&] {
          descend(level + 1);
          tests += 1;
          return tests < threadId();
        };
        if (level < depth)
          loopWhile(condition, [] {});
      };
      descend(0);
      return tests;
    };
  };
  EXPECT_EQ(resultOf(nested(8)), 8);
  EXPECT_THROWS(Error, resultOf(nested(9)), "nest more than 8 deep in each other's conditions");
}

TEST_P(Limits, ViewsOfViews) {
  auto cut = [](int times) {
    return [times](Kernel &k) {
      const View whole = k.shared("whole", i32, Layout(512, 1));
      View part = whole;
      for (int i = 1; i <= times; ++i)
        part = part.window({512 - i}, {1});
      when(threadId() == 0, [&] { store(whole, {times}, constant(i32, 42)); });
      barrier();
      return load(part, {0});
    };
  };
  EXPECT_EQ(resultOf(cut(256)), 42);
  EXPECT_THROWS(Error, resultOf(cut(257)), "this view is more than 256 steps from its memory");
}

/// Lanes come to differ in one more variable with each trip, against the order of the source.
TEST_P(Limits, DivergenceIsFollowedThroughALongChainOfVariables) {
  auto chain = [](const std::function<Value()> &first) {
    return [first](Kernel &k) -> Value {
      std::vector<Var> links;
      links.reserve(100);
      for (int i = 0; i < 100; ++i)
        links.emplace_back(constant(i32, 0));
      for (const Value trip : loop(0, 100)) {
        for (int i = 99; i > 0; --i)
          links[i] = links[i - 1];
        links[0] = first() + trip;
      }
      Var total = constant(i32, 0);
      when(links.back() == 0, [&] { total = waveSum(laneId()) / k.threads(); });
      return total;
    };
  };
  EXPECT_EQ(resultOf(chain([] { return waveId(); })), (lanes() - 1) / 2);
  EXPECT_THROWS(Error, resultOf(chain([] { return laneId(); })), "needs every lane of the wave");
}

TEST_P(Limits, StagesVectorsAndAxes) {
  auto refuses = [](const Source &body) {
    build([&](Kernel &k) {
      k.grid({1});
      body(k);
    });
  };
  EXPECT_THROWS(Error, refuses([](Kernel &k) { k.stages("s", 65, f32, Layout(4, 1)); }),
                "a pipeline has 1 to 64 stages");
  EXPECT_THROWS(Error, refuses([](Kernel &) { concat(Operands(4097, 1)); }),
                "a vector has 1 to 4096 elements");
  EXPECT_THROWS(Error, refuses([](Kernel &k) { k.in("x", f32, Operands(9, 1)); }),
                "a view has 1 to 8 axes");
}

} // namespace
} // namespace flyc::test
