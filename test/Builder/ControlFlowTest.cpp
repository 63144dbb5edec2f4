// Variables, branches and loops, each against the same code on the host.
#include "Builder/Harness.h"

namespace flyc::test {
namespace {

class ControlFlow : public OnTarget {
protected:
  /// Once with operands that differ by lane, and once with operands that a workgroup shares.
  static void check(const std::function<Value(Value, Value)> &onGpu,
                    const std::function<int(int, int)> &onHost) {
    constexpr int count = 256;
    HostArray in = HostArray::random(i32, {2, count}, 1, -6, 20);
    const HostArray expected = tabulate(i32, {count}, [&](const Shape &at) {
      return onHost(static_cast<int>(in.at({0, at[0]})), static_cast<int>(in.at({1, at[0]})));
    });
    for (const bool diverges : {true, false}) {
      HostArray out = HostArray::poisoned(i32, {count});
      auto source = [&](Kernel &k) {
        const View operands = k.in("in", i32, {2, count});
        k.grid({diverges ? 1 : count}, {.waves = diverges ? count / lanes() : 1});
        const Value index = diverges ? threadId() : blockId(0);
        const Value result = onGpu(load(operands, {0, index}), load(operands, {1, index}));
        store(k.out("out", i32, {count}), {index}, result);
      };
      run(source, {&in, &out});
      EXPECT_TRUE(matches(out, expected)) << (diverges ? "divergent" : "uniform");
    }
  }
};
FLYC_ON_EVERY_TARGET(ControlFlow);

TEST_P(ControlFlow, CompoundAssignmentsMeanWhatTheyDoOnTheHost) {
  auto mix = [](auto &x, const auto &b) {
    x <<= 5;
    x ^= b;
    x %= 37;
    x >>= 1;
  };
  check(
      [&](const Value &a, const Value &b) {
        Var x = a;
        mix(x, b);
        return x.get();
      },
      [&](int a, int b) {
        mix(a, b);
        return a;
      });
}

TEST_P(ControlFlow, NestedBranchesCarryTheirVariables) {
  check(
      [](const Value &a, const Value &b) {
        Var x = a;
        Var y = b;
        Var isOdd = constant(boolean, false);
        when(
            a > b,
            [&] {
              x *= 3;
              when(b < 0, [&] { y = x; }, [&] { isOdd = (b & 1) == 1; });
              x -= y;
            },
            [&] { when(a == 0, {}, [&] { y /= a; }); });
        when(isOdd, [&] { x |= 64; });
        return x * 1000 + y;
      },
      [](int a, int b) {
        if (a <= b)
          return a * 1000 + (a == 0 ? b : b / a);
        if (b < 0)
          return 3 * a;
        return ((3 * a - b) | (b % 2 == 1 ? 64 : 0)) * 1000 + b;
      });
}

TEST_P(ControlFlow, LoopsMayBeEmptyNegativeOrStrided) {
  check(
      [](const Value &a, const Value &b) {
        Var sum = constant(i32, 0);
        Var last = constant(i32, -99);
        for (const Value i : loop(a, b)) {
          const Value half = i / 2;
          for (const Value j : loop(half, 9, (a & 3) + 1))
            when(j % 3 != 0, [&] { sum += i * j; }, [&] { last = j; });
          sum += last;
        }
        for (const Value i : loop(5, 5))
          sum = i;
        return sum.get();
      },
      [](int a, int b) {
        int sum = 0;
        int last = -99;
        for (int i = a; i < b; ++i) {
          for (int j = i / 2; j < 9; j += (a & 3) + 1) {
            sum += j % 3 != 0 ? i * j : 0;
            last = j % 3 != 0 ? last : j;
          }
          sum += last;
        }
        return sum;
      });
}

TEST_P(ControlFlow, ACounterStopsBeforeItWraps) {
  check(
      [](const Value &a, const Value &b) {
        Var trips = constant(i32, 0);
        for (const Value i : loop(INT32_MAX - 100 + a, INT32_MAX - abs(b), 16))
          trips += select(i > 0, 1, 1000);
        for (const Value i : loop(INT32_MIN + abs(a), INT32_MIN + 30, abs(b) + 1))
          trips += select(i < 0, 10, 1000);
        return trips.get();
      },
      [](int a, int b) {
        return (100 - a - std::abs(b) + 15) / 16 +
               (30 - std::abs(a) + std::abs(b)) / (std::abs(b) + 1) * 10;
      });
}

TEST_P(ControlFlow, VariablesCanTradeValues) {
  check(
      [](const Value &a, const Value &b) {
        Var x = constant(i32, 1);
        Var y = b;
        for ([[maybe_unused]] const Value i : loop(0, a)) {
          const Value old = x;
          x = y;
          y = old + y;
        }
        return x - y;
      },
      [](int a, int b) {
        int x = 1;
        for (int i = 0; i < a; ++i)
          x = std::exchange(b, x + b);
        return x - b;
      });
}

TEST_P(ControlFlow, WhileLoopsSeeWhatTheirConditionChanges) {
  check(
      [](const Value &a, const Value &b) {
        Var n = a;
        Var tests = constant(i32, 0);
        Var sum = constant(i32, 0);
        auto isUnfinished = [&] {
          tests += 1;
          return n > 1;
        };
        loopWhile(isUnfinished, [&] {
          when((n & 1) == 0, [&] { n /= 2; }, [&] { n = 3 * n + 1; });
          Var left = b;
          loopWhile([&] { return left > n; }, [&] { left -= n; });
          sum += left;
        });
        return tests * 1000 + sum;
      },
      [](int n, int b) {
        int total = 1000;
        for (; n > 1; total += 1000) {
          n = n % 2 == 0 ? n / 2 : 3 * n + 1;
          total += b > n ? (b - 1) % n + 1 : b;
        }
        return total;
      });
}

// Inside the loop all active lanes agree on the counter; after it they do not.
TEST_P(ControlFlow, ACounterLeavesADivergentLoopPerLane) {
  HostArray table = HostArray::random(i32, {8, 4}, 1);
  HostArray out = HostArray::poisoned(i32, {lanes()});
  auto source = [&](Kernel &k) {
    const View rows = k.in("table", i32, {8, 4});
    k.grid({1}, {.waves = 1});
    Var row = constant(i32, 0);
    Var sum = constant(i32, 0);
    for (const Value i : loop(0, laneId() % 8)) {
      sum += load(rows[i], {1});
      row += 1;
    }
    store(k.out("out", i32, {lanes()}), {laneId()}, sum + load(rows[row], {2}));
  };
  run(source, {&table, &out});
  EXPECT_TRUE(matches(out, tabulate(i32, {lanes()}, [&](const Shape &at) {
                        double sum = table.at({at[0] % 8, 2});
                        for (int i = 0; i < at[0] % 8; ++i)
                          sum += table.at({i, 1});
                        return sum;
                      })));
}

TEST_P(ControlFlow, CarriesTilesOfEveryWidth) {
  constexpr int n = 512;
  for (const DType type : {f4e2m1, f8e4m3, bf16, i16, f32, i64}) {
    HostArray in = HostArray::random(type, {6, n}, 1);
    HostArray out = HostArray::poisoned(type, {7, n});
    auto source = [&](Kernel &k) {
      const View rows = k.in("in", type, {6, n});
      k.grid({7}, {.waves = 1});
      const Dist dist = k.blocked({n}, {.vector = 8});
      Var kept = zeros(dist, type);
      Var isFirst = full(dist, boolean, true);
      for (const Value i : loop(0, blockId(0))) {
        when(i % 2 == 0, [&] { kept = select(isFirst, load(rows[i], dist), kept); });
        isFirst &= iota(dist, 0) % 5 != i;
      }
      store(k.out("out", type, {7, n})[blockId(0)], kept);
    };
    run(source, {&in, &out});
    EXPECT_TRUE(matches(out, tabulate(type, {7, n}, [&](const Shape &at) {
                          const int64_t last = std::min(at[0] - 1, at[1] % 5);
                          return last < 0 ? 0 : in.at({last / 2 * 2, at[1]});
                        })));
  }
}

/// The counter is the same in all lanes that are still in the loop, so it is in a scalar register.
/// LLVM once read that register after the loop, if the loop also had a use for a copy of it.
TEST_P(ControlFlow, EachLaneKeepsTheCounterOfItsOwnLastTrip) {
  for (const DType type : {i32, i64, f32}) {
    SCOPED_TRACE(name(type));
    check(
        [&](const Value &a, const Value &b) {
          Var last = constant(type, 9);
          Var mixed = cast(type, b & 15);
          for (const Value i : loop(-2, (a & 7) - 3, 2)) {
            const Value counter = type == f32 ? bitcast(f32, (i + 130) << 23) : cast(type, i);
            last = counter;
            mixed += select((b & 15) * i < (a & 3), cast(type, a & 31), counter);
          }
          return cast(i32, last) * 1000 + cast(i32, mixed);
        },
        [&](int x, int y) {
          int last = 9, mixed = y & 15;
          for (int i = -2; i < (x & 7) - 3; i += 2) {
            last = type == f32 ? 1 << (i + 3) : i;
            mixed += (y & 15) * i < (x & 3) ? x & 31 : last;
          }
          return last * 1000 + mixed;
        });
  }
}

TEST_P(ControlFlow, VariablesSwap) {
  check(
      [](const Value &a, const Value &b) {
        Var x = a;
        Var y = b;
        for (const Value i : loop(0, a & 3)) {
          std::swap(x, y);
          x += i;
        }
        return x * 1000 + y;
      },
      [](int x, int y) {
        for (int i = 0, trips = x & 3; i < trips; ++i) {
          std::swap(x, y);
          x += i;
        }
        return x * 1000 + y;
      });
}

} // namespace
} // namespace flyc::test
