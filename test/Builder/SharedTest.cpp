// Shared memory: layouts, allocations, copies into it and transposing reads.
#include "Builder/Harness.h"
#include "ExpectThrows.h"

#include <numeric>

namespace flyc::test {
namespace {

using Shared = OnTarget;
FLYC_ON_EVERY_TARGET(Shared);

Layout rowMajor(int64_t rows, int64_t columns, int64_t padding = 0) {
  return {{rows, columns}, {columns + padding, 1}};
}

HostArray windowOf(const HostArray &array, const Shape &shape, int64_t top, int64_t left) {
  return tabulate(array.type(), shape, [&](const Shape &at) {
    return elementOrZero(array, {top + at[0], left + at[1]});
  });
}

// Its only use is in a branch, to which LLVM would like to move it.
TEST_P(Shared, ALoadStaysBeforeItsBarrier) {
  const int n = 2 * lanes();
  HostArray out = HostArray::poisoned(i32, {n});
  auto source = [&](Kernel &k) {
    const View result = k.out("out", i32, {n});
    const Value one = k.scalar("one", i32);
    k.grid({1}, {.waves = 2});
    const View cells = k.shared("cells", i32, Layout(n, 1));
    store(cells, {threadId()}, threadId());
    barrier();
    const Value opposite = load(cells, {n - 1 - threadId()});
    barrier();
    when(one == 1, [&] {
      store(cells, {threadId()}, one);
      store(result, {threadId()}, opposite);
    });
  };
  run(source, {&out, 1});
  EXPECT_TRUE(matches(out, tabulate(i32, {n}, [&](const Shape &at) { return n - 1 - at[0]; })));
}

// On sm_90 the lanes that skip a branch would otherwise run ahead of those that take it.
TEST_P(Shared, ALaneSeesWhatItsWaveWroteWithNoBarrier) {
  constexpr int rounds = 50;
  const int n = lanes();
  HostArray out = HostArray::poisoned(i32, {n});
  auto source = [&](Kernel &k) {
    const View result = k.out("out", i32, {n});
    k.grid({1}, {.waves = 1});
    const View cells = k.shared("cells", i32, Layout(n, 1));
    store(cells, {laneId()}, laneId());
    for (Value round : loop(0, rounds)) {
      const Value next = load(cells, {(laneId() + 1) % n});
      when(laneId() % 2 == round % 2, [&] {
        Var sum = next;
        for (Value step : loop(0, laneId()))
          sum += step;
        store(cells, {laneId()}, sum);
      });
    }
    store(result, {laneId()}, load(cells, {n - 1 - laneId()}));
  };
  run(source, {&out});

  std::vector<int> cells(n);
  std::iota(cells.begin(), cells.end(), 0);
  for (int round = 0; round < rounds; ++round)
    for (int lane = round % 2; lane < n; lane += 2)
      cells[lane] = cells[(lane + 1) % n] + lane * (lane - 1) / 2;
  EXPECT_TRUE(
      matches(out, tabulate(i32, {n}, [&](const Shape &at) { return cells[n - 1 - at[0]]; })));
}

// The bytes are also read raw, since a layout that is wrong both ways would otherwise pass.
TEST_P(Shared, ElementsLieWhereTheLayoutSays) {
  constexpr int rows = 16;
  constexpr int columns = 32;
  constexpr int n = rows * columns;
  const std::vector<SharedLayout> layouts{rowMajor(rows, columns),
                                          Layout({rows, columns}, {1, rows}),
                                          Layout({{4, 4}, {8, 4}}, {{8, 128}, {1, 32}}),
                                          {rowMajor(rows, columns), Swizzle{2, 3, 3}},
                                          {rowMajor(rows, columns), Swizzle{3, 1, 4}},
                                          {Layout({rows, columns}, {1, rows}), Swizzle{4, 0, 4}}};
  for (const DType type : {u8, bf16, f64}) {
    const int64_t count = std::ssize(layouts);
    HostArray in = HostArray::random(type, {rows, columns}, 1);
    HostArray raw = HostArray::poisoned(type, {count, n});
    HostArray parts = HostArray::poisoned(type, {count, 2, 8, columns});
    auto source = [&](Kernel &k) {
      const View matrix = k.in("in", type, {rows, columns});
      const View bytes = k.out("raw", type, {count, n});
      const View out = k.out("parts", type, {count, 2, 8, columns});
      k.grid({1}, {.waves = 2});
      const Value tile = load(matrix, k.blocked({rows, columns}, {.vector = 4}));
      const Dist half = k.blocked({8, columns}, {.order = {0, 1}});
      for (int index = 0; index < count; ++index) {
        const View local = k.shared("s" + std::to_string(index), type, layouts[index]);
        const View flat = k.sharedOver(local, "flat" + std::to_string(index), type, Layout(n, 1));
        store(local, tile);
        barrier();
        store(bytes[index], load(flat, k.blocked({n}, {.vector = 4})));
        store(out[index][0], load(local.tile({8, columns}, {1 - blockId(0), 0}), half));
        store(out[index][1], load(local, {iota(half, 0) * 2, columns - 1 - iota(half, 1)}));
      }
    };
    run(source, {&in, &raw, &parts});

    HostArray placed(type, raw.shape());
    for (int index = 0; index < count; ++index)
      for (int element = 0; element < n; ++element) {
        const auto &[layout, swizzle] = layouts[index];
        const int64_t offset =
            layout.mode(0)(element / columns) + layout.mode(1)(element % columns);
        placed.set(index * n + swizzle(offset), in.get(element));
      }
    EXPECT_TRUE(matches(raw, placed));
    EXPECT_TRUE(matches(parts, tabulate(type, parts.shape(), [&](const Shape &at) {
                          return at[1] == 0 ? in.at({8 + at[2], at[3]})
                                            : in.at({2 * at[2], columns - 1 - at[3]});
                        })));
  }
}

TEST_P(Shared, WindowsAndVectorsNeedNoAlignment) {
  for (const DType type : {u8, f16, f32}) {
    for (const SharedLayout &layout :
         {SharedLayout(rowMajor(16, 64, 1)), SharedLayout(rowMajor(16, 64), Swizzle{3, 3, 3})}) {
      HostArray in = HostArray::random(type, {16, 64}, 1);
      HostArray out = HostArray::poisoned(type, {3, 8, 32});
      auto source = [&](Kernel &k) {
        const View matrix = k.in("in", type, {16, 64});
        const View results = k.out("out", type, {3, 8, 32});
        const Value left = k.scalar("left", i32);
        k.grid({1}, {.waves = 1});
        const View local = k.shared("local", type, layout);
        store(local, load(matrix, k.blocked({16, 64}, {.vector = 8})));
        barrier();
        const Dist dist = k.blocked({8, 32}, {.vector = 4});
        store(results[0], load(local.window({8, 32}, {3, 5}), dist));
        store(results[1], load(local.window({8, 32}, {3, left}), dist));
        const Value row = laneId() % 32 / 4;
        const Value column = laneId() % 4 * 8;
        store(results[2], {row, column}, load(local, {row + 3, column + left}, 8));
      };
      run(source, {&in, &out, 5});
      EXPECT_TRUE(matches(out, tabulate(type, out.shape(), [&](const Shape &at) {
                            return in.at({at[1] + 3, at[2] + 5});
                          })));
    }
  }
}

TEST_P(Shared, ArraysSizedAtLaunchStayApart) {
  const Function reverse = build([](Kernel &k) {
    const Value n = k.dim("n");
    const View in = k.in("in", i32, {n});
    const View out = k.out("out", i32, {n});
    k.grid({1}, {.waves = 2});
    const View bytes = k.sharedArray("bytes", u8, n);
    const View fixed = k.shared("fixed", i32, Layout(k.threads(), 1));
    const View words = k.sharedArray("words", i32, n + 1);
    store(fixed, {threadId()}, threadId());
    for (const Value i : loop(threadId(), n, k.threads())) {
      store(bytes, {i}, cast(u8, i));
      store(words, {i + 1}, load(in, {i}));
    }
    barrier();
    for (const Value i : loop(threadId(), n, k.threads()))
      store(out, {i},
            load(words, {n - i}) + cast(i32, load(bytes, {n - 1 - i})) + load(fixed, {i % 64}));
  });
  for (const int n : {0, 1, 1001}) {
    HostArray in = HostArray::random(i32, {n}, 1);
    HostArray out = HostArray::poisoned(i32, {n});
    run(reverse, {&in, &out});
    EXPECT_TRUE(matches(out, tabulate(i32, {n}, [&](const Shape &at) {
                          const int64_t mirror = n - 1 - at[0];
                          return in.get(mirror) + static_cast<double>(mirror % 256 + at[0] % 64);
                        })));
  }
  HostArray large(i32, {target().sharedBytes / 5});
  HostArray out = large;
  EXPECT_THROWS(Error, run(reverse, {&large, &out}), "dynamic bytes of LDS");
}

TEST_P(Shared, AllOfItCanBeUsed) {
  const int words = target().sharedBytes / 4;
  HostArray out = HostArray::poisoned(i32, {2, lanes()});
  auto source = [&](Kernel &k) {
    const View results = k.out("out", i32, {2, lanes()});
    k.grid({1}, {.waves = 1});
    const View most = k.shared("most", i32, Layout(words - lanes(), 1));
    const View last = k.shared("last", i32, Layout(lanes(), 1));
    const Dist dist = k.blocked({lanes()});
    const View end = most.window({lanes()}, {words - 2 * lanes()});
    store(end, iota(dist, 0));
    store(last, iota(dist, 0) + lanes());
    barrier();
    store(results, {0, laneId()}, load(end, {laneId()}));
    store(results[1], load(last, dist));
  };
  run(source, {&out});
  EXPECT_TRUE(matches(
      out, tabulate(i32, out.shape(), [](const Shape &at) { return at[0] * lanes() + at[1]; })));
}

class Copies : public OnTarget {
protected:
  static bool hasDma() { return target().dmaBytes != 0 || target().hasTensorDma; }
  static bool usesDma(const Function &function) {
    return usesLaneDma(function) || uses(function, "tensor_load_to_lds");
  }

