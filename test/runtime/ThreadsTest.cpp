// The runtime and the emulator, with each thing that threads may share used from several.
#include "ExpectThrows.h"
#include "OnThreads.h"
#include "TestDevice.h"
#include "TestKernels.h"
#include "flyc/Launcher.h"
#include "flyc/Profile.h"
#include "flyc/Runtime.h"

#include <algorithm>
#include <atomic>
#include <csignal>

namespace flyc::test {
namespace {

using namespace std::chrono_literals;

constexpr int threads = 4;

/// Four rows of 64, for `negatedSumsPlan`.
Array rowsOf(Device gpu, int value) { return gpu.upload(std::vector(4 * 64, value), {4, 64}); }

TEST(Threads, OpenDevicesLoadAndLaunchAtOnce) {
  onThreads(2 * threads, [](int t) {
    const Device gpu = openDevice(std::array{"gfx942", "gfx950", "gfx1201", "gfx1250"}[t % 4]);
    const Function axpy = loadTestKernel(gpu, axpyPlan());
    const Stream stream = Stream::create(gpu);
    const Array ones = gpu.upload(std::vector(100, 1.0F)), out = gpu.allocate(f32, {100});
    for (int i = 0; i < 10; ++i) {
      axpy(stream, {ones, ones, out, t * i});
      EXPECT_EQ(out.download<float>(), std::vector(100, static_cast<float>(t * i + 1)));
    }
  });
}

TEST(Threads, ShareAStreamsWorkspaceWithItsGraphs) {
  constexpr int launches = 100;
  const Device gpu = openDevice("gfx950");
  const Stream stream = Stream::create(gpu);
  const Function sums = loadTestKernel(gpu, negatedSumsPlan());
  const Array sevens = rowsOf(gpu, 7), replayed = gpu.allocate(i32, {4});
  sums.reserve(stream, {sevens, replayed});
  const Graph graph = Graph::capture(stream, [&] { sums(stream, {sevens, replayed}); });

  onThreads(threads, [&](int t) {
    const Array rows = rowsOf(gpu, t), out = gpu.allocate(i32, {4 * launches});
    for (int i = 0; i < launches; ++i) {
      sums(stream, {rows, out.ref().slice(0, 4 * i, 4 * i + 4)});
      graph.replay(stream);
    }
    EXPECT_EQ(out.download<int32_t>(), std::vector(4 * launches, -64 * t));
  });
  EXPECT_EQ(replayed.download<int32_t>(), std::vector(4, -64 * 7));
}

TEST(Threads, CaptureWhileOthersAllocateAndLaunch) {
  const Device gpu = openDevice("gfx950");
  const Function sums = loadTestKernel(gpu, negatedSumsPlan());
  std::vector<Array> rows, outs;
  for (int t = 0; t < threads; ++t) {
    rows.push_back(rowsOf(gpu, t));
    outs.push_back(gpu.allocate(i32, {4}));
  }
  onThreads(threads, [&](int t) {
    for (int i = 0; i < 20; ++i) {
      const Stream stream = Stream::create(gpu);
      sums.reserve(stream, {rows[t], outs[t]});
      Graph::capture(stream, [&] { sums(stream, {rows[t], outs[t]}); }).replay(stream);
      stream.synchronize();
    }
  });
  for (int t = 0; t < threads; ++t)
    EXPECT_EQ(outs[t].download<int32_t>(), std::vector(4, -64 * t));
}

TEST(Threads, LoseNoLineOfAFunctionThatTheyShare) {
  constexpr int launches = 50;
  const Device gpu = openDevice("gfx950");
  const Function report = loadTestKernel(gpu, reportPlan(1));
  const Graph graph = Graph::capture(gpu.stream(), [&] { report(gpu.stream(), {1}); });
  testing::internal::CaptureStdout();
  onThreads(threads, [&](int t) {
    const Stream stream = Stream::create(gpu);
    for (int i = 0; i < launches; ++i) {
      t % 2 == 0 ? report(stream, {1}) : graph.replay(stream);
      stream.synchronize();
    }
  });
  EXPECT_EQ(std::ranges::count(testing::internal::GetCapturedStdout(), '\n'), threads * launches);
}

TEST(Threads, ShareAProfile) {
  const Device gpu = openDevice("gfx950");
  const Function axpy = loadTestKernel(gpu, axpyPlan());
  const Array ones = gpu.upload(std::vector(64, 1.0F));
  const Profile profile(gpu);
  onThreads(threads, [&](int) {
    const Stream stream = Stream::create(gpu);
    const Array out = gpu.allocate(f32, {64});
    for (int i = 1; i <= 10; ++i) {
      axpy(stream, {ones, ones, out, 1});
      EXPECT_GE(profile.rows().at(0).calls, i);
    }
  });
  EXPECT_EQ(profile.rows().at(0).calls, 10 * threads);
}

TEST(Threads, ShareAHeadersLauncherAndKeepTheirOwnErrors) {
  if (!usesRealDevice())
    setenv("FLYC_EMULATE", "gfx950", 1);
  const Device gpu = Device::open();
  const std::span<const std::byte> bytes =
      loadTestKernel(gpu, negatedSumsPlan()).artifact().bytes();
  const FlycCode code = {reinterpret_cast<const unsigned char *>(bytes.data()), bytes.size()};
  static FlycOperation operation;
  operation = {&code, 1, operation.state};

  onThreads(threads, [&](int t) {
    const Array rows = rowsOf(gpu, t), out = gpu.allocate(i32, {4});
    auto launch = [&](int64_t count) {
      const FlycValue values[] = {
          {.pointer = rows.data()}, {.integer = 64}, {.pointer = out.data()}, {.integer = count}};
      return flycLaunch(&operation, 0, gpu.stream().handle(), values, std::size(values));
    };
    EXPECT_EQ(launch(-1 - t), FlycBadArgument);
    EXPECT_EQ(launch(4), FlycSuccess);
    EXPECT_EQ(out.download<int32_t>(), std::vector(4, -64 * t));
    EXPECT_THROWS(Error, throw Error(flycLastError()), "rows is " + std::to_string(-1 - t));
  });
  unsetenv("FLYC_EMULATE");
}

/// Several host threads run the workgroups of each launch.
TEST(Threads, RunWorkgroupsThatAddOrFault) {
  constexpr int rows = 400;
  const Device gpu = Device::emulate("gfx950", 9);
  gpu.setEmulatorOption("threads", threads);
  const Function axpy = loadTestKernel(gpu, axpyPlan());
  const Function sums = loadTestKernel(gpu, negatedSumsPlan());
  const Array ones = gpu.upload(std::vector(64 * rows, 1.0F));
  const Array twos = gpu.upload(std::vector(64 * rows, 2), {rows, 64});
  for (const int sanitize : {0, 1}) {
    gpu.setEmulatorOption("sanitize", sanitize);
    const Array out = gpu.allocate(f32, {64 * rows}), totals = gpu.allocate(i32, {rows});
    axpy(gpu.stream(), {ones, ones, out, 2});
    sums.reserve(gpu.stream(), {twos, totals});
    sums(gpu.stream(), {twos, totals});
    EXPECT_EQ(out.download<float>(), std::vector(64 * rows, 3.0F));
    EXPECT_EQ(totals.download<int32_t>(), std::vector(rows, -128));

    const Array half = gpu.allocate(f32, {32 * rows});
    axpy(gpu.stream(), {ones, ones, TensorRef(gpu, half.data(), f32, {64 * rows}), 2});
    EXPECT_THROWS(Error, gpu.synchronize(), "workgroup (200,0,0)");
  }
}

class InterruptedThreads : public testing::Test {
protected:
  InterruptedThreads() {
    signals = 0;
    stopWaitingOnInterrupt(true);
  }
  ~InterruptedThreads() override {
    stopWaitingOnInterrupt(false);
    EXPECT_EQ(std::signal(SIGINT, previous), count);
  }

