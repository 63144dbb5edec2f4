// The launchers of a header that the build made with flyc_add_kernel().
#include "two_steps.h"

#include "ExpectThrows.h"
#include "Samples.h"
#include "TestDevice.h"
#include "flyc/Builder.h"
#include "runtime/Plans.h"

extern "C" FlycStatus launchFromC(void *stream, const float *x, float *y, int rows, int columns);

namespace flyc {
namespace {

/// Device 0 is the real GPU, or an emulated gfx950.
class Header : public testing::Test {
protected:
  static Device openFirstDevice() {
    if (!test::usesRealDevice())
      setenv("FLYC_EMULATE", "gfx950:2", 1);
    return Device::open();
  }
  void TearDown() override { unsetenv("FLYC_EMULATE"); }

  void expectResult(const std::vector<float> &expected) const {
    EXPECT_EQ(y.download<float>(), expected) << flycLastError();
  }

  Device gpu = openFirstDevice();
  Array x = gpu.upload(std::vector<float>{1, 2, 3, 4, 5, 6});
  Array y = gpu.upload(std::vector<float>(4, -1));
};

TEST_F(Header, IsCalledFromC) {
  EXPECT_EQ(
      launchFromC(nullptr, static_cast<float *>(x.data()), static_cast<float *>(y.data()), 1, 4),
      FlycSuccess);
  expectResult({3, 5, 7, 9});
}

TEST_F(Header, PassesStridesAndScalars) {
  EXPECT_EQ(two_steps_launch(0, gpu.stream().handle(), x.data(), 3, 0.5f, -10, y.data(), 2, 2),
            FlycSuccess);
  expectResult({-9.5, -9, -8, -7.5});
}

TEST_F(Header, IsCapturedOncePrepared) {
  const Stream stream = Stream::create(gpu);
  auto call = [&](auto function) {
    return function(0, stream.handle(), x.data(), 2, 1, 0, y.data(), 2, 2);
  };
  Graph::capture(stream, [&] { EXPECT_NE(call(two_steps_launch), FlycSuccess); });
  EXPECT_NE(std::string(flycLastError()).find("_prepare"), std::string::npos) << flycLastError();

  ASSERT_EQ(call(two_steps_prepare), FlycSuccess);
  const Graph graph =
      Graph::capture(stream, [&] { EXPECT_EQ(call(two_steps_launch), FlycSuccess); });
  expectResult({-1, -1, -1, -1});
  graph.replay(stream);
  expectResult({1, 2, 3, 4});
}

TEST_F(Header, RefusesBadArgumentsAndQueuesNothing) {
  auto refusal = [&](const void *input, int64_t stride, int64_t rows, int64_t columns) {
    EXPECT_EQ(two_steps_launch(0, nullptr, input, stride, 1, 0, y.data(), rows, columns),
              FlycBadArgument);
    throw Error(flycLastError());
  };
  EXPECT_THROWS(Error, refusal(x.data(), 3, 1, 3), "int is 3, but must be a multiple of 2");
  EXPECT_THROWS(Error, refusal(x.data(), 2, -1, 2), "I is -1");
  EXPECT_THROWS(Error, refusal(x.data(), 1, 2, 2), "stride");
  EXPECT_THROWS(Error, refusal(nullptr, 2, 2, 2), "stream");
  EXPECT_THROWS(Error, refusal(static_cast<char *>(x.data()) + 1, 2, 2, 2), "align");
  EXPECT_THROWS(Error, refusal(y.data(), 2, 2, 2), "share memory");
  EXPECT_EQ(flycLaunch(two_steps_operation(), 0, nullptr, nullptr, 0), FlycBadArgument);
  EXPECT_EQ(two_steps_launch(99, nullptr, x.data(), 2, 1, 0, y.data(), 2, 2), FlycFailure);
  expectResult({-1, -1, -1, -1});
}

TEST_F(Header, NamesTheTargetThatItLacks) {
  const FlycCode other = gpu.arch() == "gfx942"
                             ? FlycCode{two_steps_gfx950, sizeof two_steps_gfx950}
                             : FlycCode{two_steps_gfx942, sizeof two_steps_gfx942};
  FlycOperation operation = {&other, 1, nullptr};
  EXPECT_EQ(flycLaunch(&operation, 0, nullptr, nullptr, 0), FlycFailure);
  EXPECT_TRUE(std::string(flycLastError()).ends_with("add --arch " + gpu.arch()))
      << flycLastError();
}

void printCount(Kernel &k) {
  Value count = k.scalar("count", i32);
  k.out("y", f32, {count * 2});
  k.grid({1}, {.waves = 1});
  when(threadId() == 0, [&] { print("count is {}", {count}); });
}

TEST_F(Header, SynchronizingWritesWhatWasPrinted) {
  Registry registry;
  registry.add("print_count", printCount);
  const Artifact artifact = compile(registry.variant("print_count", gpu.arch()));
  const FlycCode code = {reinterpret_cast<const unsigned char *>(artifact.bytes().data()),
                         artifact.bytes().size()};
  static FlycOperation operation;
  operation = {&code, 1, nullptr};
  auto launch = [&](int64_t count) {
    const FlycValue values[] = {{.integer = count}, {.pointer = y.data()}};
    return flycLaunch(&operation, 0, nullptr, values, 2);
  };
  EXPECT_EQ(launch(-1), FlycBadArgument);
  EXPECT_TRUE(std::string(flycLastError()).ends_with("is -2")) << flycLastError();

  ASSERT_EQ(launch(2), FlycSuccess) << flycLastError();
  testing::internal::CaptureStdout();
  const FlycStatus status = flycSynchronize(0, nullptr);
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "count is 2\n");
  EXPECT_EQ(status, FlycSuccess);
  EXPECT_EQ(flycSynchronize(99, nullptr), FlycFailure);
}

TEST(EmitHeader, TheNameInAPlanStaysInItsComment) {
  const Plan plan{.name = "a\n#error\r#error", .arch = "gfx950"};
  const std::string header = emitHeader(std::vector{test::artifactWithoutCode(plan)});
  EXPECT_NE(header.find("\n//   gfx950: a #error #error()\n"), std::string::npos) << header;
  EXPECT_NE(header.find(" a__error__error_launch("), std::string::npos) << header;
}

TEST(EmitHeader, RefusesWhatOneFunctionCannotLaunch) {
  const Registry registry = test::samples();
  const Artifact scale = compile(registry.variant("scale", "gfx942"));
  const Artifact other = compile(registry.variant("two_steps", "gfx950"));
  EXPECT_THROWS(Error, emitHeader(std::vector{scale, other}), "different arguments");
  EXPECT_THROWS(Error, emitHeader(std::vector{scale, scale}), "two for gfx942");
  EXPECT_THROWS(Error, emitHeader(std::vector{scale}, "my-scale"), "cannot name a C function");
}

} // namespace
} // namespace flyc
