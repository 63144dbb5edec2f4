// The findings within one workgroup: each with code that has the fault, and code that does not.
#include "Emulator/Harness.h"

namespace flyc::emu::test {
namespace {

class Sanitizer : public testing::TestWithParam<std::string> {
protected:
  std::string runTwoWaves(const std::string &body, const std::vector<Buffer> &buffers = {}) const {
    return gpu.run(body, buffers, {.block = {2 * gpu.waveSize, 1, 1}, .ldsBytes = 1024});
  }

  Gpu gpu{GetParam()};
  // v2 = the other wave's v1
  std::string otherWave = fmt::format("v_xor_b32 v2, {}, v1;", 4 * gpu.waveSize);
};
INSTANTIATE_TEST_SUITE_P(Targets, Sanitizer, testing::ValuesIn(allTargets),
                         [](const auto &info) { return info.param; });

TEST(Faults, OnlyTheFaultyKernelsAreReported) {
  Gpu gpu;
  auto run = [&](const std::string &name, const char *variant, unsigned block) {
    Kernel kernel = Gpu::load(fmt::format("{}/{}.{}.hsaco", FLYC_FAULTS, name, variant), name);
    return gpu.run(kernel, {Gpu::upload(randomWords(128)), Gpu::unwritten(128)},
                   {.block = {block, 1, 1}});
  };
  EXPECT_TRUE(says(run("lds_race", "bad", 128), {"[data-race]", "wave 1, lane 0", "ds_write_b32",
                                                 "wave 0, lane 0", "ds_read_b32"}));
  EXPECT_TRUE(says(run("tr_read_wait", "bad", 64),
                   {"[unwaited-result]", "s_waitcnt lgkmcnt(0)", "ds_read_b64_tr_b16"}));
  EXPECT_EQ(run("lds_race", "good", 128), clean);
  EXPECT_EQ(run("tr_read_wait", "good", 64), clean);
  EXPECT_EQ(run("dma_drain", "good", 64), clean);
  // This fault costs time, and nothing else.
  EXPECT_EQ(run("dma_drain", "bad", 64), clean);
}

TEST_P(Sanitizer, AFindingNamesBothSourceLines) {
  std::string report =
      runTwoWaves(otherWave + ".file 1 \"exchange.cpp\"; .loc 1 12; ds_write_b32 v1, v0;"
                              ".loc 1 13; ds_read_b32 v3, v2");
  EXPECT_TRUE(
      says(report, {"exchange.cpp:12: error: ", "exchange.cpp:13: note: ", "workgroup (0,0,0)"}));
}

TEST_P(Sanitizer, ARegisterIsUsedOnlyAfterItsWait) {
  Buffer in = Gpu::poisoned(64);
  std::string loads = "global_load_dword v4, v1, s[8:9]; global_load_dword v5, v1, s[8:9];";
  std::string waitForFirst = gpu.isGfx9 ? "s_waitcnt vmcnt(1)" : "s_wait_loadcnt 1";
  EXPECT_EQ(gpu.run(loads + waitForFirst + "; v_mov_b32 v6, v4", {in}), clean);
  EXPECT_TRUE(says(gpu.run(loads + "v_mov_b32 v6, v4", {in}),
                   {"v4 is read", "[unwaited-result]", waitForFirst}));
  EXPECT_TRUE(says(gpu.run(loads + waitForFirst + "; v_mov_b32 v5, 0", {in}), {"v5 is written"}));
  // Other lanes of the register are free to use.
  EXPECT_EQ(gpu.run("s_mov_b64 exec, 1;" + loads + "s_mov_b64 exec, 2; v_mov_b32 v4, 0", {in}),
            clean);
}

TEST_P(Sanitizer, ScalarLoadsNeedAWaitForAll) {
  std::string loads = "s_load_dword s20, s[0:1], 0; s_load_dword s21, s[0:1], 4;";
  std::string waitForOne = gpu.isGfx9 ? "s_waitcnt lgkmcnt(1);" : "s_wait_kmcnt 1;";
  EXPECT_TRUE(says(gpu.run(loads + waitForOne + "s_mov_b32 s22, s20"), {"s20 is read"}));
  EXPECT_EQ(gpu.run(loads + "wait_all; s_mov_b32 s22, s20"), clean);
}

TEST_P(Sanitizer, LdsNeedsAWaitAndThenABarrier) {
  std::string write = otherWave + "ds_write_b32 v1, v0;";
  std::string read = "ds_read_b32 v3, v2;";
  EXPECT_EQ(runTwoWaves(write + "wait_all; barrier;" + read), clean);
  EXPECT_TRUE(says(runTwoWaves(write + "wait_all;" + read), {"[data-race]"}));
  EXPECT_TRUE(says(runTwoWaves(write + "barrier; wait_all;" + read), {"[data-race]"}));

  std::string exchange = write + "wait_all; barrier;" + read + "wait_all;";
  EXPECT_EQ(runTwoWaves(exchange + "barrier; ds_write_b32 v1, v1"), clean);
  EXPECT_TRUE(says(runTwoWaves(exchange + "ds_write_b32 v1, v1"), {"[data-race]"}));
}

TEST_P(Sanitizer, WavesMayShareADwordOrWriteTheSameValue) {
  std::string sameAddress = fmt::format("v_and_b32 v2, {}, v1;", 4 * gpu.waveSize - 1);
  EXPECT_EQ(
      runTwoWaves(sameAddress + "v_or_b32 v2, s17, v2; ds_write_b8 v2, v0; ds_read_u8 v3, v2"),
      clean);
  EXPECT_EQ(runTwoWaves(sameAddress + "ds_write_b32 v2, v2; ds_read_b32 v3, v2"), clean);
  EXPECT_TRUE(
      says(runTwoWaves(sameAddress + "ds_write_b32 v2, v0"), {"write of LDS address 0 races"}));
}

TEST_P(Sanitizer, LdsAtomicsRaceOnlyWithPlainAccesses) {
  std::string count =
      "v_mov_b32 v2, 0; ds_write_b32 v2, v2; wait_all; barrier; ds_add_u32 v2, v0; wait_all;";
  EXPECT_EQ(runTwoWaves(count + "barrier; ds_read_b32 v3, v2"), clean);
  EXPECT_TRUE(says(runTwoWaves(count + "ds_read_b32 v3, v2"), {"[data-race]", "atomic update"}));
}

TEST_P(Sanitizer, AFlagInLdsOrdersWaves) {
  // Wave 1 writes data and sets the flag at 1020; wave 0 spins on it and reads.
  auto handOver = [&](const std::string &first, const std::string &second) {
    return runTwoWaves(
        otherWave +
        "v_mov_b32 v4, 1020; v_mov_b32 v5, 0; ds_write_b32 v4, v5; wait_all; barrier;"
        "s_cmp_eq_u32 s17, 0; s_cbranch_scc1 spin;" +
        first + second +
        "s_endpgm;"
        "spin: ds_read_b32 v5, v4; wait_all; v_cmp_eq_u32 0, v5; s_cbranch_vccnz spin;"
        "ds_read_b32 v3, v2");
  };
  std::string data = "ds_write_b32 v1, v0;";
  std::string flag = "ds_write_b32 v4, v4;";
  EXPECT_EQ(handOver(data, flag), clean);
  EXPECT_TRUE(says(handOver(flag, data), {"[data-race]"}));
}

TEST_P(Sanitizer, LdsIsBoundedAndStartsUnwritten) {
  EXPECT_TRUE(says(runTwoWaves("ds_write_b32 v1, v0 offset:1020"),
                   {"[out-of-bounds]", "lane 1", "LDS address 1024"}));
  EXPECT_TRUE(says(runTwoWaves("ds_write_b16 v1, v0; ds_read_b32 v3, v1"),
                   {"[uninitialized-read]", "LDS address 2"}));
  EXPECT_EQ(runTwoWaves("ds_write_b16 v1, v0; ds_read_u16 v3, v1"), clean);
}

TEST_P(Sanitizer, GlobalMemoryStartsUnwritten) {
  Buffer buffer = Gpu::unwritten(gpu.waveSize);
  Kernel read = gpu.assemble("global_load_dword v3, v1, s[8:9]");
  check(hipMemset(buffer.address, 0, 21));
  EXPECT_TRUE(says(gpu.run(read, {buffer}), {"[uninitialized-read]", "offset 21 of", "lane 5"}));
  EXPECT_EQ(gpu.run("global_store_dword v1, v0, s[8:9]", {buffer}), clean);
  EXPECT_EQ(gpu.run(read, {buffer}), clean);
}

TEST_P(Sanitizer, BarriersMustMatch) {
  for (const char *skipper : {"0", "1"}) {
    Kernel kernel = gpu.assemble(
        fmt::format("barrier; s_cmp_eq_u32 s17, {}; s_cbranch_scc1 skip; barrier; skip:", skipper));
    Shape shape = {.block = {2 * gpu.waveSize, 1, 1}};
    gpu.set("sanitize", 1);
    EXPECT_TRUE(says(gpu.run(kernel, {}, shape),
                     {"[deadlock]", "mismatched barriers", "s_barrier", "ended: ", "s_endpgm"}));
    gpu.set("sanitize", 0);
    EXPECT_EQ(gpu.run(kernel, {}, shape), clean);
  }
}

TEST(LdsSanitizer, SplitBarriersOrderWhatPrecedesTheSignal) {
  Gpu gpu("gfx1201");
  Shape shape = {.block = {64, 1, 1}, .ldsBytes = 256};
  std::string write = "ds_store_b32 v1, v0; wait_all;";
  std::string read = "s_barrier_wait -1; v_xor_b32 v2, 128, v1; ds_load_b32 v3, v2";
  EXPECT_EQ(gpu.run(write + "s_barrier_signal -1;" + read, {}, shape), clean);
  EXPECT_TRUE(says(gpu.run("s_barrier_signal -1;" + write + read, {}, shape), {"[data-race]"}));
  EXPECT_TRUE(
      says(gpu.run("s_barrier_wait -1", {}, shape), {"[deadlock]", "wave 0 in k", "wave 1 in k"}));
}

TEST(LdsSanitizer, CopiesToLdsNeedTheirOwnWait) {
  struct Case {
    const char *arch;
    std::string copy;
    std::string wait;
  };
  const Case cases[] = {
      {"gfx942", "s_lshl_b32 m0, s17, 8; global_load_lds_dword v1, s[8:9];", "s_waitcnt vmcnt(0)"},
      {"gfx1250", "global_load_async_to_lds_b32 v1, v1, s[8:9]; wait_all;", "s_wait_asynccnt 0"}};
  for (const auto &[arch, copy, wait] : cases) {
    Gpu gpu(arch);
    auto run = [&](std::initializer_list<std::string> parts) {
      std::string body = fmt::format("v_xor_b32 v2, {}, v1", 4 * gpu.waveSize);
      for (const std::string &part : parts)
        body += ";" + part;
      return gpu.run(body, {Gpu::upload(randomWords(128))},
                     {.block = {2 * gpu.waveSize, 1, 1}, .ldsBytes = 512});
    };
    std::string readOwn = "ds_read_b32 v3, v1";
    std::string readOther = "ds_read_b32 v3, v2";
    EXPECT_EQ(run({copy, wait, readOwn}), clean);
    EXPECT_TRUE(says(run({copy, readOwn}), {"[unwaited-result]", "LDS address 0", wait}));
    EXPECT_EQ(run({copy, wait, "barrier", readOther, "wait_all; barrier", copy}), clean);
    EXPECT_TRUE(says(run({copy, "barrier", wait, readOther}), {"[data-race]"}));
    EXPECT_TRUE(says(run({copy, wait, "barrier", readOther, "wait_all", copy}), {"[data-race]"}));
  }
}

TEST(LdsSanitizer, ACopyMaySignalAnLdsBarrier) {
  Gpu gpu("gfx1250");
  Words in = randomWords(64);
  Buffer out = Gpu::poisoned(32);
  // The barrier object at 256 expects one arrival, which steps its phase to 7.
  EXPECT_EQ(
      gpu.run(
          "v_mov_b32 v4, 256; v_mov_b32 v6, 0; v_mov_b32 v7, 0; ds_store_b64 v4, v[6:7]; wait_all; "
          "barrier;"
          "s_cmp_eq_u32 s17, 0; s_cbranch_scc1 spin;"
          "global_load_async_to_lds_b32 v1, v1, s[8:9]; s_mov_b32 exec_lo, 1;"
          "ds_atomic_async_barrier_arrive_b64 v4; barrier; s_endpgm;"
          "spin: ds_load_b32 v5, v4; wait_all; v_cmp_ne_u32 0xe0000000, v5; s_cbranch_vccnz spin;"
          "ds_load_b32 v3, v1 offset:128; wait_all; global_store_b32 v1, v3, s[10:11]; barrier",
          {Gpu::upload(in), out}, {.block = {64, 1, 1}, .ldsBytes = 264}),
      clean);
  EXPECT_EQ(out.read(), Words(in.begin() + 32, in.end()));
}

TEST(BankConflicts, AreCountedForEachInstruction) {
  auto extraCycles = [](const char *arch, const char *read, unsigned stride) {
    Gpu gpu(arch);
    EXPECT_EQ(gpu.run(fmt::format("v_mul_u32_u24 v2, {}, v0; ds_write_b128 v2, v[4:7]; {}, v2",
                                  stride, read),
                      {}, {.ldsBytes = 16384}),
              clean);
    for (const auto &[name, cycles] : gpu.counters())
      if (name.starts_with("bank_conflicts/") && name.find(read) != std::string::npos)
        return cycles;
    return int64_t(0);
  };
  EXPECT_EQ(extraCycles("gfx942", "ds_read_b32 v8", 4), 0);
  EXPECT_EQ(extraCycles("gfx942", "ds_read_b32 v8", 0), 0);
  EXPECT_EQ(extraCycles("gfx942", "ds_read_b32 v8", 8), 2 * 1);
  EXPECT_EQ(extraCycles("gfx942", "ds_read_b32 v8", 128), 2 * 31);
  EXPECT_EQ(extraCycles("gfx942", "ds_read_b128 v[8:11]", 16), 0);
  EXPECT_EQ(extraCycles("gfx942", "ds_read_b128 v[8:11]", 128), 8 * 7);
  EXPECT_EQ(extraCycles("gfx950", "ds_read_b128 v[8:11]", 16), 0);
  EXPECT_EQ(extraCycles("gfx950", "ds_read_b128 v[8:11]", 128), 4 * 7);
  EXPECT_EQ(extraCycles("gfx950", "ds_read_b128 v[8:11]", 256), 4 * 15);
}

} // namespace
} // namespace flyc::emu::test
