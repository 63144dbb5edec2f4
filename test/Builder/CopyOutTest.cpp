// Copies from shared to global memory, and copies that each wave makes alone.
#include "Builder/Harness.h"
#include "ExpectThrows.h"

namespace flyc::test {
namespace {

using CopiesOut = OnTarget;
FLYC_ON_EVERY_TARGET(CopiesOut);

constexpr const char *tensorStore = "tensor_store_from_lds";

/// Copies a matrix through shared memory, in tiles of 16x32.
void relay(Kernel &k, int64_t padding, CopyPath path) {
  const Value rows = k.dim("rows"), columns = k.dim("columns", {.multipleOf = 2});
  const View in = k.in("in", bf16, {rows, columns});
  const View out = k.out("out", bf16, {rows, columns}, {.strideMultiple = 2});
  k.grid({3, 3}, {.waves = 2});
  auto mine = [](const View &view) { return view.tile({16, 32}, {blockId(0), blockId(1)}); };
  const View local = k.shared("local", bf16, Layout({16, 32}, {32 + padding, 1}));
  store(local, load(mine(in), k.blocked({16, 32}, {.order = {0, 1}})));
  barrier();
  copyAsync(mine(out), local, {path});
  wait({local});
}

TEST_P(CopiesOut, DropWhatLiesPastTheTensor) {
  for (const auto [padding, path] :
       {std::pair{0, CopyPath::Automatic}, {8, CopyPath::Automatic}, {0, CopyPath::Registers}}) {
    const Function function = build([&](Kernel &k) { relay(k, padding, path); });
    EXPECT_EQ(uses(function, tensorStore),
              target().hasTensorDma && padding == 0 && path == CopyPath::Automatic);

    const HostArray in = HostArray::random(bf16, {21, 38}, 1);
    const HostArray before = HostArray::random(bf16, {48, 96}, 2);
    const Array source = gpu().upload(in), frame = gpu().upload(before);
    function(gpu().stream(), {source, frame.ref().slice(0, 0, 21).slice(1, 0, 38)});
    EXPECT_TRUE(matches(frame.download(), tabulate(bf16, before.shape(), [&](const Shape &at) {
                          return (at[0] < 21 && at[1] < 38 ? in : before).at({at[0], at[1]});
                        })));
  }
}

TEST_P(CopiesOut, SayWhyTheyCannotUseDma) {
  EXPECT_THROWS(Error, build([](Kernel &k) { relay(k, 8, CopyPath::Dma); }),
                target().hasTensorDma ? "cannot read rows of 64 bytes with 16 bytes between"
                : target().isAmd()    ? "has no such instruction"
                                      : "cp.async only copies into shared memory");
}

// Each wave takes rows in turn, changes one element, and sends them where a table says. The waves
// make different numbers of trips, and never meet at a barrier.
TEST_P(CopiesOut, WavesMoveRowsOfTheirOwn) {
  constexpr int rows = 7, length = 512, waves = 3;
  for (const CopyPath path : {CopyPath::Automatic, CopyPath::Registers}) {
    const Function function = build([&](Kernel &k) {
      const View in = k.in("in", i32, {rows, length}), places = k.in("places", i32, {rows});
      const View out = k.out("out", i32, {rows, length});
      k.grid({1}, {.waves = waves});
      const View tiles = k.shared("tiles", i32, Layout::rowMajor({waves, length}));
      const View mine = tiles[waveId()];
      for (const Value row : loop(waveId(), rows, waves)) {
        copyAsync(mine, in[row], {.path = path, .perWave = true});
        wait({tiles});
        when(laneId() == 0, [&] { store(mine, {5}, row); });
        copyAsync(out[load(places, {row})], mine, {.path = path, .perWave = true});
        wait({tiles});
      }
    });
    const bool isDma = path == CopyPath::Automatic;
    EXPECT_EQ(uses(function, tensorStore), isDma && target().hasTensorDma);
    EXPECT_EQ(usesLaneDma(function), isDma && target().dmaBytes == 16);

    // Rows 1 and 4 go outside the tensor, so rows 0 and 6 of the result stay as they were.
    HostArray places = HostArray::fromValues(i32, {rows}, {3, -1, 5, 1, rows, 4, 2});
    HostArray in = HostArray::random(i32, {rows, length}, 1);
    HostArray out = HostArray::random(i32, {rows, length}, 2);
    HostArray expected = out;
    for (const int row : {0, 2, 3, 5, 6})
      for (int column = 0; column < length; ++column)
        expected.set(static_cast<int64_t>(places.get(row)) * length + column,
                     column == 5 ? row : in.at({row, column}));
    run(function, {&in, &places, &out});
    EXPECT_TRUE(matches(out, expected));
  }
}

TEST_P(CopiesOut, AWaitLeavesLaterCopiesInFlight) {
  const Function function = build([](Kernel &k) {
    const View in = k.in("in", f32, {2, 8, 32}), out = k.out("out", f32, {2, 8, 32});
    k.grid({1}, {.waves = 1});
    const std::vector<View> stages = k.stages("stage", 2, f32, Layout::rowMajor({8, 32}));
    for (const int s : {0, 1})
      copyAsync(stages[s], in[s]);
    for (const int s : {0, 1}) {
      wait({stages[s]});
      copyAsync(out[1 - s], stages[s]);
    }
    wait(stages);
  });
  EXPECT_EQ(uses(function, "s_wait_tensorcnt 0x1"), target().hasTensorDma);
  HostArray in = HostArray::random(f32, {2, 8, 32}, 1), out = HostArray::poisoned(f32, {2, 8, 32});
  run(function, {&in, &out});
  EXPECT_TRUE(matches(out, tabulate(f32, out.shape(), [&](const Shape &at) {
                        return in.at({1 - at[0], at[1], at[2]});
                      })));
}

} // namespace
} // namespace flyc::test