  static void count(int) { ++signals; }

  static inline std::atomic<int> signals = 0;
  void (*previous)(int) = std::signal(SIGINT, count);
};

TEST_F(InterruptedThreads, PassEverySignalOnAsTheirCallsComeAndGo) {
  constexpr int rounds = 30;
  const Device gpu = Device::emulate("gfx950");
  std::atomic<bool> isDone = false;
  onThreads(3, [&](int t) {
    while (t > 0 && !isDone.load(std::memory_order_relaxed))
      gpu.computeUnits();
    for (int sent = 0; t == 0 && sent < rounds; std::this_thread::sleep_for(50us)) {
      struct sigaction current{};
      sigaction(SIGINT, nullptr, &current);
      if (current.sa_handler != count) { // Another thread is in a call.
        std::raise(SIGINT);
        isDone = ++sent == rounds;
      }
    }
  });
  EXPECT_EQ(signals, rounds);
}

TEST_F(InterruptedThreads, AllStopWaiting) {
  const std::vector<Device> devices = {Device::emulate("gfx950", 0), Device::emulate("gfx950", 1),
                                       Device::emulate("gfx950", 2)};
  const std::vector<Arena> arenas = Arena::create(devices, exchangeLayout());
  // They wait for the last rank, whose thread only sends signals.
  const std::array outputs = {startExchange(arenas[0], 1), startExchange(arenas[1], 1)};
  std::atomic<int> waiting = 2;
  onThreads(3, [&](int rank) {
    if (rank < 2) {
      EXPECT_THROWS(Error, arenas[rank].synchronize(devices[rank].stream()), "interrupted");
      --waiting;
      return;
    }
    for (; waiting > 0; std::this_thread::sleep_for(5ms))
      std::raise(SIGINT);
  });
}

} // namespace
} // namespace flyc::test
