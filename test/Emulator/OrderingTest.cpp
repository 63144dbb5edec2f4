// Workgroups and devices that share memory or wait for each other. LLVM writes the fences.
#include "Emulator/Harness.h"

#include <thread>

namespace flyc::emu::test {
namespace {

struct Protocol {
  std::string release = "fence syncscope(\"agent\") release";
  std::string acquire = "fence syncscope(\"agent\") acquire";
  std::string flagScope = "agent";
};

/// The workgroup whose x is `%writer` fills `%data` and sets the flag. Any other
/// waits for the flag and copies the data to `%out`. One thread works the flag for its workgroup.
std::string messagePassing(const Protocol &protocol) {
  return fmt::format(R"(
define amdgpu_kernel void @k(ptr addrspace(1) %data, ptr addrspace(1) %flag, ptr addrspace(1) %out, i32 %writer) {{
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %g = call i32 @llvm.amdgcn.workgroup.id.x()
  %slot = getelementptr i32, ptr addrspace(1) %data, i32 %t
  %isFirst = icmp eq i32 %t, 0
  %writes = icmp eq i32 %g, %writer
  br i1 %writes, label %write, label %read
write:
  store i32 %t, ptr addrspace(1) %slot
  {3}
  br i1 %isFirst, label %signal, label %end
signal:
  {0}
  store atomic i32 1, ptr addrspace(1) %flag syncscope("{2}") monotonic, align 4
  br label %end
read:
  br i1 %isFirst, label %spin, label %copy
spin:
  %seen = load atomic i32, ptr addrspace(1) %flag syncscope("{2}") monotonic, align 4
  %isSet = icmp ne i32 %seen, 0
  br i1 %isSet, label %acquire, label %spin
acquire:
  {1}
  br label %copy
copy:
  {3}
  %x = load i32, ptr addrspace(1) %slot
  %target = getelementptr i32, ptr addrspace(1) %out, i32 %t
  store i32 %x, ptr addrspace(1) %target
  br label %end
end:
  ret void
}})",
                     protocol.release, protocol.acquire, protocol.flagScope,
                     "fence syncscope(\"workgroup\") release\ncall void @llvm.amdgcn.s.barrier()\n"
                     "fence syncscope(\"workgroup\") acquire");
}

constexpr unsigned threads = 128;
const Protocol systemScope = {"fence release", "fence acquire", ""};

Buffer number(uintptr_t value) { return {reinterpret_cast<void *>(value)}; }

Words counting() {
  Words words(threads);
  for (unsigned i = 0; i < threads; ++i)
    words[i] = i;
  return words;
}

class Ordering : public testing::TestWithParam<std::string> {
protected:
  /// The last workgroup writes.
  std::string pass(const Protocol &protocol, unsigned workgroups = 2) {
    return gpu.run(gpu.compile(messagePassing(protocol)),
                   {Gpu::unwritten(threads), Gpu::upload({0}), out, number(workgroups - 1)},
                   {.block = {threads, 1, 1}, .grid = {workgroups, 1, 1}});
  }

  /// The reader is launched first, and the data and flag are in its memory.
  std::string passBetweenDevices(const Protocol &protocol, unsigned memoryFlags = 0) {
    Buffer data;
    check(hipSetDevice(gpu.ordinal));
    check(hipExtMallocWithFlags(&data.address, size_t(4) * threads, memoryFlags));
    Buffer flag = Gpu::upload({0});
    Kernel reader = gpu.compile(messagePassing(protocol));
    Gpu peer(GetParam(), 1);
    Kernel writer = peer.compile(messagePassing(protocol));
    check(hipDeviceEnablePeerAccess(gpu.ordinal, 0));
    Shape shape = {.block = {threads, 1, 1}};
    check(gpu.launch(reader, {data, flag, out, number(1)}, shape));
    EXPECT_EQ(hipStreamQuery(nullptr), 600);
    std::string ofWriter = peer.run(writer, {data, flag, out, number(0)}, shape);
    check(hipDeviceDisablePeerAccess(gpu.ordinal));
    check(hipSetDevice(gpu.ordinal));
    std::string ofReader = Gpu::synchronize();
    return ofWriter != clean ? ofWriter : ofReader;
  }

