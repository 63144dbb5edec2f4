// Entry state, control flow, barriers and the modes that renumber registers.
#include "Emulator/Harness.h"

namespace flyc::emu::test {
namespace {

/// Writes its ids, the sizes as the hidden arguments and the packet give them, and `%extra`.
constexpr const char *identify = R"(
define amdgpu_kernel void @k(ptr addrspace(1) inreg %out, i32 inreg %extra) {
  %tx = call i32 @llvm.amdgcn.workitem.id.x()
  %ty = call i32 @llvm.amdgcn.workitem.id.y()
  %tz = call i32 @llvm.amdgcn.workitem.id.z()
  %gx = call i32 @llvm.amdgcn.workgroup.id.x()
  %gy = call i32 @llvm.amdgcn.workgroup.id.y()
  %gz = call i32 @llvm.amdgcn.workgroup.id.z()
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %countY.p = getelementptr i8, ptr addrspace(4) %hidden, i32 4
  %countY = load i32, ptr addrspace(4) %countY.p
  %sizeXY.p = getelementptr i8, ptr addrspace(4) %hidden, i32 12
  %sizeXY = load i32, ptr addrspace(4) %sizeXY.p
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %threadsX.p = getelementptr i8, ptr addrspace(4) %packet, i32 12
  %threadsX = load i32, ptr addrspace(4) %threadsX.p
  %p = getelementptr [2 x [4 x [3 x [5 x [7 x [4 x i32]]]]]], ptr addrspace(1) %out,
                     i32 %gz, i32 %gy, i32 %gx, i32 %tz, i32 %ty, i32 %tx
  %a = insertelement <4 x i32> poison, i32 %countY, i32 0
  %b = insertelement <4 x i32> %a, i32 %sizeXY, i32 1
  %c = insertelement <4 x i32> %b, i32 %threadsX, i32 2
  %d = insertelement <4 x i32> %c, i32 %extra, i32 3
  store <4 x i32> %d, ptr addrspace(1) %p
  ret void
})";

void expectIdentified(const Gpu &gpu, Size cluster) {
  constexpr size_t threads = size_t(7 * 5 * 3) * 4 * 2 * 3;
  Buffer out = Gpu::poisoned(4 * threads);
  Buffer extra = {reinterpret_cast<void *>(77)};
  ASSERT_EQ(gpu.run(gpu.compile(identify), {out, extra}, {{7, 5, 3}, {4, 2, 3}, 0, cluster}),
            clean);
  Words expected;
  for (size_t i = 0; i < threads; ++i)
    expected.insert(expected.end(), {2, 7 | 5 << 16, 28, 77});
  EXPECT_EQ(out.read(), expected);
}

class Control : public testing::TestWithParam<std::string> {
protected:
  Gpu gpu{GetParam()};
};
INSTANTIATE_TEST_SUITE_P(Targets, Control, testing::ValuesIn(allTargets),
                         [](const auto &info) { return info.param; });

TEST_P(Control, EveryThreadKnowsItsPlace) { expectIdentified(gpu, {1, 1, 1}); }

TEST_P(Control, FunctionsRecurse) {
  Kernel kernel = gpu.compile(R"(
define internal i32 @sum(i32 %n) noinline {
  %done = icmp eq i32 %n, 0
  br i1 %done, label %base, label %more
base:
  ret i32 0
more:
  %less = sub i32 %n, 1
  %rest = call i32 @sum(i32 %less)
  %total = add i32 %rest, %n
  ret i32 %total
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %s = call i32 @sum(i32 %t)
  %p = getelementptr i32, ptr addrspace(1) %out, i32 %t
  store i32 %s, ptr addrspace(1) %p
  ret void
})");
  Buffer out = Gpu::poisoned(gpu.waveSize);
  ASSERT_EQ(gpu.run(kernel, {out}), clean);
  Words result = out.read();
  for (uint32_t l = 0; l < gpu.waveSize; ++l)
    EXPECT_EQ(result[l], l * (l + 1) / 2);
}

TEST_P(Control, WhatCannotRunIsANamedError) {
  EXPECT_EQ(gpu.run("s_branch over; .long 0xffffffff; s_sethalt 1; over:"), clean);
  EXPECT_TRUE(
      says(gpu.run("s_sethalt 1"), {"does not implement s_sethalt", "[illegal-instruction]"}));
  EXPECT_TRUE(says(gpu.run(".long 0xffffffff"), {"no " + gpu.arch + " instruction"}));
  EXPECT_TRUE(says(gpu.run("v_mov_b32 v255, 0"), {"register 255", "allocates"}));
  EXPECT_TRUE(says(gpu.run("s_trap 2"), {"trapped", "wave 0 in k"}));
  EXPECT_TRUE(says(gpu.run("s_setpc_b64 s[0:1]"), {"outside the kernel's code object"}));
  EXPECT_TRUE(says(gpu.run("s_branch last; s_endpgm; last: s_branch 1"), {"no code"}));
}

TEST(Modes, Gfx9IndexesAndSkipsVectorInstructions) {
  Gpu gpu("gfx942");
  Buffer out = Gpu::poisoned(4);
  ASSERT_EQ(gpu.run("v_mov_b32 v4, 1; v_mov_b32 v5, 1; v_mov_b32 v6, 1; v_accvgpr_write_b32 a1, 8;"
                    "s_set_gpr_idx_on 2, gpr_idx(DST); v_mov_b32 v4, 5; s_set_gpr_idx_off;"
                    "s_setvskip 2, 1; v_mov_b32 v5, 6; s_setvskip 2, 0;"
                    "v_mov_b32 v7, v97; v_mov_b32 v2, 0; global_store_dwordx4 v2, v[4:7], s[8:9]",
                    {out}),
            clean);
  // AGPRs follow the VGPRs in one file: here a1 is v97.
  EXPECT_EQ(out.read(), (Words{1, 1, 5, 8}));
}

TEST(Modes, Gfx1250ReachesHighRegisters) {
  Gpu gpu("gfx1250");
  Words in = randomWords(32);
  Buffer out = Gpu::poisoned(32);
  // v772 = p0[thread]; v261 = v772 + v0; p1[thread] = v261
  std::string load =
      "v_mov_b32 v4, 0; v_mov_b32 v5, 0; s_set_vgpr_msb 0xc0; global_load_b32 v4, v1, s[8:9];";
  std::string use = "s_set_vgpr_msb 0x43; v_add_nc_u32 v5, v4, v0;"
                    "s_set_vgpr_msb 0x04; global_store_b32 v1, v5, s[10:11]";
  std::string registers = ".amdhsa_next_free_vgpr 1024";
  ASSERT_EQ(gpu.run(gpu.assemble(load + "wait_all;" + use, registers), {Gpu::upload(in), out}),
            clean);
  for (uint32_t l = 0; l < 32; ++l)
    in[l] += l;
  EXPECT_EQ(out.read(), in);
  EXPECT_TRUE(says(gpu.run(gpu.assemble(load + use, registers), {out, out}), {"v772 is read"}));
  EXPECT_TRUE(says(gpu.run(load, {out}), {"register 772"}));
}

TEST(Modes, AConstantWrittenToModeSetsTheHighVgprBits) {
  Gpu gpu("gfx1250");
  Buffer out = Gpu::poisoned(1);
  // Bit 13 sends results to v512 and up, though the field named is bit 25 alone.
  std::string code = "v_mov_b32 v4, 1; v_mov_b32 v2, 0;"
                     "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 0x2001; v_mov_b32 v4, 7;"
                     "s_set_vgpr_msb 0x02; v_add_nc_u32 v4, v4, v4;"
                     "s_set_vgpr_msb 0; global_store_b32 v2, v4, s[8:9]";
  ASSERT_EQ(gpu.run(gpu.assemble(code, ".amdhsa_next_free_vgpr 1024"), {out}), clean);
  EXPECT_EQ(out.read(), (Words{8}));
}

TEST(Modes, DualHalvesReadBeforeEitherWrites) {
  Gpu gpu("gfx1201");
  Buffer out = Gpu::poisoned(2);
  ASSERT_EQ(
      gpu.run("v_mov_b32 v4, 1; v_mov_b32 v5, 2; v_dual_mov_b32 v4, v5 :: v_dual_mov_b32 v5, v4;"
              "v_mov_b32 v2, 0; global_store_b64 v2, v[4:5], s[8:9]",
              {out}),
      clean);
  EXPECT_EQ(out.read(), (Words{2, 1}));
}

TEST(Clusters, WorkgroupsKeepTheirIds) { expectIdentified(Gpu("gfx1250"), {2, 2, 3}); }

TEST(Clusters, TheirBarrierOrdersWorkgroups) {
  Gpu gpu("gfx1250");
  // Each of two workgroups writes its half of p0, then copies the other's half to p1.
  auto exchange = [](const std::string &barrier) {
    return "s_and_b32 s20, ttmp6, 15; v_lshl_add_u32 v2, s20, 8, v1; global_store_b32 v2, v2, "
           "s[8:9];"
           "wait_all; barrier;" +
           barrier +
           "v_xor_b32 v3, 256, v2; global_load_b32 v4, v3, s[8:9]; wait_all; global_store_b32 v2, "
           "v4, s[10:11]";
  };
  Shape shape = {.block = {64, 1, 1}, .grid = {2, 1, 1}, .cluster = {2, 1, 1}};
  Buffer out = Gpu::poisoned(128);
  ASSERT_EQ(
      gpu.run(exchange(
                  "s_cmp_eq_u32 s17, 0; s_cbranch_scc0 1; s_barrier_signal -3; s_barrier_wait -3;"),
              {Gpu::poisoned(128), out}, shape),
      clean);
  Words result = out.read();
  for (uint32_t i = 0; i < 128; ++i)
    EXPECT_EQ(result[i], 4 * (i ^ 64));
  EXPECT_TRUE(says(gpu.run(exchange(""), {Gpu::poisoned(128), out}, shape), {"[data-race]"}));
}

TEST(Barriers, ANamedOneOrdersOnlyItsMembers) {
  Gpu gpu("gfx1250");
  // Waves 0 and 1 share barrier 1, and waves 2 and 3 barrier 2.
  auto exchangeWith = [&](unsigned flippedAddressBit) {
    return gpu.run(
        fmt::format("s_lshr_b32 s20, s17, 1; s_add_co_u32 m0, s20, 0x20001; s_barrier_join m0;"
                    "barrier; ds_store_b32 v1, v0; wait_all; s_barrier_signal m0; s_barrier_wait 1;"
                    "v_xor_b32 v2, {}, v1; ds_load_b32 v3, v2",
                    flippedAddressBit),
        {}, {.block = {128, 1, 1}, .ldsBytes = 512});
  };
  EXPECT_EQ(exchangeWith(128), clean);
  EXPECT_TRUE(says(exchangeWith(256), {"[data-race]"}));
}

TEST(Scheduling, MemoryDoesNotGrowWithTheGrid) {
  Gpu gpu;
  gpu.set("sanitize", 0);
  Kernel kernel =
      gpu.assemble("global_load_dword v2, v1, s[8:9]; wait_all; ds_write_b32 v1, v2; barrier");
  Buffer in = Gpu::poisoned(64);
  auto peakKibibytesAfter = [&](unsigned workgroups) {
    EXPECT_EQ(gpu.run(kernel, {in}, {.grid = {workgroups, 1, 1}, .ldsBytes = 256}), clean);
    return peakKibibytes();
  };
  long small = peakKibibytesAfter(1000);
  EXPECT_LT(peakKibibytesAfter(200000) - small, 1024);
  EXPECT_EQ(gpu.counters()["waves"], 201000);
}

} // namespace
} // namespace flyc::emu::test
