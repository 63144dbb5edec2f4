// Layouts, and arenas whose ranks are emulated devices of one process.
#include "ExpectThrows.h"
#include "TestKernels.h"

#include <thread>

namespace flyc::test {
namespace {

std::vector<Device> emulatedDevices(int count, std::string_view arch = "gfx950") {
  std::vector<Device> devices;
  devices.reserve(count);
  for (int index = 0; index < count; ++index)
    devices.push_back(Device::emulate(arch, index));
  return devices;
}

/// Each rank queues all its calls before the next rank queues any.
void expectExchanges(const std::vector<Arena> &arenas, int calls) {
  std::vector<Array> outputs;
  for (const Arena &arena : arenas)
    for (int call = 1; call <= calls; ++call)
      outputs.push_back(startExchange(arena, call));
  for (const Arena &arena : arenas)
    arena.synchronize(arena.device().stream());
  for (int i = 0; i < std::ssize(outputs); ++i)
    EXPECT_EQ(outputs[i].download<int32_t>(), exchanged(std::ssize(arenas), i % calls + 1));
}

TEST(ArenaLayout, AlignsRegionsOrTakesTheirOffsets) {
  ArenaLayout layout;
  layout.add("a", u8, {257}).add("none", i32, {0}).add("b", f4e2m1, {3, 10});
  EXPECT_EQ(layout.offset("a"), 0);
  EXPECT_EQ(layout.offset("b"), 512);
  EXPECT_EQ(layout.bytes(), 527);
  layout.addAt(272, "between", i64, {30}).add("last", i32, {});
  EXPECT_EQ(layout.offset("between"), 272);
  EXPECT_EQ(layout.bytes(), 772);
}

TEST(ArenaLayout, RefusesWhatCannotBe) {
  ArenaLayout layout = exchangeLayout();
  EXPECT_THROWS(Error, layout.add("flags", i32, {1}), "already has a region 'flags'");
  EXPECT_THROWS(Error, layout.addAt(48, "x", u8, {1}), "overlaps 'inboxes' (64 bytes at 0)");
  EXPECT_THROWS(Error, layout.addAt(1028, "x", u8, {1}), "cannot start at 1028");
  EXPECT_THROWS(Error, layout.addAt(-16, "x", u8, {1}), "cannot start at -16");
  EXPECT_THROWS(Error, layout.add("x", u8, {-1}), "negative or too large");
  EXPECT_THROWS(Error, layout.add("x", u8, {1LL << 40, 1LL << 40}), "negative or too large");
  EXPECT_THROWS(Error, layout.offset("flag"), "'flags'");
  EXPECT_EQ(layout.regions().size(), 2U);
}

class Arenas : public testing::TestWithParam<const char *> {};
INSTANTIATE_TEST_SUITE_P(Targets, Arenas, testing::Values("gfx942", "gfx950", "gfx1201", "gfx1250"),
                         [](const auto &info) { return info.param; });

TEST_P(Arenas, RanksExchangeUnderManySchedules) {
  for (int ranks : {1, 2, 8}) {
    const std::vector<Device> devices = emulatedDevices(ranks, GetParam());
    for (int seed : {1, 2, 3, 4, 5, 0}) {
      for (const Device &device : devices)
        device.setEmulatorOption("seed", seed);
      expectExchanges(Arena::create(devices, exchangeLayout(), {.cached = seed % 2 == 0}), 4);
    }
  }
}

TEST(Arena, ARegionStartsAsZerosAndKeepsItsArenaAlive) {
  const Array flags = Arena::create(emulatedDevices(2), exchangeLayout())[1].region("flags");
  EXPECT_EQ(flags.device(), Device::emulate("gfx950", 1));
  EXPECT_EQ(flags.download<int32_t>(), std::vector<int32_t>(8));
}

TEST(Arena, AMissingRankIsADeadlockAtOnce) {
  const std::vector<Arena> arenas = Arena::create(emulatedDevices(3), exchangeLayout());
  const Array first = startExchange(arenas[0], 1), last = startExchange(arenas[2], 1);
  EXPECT_THROWS(Error, arenas[0].synchronize(arenas[0].device().stream()), "[deadlock]");
  EXPECT_THROWS(Error, arenas[2].synchronize(arenas[2].device().stream()), "on device 2");
}

// Each call frees memory, at a time when another rank's kernel may be waiting for the next.
TEST(Arena, EachRankMayHaveAThread) {
  std::vector<std::jthread> threads;
  for (const Arena &arena : Arena::create(emulatedDevices(4), exchangeLayout()))
    threads.emplace_back([arena] {
      for (int call = 1; call <= 20; ++call)
        ASSERT_EQ(startExchange(arena, call).download<int32_t>(), exchanged(4, call));
    });
}

TEST(Arena, AdoptsMemoryAndOffsetsFromElsewhere) {
  const std::vector<Device> devices = emulatedDevices(2);
  const std::vector<Arena> owners = Arena::create(
      devices, ArenaLayout().add("other", u8, {1000}).add("lent", u8, {288}), {.cached = true});
  const std::array bases = {owners[0].address(0, "lent"), owners[0].address(1, "lent")};
  ArenaLayout layout;
  layout.addAt(256, "flags", i32, {8}).addAt(0, "inboxes", i32, {2, 8});
  const std::vector<Arena> arenas = {Arena::adopt(devices[0], 0, bases, layout),
                                     Arena::adopt(devices[1], 1, bases, layout)};
  expectExchanges(arenas, 3);
  EXPECT_EQ(arenas[1].region("flags").download<int32_t>(), (std::vector{3, 3, 0, 0, 0, 0, 0, 0}));
  EXPECT_EQ(owners[1].region("other").download<uint8_t>(), std::vector<uint8_t>(1000));
}

TEST(Arena, ReadsAWindowRecord) {
  const Device gpu = Device::emulate("gfx950");
  auto windowOf = [&](uint64_t base, uint64_t stride, uint64_t rank) {
    return gpu.upload(std::vector{base, rank << 32 | stride});
  };
  auto adopt = [&](const Array &window) {
    return Arena::adoptWindow(gpu, window.data(), 3, exchangeLayout());
  };
  const Array window = windowOf(0x10'0000'1000, 2, 1);
  const Arena arena = adopt(window);
  EXPECT_EQ(arena.rank(), 1);
  EXPECT_EQ(arena.window(), window.data());
  EXPECT_EQ(arena.peers().download<uint64_t>(),
            (std::vector<uint64_t>{0x10'0000'1000, 0x12'0000'1000, 0x14'0000'1000}));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(arena.address(2, "flags")), 0x14'0000'1100U);
  EXPECT_THROWS(Error, adopt(windowOf(0x1000, 0, 1)), "stride 0 and rank 1: the ranks' parts");
  EXPECT_THROWS(Error, adopt(windowOf(0x1000, 1, 3)), "there is no rank 3");
  EXPECT_THROWS(Error, Arena::adoptWindow(gpu, nullptr, 3, exchangeLayout()), "is null");
}

TEST(Arena, RefusesBadArguments) {
  const std::vector<Device> devices = emulatedDevices(2);
  const ArenaLayout layout = exchangeLayout();
  EXPECT_THROWS(Error, Arena::create({}, layout), "1 to 1024 ranks, not 0");
  EXPECT_THROWS(Error, Arena::create(std::vector(2, devices[0]), layout), "is given twice");
  EXPECT_THROWS(Error, Arena::create(devices, {}), "layout is empty");
  EXPECT_THROWS(Error, Arena::adopt(devices[0], 0, std::array<void *, 1>(), layout), "is null");

  const Arena arena = Arena::create(devices, layout)[0];
  const Stream &stream = devices[0].stream();
  EXPECT_THROWS(Error, arena.address(2, "flags"), "there is no rank 2");
  EXPECT_THROWS(Error, arena.synchronize(devices[1].stream()), "the stream belongs to");
  EXPECT_THROWS(Error, arena.synchronize(stream, std::chrono::seconds(0)), "must be positive");
  Graph::capture(stream, [&] {
    EXPECT_THROWS(Error, Arena::create(devices, layout), "while a graph is being captured");
    EXPECT_THROWS(Error, arena.synchronize(stream), "while a graph is being captured");
  });
}

TEST(Arena, RefusesABrokenAllGather) {
  auto joinThrough = [](const AllGather &allGather) {
    Arena::join(Device::emulate("gfx950"), 0, 2, exchangeLayout(), allGather);
  };
  auto repeating = [](int count) {
    return [count](std::span<const std::byte> mine) {
      std::vector<std::byte> all;
      for (int i = 0; i < count; ++i)
        all.insert(all.end(), mine.begin(), mine.end());
      return all;
    };
  };
  EXPECT_THROWS(Error, joinThrough(nullptr), "needs an all-gather");
  EXPECT_THROWS(Error, joinThrough(repeating(3)), "but 2 ranks send");
  EXPECT_THROWS(Error, joinThrough(repeating(2)), "has rank 0 in place 1");
  EXPECT_THROWS(Error,
                joinThrough([](auto mine) { return std::vector<std::byte>(2 * mine.size()); }),
                "not from this version");
}

} // namespace
} // namespace flyc::test
