// HIP's rules and error codes.
#include "Emulator/Harness.h"

#include <cstring>
#include <sys/mman.h>
#include <thread>

namespace flyc::emu::test {
namespace {

// p0[thread] += 1
const std::string increment = "global_load_dword v2, v1, s[8:9]; wait_all; v_add_u32 v2, 1, v2;"
                              "global_store_dword v1, v2, s[8:9]";

void *newStream(unsigned flags = 1) {
  void *stream = nullptr;
  check(hipStreamCreateWithFlags(&stream, flags));
  return stream;
}

void *newEvent() {
  void *event = nullptr;
  check(hipEventCreate(&event));
  return event;
}

void *instantiate(void *stream) {
  void *graph = nullptr;
  void *executable = nullptr;
  check(hipStreamEndCapture(stream, &graph));
  check(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  check(hipGraphDestroy(graph));
  return executable;
}

int deviceCountWith(const char *setting) {
  setenv("FLYC_EMULATE", setting, 1);
  int count = 0;
  int error = hipGetDeviceCount(&count);
  std::fputs(flycEmuLastError(), stderr);
  return error != 0 ? error : 200 + count;
}

TEST(HipDeathTest, TheEnvironmentNamesTheDevices) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(std::exit(deviceCountWith("gfx950:8")), testing::ExitedWithCode(208), "");
  EXPECT_EXIT(std::exit(deviceCountWith("")), testing::ExitedWithCode(100), "set FLYC_EMULATE");
  EXPECT_EXIT(std::exit(deviceCountWith("gfx95")), testing::ExitedWithCode(1), "gfx95");
  EXPECT_EXIT(std::exit(deviceCountWith("gfx950:x")), testing::ExitedWithCode(1), "whole number");
}

TEST(Hip, PropertiesHaveTheR0600Layout) {
  Gpu gpu("gfx942");
  std::vector<char> properties(1480, 'x');
  check(hipGetDevicePropertiesR0600(properties.data(), gpu.ordinal));
  EXPECT_STREQ(&properties[1160], "gfx942:sramecc+:xnack-");
  EXPECT_EQ(properties[1472], 'x');
  int waveSize = 0;
  std::memcpy(&waveSize, &properties[308], 4);
  EXPECT_EQ(waveSize, 64);
  int lds = 0;
  check(hipDeviceGetAttribute(&lds, 74, gpu.ordinal));
  EXPECT_EQ(lds, 65536);
}

TEST(Hip, AnErrorStaysUntilItIsRead) {
  Gpu gpu;
  EXPECT_EQ(hipSetDevice(99), 101);
  EXPECT_EQ(hipInit(0), 0);
  EXPECT_EQ(hipGetLastError(), 101);
  EXPECT_EQ(hipGetLastError(), 0);
  EXPECT_EQ(flycEmuSetOption(gpu.ordinal, "thread", 1), 1);
  EXPECT_TRUE(says(flycEmuLastError(), {"did you mean 'threads'"}));
}

TEST(Hip, CopiesStayWithinTheirAllocation) {
  Gpu gpu;
  Buffer buffer = Gpu::poisoned(16);
  Words host(17);
  EXPECT_EQ(hipMemcpy(buffer.address, host.data(), 68, 1), 1);
  EXPECT_EQ(hipMemcpy(host.data(), buffer.address, 68, hipMemcpyDefault), 1);
  EXPECT_EQ(hipMemset(buffer.address, 0, 65), 1);
  EXPECT_EQ(hipMemset(host.data(), 0, 4), 1);
  EXPECT_EQ(hipMemcpy(buffer.address, host.data(), 4, 7), 21);
  EXPECT_EQ(buffer.read(), Words(16, poison));

  void *huge = nullptr;
  EXPECT_EQ(hipMalloc(&huge, SIZE_MAX), 2);
  EXPECT_EQ(hipFree(static_cast<char *>(buffer.address) + 4), 1);
  EXPECT_EQ(hipFree(buffer.address), 0);
  EXPECT_EQ(hipFree(buffer.address), 1);
}

TEST(Hip, APageableSourceIsReadDuringTheCall) {
  Gpu gpu;
  Buffer buffer = Gpu::poisoned(4);
  Words host = {1, 2, 3, 4};
  void *stream = newStream();
  check(hipMemcpyAsync(buffer.address, host.data(), 16, 1, stream));
  host.assign(4, 0);
  check(hipStreamSynchronize(stream));
  EXPECT_EQ(buffer.read(), (Words{1, 2, 3, 4}));
}

TEST(Hip, RegisteredMemoryIsUsedInPlaceOnceTheHostWaits) {
  Gpu gpu;
  Kernel kernel = gpu.assemble(increment);
  Words host(64, 5);
  check(hipHostRegister(host.data(), 256, 0));
  EXPECT_EQ(hipHostRegister(&host[8], 4, 0), 712);
  check(gpu.launch(kernel, {{host.data()}}));
  EXPECT_EQ(host, Words(64, 5));
  EXPECT_EQ(Gpu::synchronize(), clean);
  EXPECT_EQ(host, Words(64, 6));
  check(hipHostUnregister(host.data()));
  EXPECT_EQ(hipHostUnregister(host.data()), 713);
  EXPECT_TRUE(says(gpu.run(kernel, {{host.data()}}), {"[out-of-bounds]"}));
}

TEST(Hip, LoansMayOverlapAndEndAfterTheirWork) {
  Gpu gpu;
  Kernel kernel = gpu.assemble(increment);
  Words host(64, 5);
  check(flycEmuLendHostMemory(host.data(), 256));
  check(flycEmuLendHostMemory(host.data(), 256));
  check(flycEmuReclaimHostMemory(host.data(), 256));
  check(gpu.launch(kernel, {{host.data()}}));
  check(flycEmuReclaimHostMemory(host.data(), 256));
  EXPECT_EQ(host, Words(64, 6));
  EXPECT_EQ(flycEmuReclaimHostMemory(host.data(), 256), 713);
}

TEST(Hip, EventsAndTheNullStreamOrderStreams) {
  Gpu gpu;
  Kernel kernel = gpu.assemble(increment);
  Buffer buffer = Gpu::poisoned(64);
  void *first = newStream();
  void *second = newStream(0);
  void *start = newEvent();
  void *filled = newEvent();
  check(hipEventRecord(start, first));
  check(hipMemsetAsync(buffer.address, 0, 256, first));
  check(hipEventRecord(filled, first));
  check(hipStreamWaitEvent(second, filled, 0));
  check(gpu.launch(kernel, {buffer}, {}, second));
  float milliseconds = -1;
  EXPECT_EQ(hipEventElapsedTime(&milliseconds, start, filled), 600);
  EXPECT_EQ(buffer.read(), Words(64, 1));
  check(hipEventElapsedTime(&milliseconds, start, filled));
  EXPECT_GE(milliseconds, 0);
  check(hipStreamDestroy(first));
  EXPECT_EQ(hipStreamSynchronize(first), 400);
}

TEST(Hip, AFaultFailsOneSynchronisationAndDropsWhatFollows) {
  Gpu gpu;
  Kernel kernel = gpu.assemble(increment);
  Buffer buffer = Gpu::upload(Words(64, 0));
  check(gpu.launch(kernel, {{}}));
  check(gpu.launch(kernel, {buffer}));
  EXPECT_EQ(hipDeviceSynchronize(), 700);
  EXPECT_EQ(hipDeviceSynchronize(), 0);
  EXPECT_EQ(gpu.run(kernel, {buffer}), clean);
  EXPECT_EQ(buffer.read(), Words(64, 1));
}

TEST(Hip, AFaultFailsOnlyItsOwnStream) {
  Gpu gpu;
  Kernel kernel = gpu.assemble(increment);
  Buffer buffer = Gpu::upload(Words(64, 0));
  void *bad = newStream();
  void *good = newStream();
  void *before = newEvent();
  void *after = newEvent();
  check(hipEventRecord(before, bad));
  check(gpu.launch(kernel, {{}}, {}, bad));
  check(hipEventRecord(after, bad));
  for (int i = 0; i < 4; ++i)
    check(gpu.launch(kernel, {buffer}, {}, good));
  EXPECT_EQ(hipStreamSynchronize(good), 0);
  EXPECT_EQ(hipStreamQuery(good), 0);
  EXPECT_EQ(hipEventSynchronize(before), 0);
  EXPECT_EQ(buffer.read(), Words(64, 4));
  EXPECT_EQ(hipEventSynchronize(after), 700);
  EXPECT_EQ(hipStreamSynchronize(bad), 0);

  check(gpu.launch(kernel, {{}}, {}, bad));
  check(gpu.launch(kernel, {{}}, {}, good));
  EXPECT_EQ(hipStreamSynchronize(good), 700);
  EXPECT_EQ(hipStreamSynchronize(bad), 700);
  EXPECT_EQ(hipDeviceSynchronize(), 0);
}

TEST(Hip, AFaultReachesWhatWaitsForAllStreams) {
  Gpu gpu;
  Kernel kernel = gpu.assemble(increment);
  check(gpu.launch(kernel, {{}}, {}, newStream(0)));
  EXPECT_EQ(hipStreamSynchronize(nullptr), 700);
  void *destroyed = newStream();
  check(gpu.launch(kernel, {{}}, {}, destroyed));
  check(hipStreamDestroy(destroyed));
  EXPECT_EQ(hipDeviceSynchronize(), 700);
  EXPECT_EQ(hipDeviceSynchronize(), 0);
}

TEST(Hip, WriteProtectedHostMemoryCanOnlyBeRead) {
  Gpu gpu;
  void *page = mmap(nullptr, 256, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(page, MAP_FAILED);
  check(flycEmuLendHostMemory(page, 256));
  EXPECT_EQ(gpu.run(gpu.assemble("global_load_dword v2, v1, s[8:9]; wait_all"), {{page}}), clean);
  EXPECT_TRUE(says(gpu.run(gpu.assemble(increment), {{page}}), {"read-only", "[out-of-bounds]"}));
  check(hipMemset(page, 1, 256));
  EXPECT_TRUE(says(Gpu::synchronize(), {"read-only"}));
  check(flycEmuReclaimHostMemory(page, 256));
  munmap(page, 256);
}

TEST(Hip, LaunchesAreChecked) {
  Gpu gpu("gfx942");
  Kernel kernel = gpu.assemble("", ".amdhsa_group_segment_fixed_size 1024");
  EXPECT_EQ(gpu.launch(kernel, {}, {.grid = {1, 0, 1}}), 1);
  EXPECT_EQ(gpu.launch(kernel, {}, {.block = {64, 17, 1}}), 1);
  EXPECT_EQ(gpu.launch(kernel, {}, {.grid = {1, 65537, 1}}), 9);
  EXPECT_EQ(gpu.launch(kernel, {}, {.grid = {1 << 26, 1, 1}}), 9);
  EXPECT_EQ(gpu.launch(kernel, {}, {.grid = {2, 1, 1}, .cluster = {2, 1, 1}}), 801);
  EXPECT_EQ(gpu.launch(kernel, {}, {.ldsBytes = 64513}), 1);
  EXPECT_TRUE(says(flycEmuLastError(), {"65537", "65536"}));
  EXPECT_EQ(gpu.run(kernel, {}, {.ldsBytes = 64512}), clean);
  EXPECT_EQ(gpu.launch(gpu.assemble("", ".amdhsa_next_free_vgpr 256"), {}, {.block = {1024, 1, 1}}),
            701);

  Kernel declared = Gpu("gfx950").load(FLYC_FAULTS "/scc_clobber.good.hsaco", "scc_clobber");
  void *pointer = nullptr;
  void *arguments[] = {static_cast<void *>(&pointer)};
  auto launch = [&](unsigned block, void **pointers, void **extra) {
    return hipModuleLaunchKernel(declared.function, 1, 1, 1, block, 1, 1, 0, nullptr, pointers,
                                 extra);
  };
  EXPECT_EQ(launch(128, arguments, nullptr), 719);
  EXPECT_EQ(launch(64, arguments, arguments), 1);
  EXPECT_EQ(launch(64, nullptr, nullptr), 1);
  EXPECT_EQ(gpu.launch(declared, {}), 101);
}

TEST(Hip, ModulesAreChecked) {
  std::string image = Gpu("gfx942").imageOf("");
  Gpu gpu("gfx950");
  void *module = nullptr;
  void *function = nullptr;
  EXPECT_EQ(hipModuleLoadData(&module, image.data()), 209);
  EXPECT_EQ(hipModuleLoadData(&module, std::string(256, 'x').data()), 200);
  Kernel kernel = gpu.assemble("");
  EXPECT_EQ(hipModuleGetFunction(&function, kernel.module, "other"), 500);
  check(hipModuleUnload(kernel.module));
  EXPECT_EQ(gpu.launch(kernel, {}), 400);
}

TEST(Hip, ModuleVariablesAreRelocated) {
  Gpu gpu;
  Kernel kernel = gpu.compile(R"(
@value = protected addrspace(1) global i32 41
@pointer = protected addrspace(1) global ptr addrspace(1) @value
define amdgpu_kernel void @k() {
  %p = load ptr addrspace(1), ptr addrspace(1) @pointer
  %x = load i32, ptr addrspace(1) %p
  %y = add i32 %x, 1
  store i32 %y, ptr addrspace(1) %p
  ret void
})");
  EXPECT_EQ(gpu.run(kernel), clean);
  Buffer value = {.count = 1};
  check(hipModuleGetGlobal(&value.address, nullptr, kernel.module, "value"));
  EXPECT_EQ(value.read(), Words{42});
}

TEST(Hip, AnotherDevicesMemoryNeedsPeerAccess) {
  Gpu owner("gfx950", 1);
  Buffer buffer = Gpu::upload(Words(64, 0));
  Gpu gpu("gfx950", 0);
  Kernel kernel = gpu.assemble(increment);
  EXPECT_TRUE(says(gpu.run(kernel, {buffer}), {"peer access is not enabled"}));
  check(hipDeviceEnablePeerAccess(owner.ordinal, 0));
  EXPECT_EQ(hipDeviceEnablePeerAccess(owner.ordinal, 0), 704);
  EXPECT_EQ(gpu.run(kernel, {buffer}), clean);
  check(hipDeviceDisablePeerAccess(owner.ordinal));
}

TEST(Capture, AGraphRunsOnlyWhenLaunched) {
  Gpu gpu;
  Kernel kernel = gpu.assemble(increment);
  Buffer buffer = Gpu::upload(Words(64, 0));
  void *stream = newStream();
  void *fork = newStream();
  void *event = newEvent();
  check(hipStreamBeginCapture(stream, 0));
  check(gpu.launch(kernel, {buffer}, {}, stream));
  check(hipEventRecord(event, stream));
  check(hipStreamWaitEvent(fork, event, 0));
  check(gpu.launch(kernel, {buffer}, {}, fork));
  check(hipEventRecord(event, fork));
  check(hipStreamWaitEvent(stream, event, 0));
  void *graph = instantiate(stream);
  EXPECT_EQ(Gpu::synchronize(), clean);
  EXPECT_EQ(buffer.read(), Words(64, 0));

  check(hipGraphLaunch(graph, stream));
  check(hipGraphLaunch(graph, stream));
  check(hipStreamSynchronize(stream));
  EXPECT_EQ(buffer.read(), Words(64, 4));
  check(hipModuleUnload(kernel.module));
  EXPECT_EQ(hipGraphLaunch(graph, stream), 400);
}

TEST(Capture, AGraphThatOutlivesItsMemoryFails) {
  Gpu gpu;
  Buffer buffer = Gpu::unwritten(64);
  void *stream = newStream();
  check(hipStreamBeginCapture(stream, 0));
  check(hipMemsetAsync(buffer.address, 0, 256, stream));
  void *graph = instantiate(stream);
  check(hipFree(buffer.address));
  check(hipGraphLaunch(graph, stream));
  EXPECT_EQ(hipStreamSynchronize(stream), 1);
}

TEST(Capture, ForbiddenCallsSpoilIt) {
  Gpu gpu;
  Buffer buffer = Gpu::poisoned(1);
  void *stream = newStream();
  void *pointer = nullptr;
  constexpr int global = 0, threadLocal = 1, relaxed = 2;
  // The call's code, then that of ending the capture.
  auto codes = [&](int mode, const std::function<int()> &call) {
    check(hipStreamBeginCapture(stream, mode));
    int code = call();
    void *graph = nullptr;
    return std::pair(code, hipStreamEndCapture(stream, &graph));
  };
  auto allocate = [&] { return hipMalloc(&pointer, 4); };
  auto allocateElsewhere = [&] {
    int code = 0;
    std::thread([&] { code = allocate(); }).join();
    return code;
  };
  EXPECT_EQ(hipStreamBeginCapture(nullptr, global), 900);
  EXPECT_EQ(codes(global, allocate), std::pair(900, 901));
  EXPECT_EQ(codes(relaxed, allocate), std::pair(0, 0));
  EXPECT_EQ(codes(global, allocateElsewhere), std::pair(900, 901));
  EXPECT_EQ(codes(threadLocal, allocateElsewhere), std::pair(0, 0));
  EXPECT_EQ(codes(relaxed, [&] { return hipMemset(buffer.address, 0, 4); }), std::pair(906, 901));
  EXPECT_EQ(codes(relaxed, hipDeviceSynchronize), std::pair(900, 901));
  EXPECT_EQ(codes(relaxed, [&] { return hipStreamQuery(stream); }), std::pair(900, 901));

  auto forkWithoutJoining = [&] {
    void *fork = newStream();
    void *event = newEvent();
    check(hipEventRecord(event, stream));
    check(hipStreamWaitEvent(fork, event, 0));
    return hipMemsetAsync(buffer.address, 0, 4, fork);
  };
  EXPECT_EQ(codes(global, forkWithoutJoining), std::pair(0, 904));
}

} // namespace
} // namespace flyc::emu::test
