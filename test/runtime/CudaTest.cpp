// PTX artifacts, and the calls that reach the mock CUDA driver.
#include "DriverFailures.h"
#include "ExpectThrows.h"
#include "MockCuda.h"
#include "PtxPlans.h"

#include <sstream>
#include <thread>

namespace flyc::test {
namespace {

using Lines = std::vector<std::string>;

Lines takeCallNames() {
  std::istringstream log(mockCudaTakeLog());
  Lines names;
  for (std::string line; std::getline(log, line);)
    names.push_back(line.substr(0, line.find(' ')));
  return names;
}

bool wasLogged(const char *text) { return std::strstr(mockCudaTakeLog(), text) != nullptr; }
void *at(uintptr_t address) { return reinterpret_cast<void *>(address); }

void *currentContext() {
  void *context = nullptr;
  cuCtxGetCurrent(&context);
  return context;
}

/// Whatever this machine has, the process gets the mock CUDA driver and the given HIP.
void chooseLibraries(const char *hip) {
  unsetenv("FLYC_EMULATE");
  unsetenv("CUDA_VISIBLE_DEVICES");
  setenv("FLYC_CUDA_LIBRARY", FLYC_MOCK_CUDA, 1);
  setenv("FLYC_HIP_LIBRARY", hip, 1);
}

Device openMock(int index) {
  chooseLibraries("libabsent.so");
  return Device::open(index);
}

TEST(PtxArtifact, CarriesTheTextAndThePlan) {
  const std::string ptx = ".version 7.8\n// odd length\n";
  const Artifact read = Artifact::fromBytes(Artifact::fromPtx(ptx, axpyPlan("sm_90")).bytes());
  EXPECT_EQ(read.ptx(), ptx);
  EXPECT_EQ(signature(read.plan()), signature(axpyPlan()));
  EXPECT_EQ(artifactWithoutCode(axpyPlan()).ptx(), "");
}

TEST(PtxArtifact, RefusesWhatTheDriverWouldMisread) {
  const Plan plan = axpyPlan("sm_90");
  EXPECT_THROWS(Error, Artifact::fromPtx("text", axpyPlan()), "but the plan is for gfx950");
  EXPECT_THROWS(Error, Artifact::fromPtx("", plan), "the PTX must be text");
  EXPECT_THROWS(Error, Artifact::fromPtx(std::string_view("a\0b", 3), plan),
                "one zero byte at its end");
  EXPECT_THROWS(Error, artifactWithoutCode(plan), "it has no section .flyc.ptx");
}

TEST(PtxArtifact, DamageIsRefusedOrLeavesTheTextTerminated) {
  const Artifact good = emptyPtxArtifact(axpyPlan());
  for (size_t i = 0; i < good.bytes().size(); ++i) {
    EXPECT_THROW(Artifact::fromBytes(good.bytes().first(i)), Error);
    std::vector<std::byte> bytes(good.bytes().begin(), good.bytes().end());
    bytes[i] ^= std::byte{0x55};
    std::optional<Artifact> damaged;
    try {
      damaged = Artifact::fromBytes(bytes);
    } catch (const Error &) {
      continue;
    }
    if (const std::string_view text = damaged->ptx(); !text.empty())
      EXPECT_EQ(*text.end(), '\0') << i;
  }
}

class Cuda : public testing::Test {
protected:
  Cuda() { mockCudaTakeLog(); }

  void launchAxpy() const { axpy(stream, {vector(0x1000), vector(0x2000), vector(0x3000), 2.0}); }
  TensorRef vector(uintptr_t address) const { return {gpu, at(address), f32, {100}}; }

  /// It takes 8 bytes of shared memory for each of K.
  void launchGemm(const Stream &target, int64_t k) const {
    const TensorRef a(gpu, at(1 << 24), bf16, {1, k}), b(gpu, at(2 << 24), f4e2m1, {8, k});
    const TensorRef scales(gpu, at(3 << 24), e8m0, {8, k / 32}), c(gpu, at(4 << 24), bf16, {1, 8});
    gemm(target, {a, b, scales, partial, c, 1});
  }