  /// Copies windows that hang over each edge of a tensor.
  static Function checkWindows(DType type, const SharedLayout &layout, CopyOptions options,
                               int multiple) {
    const Shape tile{layout.layout.mode(0).size(), layout.layout.mode(1).size()};
    SCOPED_TRACE(layout.layout.str() + ", " + std::to_string(options.bytes) + " bytes, path " +
                 std::to_string(static_cast<int>(options.path)));
    const Function function = build([&](Kernel &k) {
      const View in = k.in("in", type, {k.dim("rows"), k.dim("columns", {.multipleOf = multiple})});
      const View out = k.out("out", type, {3, 3, tile[0], tile[1]});
      k.grid({3, 3}, {.waves = 2});
      k.shared("before", u8, Layout(48, 1));
      const View local = k.shared("local", type, layout);
      copyAsync(local, in.tile(tile, {blockId(0), blockId(1)}), options);
      wait({local});
      barrier();
      store(out[blockId(0)][blockId(1)], load(local, k.blocked(tile, {.vector = 8})));
    });
    for (const int64_t rows : {int64_t{0}, tile[0] + 5}) {
      HostArray in = HostArray::random(type, {rows, tile[1] + multiple}, 1);
      HostArray out = HostArray::poisoned(type, {3, 3, tile[0], tile[1]});
      run(function, {&in, &out});
      EXPECT_TRUE(matches(out, tabulate(type, out.shape(), [&](const Shape &at) {
                            return elementOrZero(
                                in, {at[0] * tile[0] + at[2], at[1] * tile[1] + at[3]});
                          })));
    }
    return function;
  }
};
FLYC_ON_EVERY_TARGET(Copies);

TEST_P(Copies, ByDma) {
  if (!hasDma()) {
    EXPECT_THROWS(Error, checkWindows(f32, rowMajor(16, 32), {.path = CopyPath::Dma}, 4),
                  "cannot use DMA");
    return;
  }
  for (const DType type : {f4e2m1, bf16, f32}) {
    const int chunk = 128 / bitWidth(type);
    const int base = std::countr_zero(static_cast<unsigned>(chunk));
    const SharedLayout spread = target().hasTensorDma
                                    ? SharedLayout(rowMajor(32, 8 * chunk, chunk))
                                    : SharedLayout(rowMajor(32, 8 * chunk), Swizzle{3, base, 3});
    EXPECT_TRUE(
        usesDma(checkWindows(type, rowMajor(32, 4 * chunk), {CopyPath::Dma, 4}, chunk / 4)));
    EXPECT_TRUE(usesDma(checkWindows(type, spread, {CopyPath::Dma, 16}, chunk)));
  }
}

TEST_P(Copies, ThroughRegisters) {
  for (const auto [type, bytes] : {std::pair{i4, 4}, {u8, 8}, {f64, 4}, {bf16, 16}})
    EXPECT_FALSE(usesDma(
        checkWindows(type, rowMajor(16, 48), {CopyPath::Registers, bytes}, type == i4 ? 2 : 1)));
}

TEST_P(Copies, AnyLayoutFindsAPath) {
  checkWindows(f16, rowMajor(32, 64), {}, 8);
  checkWindows(f16, rowMajor(32, 64), {}, 1);
  checkWindows(f16, rowMajor(6, 24, 3), {}, 2);
  checkWindows(f32, Layout({32, 16}, {1, 32}), {.bytes = 4}, 4);
  checkWindows(f64, rowMajor(16, 16), {}, 2);
  checkWindows(u8, {rowMajor(32, 64), Swizzle{3, 2, 4}}, {.bytes = 4}, 16);
  checkWindows(f16, Layout({{8, 4}, {8, 8}}, {{8, 512}, {1, 64}}), {}, 8);
}

TEST_P(Copies, ThatTransposeStillWriteWholeVectors) {
  const Layout columnMajor({32, 64}, {1, 32});
  checkWindows(u8, columnMajor, {CopyPath::Registers}, 1);
  checkWindows(f32, columnMajor, {CopyPath::Registers, 8}, 2);
  const Function function = checkWindows(f16, columnMajor, {CopyPath::Registers}, 8);
  if (target().isAmd())
    EXPECT_FALSE(uses(function, "ds_write_b16") || uses(function, "ds_store_b16"));
}

TEST_P(Copies, WindowsMayStartBeforeTheTensor) {
  const Function function = build([](Kernel &k) {
    const View in = k.in("in", f32, {k.dim("rows"), k.dim("columns", {.multipleOf = 4})});
    const Operands origin{k.scalar("top", i32), k.scalar("left", i32) * 4};
    k.grid({1}, {.waves = 2});
    const View both = k.shared("both", f32, rowMajor(32, 32));
    const View local = both.tile({16, 32}, {1, 0});
    copyAsync(local, in.window({16, 32}, origin));
    wait({both});
    barrier();
    store(k.out("out", f32, {16, 32}), load(local, k.blocked({16, 32})));
  });
  for (const auto [top, left] : {std::pair{-3, -2}, {9, 3}, {0, -9}, {-40, 0}}) {
    HostArray in = HostArray::random(f32, {20, 36}, 1);
    HostArray out = HostArray::poisoned(f32, {16, 32});
    run(function, {&in, top, left, &out});
    EXPECT_TRUE(matches(out, windowOf(in, {16, 32}, top, 4 * left)));
  }
}

enum class Pipeline { Unguarded, Guarded, IndexedStages };

/// Sums a tensor's 16x64 tiles through three stages, with two copies in flight.
void sumTiles(Kernel &k, Pipeline kind, CopyOptions options) {
  const Value rows = k.dim("rows");
  const View in = k.in("in", i32, {rows, 64});
  k.grid({1}, {.waves = 2});
  const Value tiles = ceilDiv(rows, 16);
  const Dist dist = k.blocked({16, 64}, {.order = {0, 1}});
  Var sum = zeros(dist, i32);
  auto fetch = [&](const View &stage, const Operand &tile) {
    auto copy = [&] { copyAsync(stage, in.tile({16, 64}, {tile, 0}), options); };
    kind == Pipeline::Guarded ? when(tile < tiles, copy) : copy();
  };
  auto step = [&](const View &current, const View &free, const Value &tile) {
    wait({current});
    barrier();
    fetch(free, tile + 2);
    when(tile < tiles, [&] { sum = sum * 3 + load(current, dist); });
  };
  if (kind == Pipeline::IndexedStages) {
    const View ring = k.shared("ring", i32, Layout({3, 16, 64}, {1024, 64, 1}));
    fetch(ring[0], 0);
    fetch(ring[1], 1);
    for (const Value tile : loop(0, tiles))
      step(ring[tile % 3], ring[(tile + 2) % 3], tile);
    wait({ring});
  } else {
    const std::vector<View> stages = k.stages("stage", 3, i32, rowMajor(16, 64));
    fetch(stages[0], 0);
    fetch(stages[1], 1);
    for (const Value tile : loop(0, tiles, 3))
      for (const int s : {0, 1, 2})
        step(stages[s], stages[(s + 2) % 3], tile + s);
    wait(stages);
  }
  store(k.out("out", i32, {16, 64}), sum);
}

TEST_P(Copies, PipelinesWaitForTheRightStage) {
  for (const Pipeline kind : {Pipeline::Unguarded, Pipeline::Guarded, Pipeline::IndexedStages}) {
    for (const CopyPath path : {CopyPath::Dma, CopyPath::Registers}) {
      if (path == CopyPath::Dma && !hasDma())
        continue;
      const Function function = build([&](Kernel &k) { sumTiles(k, kind, {.path = path}); });
      for (const int rows : {0, 1, 32, 48, 115}) {
        SCOPED_TRACE(testing::Message() << "kind " << static_cast<int>(kind) << ", path "
                                        << static_cast<int>(path) << ", " << rows << " rows");
        HostArray in = HostArray::random(i32, {rows, 64}, 1);
        HostArray out = HostArray::poisoned(i32, {16, 64});
        run(function, {&in, &out});
        EXPECT_TRUE(matches(out, tabulate(i32, {16, 64}, [&](const Shape &at) {
                              double sum = 0;
                              for (int top = 0; top < rows; top += 16)
                                sum = sum * 3 + elementOrZero(in, {top + at[0], at[1]});
                              return sum;
                            })));
      }
    }
  }
}

using TransposingReads = OnTarget;
FLYC_ON_EVERY_TARGET(TransposingReads);

TEST_P(TransposingReads, GiveEachLaneAColumn) {
  FLYC_SKIP_UNLESS_AMD();
  for (const DType type : {f4e2m1, u8, bf16}) {
    const Target::TransposingRead *read = target().transposingRead(bitWidth(type));
    const int n = read ? read->bytes * 8 / bitWidth(type) : 8;
    HostArray in = HostArray::random(type, {2 * lanes(), n}, 1);
    HostArray out = HostArray::poisoned(type, {lanes(), n});
    auto source = [&](Kernel &k) {
      const View matrix = k.in("in", type, {2 * lanes(), n});
      k.grid({1}, {.waves = 1});
      const View local = k.shared("local", type, rowMajor(2 * lanes(), n));
      store(local, load(matrix, k.blocked({2 * lanes(), n}, {.vector = n})));
      barrier();
      store(k.out("out", type, {lanes(), n}), {laneId(), 0},
            amd::dsReadTr(local, {(laneId() ^ 5) + lanes(), 0}));
    };
    if (!read) {
      EXPECT_THROWS(Error, build(source), "has no transposing read");
      continue;
    }
    run(source, {&in, &out});
    EXPECT_TRUE(matches(out, tabulate(type, out.shape(), [&](const Shape &at) {
                          const int64_t joined = at[1] * read->lanes + at[0] % read->lanes;
                          const int64_t lane = at[0] / read->lanes * read->lanes + joined / n;
                          return in.at({(lane ^ 5) + lanes(), joined % n});
                        })));
  }
}

TEST_P(TransposingReads, ATransposedTileUsesThemUnasked) {
  for (const DType type : {f4e2m1, i8, bf16}) {
    const bool isAvailable = target().transposingRead(bitWidth(type)) != nullptr;
    if ((type == f4e2m1 || !target().isAmd()) && !isAvailable)
      continue;
    const int base = std::countr_zero(128U / bitWidth(type));
    for (const SharedLayout &layout : {SharedLayout(rowMajor(128, 64, 32)),
                                       SharedLayout(rowMajor(128, 64), Swizzle{1, base, 4})}) {
      HostArray in = HostArray::random(type, {128, 64}, 1);
      HostArray out = HostArray::poisoned(type, {64, 128});
      const Function function = build([&](Kernel &k) {
        const View matrix = k.in("in", type, {128, 64});
        k.grid({1}, {.waves = 2});
        const View local = k.shared("local", type, layout);
        store(local, load(matrix, k.blocked({128, 64}, {.vector = 16})));
        barrier();
        const TiledMma mma(target().mmaAtom(type), {2, 1});
        store(k.out("out", type, {64, 128}), load(local.transposed(), mma.a({64, 128})));
      });
      run(function, {&in, &out});
      EXPECT_TRUE(matches(out, tabulate(type, out.shape(),
                                        [&](const Shape &at) { return in.at({at[1], at[0]}); })));
      EXPECT_EQ(uses(function, target().isAmd() ? "_tr" : ".trans"), isAvailable) << name(type);
    }
  }
}

} // namespace
} // namespace flyc::test