  Gpu gpu{GetParam()};
  Buffer out = Gpu::poisoned(threads);
};
INSTANTIATE_TEST_SUITE_P(Targets, Ordering, testing::ValuesIn(allTargets),
                         [](const auto &info) { return info.param; });

TEST_P(Ordering, ReleaseAndAcquirePassData) {
  for (int sanitize : {0, 1})
    for (int seed : {0, 1}) {
      gpu.set("sanitize", sanitize);
      gpu.set("seed", seed);
      out = Gpu::poisoned(threads);
      EXPECT_EQ(pass({}, 20), clean);
      EXPECT_EQ(out.read(), counting());
    }
}

TEST_P(Ordering, AMissingFenceIsARace) {
  EXPECT_TRUE(says(pass({.acquire = ""}),
                   {"[data-race]", "no acquire fence", "workgroup (0,0,0)", "workgroup (1,0,0)"}));
  // gfx1201 releases by waiting, which the barrier has done.
  if (gpu.arch == "gfx1201")
    return;
  EXPECT_TRUE(says(pass({.release = ""}), {"[data-race]", "without a release fence"}));
}

TEST_P(Ordering, ScopesMustSpanTheDevices) {
  EXPECT_EQ(passBetweenDevices(systemScope), clean);
  EXPECT_EQ(out.read(), counting());
  EXPECT_TRUE(says(passBetweenDevices({}), {"[data-race]", "not at a scope"}));
  EXPECT_TRUE(says(passBetweenDevices({.flagScope = ""}),
                   {"[data-race]", "release fence of system scope"}));
  constexpr unsigned uncached = 3;
  EXPECT_EQ(passBetweenDevices({.flagScope = ""}, uncached), clean);
}

TEST_P(Ordering, WorkgroupsRaceOnPlainAccesses) {
  Shape shape = {.grid = {64, 1, 1}};
  Buffer data = Gpu::poisoned(size_t(65) * 64);
  // Each workgroup reads at `offset` from its own 256 bytes, then writes them.
  auto update = [&](unsigned offset) {
    return gpu.assemble(
        fmt::format("v_lshl_add_u32 v2, s16, 8, v1; global_load_dword v3, v2, s[8:9] offset:{};"
                    "wait_all; global_store_dword v2, v0, s[8:9]",
                    offset));
  };
  EXPECT_EQ(gpu.run(update(0), {data}, shape), clean);

  Kernel racy = update(264);
  gpu.set("threads", 1);
  std::string report = gpu.run(racy, {data}, shape);
  EXPECT_TRUE(
      says(report, {"write at offset 264", "[data-race]", "workgroup (1,0,0), wave 0, lane 2",
                    "workgroup (0,0,0), wave 0, lane 0"}));
  gpu.set("threads", 4);
  for (int run = 0; run < 10; ++run)
    EXPECT_EQ(gpu.run(racy, {data}, shape), report);
}

TEST_P(Ordering, WorkgroupsMayWriteTheSameValuesButNoOthers) {
  Shape shape = {.grid = {40, 1, 1}};
  EXPECT_EQ(gpu.run("global_store_short v1, v0, s[8:9] offset:2", {out}, shape), clean);
  EXPECT_TRUE(says(gpu.run("s_lshr_b32 s20, s16, 5; v_lshl_add_u32 v2, s20, 8, v0;"
                           "global_store_short v1, v2, s[8:9] offset:2",
                           {out}, shape),
                   {"write at offset 3 of", "workgroup (32,0,0)", "[data-race]"}));
}

TEST(GlobalShadow, IsCompactForMemoryThatIsReadOrWrittenOnce) {
  Gpu gpu;
  constexpr unsigned kibibytes = 32 << 10;
  Buffer in = Gpu::unwritten(size_t(kibibytes) * 256);
  Buffer copy = Gpu::unwritten(in.count);
  check(hipMemset(in.address, 1, 4 * in.count));
  // Not zeros, whose pages the emulator maps only when they are first written.
  check(hipMemset(copy.address, 2, 4 * in.count));
  std::string load = "v_lshlrev_b32 v2, 4, v0; v_lshl_add_u32 v2, s16, 10, v2;"
                     "global_load_dwordx4 v[4:7], v2, s[8:9]; wait_all;";
  Kernel reading = gpu.assemble(load);
  Kernel copying = gpu.assemble(load + "global_store_dwordx4 v2, v[4:7], s[10:11]");
  long before = peakKibibytes();
  EXPECT_EQ(gpu.run(reading, {in}, {.grid = {kibibytes, 1, 1}}), clean);
  EXPECT_LT(peakKibibytes() - before, kibibytes / 4);
  EXPECT_EQ(gpu.run(copying, {in, copy}, {.grid = {kibibytes, 1, 1}}), clean);
  EXPECT_LT(peakKibibytes() - before, kibibytes * 2);
}

TEST_P(Ordering, WavesNeedABarrierForGlobalMemoryToo) {
  auto exchange = [&](const char *between) {
    return gpu.run(fmt::format("global_store_dword v1, v0, s[8:9]; {}; v_xor_b32 v2, 256, v1;"
                               "global_load_dword v3, v2, s[8:9]",
                               between),
                   {out}, {.block = {threads, 1, 1}});
  };
  EXPECT_EQ(exchange("wait_all; barrier"), clean);
  EXPECT_TRUE(says(exchange("wait_all"), {"[data-race]"}));
  EXPECT_EQ(exchange("barrier") == clean, gpu.isGfx9);
}

TEST_P(Ordering, ACompareAndSwapLoopMayStartFromAPlainLoad) {
  Kernel kernel = gpu.compile(R"(
@shared = internal addrspace(3) global i32 poison
define amdgpu_kernel void @k(ptr addrspace(1) %word) {
  store i32 -1, ptr addrspace(3) @shared
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  %a = atomicrmw nand ptr addrspace(3) @shared, i32 -1 monotonic
  %b = atomicrmw nand ptr addrspace(1) %word, i32 -1 syncscope("agent") monotonic
  ret void
})");
  Buffer word = Gpu::upload({5});
  EXPECT_EQ(gpu.run(kernel, {word}, {.block = {67, 1, 1}, .grid = {3, 1, 1}}), clean);
  EXPECT_EQ(word.read(), Words{~5U});
}

TEST(Tickets, TheLastWorkgroupSeesAllThroughATicket) {
  Gpu gpu;
  Kernel kernel = gpu.compile(R"(
define amdgpu_kernel void @k(ptr addrspace(1) %parts, ptr addrspace(1) %ticket) {
entry:
  %g = call i32 @llvm.amdgcn.workgroup.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %parts, i32 %g
  store i32 %g, ptr addrspace(1) %mine
  %n = atomicrmw add ptr addrspace(1) %ticket, i32 1 syncscope("agent") acq_rel
  %isLast = icmp eq i32 %n, 999
  br i1 %isLast, label %sum, label %end
sum:
  %i = phi i32 [0, %entry], [%next, %sum]
  %total = phi i32 [0, %entry], [%more, %sum]
  %p = getelementptr i32, ptr addrspace(1) %parts, i32 %i
  %x = load i32, ptr addrspace(1) %p
  %more = add i32 %total, %x
  %next = add i32 %i, 1
  %done = icmp eq i32 %next, 1000
  br i1 %done, label %write, label %sum
write:
  store i32 %more, ptr addrspace(1) %ticket
  br label %end
end:
  ret void
})");
  Buffer ticket = Gpu::upload({0});
  EXPECT_EQ(
      gpu.run(kernel, {Gpu::unwritten(1000), ticket}, {.block = {1, 1, 1}, .grid = {1000, 1, 1}}),
      clean);
  EXPECT_EQ(ticket.read(), Words{999 * 1000 / 2});
}

TEST(Deadlock, WaitingForAWorkgroupThatCannotStart) {
  Gpu gpu;
  gpu.set("compute_units", 1);
  // Two workgroups fill the unit's LDS.
  std::string report =
      gpu.run(gpu.compile(messagePassing({})),
              {Gpu::unwritten(threads), Gpu::upload({0}), Gpu::unwritten(threads), number(2)},
              {.block = {threads, 1, 1}, .grid = {3, 1, 1}, .ldsBytes = 60000});
  EXPECT_TRUE(
      says(report, {"[deadlock]", "1 workgroups cannot start", "polling: workgroup (1,0,0), wave 0",
                    "waiting: workgroup (1,0,0), wave 1"}));
}

TEST(Deadlock, AnotherHostThreadMayStillLaunch) {
  Gpu gpu;
  Kernel kernel = gpu.compile(messagePassing({}));
  Buffer data = Gpu::unwritten(threads);
  Buffer flag = Gpu::upload({0});
  Buffer out = Gpu::poisoned(threads);
  auto runRole = [&](uintptr_t writer) {
    void *stream = nullptr;
    check(hipSetDevice(gpu.ordinal));
    check(hipStreamCreateWithFlags(&stream, 1));
    if (writer == 0)
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    check(
        gpu.launch(kernel, {data, flag, out, number(writer)}, {.block = {threads, 1, 1}}, stream));
    EXPECT_EQ(hipStreamSynchronize(stream), 0);
  };
  std::thread reader(runRole, 1);
  runRole(0);
  reader.join();
  EXPECT_EQ(out.read(), counting());
}

} // namespace
} // namespace flyc::emu::test
