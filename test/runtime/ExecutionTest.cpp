// The runtime with kernels that really run: Kernels.ll, under plans written by hand.
#include "ExpectThrows.h"
#include "TestDevice.h"
#include "TestKernels.h"
#include "flyc/Profile.h"

#include <algorithm>
#include <cmath>

namespace flyc::test {
namespace {

std::vector<float> axpyOf(float alpha, const HostArray &a, const HostArray &b) {
  std::vector<float> c = b.toVector<float>();
  for (int64_t i = 0; i < a.size(); ++i)
    c[i] = std::fma(alpha, static_cast<float>(a.get(i)), c[i]);
  return c;
}

class Execution : public testing::TestWithParam<const char *> {};

TEST_P(Execution, RunsAtEverySize) {
  FLYC_DEVICE_OR_SKIP(gpu, GetParam());
  const Function axpy = loadTestKernel(gpu, axpyPlan());
  for (int64_t n : {0, 1, 64, 1003}) {
    const HostArray a = HostArray::random(f32, {n}, 1), b = HostArray::random(f32, {n}, 2);
    const Array x = gpu.upload(a), y = gpu.upload(b), z = gpu.upload(HostArray::poisoned(f32, {n}));
    axpy(gpu.stream(), {x, y, z, 2.5F});
    EXPECT_EQ(z.download<float>(), axpyOf(2.5F, a, b)) << n;
  }
}

TEST_P(Execution, AProfileHasARowForEachKernelAndGeometry) {
  FLYC_DEVICE_OR_SKIP(gpu, GetParam());
  const Stream &stream = gpu.stream();
  const Function sums = loadTestKernel(gpu, negatedSumsPlan());
  const Array a = gpu.upload(std::vector(5 * 64, 1), {5, 64}), out = gpu.allocate(i32, {5});
  sums.reserve(stream, {a, out});
  auto launch = [&](int rows) {
    sums(stream, {a.ref().slice(0, 0, rows), out.ref().slice(0, 0, rows)});
  };

  Profile profile(gpu);
  EXPECT_THROWS(Error, Profile{gpu}, "is already being profiled");
  for (const int rows : {5, 0, 2, 5})
    launch(rows);
  EXPECT_EQ(out.download<int32_t>(), std::vector<int32_t>(5, -64));
  Graph::capture(stream, [&] { launch(3); }).replay(stream);
  profile.stop();
  const Profile next(gpu);
  launch(4);

  std::string table;
  for (const Profile::Row &row : profile.rows()) {
    table += row.launch.name + " " + std::to_string(row.launch.blocks) + " x" +
             std::to_string(row.calls) + ", ";
    EXPECT_GT(row.microseconds, 0);
  }
  EXPECT_EQ(table, "memset 0 x3, add_rows 5 x2, negate 5 x2, add_rows 2 x1, negate 2 x1, ");
  EXPECT_EQ(next.rows().size(), 3U);
}

TEST_P(Execution, AGraphRunsNothingUntilReplayedAndResetsItsWorkspace) {
  FLYC_DEVICE_OR_SKIP(gpu, GetParam());
  const Array wide = gpu.allocate(i32, {5, 100}), out = gpu.upload(std::vector<int32_t>(5, 77));
  const TensorRef a = wide.ref().slice(1, 3, 67);
  const Graph graph = [&] { // Neither the stream nor the artifact outlives this.
    const Stream stream = Stream::create(gpu);
    const Function sums = loadTestKernel(gpu, negatedSumsPlan());
    sums.reserve(stream, {a, out});
    return Graph::capture(stream, [&] { sums(stream, {a, out}); });
  }();
  EXPECT_EQ(out.download<int32_t>(), std::vector<int32_t>(5, 77));

  for (uint64_t seed : {1, 2, 3}) {
    const HostArray values = HostArray::random(i32, {5, 100}, seed);
    std::vector<int32_t> expected(5);
    for (int row = 0; row < 5; ++row)
      for (int column = 3; column < 67; ++column)
        expected[row] -= static_cast<int32_t>(values.at({row, column}));
    wide.copyFrom(values);
    graph.replay(gpu.stream());
    EXPECT_EQ(out.download<int32_t>(), expected);
  }
}

INSTANTIATE_TEST_SUITE_P(, Execution, testing::Values("gfx942", "gfx950", "gfx1201", "gfx1250"),
                         [](const auto &info) { return std::string(info.param); });

TEST(Streams, AnEventOrdersTwo) {
  const Device gpu = openDevice("gfx950");
  const Function axpy = loadTestKernel(gpu, axpyPlan());
  const Array ones = gpu.upload(std::vector(300, 1.0F));
  const Array middle = gpu.allocate(f32, {300}), last = gpu.allocate(f32, {300});
  const Stream first = Stream::create(gpu), second = Stream::create(gpu);
  const Event start(gpu), done(gpu);

  start.record(first);
  axpy(first, {ones, ones, middle, 2});
  done.record(first);
  done.block(second);
  axpy(second, {middle, ones, last, 3});
  second.synchronize();
  EXPECT_EQ(last.download<float>(), std::vector(300, 10.0F));
  EXPECT_GT(done.microsecondsSince(start), 0);
}

TEST(Graphs, HoldTheirArgumentsByValue) {
  const Device gpu = openDevice("gfx950");
  const Function axpy = loadTestKernel(gpu, axpyPlan());
  const Array ones = gpu.upload(std::vector(8, 1.0F));
  const Array first = gpu.allocate(f32, {8}), second = gpu.allocate(f32, {8});
  std::vector<Argument> arguments = {ones, ones, first, 2};
  const Graph graph = Graph::capture(gpu.stream(), [&] {
    axpy(gpu.stream(), arguments);
    arguments = {ones, ones, second, 5};
    axpy(gpu.stream(), arguments);
  });
  std::ranges::fill(arguments, Argument());
  graph.replay(gpu.stream());
  EXPECT_EQ(first.download<float>(), std::vector(8, 3.0F));
  EXPECT_EQ(second.download<float>(), std::vector(8, 6.0F));
}

TEST(Print, AppearsOnceAtSynchronisation) {
  const Device gpu = openDevice("gfx950");
  const Function report = loadTestKernel(gpu, reportPlan(1));
  testing::internal::CaptureStdout();
  report(gpu.stream(), {2});
  gpu.stream().synchronize();
  gpu.synchronize();
  const std::string text = testing::internal::GetCapturedStdout();
  EXPECT_TRUE(text == "i=0 x=0.1\ni=-64 x=0.1\n" || text == "i=-64 x=0.1\ni=0 x=0.1\n") << text;
}

TEST(Print, SaysWhenOutputWasDropped) {
  const Device gpu = openDevice("gfx950");
  const Function report = loadTestKernel(gpu, reportPlan(64));
  for (const int blocks : {700, 1}) {
    testing::internal::CaptureStdout();
    testing::internal::CaptureStderr();
    report(gpu.stream(), {blocks});
    gpu.synchronize();
    const std::string warning = testing::internal::GetCapturedStderr();
    const int64_t lines = std::ranges::count(testing::internal::GetCapturedStdout(), '\n');
    EXPECT_EQ(lines, std::min<int64_t>(blocks * 64, (printBufferWords - 1) / 3));
    EXPECT_EQ(warning.find("output of report was dropped") != std::string::npos, blocks == 700);
  }
}

TEST(Emulator, HoldsSeveralTargetsAndDevices) {
  EXPECT_EQ(Device::emulate("gfx942").arch(), "gfx942");
  EXPECT_EQ(Device::emulate("gfx950").arch(), "gfx950");
  EXPECT_EQ(Device::emulate("gfx950"), Device::emulate("gfx950", 0));
  EXPECT_NE(Device::emulate("gfx950"), Device::emulate("gfx950", 1));
  EXPECT_THROWS(Error, Device::emulate("gfx95"), "gfx950");

  setenv("FLYC_EMULATE", "gfx942:2", 1);
  EXPECT_EQ(Device::count(), 2);
  EXPECT_EQ(Device::open(1), Device::emulate("gfx942", 1));
  EXPECT_THROWS(Error, Device::open(2), "there is no device 2");
  setenv("FLYC_EMULATE", "gfx942:many", 1);
  EXPECT_THROWS(Error, Device::open(), "FLYC_EMULATE is 'gfx942:many'");
  unsetenv("FLYC_EMULATE");
}

TEST(Emulator, AFindingIsInTheErrorAndTheDeviceGoesOn) {
  const Device gpu = Device::emulate("gfx950");
  const Function axpy = loadTestKernel(gpu, axpyPlan());
  const Array ones = gpu.upload(std::vector(128, 1.0F)), small = gpu.allocate(f32, {100});
  axpy(gpu.stream(), {ones, ones, TensorRef(gpu, small.data(), f32, {128}), 1});
  EXPECT_THROWS(Error, gpu.stream().synchronize(), "out-of-bounds");

  const Array out = gpu.allocate(f32, {128});
  axpy(gpu.stream(), {ones, ones, out, 1});
  EXPECT_EQ(out.download<float>(), std::vector(128, 2.0F));
}

TEST(Emulator, NamesAMissingKernel) {
  Plan plan = axpyPlan();
  plan.steps[0].symbol = "axpz";
  EXPECT_THROWS(Error, loadTestKernel(Device::emulate("gfx950"), plan),
                "hipModuleGetFunction of 'axpz' failed");
}

TEST(Emulator, UsesLentHostMemoryAndCounts) {
  const Device gpu = Device::emulate("gfx950");
  const Function axpy = loadTestKernel(gpu, axpyPlan());
  std::vector<float> in(64, 2.0F), out(64, NAN);
  const HostLoan inLoan(gpu, in.data(), 256), outLoan(gpu, out.data(), 256);
  const TensorRef x(gpu, in.data(), f32, {64}), y(gpu, out.data(), f32, {64});

  auto instructionsOf = [&](int launches) {
    gpu.resetCounters();
    for (int i = 0; i < launches; ++i)
      axpy(gpu.stream(), {x, x, y, 3});
    return gpu.counters().at("instructions");
  };
  const int64_t once = instructionsOf(1);
  EXPECT_GT(once, 0);
  EXPECT_EQ(instructionsOf(3), 3 * once);
  EXPECT_EQ(out, std::vector(64, 8.0F));
}

} // namespace
} // namespace flyc::test
