// Kernels that would run for ever, and ways for the host to stop one.
#include "Emulator/Harness.h"

#include <thread>

namespace flyc::emu::test {
namespace {

const std::string count = "s_add_u32 s20, s20, 1;";
const std::string poll = "global_load_dword v2, v1, s[8:9] sc1; wait_all;";

class Endless : public testing::Test {
protected:
  Endless() { gpu.set("step_limit", limit); }

  /// The report must not take longer for there being many workgroups.
  void expectReported(const std::string &loop) {
    check(flycEmuResetCounters(gpu.ordinal));
    gpu.set("sanitize", 0);
    std::string report = gpu.run("again:" + loop + "s_branch again", {Gpu::poisoned(128)},
                                 {.block = {128, 1, 1}, .grid = {5000, 1, 1}, .ldsBytes = 512});
    EXPECT_TRUE(says(report, {"seems endless: 1000000 instructions", "[deadlock]", "in k"}))
        << loop;
    EXPECT_LT(gpu.counters()["instructions"], 10 * limit) << loop;
  }

  static constexpr int limit = 1'000'000;
  Gpu gpu;
};

TEST_F(Endless, ALoopThatChangesNothingIsAPoll) {
  gpu.set("step_limit", 1 << 26);
  EXPECT_TRUE(says(gpu.run("again: s_branch again"), {"[deadlock]", "polling"}));
  EXPECT_TRUE(says(gpu.run("again: global_load_dword v2, v1, s[8:9]; wait_all; s_branch again",
                           {Gpu::poisoned(64)}),
                   {"[deadlock]", "polling"}));
}

TEST_F(Endless, ALoopThatWorksIsReported) {
  expectReported(count);
  expectReported(count + "ds_write_b32 v1, v0; wait_all; barrier;");
  expectReported(count + "v_mov_b32 v2, s20; global_store_dword v1, v2, s[8:9];");
}

TEST_F(Endless, SoIsOneWhoseWorkgroupsTakeTurns) {
  gpu.set("compute_units", 8);
  expectReported("global_store_dword v1, v0, s[8:9]; s_sleep 1;");
  expectReported(count + "s_mov_b64 exec, 1; global_atomic_add v1, v0, s[8:9];");
  expectReported(poll + count + "s_and_b32 s21, s20, 15; s_cbranch_scc1 again;" +
                 "global_store_dword v1, v0, s[8:9];");
}

TEST_F(Endless, ALoopThatGoesOnReachingNewMemoryIsNot) {
  gpu.set("step_limit", 1000);
  constexpr unsigned rows = 10000;
  for (const char *pause : {"", "s_sleep 1;"}) {
    Buffer out = Gpu::poisoned(size_t(rows) * 64);
    ASSERT_EQ(gpu.run(fmt::format("v_mov_b32 v2, 7; again: global_store_dword v1, v2, s[8:9];"
                                  "v_add_u32 v1, 256, v1; {} {} s_cmp_lt_u32 s20, {};"
                                  "s_cbranch_scc1 again",
                                  pause, count, rows),
                      {out}),
              clean);
    EXPECT_EQ(out.read(), Words(out.count, 7));
  }
}

TEST_F(Endless, NorIsALongSleep) {
  gpu.set("step_limit", 1000);
  EXPECT_EQ(gpu.run("again:" + count + "s_sleep 1; s_cmp_lt_u32 s20, 20000; s_cbranch_scc1 again"),
            clean);
}

TEST(Stopping, AFlagInterruptsAnyKindOfRun) {
  Gpu gpu;
  gpu.set("step_limit", INT64_MAX);
  static std::atomic<int> flag = 0;
  check(flycEmuSetInterruptFlag(&flag));
  const std::pair<std::string, unsigned> runs[] = {{"again:" + count + "s_branch again", 64},
                                                   {"again:" + poll + "s_branch again", 4},
                                                   {"s_nop 0", 1 << 25}};
  for (const auto &[body, workgroups] : runs) {
    Kernel kernel = gpu.assemble(body);
    Buffer buffer = Gpu::poisoned(64);
    check(gpu.launch(kernel, {buffer}, {.grid = {workgroups, 1, 1}}));
    check(hipMemsetAsync(buffer.address, 0, 256, nullptr));
    std::jthread user([] {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      flag = 1;
    });
    EXPECT_TRUE(says(Gpu::synchronize(), {"was interrupted"})) << body;
    user.join();
    flag = 0;
    EXPECT_EQ(buffer.read(), Words(64, poison));
  }
  EXPECT_EQ(gpu.run("s_nop 0"), clean);
  check(flycEmuSetInterruptFlag(nullptr));
}

TEST(Stopping, GivingUpEndsOnlyWorkThatPolls) {
  Gpu gpu;
  Buffer buffer = Gpu::poisoned(64);
  check(gpu.launch(gpu.assemble("global_store_dword v1, v1, s[8:9]"), {buffer}));
  check(flycEmuGiveUp(nullptr, "too late"));
  EXPECT_EQ(buffer.read()[5], 20U);

  check(gpu.launch(gpu.assemble("again:" + poll + "s_branch again"), {buffer}));
  check(flycEmuGiveUp(nullptr, "too late"));
  EXPECT_TRUE(says(Gpu::synchronize(), {"[deadlock]", "note: too late", "polling:"}));
}

} // namespace
} // namespace flyc::emu::test
