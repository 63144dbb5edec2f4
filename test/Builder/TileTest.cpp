// Whole-tile loads and stores of global memory, through every kind of view.
#include "Builder/Harness.h"
#include "ExpectThrows.h"

namespace flyc::test {
namespace {

/// Where each coordinate of a view lies in its tensor; none if it is outside a parent.
using Placement = std::function<std::optional<Shape>(const Shape &)>;

class Tiles : public OnTarget {
protected:
  /// Loads `cut(tensor)` into a dense tile, and stores another dense tile to it.
  static Function mover(DType type, const std::vector<DimOptions> &dims, const Shape &tile,
                        const std::function<View(const View &, Value, Value)> &cut,
                        const BlockedOptions &blocked) {
    return build([&](Kernel &k) {
      Operands shape;
      for (const DimOptions &options : dims)
        shape.emplace_back(k.dim("d" + std::to_string(shape.size()), options));
      const Operands dense(tile.begin(), tile.end());
      const View source = k.in("source", type, shape);
      const View loaded = k.out("loaded", type, dense);
      const View stored = k.in("stored", type, dense);
      const View destination = k.inOut("destination", type, shape);
      const Value x = k.scalar("x", i32);
      const Value y = k.scalar("y", i32);
      k.grid({1}, {.waves = 2});
      const Dist dist = k.blocked(tile, blocked);
      store(loaded, load(cut(source, x, y), dist));
      store(cut(destination, x, y), load(stored, dist));
    });
  }

