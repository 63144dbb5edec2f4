// Every matrix instruction of every target, against a plain product on the host.
#include "Builder/Harness.h"

#include <cmath>

namespace flyc::test {
namespace {

constexpr int scaleBlock = MmaAtom::scaleBlock;

/// Small whole numbers, so that every order of summing gives the same result.
HostArray exactValues(DType type, const Shape &shape, uint64_t seed) {
  if (type == i8 || type == f4e2m1)
    return HostArray::random(type, shape, seed);
  return HostArray::random(i32, shape, seed, -4, 4).converted(type);
}

HostArray scalesFor(const HostArray &values, uint64_t seed) {
  const int64_t blocks = (values.extent(1) + scaleBlock - 1) / scaleBlock;
  return HostArray::random(e8m0, {values.extent(0), blocks}, seed, 0.25, 4);
}

HostArray timesScales(const HostArray &values, const HostArray &scales) {
  return tabulate(f64, values.shape(), [&](const Shape &at) {
    return values.at({at[0], at[1]}) * scales.at({at[0], at[1] / scaleBlock});
  });
}

/// c + a * b^T.
HostArray product(const HostArray &a, const HostArray &b, const HostArray &c) {
  const std::vector<double> left = a.toVector<double>();
  const std::vector<double> right = b.toVector<double>();
  const int64_t depth = a.extent(1);
  return tabulate(f64, c.shape(), [&](const Shape &at) {
    const double *row = left.data() + at[0] * depth;
    const double *column = right.data() + at[1] * depth;
    double sum = c.at({at[0], at[1]});
    for (int64_t k = 0; k < depth; ++k)
      sum += row[k] * column[k];
    return sum;
  });
}

std::string describe(const MmaAtom &atom) {
  return std::string(atom.instruction) + " on " + std::string(name(atom.a)) + " and " +
         std::string(name(atom.b));
}

View input(Kernel &k, std::string_view name, const HostArray &like) {
  return k.in(name, like.type(), {like.extent(0), like.extent(1)});
}

class Matrices : public OnTarget {
protected:
  /// `repeats` counts each wave's instructions along M, N and K.
  static void checkTiled(const MmaAtom &atom, std::array<int, 2> waves, std::array<int, 3> repeats,
                         bool isScaled) {
    const int m = atom.m * waves[0] * repeats[0];
    const int n = atom.n * waves[1] * repeats[1];
    const int depth = atom.k * repeats[2];
    SCOPED_TRACE(describe(atom) + ", " + shapeText({m, n, depth}));
    HostArray a = exactValues(atom.a, {m, depth}, 1);
    HostArray b = exactValues(atom.b, {n, depth}, 2);
    HostArray c = exactValues(atom.c, {m, n}, 3);
    HostArray scaleA = scalesFor(a, 4);
    HostArray scaleB = scalesFor(b, 5);
    const HostArray expected =
        isScaled ? product(timesScales(a, scaleA), timesScales(b, scaleB), c) : product(a, b, c);
    const Function function = build([&](Kernel &k) {
      k.grid({1}, {.waves = waves[0] * waves[1]});
      const TiledMma mma(atom, waves);
      const Value x = load(input(k, "a", a), mma.a(a.shape()));
      const Value y = load(input(k, "b", b), mma.b(b.shape()));
      const View sums = k.inOut("c", atom.c, {m, n});
      const View sx = input(k, "scaleA", scaleA);
      const View sy = input(k, "scaleB", scaleB);
      const Value z = load(sums, mma.c({m, n}));
      store(sums, isScaled ? mma(scaled(x, load(sx, mma.scaleA(a.shape()))),
                                 scaled(y, load(sy, mma.scaleB(b.shape()))), z)
                           : mma(x, y, z));
    });
    run(function, {&a, &b, &c, &scaleA, &scaleB});
    EXPECT_TRUE(matches(c, expected));
    EXPECT_TRUE(!isScaled && atom.distScale
                    ? uses(function, "_f8f6f4")
                    : uses(function, target().isAmd() ? atom.instruction : "mma.sync"));
  }
};
FLYC_ON_EVERY_TARGET(Matrices);

TEST_P(Matrices, EveryAtomMultiplies) {
  for (const MmaAtom &atom : target().mmaAtoms)
    checkTiled(atom, {2, 1}, {1, 2, 2}, atom.distScale.has_value());
}

TEST_P(Matrices, TilesNeedNotBePowersOfTwo) {
  for (const DType type : {bf16, target().isAmd() ? i8 : f16})
    checkTiled(target().mmaAtom(type), {1, 3}, {3, 1, 3}, false);
}

TEST_P(Matrices, OneInstructionTakesTheAtomsDistributions) {
  for (const MmaAtom &atom : target().mmaAtoms) {
    if (atom.distScale)
      continue;
    HostArray a = exactValues(atom.a, {atom.m, atom.k}, 1);
    HostArray b = exactValues(atom.b, {atom.n, atom.k}, 2);
    HostArray c = exactValues(atom.c, {atom.m, atom.n}, 3);
    const HostArray expected = product(a, b, c);
    auto source = [&](Kernel &k) {
      k.grid({1}, {.waves = 1});
      const Value x = load(input(k, "a", a), atom.distA).registers();
      const Value y = load(input(k, "b", b), atom.distB).registers();
      const View sums = k.inOut("c", atom.c, {atom.m, atom.n});
      const Value z = amd::mfma(atom, x, y, load(sums, atom.distC).registers());
      store(sums, fromRegisters(atom.distC, z));
    };
    run(source, {&a, &b, &c});
    EXPECT_TRUE(matches(c, expected)) << describe(atom);
  }
}

// (Q * K^T) * V, with the first result as the second's operand and no data leaving its thread.
TEST_P(Matrices, AChainedProductKeepsItsRegisters) {
  for (const MmaAtom &atom : target().mmaAtoms) {
    if (atom.a != f16 && atom.a != f32)
      continue;
    const int m = 2 * atom.m;
    HostArray q = exactValues(atom.a, {m, 32}, 1);
    HostArray keys = exactValues(atom.a, {64, 32}, 2);
    HostArray values = exactValues(atom.a, {32, 64}, 3);
    HostArray out = HostArray::poisoned(f32, {m, 32});
    auto source = [&](Kernel &k) {
      k.grid({1}, {.waves = 2});
      const TiledMma first(atom, {2, 1});
      const TiledMma second = first.chained();
      const Value x = load(input(k, "q", q), first.a(q.shape()));
      const Value y = load(input(k, "keys", keys), first.b(keys.shape()));
      const Value scores = cast(atom.a, first(x, y, zeros(first.c({m, 64}), f32)));
      const Value z = load(input(k, "values", values), second.b(values.shape()));
      store(k.out("out", f32, {m, 32}),
            second(redistribute(scores, second.a({m, 64}), Via::Registers), z,
                   zeros(second.c({m, 32}), f32)));
    };
    run(source, {&q, &keys, &values, &out});
    const HostArray scores = product(q, keys, HostArray(f32, {m, 64}));
    EXPECT_TRUE(matches(out, product(scores, values, HostArray(f32, {m, 32})))) << describe(atom);
  }
}

TEST_P(Matrices, SchedulingChangesNoResult) {
  const MmaAtom &atom = target().mmaAtom(bf16);
  HostArray a = exactValues(bf16, {32, 192}, 1);
  HostArray b = exactValues(bf16, {32, 192}, 2);
  HostArray c = HostArray::poisoned(f32, {32, 32});
  const Function function = build([&](Kernel &k) {
    const View left = input(k, "a", a);
    const View right = input(k, "b", b);
    k.grid({1}, {.waves = 1});
    const TiledMma mma(atom, {1, 1});
    const View local = k.shared("local", bf16, Layout({32, 64}, {64, 1}));
    Var sum = zeros(mma.c({32, 32}), f32);
    for (const Value t : loop(0, 3)) {
      if (target().isAmd())
        amd::setPriority(2);
      schedule({.percent = 75}, [&] {
        store(local, load(left.tile({32, 64}, {0, t}), k.blocked({32, 64}, {.vector = 8})));
        const Value y = load(right.tile({32, 64}, {0, t}), mma.b({32, 64}));
        barrier();
        const Value x = load(local, mma.a({32, 64}));
        for (const int half : {0, 1})
          sum = mma(x.tile({32, 32}, {0, half}), y.tile({32, 32}, {0, half}), sum);
        barrier();
      });
      if (target().isAmd()) {
        amd::schedGroup(amd::Valu, 1);
        amd::schedBarrier(amd::Salu);
      }
    }
    store(k.out("c", f32, {32, 32}), sum);
  });
  run(function, {&a, &b, &c});
  EXPECT_TRUE(matches(c, product(a, b, HostArray(f32, {32, 32}))));
  EXPECT_EQ(uses(function, "s_setprio 2"), target().isAmd());
}

using ScaledMatrices = Matrices;
FLYC_ON_TARGETS(ScaledMatrices, "gfx950", "gfx1250");

TEST_P(ScaledMatrices, ScalesFollowTheirRowsAndBlocks) {
  const MmaAtom &atom = target().mmaAtom(f4e2m1);
  checkTiled(atom, {1, 1}, {1, 1, 1}, true);
  checkTiled(atom, {2, 2}, {3, 2, 1}, true);
  checkTiled(atom, {1, 1}, {4, 1, 3}, true);
  checkTiled(atom, {1, 1}, {1, 2, 2}, false);
}

TEST_P(ScaledMatrices, AZeroScaleIsTheSmallest) {
  const MmaAtom &atom = target().mmaAtom(f8e5m2);
  for (const double scaleB : {0x1p-127, 0x1p127}) {
    HostArray out = HostArray::poisoned(f32, {16, 16});
    auto source = [&](Kernel &k) {
      k.grid({1}, {.waves = 1});
      const TiledMma mma(atom, {1, 1});
      const Shape shape{16, atom.k};
      store(k.out("out", f32, {16, 16}),
            mma(scaled(full(mma.a(shape), f8e5m2, 1), zeros(mma.scaleA(shape), e8m0)),
                scaled(full(mma.b(shape), f8e5m2, 2), full(mma.scaleB(shape), e8m0, scaleB)),
                zeros(mma.c({16, 16}), f32)));
    };
    run(source, {&out});
    EXPECT_TRUE(matches(
        out, tabulate(f32, {16, 16}, [&](const Shape &) { return 0x1p-126 * scaleB * atom.k; })));
  }
}

amd::Format formatOf(DType type) {
  using enum amd::Format;
  return type == f4e2m1 ? E2M1 : type == f8e5m2 ? E5M2 : E4M3;
}

// Each lane has a dword of scales. gfx950 picks one byte of it, and gfx1250 half of the lanes.
TEST_P(ScaledMatrices, EverySelectorPicksItsScales) {
  for (const MmaAtom &atom : target().mmaAtoms) {
    if (!atom.distScale || atom.a == atom.b || atom.b == f8e5m2)
      continue;
    const bool picksBytes = atom.form == MmaAtom::Form::ScaledMfma;
    const int choices = picksBytes ? 4 : 2;
    HostArray a = exactValues(atom.a, {atom.m, atom.k}, 1);
    HostArray b = exactValues(atom.b, {atom.n, atom.k}, 2);
    HostArray scales = HostArray::random(e8m0, {2, lanes(), 4}, 3, 0.25, 4);
    HostArray out = HostArray::poisoned(f32, {choices, choices, atom.m, atom.n});
    auto source = [&](Kernel &k) {
      k.grid({1}, {.waves = 1});
      const Value x = load(input(k, "a", a), atom.distA).registers();
      const Value y = load(input(k, "b", b), atom.distB).registers();
      const View words = k.in("scales", e8m0, {2, lanes(), 4});
      const View results = k.out("out", f32, {choices, choices, atom.m, atom.n});
      const Value sx = load(words, {0, laneId(), 0}, 4);
      const Value sy = load(words, {1, laneId(), 0}, 4);
      for (int i = 0; i < choices; ++i)
        for (int j = 0; j < choices; ++j)
          store(results[i][j],
                fromRegisters(atom.distC, amd::mfmaScale(atom, {x, formatOf(atom.a), sx, i},
                                                         {y, formatOf(atom.b), sy, j},
                                                         zeros(atom.distC, f32).registers())));
    };
    run(source, {&a, &b, &scales, &out});

    auto picked = [&](int side, int choice) {
      return tabulate(e8m0, {atom.m, atom.k / scaleBlock}, [&](const Shape &at) {
        return picksBytes ? scales.at({side, at[1] * atom.m + at[0], choice})
                          : scales.at({side, choice * 16 + at[0], at[1]});
      });
    };
    for (int i = 0; i < choices; ++i) {
      for (int j = 0; j < choices; ++j) {
        const Shape shape{atom.m, atom.n};
        EXPECT_TRUE(matches(
            tabulate(f32, shape, [&](const Shape &at) { return out.at({i, j, at[0], at[1]}); }),
            product(timesScales(a, picked(0, i)), timesScales(b, picked(1, j)),
                    HostArray(f32, shape))))
            << describe(atom) << ", selectors " << i << " and " << j;
      }
    }
  }
}

// Scalar registers and constants mean something else as scales, so these must not end up there.
TEST_P(ScaledMatrices, ScalesMayBeTheSameInAllLanes) {
  const MmaAtom &atom = target().mmaAtom(f8e4m3);
  const bool picksBytes = atom.form == MmaAtom::Form::ScaledMfma;
  constexpr uint32_t large = 0xfafbfcfd;
  for (const uint32_t small : {0U, 5U, 0x3f800000U}) {
    HostArray out = HostArray::poisoned(f32, {16, 16});
    auto source = [&](Kernel &k) {
      const Value passed = k.scalar("scales", u32);
      k.grid({1}, {.waves = 1});
      const Value ones = full(atom.distA, f8e4m3, 1).registers();
      const Value sum =
          amd::mfmaScale(atom, {ones, amd::Format::E4M3, small}, {ones, amd::Format::E4M3, passed},
                         zeros(atom.distC, f32).registers());
      store(k.out("out", f32, {16, 16}), fromRegisters(atom.distC, sum));
    };
    run(source, {large, &out});
    double expected = 0;
    for (int block = 0; block < 4; ++block) {
      const int shift = picksBytes ? 0 : 8 * block;
      expected +=
          scaleBlock * decodeFloat(e8m0, small >> shift) * decodeFloat(e8m0, large >> shift);
    }
    EXPECT_TRUE(matches(out, tabulate(f32, {16, 16}, [&](const Shape &) { return expected; }),
                        {.relative = 1e-6}))
        << small;
  }
}

// No element type has six bits, so every element gets the same code: 0b011010.
TEST_P(ScaledMatrices, SixBitFormatsDiffer) {
  const MmaAtom &atom = target().mmaAtom(f8e4m3);
  HostArray out = HostArray::poisoned(f32, {16, 16});
  auto source = [&](Kernel &k) {
    k.grid({1}, {.waves = 1});
    Operands bytes;
    for (int four = 0; four < atom.distA.registerCount() / 4; ++four)
      for (const int byte : {0b10'011010, 0b1010'0110, 0b011010'01})
        bytes.emplace_back(constant(u8, byte));
    const Value data = concat(bytes);
    const Value sum =
        amd::mfmaScale(atom, {data, amd::Format::E2M3, 0x7f7f7f7f},
                       {data, amd::Format::E3M2, 0x7f7f7f7f}, zeros(atom.distC, f32).registers());
    store(k.out("out", f32, {16, 16}), fromRegisters(atom.distC, sum));
  };
  run(source, {&out});
  EXPECT_TRUE(
      matches(out, tabulate(f32, {16, 16}, [&](const Shape &) { return 5 * 12 * atom.k; })));
}

} // namespace
} // namespace flyc::test
