// unwaited-result: each case has the wait that is just enough, and the one that is not.
#include "ISA/TestKernel.h"

namespace flyc::isa::test {
namespace {

using enum Arch;
const std::string unwaited = "error unwaited-result";
const std::string doubtful = "warning unwaited-result";

void expectWait(Arch arch, const std::string &before, const std::string &enough,
                const std::string &tooLittle, const std::string &after,
                const std::string &expected = unwaited, const KernelOptions &options = {}) {
  EXPECT_EQ(verdict(arch, before + ";" + enough + ";" + after, options), clean) << before;
  EXPECT_EQ(verdict(arch, before + ";" + tooLittle + ";" + after, options), expected) << before;
}

const std::string load1 = "global_load_dword v1, v0, s[0:1];";
const std::string load2 = "global_load_dword v2, v0, s[0:1];";
const std::string use1 = "v_add_f32 v9, v1, v1;";
const std::string wait0 = "s_waitcnt vmcnt(0);";

TEST(Waits, Gfx9LoadsAndStoresShareOneOrderedCounter) {
  for (Arch arch : {Gfx942, Gfx950})
    expectWait(arch, load1 + load2 + "global_store_dword v0, v0, s[0:1]", "s_waitcnt vmcnt(2)",
               "s_waitcnt vmcnt(3) lgkmcnt(0)", use1);
}

TEST(Waits, HighBitsOfVmcnt) {
  expectWait(Gfx950, load1 + ".rept 40;" + load2 + ".endr", "s_waitcnt vmcnt(40)",
             "s_waitcnt vmcnt(41)", use1);
}

TEST(Waits, ScalarLoadsFinishInAnyOrder) {
  expectWait(Gfx942, "s_load_dword s4, s[0:1], 0; s_load_dword s5, s[0:1], 4",
             "s_waitcnt lgkmcnt(0)", "s_waitcnt lgkmcnt(1)", "v_mov_b32 v1, s4");
  expectWait(Gfx1201, "s_load_b32 s4, s[0:1], 0; s_load_b32 s5, s[0:1], 4", "s_wait_kmcnt 0",
             "s_wait_kmcnt 1; s_wait_dscnt 0", "v_mov_b32 v1, s4");
}

TEST(Waits, AScalarLoadDoesNotAgeAnLdsRead) {
  expectWait(Gfx942, "ds_read_b32 v1, v0; s_load_dword s4, s[0:1], 0; ds_read_b32 v2, v0",
             "s_waitcnt lgkmcnt(1)", "s_waitcnt lgkmcnt(2)", use1);
}

TEST(Waits, FlatNeedsBothCounters) {
  std::string flat = "flat_load_dword v1, v[2:3]";
  expectWait(Gfx942, flat, "s_waitcnt vmcnt(0) lgkmcnt(0)", "s_waitcnt vmcnt(0)", use1);
  expectWait(Gfx942, flat, "s_waitcnt vmcnt(0) lgkmcnt(0)", "s_waitcnt lgkmcnt(0)", use1);
  expectWait(Gfx1201, flat, "s_wait_loadcnt_dscnt 0", "s_wait_loadcnt 0", use1);
}

TEST(Waits, Gfx12CountsStoresApart) {
  for (Arch arch : {Gfx1201, Gfx1250}) {
    expectWait(arch, load1 + load2 + "global_store_b32 v0, v0, s[0:1]", "s_wait_loadcnt 1",
               "s_wait_loadcnt 2; s_wait_storecnt 0", use1);
    expectWait(arch, "ds_load_b32 v1, v0", "s_wait_storecnt_dscnt 0x100",
               "s_wait_loadcnt_dscnt 0x001", use1);
    expectWait(arch, "global_atomic_add_u32 v1, v0, v2, s[0:1] th:TH_ATOMIC_RETURN",
               "s_wait_loadcnt 0", "s_wait_storecnt 0", use1);
  }
}

TEST(Waits, SampleCounter) {
  expectWait(Gfx1201, "image_sample v1, v0, s[4:11], s[12:15] dmask:1 dim:SQ_RSRC_IMG_1D",
             "s_wait_samplecnt 0", "s_wait_loadcnt 0", use1);
}

TEST(Waits, ImplicitRegisters) {
  expectWait(Gfx942, "s_load_dwordx2 vcc, s[0:1], 0", "s_waitcnt lgkmcnt(0)", "",
             "v_div_fmas_f32 v1, v2, v3, v4");
  expectWait(Gfx1250, "s_barrier_signal_isfirst -1", "s_wait_kmcnt 0", "",
             "s_cselect_b32 s4, 1, 0");
}

TEST(Waits, CopiesAndLoadsToAgprs) {
  expectWait(Gfx950, load1, wait0, "", "v_accvgpr_write_b32 a0, v1");
  EXPECT_TRUE(says(checkKernel(Gfx950, load1 + "v_accvgpr_write_b32 a0, v1"), "v1 is copied"));
  std::string read = "ds_read_b64 a[2:3], v0;";
  expectWait(Gfx950, read, "s_waitcnt lgkmcnt(0)", "", "v_accvgpr_read_b32 v1, a3");
  EXPECT_EQ(verdict(Gfx950, read + "v_mov_b32 v1, v3"), clean);
}

TEST(Waits, Overwriting) {
  expectWait(Gfx942, load1, wait0, "", "v_mov_b32 v1, 0");
  expectWait(Gfx942, load1, wait0, "", "ds_read_b32 v1, v0");
  EXPECT_EQ(verdict(Gfx942, load1 + load1), clean);
  expectWait(Gfx942, "flat_load_dword v1, v[2:3]", "s_waitcnt lgkmcnt(0)", "", load1);
  EXPECT_EQ(verdict(Gfx1201, "ds_load_u16_d16 v1, v0; ds_load_u16_d16_hi v1, v0"), clean);
  EXPECT_EQ(verdict(Gfx942, "ds_read_b32 v1, v0; ds_read_b32 v1, v1"), unwaited);
  std::string scalar = "s_load_dword s4, s[0:1], 0;";
  EXPECT_EQ(verdict(Gfx942, scalar + scalar), clean);
  EXPECT_EQ(verdict(Gfx942, scalar + "s_load_dword s4, s[0:1], 4"), unwaited);
}

TEST(Waits, AFullCounterRetiresTheOldest) {
  auto reads = [](int count) {
    return ".rept " + std::to_string(count) + "; ds_read_b32 v2, v0; .endr";
  };
  expectWait(Gfx942, "ds_read_b32 v1, v0", reads(15), reads(14), use1);
}

TEST(Waits, BothHalvesOfADualInstruction) {
  expectWait(Gfx1201, load1, "s_wait_loadcnt 0", "",
             "v_dual_mov_b32 v4, v2 :: v_dual_mov_b32 v5, v1");
}

TEST(Waits, HighVgprsAreOtherRegisters) {
  std::string load = "s_set_vgpr_msb 0x40;" + load1;
  KernelOptions wide{.vgprs = 1024};
  EXPECT_EQ(verdict(Gfx1250, load + "s_set_vgpr_msb 0; v_mov_b32 v2, v1", wide), clean);
  EXPECT_TRUE(says(checkKernel(Gfx1250, load + "s_set_vgpr_msb 1; v_mov_b32 v2, v1", wide),
                   "v257 is read"));
}

TEST(Waits, AWriteToModeAlsoSetsTheHighBits) {
  std::string load = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 24, 1), 0x1001;" + load1;
  EXPECT_TRUE(
      says(checkKernel(Gfx1250, load + "s_set_vgpr_msb 1; v_mov_b32 v2, v1", {.vgprs = 1024}),
           "v257 is read"));
}

TEST(Waits, ReplayNeedsItsOperands) {
  std::string replay = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1;";
  expectWait(Gfx1250, replay + load1, "s_wait_xcnt 0", "", "v_mov_b32 v0, 0", doubtful);
  expectWait(Gfx1250, replay + load1, "s_wait_loadcnt 0", "", "s_mov_b32 s0, 0", doubtful);
  EXPECT_EQ(verdict(Gfx1250, load1 + "v_mov_b32 v0, 0"), clean);
}

TEST(Waits, EveryPathMustWait) {
  expectWait(Gfx942, load1 + "s_cmp_eq_u32 s2, 0; s_cbranch_scc1 join;" + wait0 + "join:", wait0,
             "", use1);
  expectWait(Gfx942, load1 + "s_cbranch_execz join;" + load2 + "join:", wait0, "s_waitcnt vmcnt(1)",
             use1);
}

TEST(Waits, AroundTheBackEdge) {
  std::string rest = use1 + load1 + "s_add_u32 s4, s4, 1; s_cmp_lt_u32 s4, s2; s_cbranch_scc1 top";
  expectWait(Gfx942, "s_mov_b32 s4, 0; top:", wait0, "", rest);
}

TEST(Waits, ThroughALongJump) {
  std::string jump = "s_getpc_b64 s[4:5]; here: s_add_u32 s4, s4, far - here;"
                     "s_addc_u32 s5, s5, 0; s_setpc_b64 s[4:5]; s_endpgm; far:";
  expectWait(Gfx942, load1 + jump, wait0, "", use1);
}

TEST(Waits, APathThatContradictsItselfIsNoFault) {
  auto kernel = [](const std::string &secondTest) {
    return "s_cmp_lt_i32 s2, 4; s_cbranch_scc0 a;" + load1 + "a:" + secondTest +
           "; s_cbranch_scc0 b;" + wait0 + "b:" + use1;
  };
  EXPECT_EQ(verdict(Gfx942, kernel("s_cmp_lt_i32 s2, 4")), clean);
  EXPECT_EQ(verdict(Gfx942, kernel("s_add_i32 s3, s2, 1; s_cmp_gt_i32 5, s3")), clean);
  EXPECT_EQ(verdict(Gfx942, kernel("s_cmp_lt_i32 s2, 3")), unwaited);
  EXPECT_EQ(verdict(Gfx942, kernel("s_cmp_lt_i32 s3, 4")), unwaited);
  EXPECT_EQ(verdict(Gfx942, kernel("s_cmp_lt_u32 s2, 4")), doubtful); // s2 may be negative.
  EXPECT_EQ(verdict(Gfx942, kernel("s_and_b32 s3, s2, 1; s_cmp_eq_u32 s3, 0")), doubtful);
}

TEST(Waits, TheWaveIndexIsBoundedByTheWorkgroup) {
  std::string kernel = "v_lshrrev_b32 v3, 6, v0; v_readfirstlane_b32 s7, v3;" + load1 +
                       "s_cmp_eq_i32 s7, 0; s_cbranch_scc0 a;" + wait0 +
                       "a: s_cmp_eq_i32 s7, 1; s_cbranch_scc0 b;" + wait0 + "b:" + use1;
  EXPECT_EQ(verdict(Gfx942, kernel, {.threads = 128}), clean);
  EXPECT_EQ(verdict(Gfx942, kernel, {.threads = 192}), unwaited);
}

TEST(Waits, LoadsToLdsOfEachKind) {
  std::string read = "ds_load_b32 v1, v2";
  expectWait(Gfx950, "buffer_load_dword v0, s[4:7], 0 offen lds", wait0, "s_barrier",
             "ds_read_b32 v1, v2");
  expectWait(Gfx1250, "global_load_async_to_lds_b32 v0, v0, s[0:1]", "s_wait_asynccnt 0",
             "s_wait_loadcnt 0", read);
  expectWait(Gfx1250, "tensor_load_to_lds s[4:7], s[8:15]", "s_wait_tensorcnt 0",
             "s_wait_asynccnt 0", read);
}

TEST(Waits, LdsThatAnotherWaveMayHaveFilled) {
  EXPECT_EQ(verdict(Gfx950, "s_cmp_eq_u32 s2, 0; s_cbranch_scc1 reader;"
                            "ds_write_b32 v2, v0; s_waitcnt lgkmcnt(0); s_barrier; s_endpgm;"
                            "reader: buffer_load_dword v0, s[4:7], 0 offen lds; s_barrier;"
                            "ds_read_b32 v1, v2"),
            clean);
}

TEST(Waits, LdsBytesOfAKnownLoad) {
  std::string dma = "buffer_load_dword v0, s[4:7], 0 offen lds;";
  expectWait(Gfx950,
             "v_lshlrev_b32 v2, 2, v0; s_mov_b32 m0, 0;" + dma + "s_movk_i32 m0, 256;" + dma, wait0,
             "s_waitcnt vmcnt(1); s_barrier", "ds_read_b32 v1, v2 offset:256", unwaited,
             {.threads = 64});
}

TEST(Waits, OneSlipMakesOneFindingThatNamesTheWait) {
  CheckReport report = checkKernel(Gfx942, load1 + load2 + use1 + use1);
  EXPECT_EQ(report.findings.size(), 1U);
  EXPECT_TRUE(says(report, "needs s_waitcnt vmcnt(1)"));
}

TEST(Waits, SaysWhatItCouldNotFollow) {
  EXPECT_TRUE(checkKernel(Gfx942, load1).unanalysed.empty());
  for (auto [code, reason] : {std::pair("s_setpc_b64 s[4:5]", "computed"),
                              {"s_swappc_b64 s[30:31], s[4:5]", "calling convention"},
                              {"s_branch 100", "not an instruction of this function"},
                              {"s_set_gpr_idx_on s2, gpr_idx(DST)", "indexed"}}) {
    std::vector<std::string> gaps = checkKernel(Gfx942, code).unanalysed;
    ASSERT_EQ(gaps.size(), 1U) << code;
    EXPECT_NE(gaps[0].find(reason), std::string::npos) << gaps[0];
  }
}

} // namespace
} // namespace flyc::isa::test
