// Views of gathered rows, and tiles of atomic adds.
#include "Builder/Harness.h"
#include "ExpectThrows.h"

namespace flyc::test {
namespace {

using Gather = OnTarget;
FLYC_ON_EVERY_TARGET(Gather);

constexpr int sourceRows = 211;

/// Distinct rows in no order, some of them before the first or past the last.
HostArray scatteredRows(int length) {
  return tabulate(i32, {length}, [](const Shape &at) { return (at[0] * 89 + 5) % 241 - 10; });
}

HostArray rowsOf(const HostArray &matrix, const HostArray &list, int64_t columns) {
  return tabulate(matrix.type(), {list.size(), columns}, [&](const Shape &at) {
    return elementOrZero(matrix, {static_cast<int64_t>(list.get(at[0])), at[1]});
  });
}

TEST_P(Gather, LoadsAndStoresWholeVectors) {
  for (const int length : {48, 128}) {
    const Function function = build([&](Kernel &k) {
      const Value M = k.dim("M"), N = k.dim("N", {.multipleOf = 8});
      const View source = k.in("source", f16, {M, N}), list = k.in("list", i32, {length});
      const View loaded = k.out("loaded", f16, {length, 64});
      const View copy = k.inOut("copy", f16, {M, N});
      k.grid({1}, {.waves = 2});
      // Not in each wave, so the builder has to put it there.
      const Value rows = load(list, k.blocked({length}));
      const Dist dist = k.blocked({16, 64}, {.vector = 8});
      for (Value part : loop(0, length / 16)) {
        const Value tile = load(source.gathered(rows).tile({16, 64}, {part, 0}), dist);
        store(loaded.tile({16, 64}, {part, 0}), tile);
        store(copy.gathered(rows).tile({16, 64}, {part, 0}), tile);
      }
    });
    EXPECT_FALSE(uses(function, "load_ushort") || uses(function, "load_u16"));

    HostArray source = HostArray::random(f16, {sourceRows, 56}, 1), list = scatteredRows(length);
    HostArray loaded = HostArray::poisoned(f16, {length, 64});
    HostArray copy = HostArray::random(f16, source.shape(), 2);
    const std::vector<int> named = list.toVector<int>();
    const HostArray expected = tabulate(f16, source.shape(), [&](const Shape &at) {
      return elementOrZero(std::ranges::count(named, at[0]) ? source : copy, at);
    });
    run(function, {&source, &list, &loaded, &copy});
    EXPECT_TRUE(matches(loaded, rowsOf(source, list, 64)));
    EXPECT_TRUE(matches(copy, expected));
  }
}

TEST_P(Gather, CopiesToSwizzledSharedMemory) {
  const Function function = build([&](Kernel &k) {
    const Value M = k.dim("M"), N = k.dim("N", {.multipleOf = 64});
    const View source = k.in("source", bf16, {M, N}), list = k.in("list", i32, {64});
    const View loaded = k.out("loaded", bf16, {64, N});
    k.grid({1}, {.waves = 4});
    const View rows = source.gathered(load(list, k.inEachWave(64)));
    // This swizzle moves elements between rows.
    const View stage = k.shared("stage", bf16, {Layout::rowMajor({64, 64}), Swizzle{4, 3, 4}});
    for (Value t : loop(0, N / 64)) {
      copyAsync(stage, rows.tile({64, 64}, {0, t}));
      wait({stage});
      barrier();
      store(loaded.tile({64, 64}, {0, t}), load(stage, k.blocked({64, 64}, {.vector = 8})));
      barrier();
    }
  });
  EXPECT_EQ(usesLaneDma(function), target().dmaBytes == 16);
  HostArray source = HostArray::random(bf16, {sourceRows, 192}, 1), list = scatteredRows(64);
  HostArray loaded = HostArray::poisoned(bf16, {64, 192});
  run(function, {&source, &list, &loaded});
  EXPECT_TRUE(matches(loaded, rowsOf(source, list, 192)));
}

TEST_P(Gather, CopiesPaddedRowsInAndPlainRowsOut) {
  constexpr int length = 80; // 20 for each wave: two whole descriptors and a part
  const Function function = build([&](Kernel &k) {
    const Value M = k.dim("M"), N = k.dim("N", {.multipleOf = 8});
    const View source = k.in("source", f16, {M, N}), list = k.in("list", i32, {length});
    const View loaded = k.out("loaded", f16, {length, 192}), copy = k.inOut("copy", f16, {M, N});
    k.grid({3}, {.waves = 4});
    const Value rows = load(list, k.inEachWave(length));
    const Shape shape{length, 64};
    const View in = k.shared("in", f16, Layout({length, 64}, {72, 1}));
    const View out = k.shared("out", f16, Layout::rowMajor({length, 64}));
    copyAsync(in, source.gathered(rows).tile(shape, {0, blockId(0)}));
    wait({in});
    barrier();
    const Value tile = load(in, k.blocked(shape, {.vector = 4}));
    store(loaded.tile(shape, {0, blockId(0)}), tile);
    store(out, tile);
    barrier();
    copyAsync(copy.gathered(rows).tile(shape, {0, blockId(0)}), out);
    wait({out});
  });
  EXPECT_EQ(uses(function, "tensor_load_to_lds"), target().hasTensorDma);
  EXPECT_EQ(uses(function, "tensor_store_from_lds"), target().hasTensorDma);

  // Its height needs both halves of the descriptor's field.
  constexpr int height = (1 << 16) + 100;
  HostArray source = HostArray::random(f16, {height, 72}, 1), copy(f16, source.shape());
  HostArray list = tabulate(i32, {length}, [](const Shape &at) { return at[0] * 841 - 841; });
  list.set(1, height);
  HostArray loaded = HostArray::poisoned(f16, {length, 192}), expected = copy;
  for (const int row : list.toVector<int>())
    for (int column = 0; column < 72 && row >= 0 && row < height; ++column)
      expected.set(row * 72 + column, source.at({row, column}));
  run(function, {&source, &list, &loaded, &copy});
  EXPECT_TRUE(matches(loaded, rowsOf(source, list, 192)));
  EXPECT_TRUE(copy == expected);
}

TEST_P(Gather, ReadsAViewOfAnySpanThroughPointers) {
  HostArray source = HostArray::random(f32, {sourceRows, 24}, 1), list = scatteredRows(32);
  HostArray loaded = HostArray::poisoned(f32, {32, 32});
  HostArray shape = HostArray::fromValues(i32, {2}, {sourceRows, 24});
  run(
      [&](Kernel &k) {
        const View whole = k.in("source", f32, {sourceRows, 24}), rows = k.in("list", i32, {32});
        const View sizes = k.in("shape", i32, {2}), out = k.out("loaded", f32, {32, 32});
        k.grid({1}, {.waves = 2});
        const View raw = viewAt(whole.address(), f32, {load(sizes, {0}), load(sizes, {1})});
        const View some = raw.gathered(load(rows, k.inEachWave(32)));
        store(out, load(some.tile({32, 32}, {0, 0}), k.blocked({32, 32}, {.vector = 4})));
      },
      {&source, &list, &shape, &loaded});
  EXPECT_TRUE(matches(loaded, rowsOf(source, list, 32)));
}

TEST_P(Gather, AddsTilesToRepeatedRows) {
  constexpr int blocks = 3, length = 32, columns = 40;
  for (const DType type : {bf16, f16, f32, i32}) {
    const Function function = build([&](Kernel &k) {
      const Value M = k.dim("M"), N = k.dim("N", {.multipleOf = 2});
      const View terms = k.in("terms", type, {length, 64}), list = k.in("list", i32, {length});
      const View sums = k.inOut("sums", type, {M, N});
      k.grid({blocks}, {.waves = 2});
      const View rows = sums.gathered(load(list, k.inEachWave(length)));
      atomicAdd(rows.tile({length, 64}, {0, 0}),
                load(terms, k.blocked({length, 64}, {.vector = 4})));
    });
    EXPECT_FALSE(uses(function, "cmpswap")) << name(type);

    auto small = [](const Shape &at) { return (at[0] * 5 + at[1] * 3) % 7 - 3; };
    HostArray terms = tabulate(type, {length, 64}, small),
              sums = tabulate(type, {9, columns}, small);
    HostArray list = tabulate(i32, {length}, [](const Shape &at) { return at[0] * 7 % 12 - 1; });
    const HostArray expected = tabulate(type, sums.shape(), [&](const Shape &at) {
      double sum = elementOrZero(sums, at);
      for (int row = 0; row < length; ++row)
        sum += list.get(row) == at[0] ? blocks * elementOrZero(terms, {row, at[1]}) : 0;
      return sum;
    });
    run(function, {&terms, &list, &sums});
    EXPECT_TRUE(matches(sums, expected)) << name(type);
  }
}

TEST_P(Gather, RefusesWhatItCannotDo) {
  auto refuses = [&](const std::string &reason, const std::function<void(Kernel &, View)> &use) {
    EXPECT_THROWS(Error, build([&](Kernel &k) {
                    const View x = k.inOut("x", f16, {k.dim("M"), 64});
                    k.grid({1}, {.waves = 1});
                    use(k, x.gathered(iota(k.inEachWave(16), 0)));
                  }),
                  reason);
  };
  auto tile = [](Kernel &k, int vector) {
    return zeros(k.blocked({16, 64}, {.vector = vector}), f16);
  };
  refuses("in whole tiles", [](Kernel &, const View &rows) { load(rows, {0, 0}); });
  refuses("no one address", [](Kernel &, const View &rows) { rows.address(); });
  refuses("only once",
          [](Kernel &k, const View &rows) { rows.gathered(iota(k.inEachWave(4), 0)); });
  refuses("a tile of i32 with one axis",
          [](Kernel &, const View &rows) { rows.gathered(laneId()); });
  refuses("slice their source",
          [](Kernel &k, const View &rows) { store(rows[1], zeros(k.blocked({64}), f16)); });
  refuses("needs every lane", [&](Kernel &k, const View &rows) {
    when(laneId() < 5, [&] { store(rows, tile(k, 8)); });
  });
  refuses("the same in all lanes", [&](Kernel &k, const View &rows) {
    store(rows.window({16, 64}, {laneId(), 0}), tile(k, 8));
  });
  refuses("added in pairs", [&](Kernel &k, const View &rows) { atomicAdd(rows, tile(k, 1)); });
}

} // namespace
} // namespace flyc::test