  Device gpu = openMock(1);
  Stream stream = Stream::borrow(gpu, at(0x7654'3210'FEDC));
  Function axpy = gpu.load(emptyPtxArtifact(axpyPlan()));
  Function gemm = gpu.load(emptyPtxArtifact(splitGemmPlan()));
  Array partial = gpu.allocate(f32, {1, 1, 8});
};

TEST_F(Cuda, DescribesItsDevices) {
  EXPECT_EQ(Device::count(), 2);
  EXPECT_EQ(gpu, Device::openCuda(1));
  EXPECT_EQ(gpu.name(), "Mock H100");
  EXPECT_EQ(gpu.arch(), "sm_90");
  EXPECT_EQ(gpu.computeUnits(), 132);
  EXPECT_EQ(inspectCudaDriver().version, "12.8");
  EXPECT_THROWS(Error, Device::open(2), "numbered 0 to 1");
  EXPECT_THROWS(Error, Device::openCuda(-1), "numbered 0 to 1");
  EXPECT_THROWS(Error, Device::emulate("sm_90"), "only AMD's targets are emulated");
}

TEST_F(Cuda, ALaunchIsOneCall) {
  launchAxpy();
  EXPECT_STREQ(mockCudaTakeLog(),
               "cuLaunchKernel device=1 kernel=axpy grid=2,1,1 threads=64 shared=0 "
               "stream=0x76543210fedc args=001000000000000000200000000000000030000000000000"
               "0000004064000000\n");
}

TEST_F(Cuda, AKernelStartsEarlyOnlyIfItWaitsAndFollowsOneOfItsOwn) {
  Plan plan = axpyPlan("sm_90");
  const Step step = plan.steps[0];
  plan.steps.assign(4, step);
  plan.steps[0].symbol = plan.steps[1].symbol = plan.steps[3].symbol = "waits";
  plan.steps[2].grid[0] = Formula::parse("n - 100");
  const Function function =
      gpu.load(Artifact::fromPtx(".version 8.0\n.entry axpy() { ret; }\n"
                                 ".entry waits() { griddepcontrol.wait; ret; }\n",
                                 plan));
  auto launch = [&](int64_t n) {
    const TensorRef in(gpu, at(1 << 24), f32, {n}), out(gpu, at(2 << 24), f32, {n});
    mockCudaTakeLog();
    function(stream, {in, in, out, 1.0});
  };
  const std::string plain = "cuLaunchKernel", early = "cuLaunchKernelEx";
  launch(101);
  EXPECT_EQ(takeCallNames(), (Lines{plain, early, plain, early}));
  launch(100);
  EXPECT_EQ(takeCallNames(), (Lines{plain, early, plain}));
  launch(100);
  EXPECT_TRUE(wasLogged("early=1 kernel=waits grid=2,1,1 threads=64 shared=0 stream=0x7654"));
}

TEST_F(Cuda, AWaitInACommentOrAnotherFunctionIsNotTheKernels) {
  Plan plan = axpyPlan("sm_90");
  plan.steps.push_back(plan.steps[0]);
  auto secondCall = [&](const std::string &ptx) {
    const Function function =
        gpu.load(Artifact::fromPtx(".version 8.0\n.entry axpy() " + ptx, plan));
    const TensorRef in(gpu, at(1 << 24), f32, {100}), out(gpu, at(2 << 24), f32, {100});
    mockCudaTakeLog();
    function(stream, {in, in, out, 1.0});
    return takeCallNames().at(1);
  };
  EXPECT_EQ(secondCall("{ // griddepcontrol.wait;\n ret; }"), "cuLaunchKernel");
  EXPECT_EQ(secondCall("{ /* off:\n griddepcontrol.wait; */ ret; }"), "cuLaunchKernel");
  EXPECT_EQ(secondCall("{ ret; }\n.func other() { griddepcontrol.wait; ret; }"), "cuLaunchKernel");
  EXPECT_EQ(secondCall("{ /* a */ // .entry b\n griddepcontrol.wait; ret; }"), "cuLaunchKernelEx");
}

TEST_F(Cuda, LeavesTheCallersContextCurrent) {
  std::thread([&] {
    EXPECT_NO_THROW(launchAxpy());
    EXPECT_EQ(currentContext(), nullptr);
  }).join();
  for (const int device : {0, 1}) {
    void *context = nullptr;
    cuDevicePrimaryCtxRetain(&context, device);
    cuCtxPushCurrent_v2(context);
    launchAxpy();
    gpu.allocate(f32, {1});
    mockCudaFailNext("cuLaunchKernel", 2);
    EXPECT_THROW(launchAxpy(), Error);
    EXPECT_EQ(currentContext(), context);
    cuCtxPopCurrent_v2(&context);
    EXPECT_EQ(currentContext(), nullptr);
  }
}

TEST_F(Cuda, AWorkgroupMayHaveAllTheSharedMemory) {
  launchGemm(stream, 29056);
  EXPECT_TRUE(wasLogged("shared=232448"));
  EXPECT_THROWS(ArgumentError, launchGemm(stream, 29088), "but a workgroup has 232448");
}

TEST_F(Cuda, TheGridHasNvidiasLimits) {
  Plan plan = axpyPlan();
  plan.steps[0].grid = {INT32_MAX, Formula::variable("n"), 1};
  const Function tall = gpu.load(emptyPtxArtifact(plan));
  auto launch = [&](int64_t n) {
    const TensorRef in(gpu, at(1 << 24), f32, {n}), out(gpu, at(2 << 24), f32, {n});
    tall(stream, {in, in, out, 1.0});
  };
  launch(65535);
  EXPECT_TRUE(wasLogged("grid=2147483647,65535,1"));
  EXPECT_THROWS(ArgumentError, launch(65536), "may have 0 to 65535");
}

TEST_F(Cuda, SaysWhyCodeDoesNotLoad) {
  const Plan plan = axpyPlan("sm_90");
  EXPECT_THROWS(Error, gpu.load(Artifact::fromPtx("nonsense", plan)),
                "cannot load axpy on sm_90 device 1: the driver for CUDA 12.8 cannot compile its "
                "PTX: CUDA_ERROR_INVALID_PTX: in the driver's words\n"
                "line 1; fatal: Missing .version directive");
  EXPECT_THROWS(Error, gpu.load(Artifact::fromPtx(".version 7.8", plan)),
                "cuModuleGetFunction of 'axpy' failed with CUDA_ERROR_NOT_FOUND");
  EXPECT_EQ(takeCallNames(), (Lines{"cuModuleLoadDataEx", "cuModuleUnload"}));
  EXPECT_THROWS(Error, gpu.load(artifactWithoutCode(axpyPlan())), "it was compiled for gfx950");
}

TEST_F(Cuda, EveryFailureReachesTheCaller) {
  mockCudaFailNext("cuMemAlloc_v2", 2);
  EXPECT_THROWS(Error, gpu.allocate(f32, {10}), "of 40 bytes failed with CUDA_ERROR_OUT_OF_MEMORY");
  mockCudaFailNext("cuStreamSynchronize", 900);
  EXPECT_THROWS(Error, stream.synchronize(), "synchronise while a graph is captured");
  mockCudaFailNext("cuLaunchKernel", 12345);
  EXPECT_THROWS(Error, launchAxpy(), "axpy: cuLaunchKernel failed with error 12345");

  mockCudaTakeLog();
  expectEveryFailureReported(gpu, emptyPtxArtifact, takeCallNames, mockCudaFailNext, "error 999");
}

TEST_F(Cuda, MovesMemoryAndTimesEvents) {
  const std::vector<float> values{1, 2, 3};
  EXPECT_EQ(gpu.upload(values).download<float>(), values);
  EXPECT_EQ(takeCallNames().back(), "cuMemFree_v2");
  const Event start(gpu), end(gpu);
  start.record(stream);
  end.record(stream);
  end.block(gpu.stream());
  EXPECT_TRUE(wasLogged("cuStreamWaitEvent"));
  EXPECT_EQ(end.microsecondsSince(start), 250);
}

TEST_F(Cuda, AGraphHoldsEveryStep) {
  Graph::capture(stream, [&] { launchGemm(stream, 64); }).replay(stream);
  EXPECT_EQ(takeCallNames(),
            (Lines{"cuStreamBeginCapture_v2", "cuMemsetD8Async", "cuLaunchKernel", "cuLaunchKernel",
                   "cuStreamEndCapture", "cuGraphInstantiateWithFlags", "cuGraphDestroy",
                   "cuGraphLaunch", "cuGraphExecDestroy"}));
  mockCudaFailNext("cuGraphInstantiateWithFlags", 2);
  EXPECT_THROWS(Error, Graph::capture(stream, [] {}), "cuGraphInstantiate failed");
  EXPECT_EQ(takeCallNames().back(), "cuGraphDestroy");
}

/// What `work` returns or throws, in a fresh process that has loaded no driver yet.
#define EXPECT_IN_NEW_PROCESS(work, pattern)                                                       \
  GTEST_FLAG_SET(death_test_style, "threadsafe");                                                  \
  EXPECT_EXIT(reportAndExit(work), testing::ExitedWithCode(0), pattern)

void reportAndExit(const std::function<std::string()> &work) {
  try {
    std::fputs(work().c_str(), stderr);
  } catch (const Error &error) {
    std::fputs(error.what(), stderr);
  }
  std::_Exit(0);
}

TEST(CudaDeathTest, AmdsGpusComeFirst) {
  auto list = [] {
    chooseLibraries(FLYC_MOCK_HIP);
    std::string text;
    for (int index = 0; index < Device::count(); ++index)
      text +=
          Device::open(index).arch() + "/" + std::to_string(Device::open(index).ordinal()) + " ";
    std::fputs(text.c_str(), stderr);
    Event(Device::open(0)).block(Device::open(2).stream());
    return text;
  };
  EXPECT_IN_NEW_PROCESS(list, "gfx950/0 gfx950/1 sm_90/0 sm_90/1 a stream of sm_90 device 0 "
                              "cannot wait for an event of gfx950 device 0");
}

TEST(CudaDeathTest, SaysWhyThereIsNoGpu) {
  auto openWith = [](const char *variable, const char *value) {
    return [=] {
      chooseLibraries("libabsent.so");
      setenv(variable, value, 1);
      return Device::open().arch();
    };
  };
  EXPECT_IN_NEW_PROCESS(openWith("CUDA_VISIBLE_DEVICES", ""),
                        "no GPU is available: cannot load HIP.*; CUDA 12.8 .*CUDA_ERROR_NO_DEVICE");
  EXPECT_IN_NEW_PROCESS(openWith("FLYC_CUDA_LIBRARY", "libgone.so"),
                        "cannot load NVIDIA's driver .libgone.so");
  EXPECT_IN_NEW_PROCESS(openWith("FLYC_CUDA_LIBRARY", "libm.so.6"), "libm.so.6 has no cuInit");
}

} // namespace
} // namespace flyc::test