  static void checkMover(const Function &function, DType type, const Shape &shape,
                         const Shape &tile, int x, int y, const Placement &place) {
    SCOPED_TRACE(shapeText(shape) + " at " + std::to_string(x) + ", " + std::to_string(y));
    HostArray source = HostArray::random(type, shape, 1);
    HostArray loaded = HostArray::poisoned(type, tile);
    HostArray stored = HostArray::random(type, tile, 2);
    HostArray destination = HostArray::random(type, shape, 3);
    HostArray written = destination;
    int64_t next = 0;
    const HostArray read = tabulate(type, tile, [&](const Shape &at) {
      const double value = stored.get(next++);
      const std::optional<Shape> inTensor = place(at);
      int64_t index = 0;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (!inTensor || (*inTensor)[axis] < 0 || (*inTensor)[axis] >= shape[axis])
          return 0.0;
        index = index * shape[axis] + (*inTensor)[axis];
      }
      written.set(index, value);
      return source.get(index);
    });
    run(function, {&source, &loaded, &stored, &destination, x, y});
    EXPECT_TRUE(matches(loaded, read)) << "loading";
    EXPECT_TRUE(matches(destination, written)) << "storing";
  }
};
FLYC_ON_EVERY_TARGET(Tiles);

TEST_P(Tiles, VectorsHaveTails) {
  for (const DType type : {i4, u8, bf16, f32, f64}) {
    const int unit = type == i4 ? 2 : 1;
    const Function function =
        mover(type, {{.multipleOf = unit}}, {1024},
              [](const View &v, const Value &x, const Value &) { return v.tile({1024}, {x}); },
              {.vector = 8});
    for (const int n : {0, 1, 3, 511, 1024, 1029})
      for (const int x : {-1, 0, 1, 1 << 22})
        checkMover(function, type, {n * unit}, {1024}, x, 0,
                   [&](const Shape &at) { return Shape{int64_t{1024} * x + at[0]}; });
  }
}

TEST_P(Tiles, MatricesHaveTailsOnBothAxes) {
  for (const auto [type, multiple] :
       {std::pair{f4e2m1, 2}, {i8, 1}, {f16, 1}, {f16, 8}, {f32, 1}, {f32, 48}, {i64, 1}}) {
    const Function function = mover(
        type, {{}, {.multipleOf = multiple}}, {16, 48},
        [](const View &v, const Value &x, const Value &y) { return v.tile({16, 48}, {x, y}); },
        {.vector = multiple == 1 ? 4 : 8});
    for (const auto [rows, columns] : {std::pair{0, 5}, {5, 0}, {1, 1}, {16, 48}, {19, 53}})
      for (const auto [x, y] : {std::pair{0, 0}, {1, 0}, {0, 1}, {1, 1}, {-1, 0}, {1, -1}, {0, 60}})
        checkMover(function, type, {rows, columns * multiple}, {16, 48}, x, y,
                   [&](const Shape &at) { return Shape{16 * x + at[0], 48 * y + at[1]}; });
  }
}

TEST_P(Tiles, WindowsMayStartAnywhere) {
  for (const DType type : {u8, bf16, f32}) {
    const Function function = mover(
        type, {{}, {}}, {16, 32},
        [](const View &v, const Value &x, const Value &y) { return v.window({16, 32}, {x, y}); },
        {.vector = 4});
    for (const int x : {INT32_MIN, -16, -3, 0, 7, 21, INT32_MAX})
      for (const int y : {INT32_MIN, -33, -4, -1, 0, 2, 13, INT32_MAX})
        checkMover(function, type, {21, 36}, {16, 32}, x, y,
                   [&](const Shape &at) { return Shape{x + at[0], y + at[1]}; });
  }
}

TEST_P(Tiles, WindowsOfVectorsMayStartAnywhere) {
  for (const DType type : {u8, f32}) {
    const Function function =
        mover(type, {{}}, {512},
              [](const View &v, const Value &x, const Value &) { return v.window({512}, {x}); },
              {.vector = 4});
    for (const int x : {-512, -7, -4, 0, 1, 90, 600})
      checkMover(function, type, {601}, {512}, x, 0,
                 [&](const Shape &at) { return Shape{x + at[0]}; });
  }
}

TEST_P(Tiles, APartEndsWhereEachOfItsParentsDoes) {
  auto cut = [](const View &v, const Value &x, const Value &y) {
    return v.range(0, x, y).window({30, 20}, {-2, 3}).window({16, 32}, {1, -4});
  };
  const Function function = mover(f32, {{}, {}}, {16, 32}, cut, {.vector = 4});
  for (const int x : {-5, 0, 3, 18})
    for (const int y : {-1, 0, 1, 6, 40})
      checkMover(function, f32, {21, 37}, {16, 32}, x, y,
                 [&](const Shape &at) -> std::optional<Shape> {
                   const int64_t row = at[0] - 1;
                   const int64_t column = at[1] - 4;
                   if (row < 0 || row >= y || column < 0 || column >= 20)
                     return {};
                   return Shape{x + row, column + 3};
                 });
}

TEST_P(Tiles, SlicesOfEachAxis) {
  for (const int axis : {0, 1, 2}) {
    auto cut = [&](const View &v, const Value &x, const Value &y) {
      return v.slice(axis, x).tile({8, 16}, {y, 0});
    };
    const Function function = mover(f16, {{}, {}, {}}, {8, 16}, cut, {.vector = 2});
    for (const int x : {-1, 0, 8, 13})
      for (const int y : {0, 1})
        checkMover(function, f16, {9, 11, 13}, {8, 16}, x, y, [&](const Shape &at) {
          Shape place{8 * y + at[0], at[1]};
          place.insert(place.begin() + axis, x);
          return place;
        });
  }
}

TEST_P(Tiles, PermutedAxesHaveTails) {
  for (const Shape &order : {Shape{0, 1, 2}, Shape{2, 0, 1}, Shape{1, 2, 0}}) {
    auto cut = [&](const View &v, const Value &x, const Value &y) {
      return v.permuted(order).tile({8, 4, 16}, {x, y, 0});
    };
    const Function function =
        mover(f32, {{}, {}, {}}, {8, 4, 16}, cut, {.vector = 4, .order = {0, 2, 1}});
    for (const auto [x, y] : {std::pair{0, 0}, {1, 2}, {0, 3}, {2, 0}})
      checkMover(function, f32, {9, 11, 13}, {8, 4, 16}, x, y, [&](const Shape &at) {
        Shape place(3);
        place[order[0]] = 8 * x + at[0];
        place[order[1]] = 4 * y + at[1];
        place[order[2]] = at[2];
        return place;
      });
  }
}

TEST_P(Tiles, BlocksFollowTheirLayout) {
  for (const Shape &tile : {Shape{32, 16}, Shape{4, 32}, Shape{16, 4}}) {
    auto cut = [&](const View &v, const Value &x, const Value &y) {
      return v.inBlocks(Layout({16, 8}, {8, 1})).tile(tile, {x, y});
    };
    const Function function =
        mover(bf16, {{.multipleOf = 16}, {.multipleOf = 8}}, tile, cut, {.vector = 8});
    for (const auto [x, y] : {std::pair{0, 0}, {1, 1}, {2, 2}, {-1, 0}, {1, -1}, {11, 0}, {1, 9}})
      checkMover(
          function, bf16, {48, 40}, tile, x, y, [&](const Shape &at) -> std::optional<Shape> {
            const int64_t row = tile[0] * x + at[0];
            const int64_t column = tile[1] * y + at[1];
            if (row < 0 || row >= 48 || column < 0 || column >= 40)
              return {};
            const int64_t index = (row / 16 * 5 + column / 8) * 128 + row % 16 * 8 + column % 8;
            return Shape{index / 40, index % 40};
          });
  }
}

TEST_P(Tiles, ReshapedViewsShareTheBytes) {
  auto cut = [](const View &v, const Value &x, const Value &y) {
    return v.reshaped({v.extent(1), v.extent(0)}).tile({8, 16}, {x, y});
  };
  const Function function = mover(f32, {{}, {}}, {8, 16}, cut, {.vector = 4});
  for (const int x : {0, 1})
    checkMover(
        function, f32, {21, 10}, {8, 16}, x, x, [&](const Shape &at) -> std::optional<Shape> {
          const int64_t index = (8 * x + at[0]) * 21 + 16 * x + at[1];
          return 16 * x + at[1] < 21 ? std::optional(Shape{index / 10, index % 10}) : std::nullopt;
        });

  HostArray words = HostArray::random(u32, {64}, 1, 0, UINT32_MAX);
  HostArray bytes = HostArray::poisoned(u8, {256});
  const Function retype = build([](Kernel &k) {
    const View in = k.in("words", u32, {k.dim("n")});
    k.grid({1});
    store(k.out("bytes", u8, {256}), load(in.reshaped({256}, u8), k.blocked({256})));
  });
  run(retype, {&words, &bytes});
  EXPECT_TRUE(matches(bytes, words.reinterpreted(u8)));
  HostArray tooShort(u32, {63});
  EXPECT_THROWS(ArgumentError, run(retype, {&tooShort, &bytes}), "must hold all of its reshaped");
}

TEST_P(Tiles, ViewsThatDifferByLaneStillWork) {
  auto cut = [](const View &v, const Value &x, const Value &y) {
    return v.window({16, 32}, {x + laneId() / 64 * y, select(laneId() == x - 1000, 0, y)});
  };
  const Function function = mover(f16, {{}, {}}, {16, 32}, cut, {.vector = 4});
  for (const auto [x, y] : {std::pair{0, 0}, {-3, 9}, {9, -2}})
    checkMover(function, f16, {21, 36}, {16, 32}, x, y,
               [&](const Shape &at) { return Shape{x + at[0], y + at[1]}; });
}

TEST_P(Tiles, StridedTensorsLeaveTheirGapsAlone) {
  const Function copy = build([](Kernel &k) {
    const Operands shape{k.dim("rows"), k.dim("columns")};
    const TensorOptions loose{.alignment = 2, .strideMultiple = 1};
    const View from = k.in("from", f16, shape, loose);
    const View to = k.out("to", f16, shape, loose);
    k.grid({ceilDiv(shape[0], 16), ceilDiv(shape[1], 32)}, {.waves = 1});
    auto mine = [](const View &v) { return v.tile({16, 32}, {blockId(0), blockId(1)}); };
    store(mine(to), load(mine(from), k.blocked({16, 32}, {.vector = 8}), {.streaming = true}),
          {.streaming = true});
  });
  const HostArray from = HostArray::random(f16, {19, 51}, 1);
  const HostArray before = HostArray::random(f16, {19, 47}, 2);
  const Array source = gpu().upload(from);
  const Array destination = gpu().upload(before);
  copy(gpu().stream(), {source.ref().slice(1, 3, 43), destination.ref().slice(1, 1, 41)});
  EXPECT_TRUE(matches(destination.download(), tabulate(f16, {19, 47}, [&](const Shape &at) {
                        return at[1] >= 1 && at[1] < 41 ? from.at({at[0], at[1] + 2})
                                                        : elementOrZero(before, at);
                      })));
}

TEST_P(Tiles, APointerTableNeedsNoWaterfall) {
  const Function gather = build([](Kernel &k) {
    const View table = k.in("table", u64, {3});
    const View lengths = k.in("lengths", i32, {3});
    k.grid({3});
    const View row = viewAt(load(table, {blockId(0)}), f32, {load(lengths, {blockId(0)})},
                            {.alignment = 16, .readOnly = true});
    store(k.out("out", f32, {3, 1024})[blockId(0)],
          load(row.tile({1024}, {0}), k.blocked({1024}, {.vector = 4})));
  });
  std::vector<HostArray> rows;
  std::vector<Array> uploaded;
  HostArray table(u64, {3});
  HostArray lengths = HostArray::from(std::vector{1024, 1, 333});
  for (int row = 0; row < 3; ++row) {
    rows.push_back(HostArray::random(f32, {static_cast<int64_t>(lengths.get(row))}, row));
    uploaded.push_back(gpu().upload(rows.back()));
    table.setBits(row, reinterpret_cast<uint64_t>(uploaded.back().data()));
  }
  HostArray out = HostArray::poisoned(f32, {3, 1024});
  run(gather, {&table, &lengths, &out});
  EXPECT_TRUE(matches(out, tabulate(f32, {3, 1024}, [&](const Shape &at) {
                        return elementOrZero(rows[at[0]], {at[1]});
                      })));
  EXPECT_FALSE(uses(gather, "s_cbranch_execnz"));
}

TEST_P(Tiles, RawViewsTakeAnyStrides) {
  HostArray in = HostArray::random(f32, {400}, 1);
  const Function function = build([](Kernel &k) {
    const View all = k.in("in", f32, {400});
    const Operands strides{k.scalar("rowStride", i32), k.scalar("columnStride", i64)};
    k.grid({1}, {.waves = 1});
    const View view = viewAt(all.window({1}, {200}).address(), f32, {7, 13}, {.strides = strides});
    store(k.out("out", f32, {8, 16}), load(view.tile({8, 16}, {0, 0}), k.blocked({8, 16})));
  });
  for (const auto [row, column] : {std::pair{13, 1}, {1, 7}, {-20, -1}, {0, 3}}) {
    HostArray out = HostArray::poisoned(f32, {8, 16});
    run(function, {&in, row, column, &out});
    EXPECT_TRUE(matches(out, tabulate(f32, {8, 16}, [&](const Shape &at) {
                          return at[0] < 7 && at[1] < 13
                                     ? in.get(200 + at[0] * row + at[1] * column)
                                     : 0;
                        })));
  }
}

// Only the far corner is touched, so the emulator never has to back the rest.
TEST_P(Tiles, OffsetsPast4GiBStayRight) {
  constexpr int rows = 70003;
  constexpr int columns = 16390;
  const Function function = build([](Kernel &k) {
    const View big = k.out("big", i32, {k.dim("rows"), k.dim("columns")});
    const View in = k.in("in", i32, {16, 16});
    const View out = k.out("out", i32, {2, 16, 16});
    const Value top = big.extent(0) - 11;
    const Value left = big.extent(1) - 9;
    k.grid({1});
    const Dist dist = k.blocked({16, 16});
    store(big.window({16, 16}, {top, left}), load(in, dist));
    k.grid({1});
    store(out[0], load(big.window({16, 16}, {top, left}), dist));
    store(out[1], load(big, {top + iota(dist, 0), left + iota(dist, 1)}));
  });
  const HostArray in = HostArray::random(i32, {16, 16}, 1);
  const Array big = gpu().allocate(i32, {rows, columns});
  const Array out = gpu().upload(HostArray::poisoned(i32, {2, 16, 16}));
  const Array source = gpu().upload(in);
  function(gpu().stream(), {big, source, out});
  EXPECT_TRUE(matches(out.download(), tabulate(i32, {2, 16, 16}, [&](const Shape &at) {
                        return at[1] < 11 && at[2] < 9 ? in.at({at[1], at[2]}) : 0;
                      })));

  // The host works out where the last element is, so a wrap on both sides cannot pass.
  const Function first = build([](Kernel &k) {
    const View one = k.in("one", i32, {1}, {.alignment = 4});
    k.grid({1}, {.waves = 1});
    store(k.out("copy", i32, {1}), {laneId()}, load(one, {laneId()}));
  });
  const Array copy = gpu().allocate(i32, {1});
  int32_t *last = static_cast<int32_t *>(big.data()) + (int64_t{rows} * columns - 1);
  first(gpu().stream(), {TensorRef(gpu(), last, i32, {1}), copy});
  EXPECT_EQ(copy.download().get(0), in.at({10, 8}));
}

TEST_P(Tiles, AWindowThatStartsBeforeItsRowsKeepsTheLastOne) {
  HostArray in = HostArray::random(f32, {13, 32}, 1);
  HostArray out = HostArray::poisoned(f32, {16, 64});
  auto source = [](Kernel &k) {
    const View from = k.in("in", f32, {k.dim("rows"), k.dim("columns")});
    const View to = k.out("out", f32, {16, 64});
    k.grid({1});
    store(to, load(from.window({16, 64}, {0, -1}), k.blocked({16, 64})));
  };
  run(source, {&in, &out});
  auto shifted = [&](const Shape &at) { return elementOrZero(in, {at[0], at[1] - 1}); };
  EXPECT_TRUE(matches(out, tabulate(f32, {16, 64}, shifted)));
}

TEST_P(Tiles, OneTileSpansUpTo2GiBAndNoMore) {
  const Function function = build([](Kernel &k) {
    const View big = k.out("big", i32, {16, k.dim("columns")});
    const View out = k.out("out", i32, {16});
    const Value left = big.extent(1) - 9;
    k.grid({1});
    store(big.window({16, 16}, {0, left}), iota(k.blocked({16, 16}), 0));
    k.grid({1}, {.waves = 1});
    store(out, {laneId()}, load(big, {laneId(), left + 8}));
  });
  constexpr int64_t tooMany = 1 << 25;
  const Array big = gpu().allocate(i32, {16, tooMany});
  const Array out = gpu().upload(HostArray::poisoned(i32, {16}));
  EXPECT_THROWS(ArgumentError, function(gpu().stream(), {big, out}),
                "one tile of big must span less than 2 GiB");
  function(gpu().stream(), {TensorRef(gpu(), big.data(), i32, {16, tooMany - 4096}), out});
  EXPECT_TRUE(matches(out.download(), tabulate(i32, {16}, [](const Shape &at) { return at[0]; })));
}

} // namespace
} // namespace flyc::test
