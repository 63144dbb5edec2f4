// What moves between threads: reductions, redistribution, shuffles and ballots.
#include "Builder/Harness.h"

namespace flyc::test {
namespace {

class Collectives : public OnTarget {
protected:
  /// Distributions over four waves that divide a tile between threads in different ways.
  static std::vector<Dist> distsOf(const Shape &shape) {
    return {Dist::blocked(shape, 2, lanes(), 4), Dist::blocked(shape, 4, lanes(), 4, {0, 1}),
            TiledMma(target().mmaAtom(f16), {2, 2}).c(shape)};
  }

  static void checkReductions(const Dist &dist, DType type) {
    SCOPED_TRACE(dist.str());
    const Shape &shape = dist.shape();
    const bool isUnsigned = isUnsignedInteger(type);
    HostArray in = HostArray::random(i32, shape, 1, isUnsigned ? 0 : -3, 3).converted(type);
    if (isUnsigned)
      in.set(0, 0xf0000000);
    HostArray out = HostArray::poisoned(type, {2, 3, shape[0], shape[1]});
    auto source = [&](Kernel &k) {
      k.grid({1}, {.waves = dist.waveCount()});
      const Value tile = load(k.in("in", type, {shape[0], shape[1]}), dist);
      const View results = k.out("out", type, {2, 3, shape[0], shape[1]});
      // Broadcast back, so that every thread's copy is checked.
      for (const int axis : {0, 1}) {
        store(results[axis][0], tile - reduceSum(tile, axis));
        store(results[axis][1], full(dist, type, reduceMax(tile, axis)));
        store(results[axis][2], full(dist, type, reduceMin(tile, axis)));
      }
    };
    run(source, {&in, &out});
    EXPECT_TRUE(matches(out, tabulate(type, out.shape(), [&](const Shape &at) {
                          Shape place{at[2], at[3]};
                          const double own = elementOrZero(in, place);
                          std::array results{own, own, own};
                          for (place[at[0]] = 0; place[at[0]] < shape[at[0]]; ++place[at[0]]) {
                            const double value = elementOrZero(in, place);
                            results = {results[0] - value, std::max(results[1], value),
                                       std::min(results[2], value)};
                          }
                          const double result = results[at[1]];
                          return isUnsigned && result < 0 ? result + 0x1p32 : result;
                        })));
  }
};
FLYC_ON_EVERY_TARGET(Collectives);

TEST_P(Collectives, ReductionsSpanRegistersLanesAndWaves) {
  for (const Dist &dist : distsOf({32, 64}))
    checkReductions(dist, f32);
  checkReductions(Dist::blocked({12, 24}, 3, lanes(), 3), i32);
  checkReductions(Dist::blocked({2, 4}, 1, lanes(), 2), f32);
}

TEST_P(Collectives, ReductionsTakeEveryWidth) {
  for (const DType type : {i8, f16, bf16, u32, i64, f64})
    checkReductions(Dist::blocked({4, 64}, 1, lanes(), 4), type);
}

TEST_P(Collectives, RedistributionKeepsEveryElement) {
  const Shape shape{32, 32};
  const std::vector<Dist> dists = distsOf(shape);
  for (const DType type : {boolean, i4, f4e2m1, e8m0, bf16, f32, u64}) {
    const DType stored = type == boolean ? u8 : type;
    HostArray in =
        type == boolean ? HostArray::random(u8, shape, 1, 0, 1) : HostArray::random(type, shape, 1);
    HostArray out = HostArray::poisoned(stored, shape);
    auto source = [&](Kernel &k) {
      k.grid({1});
      Value tile = cast(type, load(k.in("in", stored, {32, 32}), dists[0]));
      tile = redistribute(redistribute(tile, dists[1]).transposed(), dists[2]);
      store(k.out("out", stored, {32, 32}), cast(stored, tile));
    };
    run(source, {&in, &out});
    EXPECT_TRUE(matches(
        out, tabulate(stored, shape, [&](const Shape &at) { return in.at({at[1], at[0]}); })));
  }
}

TEST_P(Collectives, RegistersHoldWhatTheDistributionSays) {
  for (const Dist &dist : distsOf({64, 96})) {
    const int count = dist.registerCount();
    HostArray out = HostArray::poisoned(i32, {4, lanes(), count});
    auto source = [&](Kernel &k) {
      k.grid({1});
      const Value rows = iota(dist.reduced(1), 0);
      store(k.out("out", i32, {4, lanes(), count}), {waveId(), laneId(), 0},
            (rows * 1000 + iota(dist, 1)).registers());
    };
    run(source, {&out});
    EXPECT_TRUE(matches(out, tabulate(i32, out.shape(), [&](const Shape &at) {
                          const Shape place = dist.at(at[0], at[1], at[2]);
                          return place[0] * 1000 + place[1];
                        })));
  }
}

// Folded into its user, the shuffle could end up on the other operand, or on a 64-bit shift.
TEST_P(Collectives, AShuffleMovesItsOwnOperand) {
  HostArray out = HostArray::poisoned(i64, {4, lanes()});
  auto source = [&](Kernel &k) {
    const View results = k.out("out", i64, {4, lanes()});
    const Value five = k.scalar("five", i32);
    k.grid({1}, {.waves = 1});
    const Value lane = laneId(), wide = cast(i64, lane);
    store(results, {0, lane}, cast(i64, (lane ^ shuffleXor(five, 1)) + blockId(0)));
    store(results, {1, lane}, wide + shuffleXor(cast(i64, five), 2));
    store(results, {2, lane}, wide << cast(i64, shuffleXor(lane & 31, 3)));
    store(results, {3, lane}, cast(i64, lane * lane - shuffleXor(lane, 8)));
  };
  run(source, {&out, 5});
  EXPECT_TRUE(matches(out, tabulate(i64, out.shape(), [](const Shape &at) {
                        const int64_t lane = at[1];
                        const Shape expected{lane ^ 5, lane + 5, lane << ((lane ^ 3) & 31),
                                             lane * lane - (lane ^ 8)};
                        return static_cast<double>(expected[at[0]]);
                      })));
}

TEST_P(Collectives, ShufflesMoveEveryWidth) {
  const std::vector<int> masks{0, 1, 2, 3, 4, 7, 8, 15, 16, 21, lanes() / 2, lanes() - 1};
  const int64_t count = std::ssize(masks);
  for (const auto [type, length] : {std::pair{u8, 3}, {f16, 2}, {f32, 1}, {i64, 1}}) {
    HostArray in = HostArray::random(type, {lanes(), length}, 1);
    HostArray out = HostArray::poisoned(type, {count + 5, lanes(), length});
    auto source = [&](Kernel &k) {
      const View values = k.in("in", type, {lanes(), length});
      const View results = k.out("out", type, {count + 5, lanes(), length});
      const Value five = k.scalar("five", i32);
      k.grid({1}, {.waves = 1});
      const Value mine = load(values, {laneId(), 0}, length);
      int row = 0;
      auto put = [&](const Value &value) { store(results, {row++, laneId(), 0}, value); };
      for (const int mask : masks)
        put(shuffleXor(mine, mask));
      put(shuffleXor(mine, five));
      put(shuffle(mine, 9));
      put(shuffle(mine, five));
      put(shuffle(mine, laneId() * 3 - five));
      Var first = mine;
      when(laneId() >= five, [&] { first = uniform(mine); });
      put(first);
    };
    run(source, {&in, &out, 5});
    EXPECT_TRUE(matches(out, tabulate(type, out.shape(), [&](const Shape &at) {
                          const int64_t lane = at[1];
                          const Shape others{lane ^ 5, 9, 5, (lane * 3 - 5 + lanes()) % lanes(),
                                             std::min<int64_t>(lane, 5)};
                          return in.at(
                              {at[0] < count ? lane ^ masks[at[0]] : others[at[0] - count], at[2]});
                        })));
  }
}

TEST_P(Collectives, WavesSumAndVote) {
  HostArray in = HostArray::random(i32, {3, lanes()}, 1);
  for (int lane = 0; lane < lanes(); ++lane) {
    in.set(lane, 1 + lane);
    in.set(lanes() + lane, -lane);
  }
  HostArray out = HostArray::poisoned(i64, {3, 8, lanes()});
  auto source = [](Kernel &k) {
    const View values = k.in("in", i32, {3, lanes()});
    const View results = k.out("out", i64, {3, 8, lanes()});
    k.grid({1}, {.waves = 3});
    const Value x = load(values, {waveId(), laneId()});
    Var ofOddLanes = constant(u64, 0);
    when(laneId() % 2 == 1, [&] { ofOddLanes = ballot(x > 0); });
    int row = 0;
    for (const Value &result :
         {waveSum(x), waveMax(x), waveMin(x), ballot(x > 0), ofOddLanes.get(), anyInWave(x > 0),
          allInWave(x > 0), anyInWave(concat({x, -x}) == 7)})
      store(results, {waveId(), row++, laneId()}, cast(i64, result));
  };
  run(source, {&in, &out});

  const std::vector<int64_t> values = in.toVector<int64_t>();
  HostArray expected(i64, out.shape());
  for (int wave = 0; wave < 3; ++wave) {
    const std::span mine(values.data() + wave * lanes(), lanes());
    int64_t sum = 0;
    uint64_t positive = 0;
    bool hasSeven = false;
    for (int lane = 0; lane < lanes(); ++lane) {
      sum += mine[lane];
      positive |= uint64_t{mine[lane] > 0} << lane;
      hasSeven |= std::abs(mine[lane]) == 7;
    }
    const auto [low, high] = std::ranges::minmax(mine);
    for (int lane = 0; lane < lanes(); ++lane) {
      const uint64_t odd = lane % 2 == 1 ? positive & 0xaaaaaaaaaaaaaaaa : 0;
      const std::array<Argument, 8> results{sum, high,          low,          positive,
                                            odd, int{high > 0}, int{low > 0}, int{hasSeven}};
      for (int row = 0; row < 8; ++row)
        expected.setBits(expected.indexOf({wave, row, lane}), results[row].integer);
    }
  }
  EXPECT_TRUE(matches(out, expected));
  EXPECT_EQ(out, expected);
}

} // namespace
} // namespace flyc::test
