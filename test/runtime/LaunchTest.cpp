// What a launch checks, and the HIP calls that it makes, as the mock library sees them.
#include "DriverFailures.h"
#include "ExpectThrows.h"
#include "MockHip.h"
#include "Plans.h"
#include "flyc/Launcher.h"
#include "flyc/Runtime.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <future>
#include <sstream>

namespace flyc::test {
namespace {

using Lines = std::vector<std::string>;

Lines takeCalls() {
  std::istringstream log(mockHipTakeLog());
  Lines lines;
  for (std::string line; std::getline(log, line);)
    lines.push_back(line);
  return lines;
}

Lines takeCallNames() {
  Lines names = takeCalls();
  for (std::string &name : names)
    name.resize(name.find(' '));
  return names;
}

/// The kernel argument of type T at `offset` in a logged launch.
template <typename T>
T argumentAt(const std::string &call, size_t offset) {
  const std::string hex = call.substr(call.find("args=") + 5);
  std::array<uint8_t, sizeof(T)> bytes;
  for (size_t i = 0; i < sizeof(T); ++i)
    bytes[i] = std::stoi(hex.substr(2 * (offset + i), 2), nullptr, 16);
  return std::bit_cast<T>(bytes);
}

std::string withoutArguments(const std::string &call) { return call.substr(0, call.find(" args")); }
void *at(uintptr_t address) { return reinterpret_cast<void *>(address); }

Device openMock(int index) {
  unsetenv("FLYC_EMULATE");
  return Device::open(index);
}

/// The last call that is made, if another thread starts `intruder` while `work` is in `entryPoint`.
std::string lastCallOf(const std::function<void()> &work, const char *entryPoint,
                       const std::function<void()> &intruder) {
  std::future<void> other;
  mockHipDuringNext(entryPoint, [&] {
    other = std::async(std::launch::async, intruder);
    other.wait_for(std::chrono::milliseconds(50));
  });
  work();
  other.get();
  return takeCallNames().back();
}

Artifact neverLoaded() {
  Plan plan = axpyPlan();
  plan.name = "never_loaded";
  return artifactWithoutCode(plan);
}

/// From now on the process dies at any system call but those that allocate memory or end it.
bool forbidSystemCalls() {
  std::vector<sock_filter> filter = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const uint32_t allowed : {SYS_brk, SYS_mmap, SYS_munmap, SYS_madvise, SYS_exit_group}) {
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, allowed, 0, 1));
    filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  }
  filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP));
  const sock_fprog program = {static_cast<uint16_t>(filter.size()), filter.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

class Launch : public testing::Test {
protected:
  Launch() { takeCalls(); }

  void launch() const { gemm(stream, {a, b, scales, partial, c, splits}); }

  testing::AssertionResult isRefused(std::string_view expected) const {
    try {
      launch();
    } catch (const ArgumentError &error) {
      if (std::string_view(error.what()).find(expected) == std::string_view::npos)
        return testing::AssertionFailure() << "the message is: " << error.what();
      return testing::AssertionResult(takeCalls().empty()) << "something was queued";
    }
    return testing::AssertionFailure() << "it was launched";
  }

  void setSizes(int64_t m, int64_t n, int64_t k) {
    a = {gpu, at(0x1000'0000'0000), bf16, {m, k}};
    b = {gpu, at(0x2000'0000'0000), f4e2m1, {n, k}};
    scales = {gpu, at(0x3000'0000'0001), e8m0, {n, k / 32}};
    partial = {gpu, partial.data, f32, {2, m, n}};
    c = {gpu, at(0x4000'0000'0000), bf16, {m, n}};
  }

  Device gpu = openMock(1);
  Stream stream = Stream::borrow(gpu, at(0x7654'3210'fedc));
  Function gemm = gpu.load(artifactWithoutCode(splitGemmPlan()));
  Array workspace = gpu.allocate(f32, {2, 33, 128});
  // Only the workspace is ever touched, so the other addresses need no memory.
  TensorRef a{gpu, at(0x1000'0000'0000), bf16, {33, 4096}};
  TensorRef b{gpu, at(0x2000'0000'0000), f4e2m1, {128, 4096}};
  TensorRef scales{gpu, at(0x3000'0000'0001), e8m0, {128, 128}};
  TensorRef partial = workspace.ref();
  TensorRef c{gpu, at(0x4000'0000'0000), bf16, {33, 128}};
  Argument splits = 2;
};

TEST_F(Launch, FindsTheHipThatIsAlreadyMapped) {
  EXPECT_EQ(gpu.arch(), "gfx950");
  EXPECT_EQ(gpu.name(), "Mock gfx card");
  EXPECT_EQ(gpu.computeUnits(), 256);
  EXPECT_FALSE(gpu.isEmulated());
  EXPECT_EQ(inspectHipDriver().version, "6.3");
  EXPECT_EQ(Device::count(), 2);
  EXPECT_THROWS(Error, Device::open(2), "no device 2: they are numbered 0 to 1");
  EXPECT_THROWS(Error, gpu.counters(), "only an emulated device");
}

TEST_F(Launch, QueuesEachStepOnTheCallersStreamAndNothingElse) {
  hipSetDevice(0);
  launch();
  const Lines calls = takeCalls();
  ASSERT_EQ(calls.size(), 3U);
  EXPECT_EQ(calls[0], "hipMemsetAsync device=1 bytes=33792");
  EXPECT_EQ(withoutArguments(calls[1]), "hipModuleLaunchKernel device=1 kernel=multiply grid=2,2,2 "
                                        "threads=256 lds=32768 stream=0x76543210fedc");
  EXPECT_EQ(withoutArguments(calls[2]), "hipModuleLaunchKernel device=1 kernel=reduce grid=33,1,1 "
                                        "threads=64 lds=0 stream=0x76543210fedc");
  EXPECT_EQ(argumentAt<void *>(calls[1], 0), a.data);
  EXPECT_EQ(argumentAt<int32_t>(calls[1], 8), 4096);
  EXPECT_EQ(argumentAt<int64_t>(calls[1], 16), 4096);
  EXPECT_EQ(argumentAt<uint8_t>(calls[1], 24), 2);
  EXPECT_EQ(argumentAt<void *>(calls[1], 32), partial.data);

  int current = -1;
  hipGetDevice(&current);
  EXPECT_EQ(current, 0);
}

TEST_F(Launch, RefusesWrongCountsTypesAndRanks) {
  EXPECT_THROWS(Error, gemm(stream, {a, b}), "gemm: got 2 arguments for gemm(a: bf16[M, K], b: ");
  EXPECT_THROWS(Error, gemm(stream, {a, b, scales, {}, 2}), "gemm: c is missing");
  EXPECT_THROWS(Error, gemm(stream, {a, 1.0, scales, c, 2}), "b must be f4e2m1[N, K], but is 1.0");
  a.type = f16;
  EXPECT_TRUE(isRefused("gemm: a must be bf16[M, K], but is f16[33, 4096]"));
  a = {gpu, a.data, bf16, {4096}};
  EXPECT_TRUE(isRefused("gemm: a must be bf16[M, K], but is bf16[4096]"));
}

TEST_F(Launch, RefusesWrongSizes) {
  b = {gpu, b.data, f4e2m1, {128, 64}};
  EXPECT_TRUE(isRefused("gemm: K is 4096 in a but 64 in b"));
  setSizes(33, 128, 48);
  EXPECT_TRUE(isRefused("K is 48 in a, but must be a multiple of 32"));
  setSizes(33, (1 << 24) + 1, 64);
  EXPECT_TRUE(isRefused("N is 16777217 in b, but must lie between 0 and 16777216"));
  setSizes(-1, 128, 64);
  EXPECT_TRUE(isRefused("M is -1 in a"));
  setSizes(33, 128, 64);
  scales = {gpu, scales.data, e8m0, {128, 4}};
  EXPECT_TRUE(isRefused("scales is e8m0[128, 4], but its axis 1 must have 2 elements: K / 32 where "
                        "K = 64"));
}

TEST_F(Launch, HonoursOrRefusesStridesOnEveryCall) {
  a.strides[0] = int64_t{5} << 30; // Past 32 bits, in elements and in bytes.
  launch();
  EXPECT_EQ(argumentAt<int64_t>(takeCalls()[1], 16), int64_t{5} << 30);

  for (int64_t pitch : {4100, 4088, 0, -4096}) {
    a.strides[0] = pitch;
    EXPECT_TRUE(isRefused("that of axis 0 must be a multiple of 8 and at least 4096")) << pitch;
  }
  a.strides[0] = INT64_MAX - 7;
  EXPECT_TRUE(isRefused("spans more than any memory"));
  a.strides = {1, 33};
  EXPECT_TRUE(isRefused("a is bf16[33, 4096] with strides [1, 33], but its last axis must be"));
  a.strides = {4096, 1};
  b.strides[0] = 8192;
  EXPECT_TRUE(isRefused("b is f4e2m1[128, 4096] with strides [8192, 1], but it must be dense"));
}

TEST_F(Launch, ReplacesAStrideThatNoElementUses) {
  setSizes(1, 100, 64);
  c.strides[0] = 3;
  launch();
  EXPECT_EQ(argumentAt<int64_t>(takeCalls()[2], 16), 104);
}

TEST_F(Launch, RefusesMisplacedMemory) {
  a.data = at(0x1008);
  EXPECT_TRUE(isRefused("a starts at 0x1008, but must be aligned to 16 bytes"));
  a.data = nullptr;
  EXPECT_TRUE(isRefused("its address is null"));
  a.device = openMock(0);
  takeCalls();
  EXPECT_TRUE(isRefused("a is on gfx950 device 0, but the function is loaded on gfx950 device 1"));
  stream = a.device.stream();
  EXPECT_TRUE(isRefused("the stream belongs to gfx950 device 0"));
}

TEST_F(Launch, RefusesToWriteOverAnInput) {
  c.data = at(0x1000'0000'0000 + 33 * 4096 * 2 - 16);
  EXPECT_TRUE(isRefused("c is written, so it must not share memory with a"));
  c.data = at(0x1000'0000'0000 + 33 * 4096 * 2);
  launch();

  const TensorRef wide(gpu, a.data, bf16, {33, 4096 + 128});
  a = wide.slice(1, 0, 4096);
  c = wide.slice(1, 4096, 4096 + 128);
  launch();
  EXPECT_EQ(takeCalls().size(), 6U);
  c = wide.slice(1, 4088, 4088 + 128);
  EXPECT_TRUE(isRefused("must not share memory"));

  Plan inPlace = splitGemmPlan();
  inPlace.parameters[4].mayOverlap = true;
  gemm = gpu.load(artifactWithoutCode(inPlace));
  EXPECT_NO_THROW(launch());
}

TEST_F(Launch, ChecksPreconditions) {
  setSizes(33, 128, 32);
  EXPECT_THROWS(Error, gemm(stream, {a, b, scales, c, 3}),
                "gemm: each split needs 16 of K (K = 32, splits = 3)");
  EXPECT_THROWS(Error, gemm(stream, {a, b, scales, c, 0}),
                "with K = 32, splits = 0, divides by zero");
}

TEST_F(Launch, ChecksEveryGridAndTheLdsBeforeQueueingAnything) {
  setSizes(int64_t{1} << 26, 8, 64);
  partial.data = at(0x5000'0000'0000);
  EXPECT_TRUE(isRefused("the grid of reduce has 67108864 workgroups along x (M), but may have 0 "
                        "to 67108863"));
  setSizes(1, 64 * 65537, 64);
  EXPECT_TRUE(isRefused("multiply has 65537 workgroups along y"));
  setSizes(1, 8, 16416);
  EXPECT_TRUE(isRefused("needs 32768 static and 131328 dynamic bytes of LDS, but a workgroup has "
                        "163840"));
}

TEST_F(Launch, EmptyTensorsNeedNoMemoryAndLaunchNothing) {
  setSizes(0, 128, 64);
  a.data = c.data = nullptr;
  launch();
  gemm(stream, {a, b, scales, c, 2});
  EXPECT_EQ(takeCalls(), Lines());
}

TEST_F(Launch, ScalarsMustFitTheirType) {
  auto pass = [&](DType type, Argument value) {
    const Plan plan{.name = "set",
                    .arch = "gfx950",
                    .parameters = {{"x", Parameter::Kind::Scalar, type}},
                    .steps = {{.symbol = "set", .threads = 1, .arguments = {scalar(0)}}}};
    gpu.load(artifactWithoutCode(plan))(stream, {value});
    const std::string call = takeCalls().back();
    return call.substr(call.find("args=") + 5);
  };
  EXPECT_EQ(pass(i8, -128), "80");
  EXPECT_EQ(pass(u16, 65535), "ffff");
  EXPECT_EQ(pass(boolean, true), "01");
  EXPECT_EQ(pass(i64, INT64_MIN), "0000000000000080");
  EXPECT_EQ(pass(u64, UINT64_MAX), "ffffffffffffffff");
  EXPECT_EQ(pass(f32, 2.5), "00002040");
  EXPECT_EQ(pass(f32, -INFINITY), "000080ff");
  EXPECT_EQ(pass(bf16, 1), "803f");
  EXPECT_EQ(pass(f64, 2U), "0000000000000040");
  EXPECT_THROWS(Error, pass(i8, 128), "set: x is 128, which does not fit in i8");
  EXPECT_THROWS(Error, pass(i8, -129), "does not fit");
  EXPECT_THROWS(Error, pass(u64, -1), "does not fit");
  EXPECT_THROWS(Error, pass(i64, UINT64_MAX), "18446744073709551615, which does not fit");
  EXPECT_THROWS(Error, pass(boolean, 2), "does not fit");
  EXPECT_THROWS(Error, pass(f32, 1e39), "does not fit in f32");
  EXPECT_THROWS(Error, pass(f16, 70000), "does not fit in f16");
  EXPECT_THROWS(Error, pass(i32, 2.0), "x must be a number of type i32, but is 2.0");
  EXPECT_THROWS(Error, pass(f32, a), "x must be a number of type f32, but is bf16[33, 4096]");
}

TEST_F(Launch, WorksOutShapesFromTheInputs) {
  const auto shapes = gemm.shapes({a, b, scales, {}, 4});
  EXPECT_EQ(shapes[3], (std::vector<int64_t>{4, 33, 128}));
  EXPECT_EQ(shapes[4], (std::vector<int64_t>{33, 128}));
  EXPECT_THROWS(Error, gemm.shapes({a, {}, {}, {}, 4}), "shape of b, since no argument gives N");

  const Argument some[] = {a, {}, scales, {}, {}};
  EXPECT_EQ(detail::inferSizes(gemm.plan(), some), (Sizes{{"M", 33}, {"N", 128}, {"K", 4096}}));
}

TEST_F(Launch, TakesAnAbsentWorkspaceFromWhatWasReserved) {
  EXPECT_THROWS(Error, gemm(stream, {a, b, scales, c, 2}),
                "workspaces take 33792 bytes, but the stream");
  gemm.reserve(stream, {a, b, scales, c, 2});
  gemm.reserve(stream, {a, b, scales, c, 1});
  EXPECT_EQ(takeCalls(), Lines{"hipMalloc device=1 bytes=33792"});
  gemm(stream, {a, b, scales, c, 2});
  EXPECT_EQ(takeCallNames(),
            (Lines{"hipMemsetAsync", "hipModuleLaunchKernel", "hipModuleLaunchKernel"}));
}

TEST_F(Launch, AGraphKeepsItsWorkspaceWhenTheStreamGrowsOrGoes) {
  std::optional<Stream> own = Stream::create(gpu);
  gemm.reserve(*own, {a, b, scales, c, 2});
  std::optional<Graph> graph = Graph::capture(*own, [&] { gemm(*own, {a, b, scales, c, 2}); });
  gemm.reserve(*own, {a, b, scales, c, 16});
  own.reset();
  EXPECT_EQ(std::ranges::count(takeCallNames(), "hipFree"), 0);
  graph.reset();
  EXPECT_EQ(std::ranges::count(takeCallNames(), "hipFree"), 2);
}

TEST_F(Launch, NoReplayComesBetweenStepsThatUseTheStreamsWorkspace) {
  gemm.reserve(stream, {a, b, scales, c, 2});
  auto work = [&] { gemm(stream, {a, b, scales, c, 2}); };
  const Graph graph = Graph::capture(stream, work);
  EXPECT_EQ(lastCallOf(work, "hipMemsetAsync", [&] { graph.replay(stream); }), "hipGraphLaunch");
}

TEST_F(Launch, NothingPrintsWhileItsBufferIsEmptied) {
  const Device other = openMock(0);
  const Stream &own = other.stream();
  const Function report = other.load(artifactWithoutCode(reportPlan(1)));
  auto print = [&] { report(own, {1}); };
  const Graph graph = Graph::capture(own, print);
  print();
  auto *words = argumentAt<uint64_t *>(takeCalls().back(), 0);
  auto drain = [&] {
    std::ranges::copy(std::array{3, 0, 0, 0}, words); // A count, and one record.
    own.synchronize();
  };
  EXPECT_EQ(lastCallOf(drain, "hipMemsetAsync", print), "hipModuleLaunchKernel");
  EXPECT_EQ(lastCallOf(drain, "hipMemsetAsync", [&] { graph.replay(own); }), "hipGraphLaunch");
}

TEST_F(Launch, NothingAllocatesFreesOrWaitsInACapture) {
  std::optional<Array> dropped = gpu.allocate(f32, {4});
  takeCalls();
  const Graph graph = Graph::capture(stream, [&] {
    EXPECT_THROWS(Error, gpu.allocate(f32, {4}), "cannot allocate while a graph is being captured");
    EXPECT_THROWS(Error, workspace.download(), "cannot synchronise");
    EXPECT_THROWS(Error, stream.synchronize(), "cannot synchronise");
    EXPECT_THROWS(Error, gpu.load(neverLoaded()), "cannot load code while a graph is being");
    gpu.load(gemm.artifact());
    EXPECT_THROWS(Error, Capture{stream}, "already being captured");
    dropped.reset();
    launch();
  });
  EXPECT_EQ(takeCallNames(),
            (Lines{"hipStreamBeginCapture", "hipMemsetAsync", "hipModuleLaunchKernel",
                   "hipModuleLaunchKernel", "hipStreamEndCapture", "hipGraphInstantiate",
                   "hipGraphDestroy", "hipFree"}));
  EXPECT_THROWS(Error, graph.replay(openMock(0).stream()), "cannot be replayed on gfx950 device 0");
  EXPECT_THROWS(Error, Capture{Stream::borrow(gpu, nullptr)}, "the null stream cannot be captured");
}

TEST_F(Launch, AFirstUseLeavesAnotherLibrarysCaptureAlone) {
  hipStreamBeginCapture(stream.handle(), 0);
  takeCalls();
  EXPECT_THROWS(Error, gemm.reserve(stream, {a, b, scales, c, 2}), "cannot allocate while a graph");
  EXPECT_THROWS(Error, gpu.load(neverLoaded(), stream), "cannot load code while a graph");
  gpu.load(gemm.artifact(), stream);
  EXPECT_EQ(takeCalls(), Lines());
  void *graph = nullptr;
  hipStreamEndCapture(stream.handle(), &graph);
}

TEST_F(Launch, AFailedCaptureLeavesTheStreamUsable) {
  EXPECT_THROWS(Error, Graph::capture(stream, [&] { gemm(stream, {a}); }), "got 1 arguments");
  EXPECT_FALSE(stream.isCapturing());
  EXPECT_NO_THROW(stream.synchronize());
}

TEST_F(Launch, CodeIsLoadedOncePerDeviceAndStays) {
  Plan plan = axpyPlan();
  plan.name = "loaded_once";
  for (int device : {0, 1, 0, 1})
    openMock(device).load(artifactWithoutCode(plan));
  const Lines calls = takeCalls();
  EXPECT_EQ(std::ranges::count(calls, "hipModuleLoadData device=0"), 1);
  EXPECT_EQ(std::ranges::count(calls, "hipModuleLoadData device=1"), 1);
  EXPECT_EQ(std::ranges::count(calls, "hipModuleUnload device=0"), 0);
}

TEST_F(Launch, LoadingChecksTheDevice) {
  EXPECT_THROWS(Error, gpu.load(artifactWithoutCode(axpyPlan("gfx942"))),
                "cannot load axpy on gfx950 device 1: it was compiled for gfx942");
  Plan plan = axpyPlan();
  plan.steps[0].threads = 1024;
  EXPECT_THROWS(Error, gpu.load(artifactWithoutCode(plan)),
                "1024 threads, but was built for at most 512");
  plan.steps[0].threads = 64;
  plan.steps[0].staticSharedBytes = 163844;
  EXPECT_THROWS(Error, gpu.load(artifactWithoutCode(plan)), "needs 163844 bytes of LDS");
}

TEST_F(Launch, DriverErrorsReachTheCallerAndAreCleared) {
  hipSetDevice(0);
  mockHipFailNext("hipModuleLaunchKernel", 999);
  EXPECT_THROWS(Error, launch(), "gemm: hipModuleLaunchKernel failed with hipErrorUnknown");
  EXPECT_EQ(hipGetLastError(), 0);
  int current = -1;
  hipGetDevice(&current);
  EXPECT_EQ(current, 0);

  mockHipFailNext("hipMalloc", 2);
  EXPECT_THROWS(Error, gpu.allocate(f32, {1 << 30}),
                "hipMalloc of 4294967296 bytes failed with hipErrorOutOfMemory");
}

TEST_F(Launch, NoFailedCallGoesUnreported) {
  hipSetDevice(0);
  expectEveryFailureReported(
      gpu, artifactWithoutCode, takeCallNames, mockHipFailNext, "hipErrorUnknown",
      {"hipGetDevice", "hipSetDevice", "hipFuncGetAttribute", "hipStreamIsCapturing"});
  int current = -1;
  hipGetDevice(&current);
  EXPECT_EQ(current, 0);
}

TEST_F(Launch, ALaterLaunchAsksNothingOfTheSystem) {
  if (prctl(PR_GET_SECCOMP) < 0)
    GTEST_SKIP() << "this system cannot filter system calls";
  const Artifact axpy = artifactWithoutCode(axpyPlan());
  const FlycCode code = {reinterpret_cast<const unsigned char *>(axpy.bytes().data()),
                         axpy.bytes().size()};
  static FlycOperation operation;
  operation = {&code, 1, operation.state};
  const FlycValue values[] = {
      {.pointer = a.data}, {.pointer = a.data}, {.pointer = c.data}, {.real = 2}, {.integer = 64}};
  auto launchBothWays = [&] {
    launch();
    return flycLaunch(&operation, 1, stream.handle(), values, std::size(values));
  };
  ASSERT_EQ(launchBothWays(), FlycSuccess);
  EXPECT_EXIT(syscall(SYS_exit_group, forbidSystemCalls() ? launchBothWays() : FlycFailure),
              testing::ExitedWithCode(FlycSuccess), "");
}

TEST_F(Launch, ArraysCheckTheirTransfers) {
  const Array array = gpu.upload(std::vector<int32_t>{1, 2, 3, 4, 5, 6}, {2, 3});
  EXPECT_EQ(array.download<int32_t>(), (std::vector<int32_t>{1, 2, 3, 4, 5, 6}));
  EXPECT_THROWS(Error, array.download<float>(), "cannot download i32[2, 3] as f32");
  EXPECT_THROWS(Error, array.copyFrom(HostArray(i32, {3, 2})),
                "cannot copy i32[3, 2] into i32[2, 3]");
  EXPECT_THROWS(Error, gpu.upload(std::vector<float>(5), {2, 3}), "takes 24 bytes, but the host's");
  EXPECT_THROWS(Error, gpu.allocate(f32, {2, -1}), "negative extent");
  EXPECT_THROWS(Error, gpu.allocate(f32, {1 << 30, 1 << 30, 1 << 30}), "is too large");
  EXPECT_THROWS(Error, b.slice(1, 1, 3), "in the middle of a byte");
  EXPECT_EQ(gpu.allocate(f4e2m1, {3, 3}).byteSize(), 5);
  EXPECT_EQ(gpu.allocate(f32, {0, 7}).download().size(), 0);
}

} // namespace
} // namespace flyc::test
