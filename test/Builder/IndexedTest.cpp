// Accesses at each thread's own indices: plain, buffer, scalar and atomic.
#include "Builder/Harness.h"
#include "ExpectThrows.h"

#include <numeric>

namespace flyc::test {
namespace {

using Indexed = OnTarget;
FLYC_ON_EVERY_TARGET(Indexed);

// Each length has a plane of its own. Thread t takes row t - 1, from a column that may lie outside.
TEST_P(Indexed, VectorsOfEveryWidthStopAtTheEdges) {
  constexpr int threads = 64;
  constexpr int rows = threads - 2;
  constexpr int columns = 22;
  constexpr int longest = 16;
  const std::vector<std::pair<DType, std::vector<int>>> kinds{
      {i4, {2, 8}}, {u8, {1, 2, 3, 16}}, {f16, {1, 6}}, {f32, {1, 2, 3, 4, 7}}, {i64, {1, 3}}};
  for (const auto &[type, lengths] : kinds) {
    for (const bool isBuffer : {false, true}) {
      if (isBuffer && !target().isAmd())
        continue;
      const int64_t planes = std::ssize(lengths);
      const int step = type == i4 ? 2 : 1;
      HostArray from = HostArray::random(type, {planes, rows, columns}, 1);
      HostArray loaded = HostArray::random(type, {planes, threads, longest}, 2);
      HostArray to = HostArray::random(type, from.shape(), 3);
      const HostArray stored = loaded;
      const HostArray before = to;
      auto source = [&](Kernel &k) {
        const Operands shape{planes, k.dim("rows"), k.dim("columns", {.multipleOf = step})};
        const View in = k.in("from", type, shape);
        const View dense = k.inOut("loaded", type, {planes, threads, longest});
        const View out = k.inOut("to", type, shape);
        k.grid({1}, {.waves = threads / lanes()});
        for (int plane = 0; plane < planes; ++plane) {
          const Operands place{plane, threadId() - 1, (threadId() % 31 - 6) * step};
          const int length = lengths[plane];
          const Value old = load(dense, {plane, threadId(), 0}, length);
          store(dense, {plane, threadId(), 0},
                isBuffer ? amd::bufferLoad(in, place, length) : load(in, place, length));
          isBuffer ? amd::bufferStore(out, place, old) : store(out, place, old);
        }
      };
      run(source, {&from, &loaded, &to});
      auto firstColumn = [&](int64_t thread) { return (thread % 31 - 6) * step; };
      EXPECT_TRUE(matches(loaded, tabulate(type, loaded.shape(),
                                           [&](const Shape &at) {
                                             if (at[2] >= lengths[at[0]])
                                               return elementOrZero(stored, at);
                                             return elementOrZero(
                                                 from,
                                                 {at[0], at[1] - 1, firstColumn(at[1]) + at[2]});
                                           })))
          << "buffer: " << isBuffer;
      EXPECT_TRUE(matches(to, tabulate(type, to.shape(),
                                       [&](const Shape &at) {
                                         const int64_t element = at[2] - firstColumn(at[1] + 1);
                                         return element >= 0 && element < lengths[at[0]]
                                                    ? stored.at({at[0], at[1] + 1, element})
                                                    : elementOrZero(before, at);
                                       })))
          << "buffer: " << isBuffer;
    }
  }
}

TEST_P(Indexed, BufferAccessesUseTheWidestInstruction) {
  FLYC_SKIP_UNLESS_AMD();
  const Function function = build([](Kernel &k) {
    const View in = k.in("in", u8, {6, 64, 48});
    const View out = k.out("out", u8, {6, 64, 48});
    k.grid({1}, {.waves = 1});
    int plane = 0;
    for (const int bytes : {1, 2, 4, 8, 12, 16}) {
      amd::bufferStore(out, {plane, laneId(), 0}, amd::bufferLoad(in, {plane, laneId(), 0}, bytes));
      ++plane;
    }
  });
  const bool isGfx9 = target().family == Target::Family::Gfx9;
  for (const std::string width :
       isGfx9 ? std::array{"byte", "short", "dword ", "dwordx2", "dwordx3", "dwordx4"}
              : std::array{"b8", "b16", "b32", "b64", "b96", "b128"})
    EXPECT_TRUE(uses(function, "buffer_store_" + width)) << width;
}

TEST_P(Indexed, TilesOfIndicesGatherAndScatter) {
  HostArray table = HostArray::random(bf16, {23, 13}, 1);
  HostArray picks = tabulate(i32, {32, 1}, [](const Shape &at) { return at[0] * 7 % 32 - 3; });
  HostArray gathered = HostArray::poisoned(bf16, {32, 16});
  HostArray scattered = HostArray::poisoned(bf16, {23, 13});
  auto source = [](Kernel &k) {
    const Operands shape{k.dim("rows"), k.dim("columns")};
    const View in = k.in("table", bf16, shape);
    const View indices = k.in("picks", i32, {32, 1});
    k.grid({1}, {.waves = 2});
    const Dist dist = k.blocked({32, 16}, {.vector = 2});
    const Operands place{load(indices, dist.reduced(1)), iota(dist, 1)};
    const Value tile = load(in, place);
    store(k.out("gathered", bf16, {32, 16}), tile);
    store(k.out("scattered", bf16, shape), place, tile);
  };
  run(source, {&table, &picks, &gathered, &scattered});
  EXPECT_TRUE(matches(gathered, tabulate(bf16, {32, 16}, [&](const Shape &at) {
                        return elementOrZero(table,
                                             {static_cast<int64_t>(picks.get(at[0])), at[1]});
                      })));
  EXPECT_TRUE(matches(scattered, table));
}

TEST_P(Indexed, ExtremeIndicesTouchNothing) {
  HostArray indices = HostArray::from(
      std::vector{INT32_MIN, INT32_MIN + 2, -1, 1 << 30, 1 << 28, INT32_MAX - 2, INT32_MAX, 8});
  HostArray data = HostArray::random(f32, {8}, 1);
  HostArray out = HostArray::poisoned(f32, {8, 2, 4});
  const HostArray before = data;
  auto source = [](Kernel &k) {
    const View in = k.in("indices", i32, {8});
    const View memory = k.inOut("data", f32, {k.dim("n")});
    const View results = k.out("out", f32, {8, 2, 4});
    k.grid({1}, {.waves = 1});
    when(laneId() < 8, [&] {
      const Value index = load(in, {laneId()});
      const Value shifted = select(index == -1, -4, index);
      store(results, {laneId(), 0, 0}, load(memory, {shifted}, 4));
      store(results, {laneId(), 1, 0},
            target().isAmd() ? amd::bufferLoad(memory, {shifted}, 4) : load(memory, {shifted}, 4));
      store(memory, {index}, 5.0);
      if (target().isAmd())
        amd::bufferStore(memory, {index}, 5.0);
      atomicAdd(memory, {index}, 5.0);
    });
  };
  run(source, {&indices, &data, &out});
  EXPECT_TRUE(matches(out, HostArray(f32, {8, 2, 4})));
  EXPECT_TRUE(matches(data, before));
}

TEST_P(Indexed, UniformReadsOfInputsAreScalarLoads) {
  FLYC_SKIP_UNLESS_AMD();
  for (const int length : {1, 2, 3, 4, 12}) {
    for (const bool isAskedFor : {true, false}) {
      HostArray in = HostArray::random(i32, {5, 12}, 1);
      HostArray out = HostArray::poisoned(i32, {7, length});
      const Function function = build([&](Kernel &k) {
        // A static size gives one descriptor for the view, and a dynamic size one for the access.
        const View table = k.in("in", i32, {isAskedFor ? k.dim("rows") : constant(i32, 5), 12});
        k.grid({7}, {.waves = 1});
        const Operands place{blockId(0) - 1, 12 - length};
        store(k.out("out", i32, {7, length}), {blockId(0), 0},
              isAskedFor ? amd::scalarLoad(table, place, length) : load(table, place, length));
      });
      run(function, {&in, &out});
      EXPECT_TRUE(matches(out, tabulate(i32, {7, length}, [&](const Shape &at) {
                            return elementOrZero(in, {at[0] - 1, 12 - length + at[1]});
                          })));
      EXPECT_TRUE(uses(function, "s_buffer_load"));
    }
  }
}

TEST_P(Indexed, AUniformReadSeesTheKernelsOwnWrite) {
  HostArray data = HostArray::from(std::vector{1, 2, 3});
  auto source = [](Kernel &k) {
    const View memory = k.inOut("data", i32, {3});
    k.grid({1}, {.waves = 1});
    store(memory, {1}, load(memory, {0}) + 10);
    store(memory, {2}, load(memory, {1}) * 2);
  };
  run(source, {&data});
  EXPECT_TRUE(matches(data, HostArray::from(std::vector{1, 11, 22})));
}

using Atomics = OnTarget;
FLYC_ON_EVERY_TARGET(Atomics);

struct Update {
  Value (*onGpu)(const View &, const Operands &, const Operand &, Atomically);
  double (*onHost)(double, double);
};

template <typename Operation>
double bitwise(double a, double b) {
  return static_cast<double>(Operation()(static_cast<int64_t>(a), static_cast<int64_t>(b)));
}

TEST_P(Atomics, EveryThreadsUpdateLands) {
  constexpr int threads = 256;
  constexpr int bins = 64;
  for (const DType type : {i32, u32, i64, u64, f32, f64}) {
    std::vector<Update> updates{{atomicAdd, [](double a, double b) { return a + b; }},
                                {atomicMin, [](double a, double b) { return std::min(a, b); }},
                                {atomicMax, [](double a, double b) { return std::max(a, b); }}};
    if (isInteger(type))
      updates.insert(updates.end(), {{atomicAnd, bitwise<std::bit_and<>>},
                                     {atomicOr, bitwise<std::bit_or<>>},
                                     {atomicXor, bitwise<std::bit_xor<>>}});
    const int64_t count = std::ssize(updates);
    const double low = isUnsignedInteger(type) ? 0 : -1e5;
    HostArray values = HostArray::random(i32, {threads}, 1, low, 1e5).converted(type);
    HostArray global = HostArray::random(i32, {count, bins}, 2, low, 1e5).converted(type);
    // Negative if it were read as signed.
    for (int row = 0; type == u32 && row < count; ++row)
      global.set(row * bins, 0xf0000000);
    HostArray shared = global;
    const HostArray expected = tabulate(type, global.shape(), [&](const Shape &at) {
      double value = elementOrZero(global, at);
      for (int64_t thread = at[1]; thread < threads; thread += bins)
        value = updates[at[0]].onHost(value, values.get(thread));
      return value;
    });
    auto source = [&](Kernel &k) {
      const View in = k.in("values", type, {threads});
      const View direct = k.inOut("global", type, {count, bins});
      const View staged = k.inOut("shared", type, {count, bins});
      k.grid({1}, {.waves = threads / lanes()});
      const View local = k.shared("local", type, Layout({count, bins}, {bins, 1}));
      const Dist dist = k.blocked({count, bins});
      store(local, load(staged, dist));
      barrier();
      const Value mine = load(in, {threadId()});
      for (int row = 0; row < count; ++row) {
        updates[row].onGpu(direct, {row, threadId() % bins}, mine, {});
        updates[row].onGpu(local, {row, threadId() % bins}, mine, {.scope = Scope::Block});
      }
      barrier();
      store(staged, load(local, dist));
    };
    run(source, {&values, &global, &shared});
    EXPECT_TRUE(matches(global, expected));
    EXPECT_TRUE(matches(shared, expected));
  }
}

TEST_P(Atomics, PairsOfHalvesAdd) {
  for (const DType type : {f16, bf16}) {
    HostArray sums(type, {2 * lanes()});
    auto source = [&](Kernel &k) {
      const View out = k.inOut("sums", type, {2 * lanes()});
      k.grid({3}, {.waves = 1});
      atomicAdd(out, {2 * laneId()}, cast(type, concat({laneId(), -blockId(0)})));
    };
    run(source, {&sums});
    EXPECT_TRUE(matches(sums, tabulate(type, sums.shape(), [](const Shape &at) {
                          return at[0] % 2 == 0 ? at[0] / 2 * 3 : -3;
                        })));
  }
}

TEST_P(Atomics, GiveTheOldValue) {
  const int threads = 4 * lanes();
  for (const DType type : {i32, i64}) {
    HostArray cells(type, {3});
    HostArray old = HostArray::poisoned(type, {3, threads});
    auto source = [&](Kernel &k) {
      const View memory = k.inOut("cells", type, {3});
      const View out = k.out("old", type, {3, threads});
      k.grid({2}, {.waves = 2});
      const Value thread = blockId(0) * k.threads() + threadId();
      store(out, {0, thread}, atomicAdd(memory, {0}, 1));
      store(out, {1, thread}, atomicSwap(memory, {1}, cast(type, thread + 1)));
      store(out, {2, thread}, atomicCompareSwap(memory, {2}, 0, cast(type, thread + 1)));
    };
    run(source, {&cells, &old});
    // In whatever order the threads came, each value was in the cell once.
    for (const int row : {0, 1}) {
      std::vector<double> seen{cells.get(row)};
      for (int thread = 0; thread < threads; ++thread)
        seen.push_back(old.at({row, thread}));
      std::ranges::sort(seen);
      for (int value = 0; value <= threads; ++value)
        ASSERT_EQ(seen[value], value) << "row " << row;
    }
    const double winner = cells.get(2);
    EXPECT_GT(winner, 0);
    for (int thread = 0; thread < threads; ++thread)
      ASSERT_EQ(old.at({2, thread}), thread + 1 == winner ? 0 : winner);
  }
}

// Each workgroup waits for the one before it, so the emulator reports any missing ordering.
TEST_P(Atomics, FlagsPassDataBetweenWorkgroups) {
  constexpr int blocks = 5;
  constexpr int n = 256;
  for (const bool usesFences : {false, true}) {
    HostArray rows = HostArray::random(i32, {blocks, n}, 1);
    const HostArray expected = tabulate(i32, rows.shape(), [&](const Shape &at) {
      double sum = 0;
      for (int64_t row = 0; row <= at[0]; ++row)
        sum += rows.at({row, at[1]});
      return sum;
    });
    auto source = [&](Kernel &k) {
      const View data = k.inOut("rows", i32, {blocks, n});
      const View flags = k.workspace("flags", i32, {blocks});
      k.zero(flags);
      k.grid({blocks}, {.waves = usesFences ? 4 : 1});
      const Value block = blockId(0);
      const Atomically acquiring{.order = usesFences ? Order::Relaxed : Order::Acquire};
      const Atomically releasing{.order = usesFences ? Order::Relaxed : Order::Release};
      when(block > 0,
           [&] { spinUntil([&] { return atomicLoad(flags, {block - 1}, acquiring) == 1; }); });
      if (usesFences)
        fence(Order::Acquire, Scope::Device);
      const Dist dist = k.blocked({n});
      store(data[block], load(data[block], dist) + load(data[block - 1], dist));
      if (usesFences) {
        fence(Order::Release, Scope::Device);
        barrier();
        fence(Order::AcquireRelease, Scope::Device);
      }
      when(threadId() == 0, [&] { atomicStore(flags, {block}, 1, releasing); });
    };
    run(source, {&rows});
    EXPECT_TRUE(matches(rows, expected));
  }
}

/// LLVM's 24-bit multiply once left the remainder's upper bits in the address.
TEST_P(Indexed, AWideRemainderMakesAnAddress) {
  constexpr uint64_t mixer = 0x9e3779b97f4a7c15;
  HostArray keys = HostArray::random(u64, {32}, 1);
  HostArray table = HostArray::random(i32, {3}, 2);
  HostArray out = HostArray::poisoned(i32, {32});
  auto source = [&](Kernel &k) {
    const View in = k.in("keys", u64, {32});
    const View entries = k.in("table", i32, {3});
    const View to = k.out("out", i32, {32});
    k.grid({1}, {.waves = 1});
    const Value slot = load(in, {laneId()}) * mixer % 3;
    store(to, {laneId()}, load(viewAt(entries.address() + slot * 4, i32, {1}), {0}));
  };
  run(source, {&keys, &table, &out});
  auto entry = [&](const Shape &at) {
    return table.get(static_cast<int64_t>(keys.bits(at[0]) * mixer % 3));
  };
  EXPECT_TRUE(matches(out, tabulate(i32, {32}, entry)));
}

/// On gfx1250, LLVM once left the product to the access's own scaling, which does not wrap.
TEST_P(Indexed, AnOffsetWrapsAtThirtyTwoBits) {
  auto key = [](const Shape &at) { return (at[0] % 3 + 1) << 30 | (at[0] + 1) % 5; };
  HostArray keys = tabulate(u32, {32}, key);
  HostArray table = HostArray::random(i32, {5}, 2);
  HostArray out = HostArray::poisoned(i32, {2, 32});
  auto source = [&](Kernel &k) {
    const View in = k.in("keys", u32, {32});
    const View entries = k.in("table", i32, {5});
    const View to = k.out("out", i32, {2, 32});
    k.grid({1}, {.waves = 1});
    auto entry = [&](const Operand &which) {
      return load(viewAt(entries.address() + cast(u64, load(in, {which}) * 4), i32, {1}), {0});
    };
    store(to, {0, laneId()}, entry(laneId()));
    store(to, {1, laneId()}, entry(0));
  };
  run(source, {&keys, &table, &out});
  auto entry = [&](const Shape &at) { return table.get(at[0] == 0 ? (at[1] + 1) % 5 : 1); };
  EXPECT_TRUE(matches(out, tabulate(i32, {2, 32}, entry)));
}

} // namespace
} // namespace flyc::test
