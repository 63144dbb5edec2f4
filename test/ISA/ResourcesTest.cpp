// illegal-instruction, lds-overflow, spill and waterfall, and the policy on findings.
#include "ExpectThrows.h"
#include "ISA/TestKernel.h"

namespace flyc::isa::test {
namespace {

using enum Arch;
const std::string illegal = "error illegal-instruction";
const std::string overflow = "error lds-overflow";

TEST(Illegal, AnInstructionOfAnotherGpu) {
  std::string convert = ".long 0xd23d0000, 0x040e0501;"; // v_cvt_scalef32_pk_fp4_f32
  EXPECT_EQ(verdict(Gfx950, convert), clean);
  EXPECT_EQ(verdict(Gfx942, convert), illegal);
  EXPECT_TRUE(
      says(checkKernel(Gfx942, convert), "on gfx950 it would be 'v_cvt_scalef32_pk_fp4_f32"));
  EXPECT_EQ(checkKernel(Gfx942, convert).unanalysed.size(), 1U);
}

TEST(Illegal, DataThatNeverRunsIsFine) {
  EXPECT_EQ(verdict(Gfx942, "s_branch over; .long 0xffffffff; over:"), clean);
  EXPECT_EQ(verdict(Gfx942, "s_cbranch_scc0 over; .long 0xffffffff; over:"), illegal);
}

TEST(Illegal, ARegisterBeyondTheAllocation) {
  for (Arch arch : {Gfx942, Gfx1201, Gfx1250}) {
    EXPECT_EQ(verdict(arch, "v_mov_b32 v31, 0", {.vgprs = 32}), clean);
    EXPECT_EQ(verdict(arch, "v_mov_b32 v32, 0", {.vgprs = 32}), illegal);
  }
}

TEST(LdsOverflow, TheLimitOfEachGpu) {
  for (auto [arch, kib] : {std::pair(Gfx942, 64U), {Gfx950, 160}, {Gfx1201, 64}, {Gfx1250, 320}}) {
    EXPECT_EQ(verdict(arch, "", {.ldsBytes = kib * 1024}), clean);
    EXPECT_EQ(verdict(arch, "", {.ldsBytes = kib * 1024 + 4}), overflow);
  }
  EXPECT_TRUE(says(checkKernel(Gfx942, "", {.ldsBytes = 70000}),
                   "needs 70000 bytes of LDS, and gfx942 has 65536"));
}

TEST(LdsOverflow, AnAddressBeyondTheLimit) {
  std::string write =
      "v_lshlrev_b32 v1, 2, v0; v_add_u32 v1, 0xc000, v1; ds_write_b32 v1, v0 offset:";
  EXPECT_EQ(verdict(Gfx942, write + "0x3000"), clean);
  EXPECT_EQ(verdict(Gfx942, write + "0x4000"), overflow);
  EXPECT_EQ(verdict(Gfx950, write + "0x4000"), clean);
  EXPECT_EQ(verdict(Gfx942, "v_mov_b32 v1, -8; ds_write_b32 v1, v0 offset:8"), clean);
}

TEST(Spill, FromTheMetadata) {
  EXPECT_EQ(verdict(Gfx942, "", {.metadata = ".vgpr_spill_count: 0"}), clean);
  EXPECT_EQ(verdict(Gfx942, "", {.metadata = ".vgpr_spill_count: 3"}), "warning spill");
  EXPECT_TRUE(says(checkKernel(Gfx1201, "", {.metadata = ".sgpr_spill_count: 5"}), "5 SGPRs"));
}

TEST(Waterfall, IsNotEveryDivergentLoop) {
  auto loop = [](const std::string &compare) {
    return "top: v_readfirstlane_b32 s4, v1;" + compare +
           "; s_and_saveexec_b32 s8, vcc_lo; buffer_store_b32 v0, off, s[4:7], null;"
           "s_xor_b32 exec_lo, exec_lo, s8; s_cbranch_execnz top";
  };
  EXPECT_EQ(verdict(Gfx1201, loop("v_cmp_eq_u32 vcc_lo, s4, v1")), "warning waterfall");
  EXPECT_EQ(verdict(Gfx1201, loop("v_cmp_eq_u32 vcc_lo, s4, v2")), clean);
}

TEST(Policy, AllowsAndPromotes) {
  CheckReport report =
      checkKernel(Gfx942, "", {.ldsBytes = 70000, .metadata = ".vgpr_spill_count: 3"});
  EXPECT_TRUE(report.hasErrors());
  report.applyPolicy(std::vector<std::string>{"lds-overflow"}, false);
  EXPECT_EQ(report.findings.size(), 1U);
  EXPECT_FALSE(report.hasErrors());
  report.applyPolicy({}, true);
  EXPECT_TRUE(report.hasErrors());
  EXPECT_THROWS(Error, report.applyPolicy(std::vector<std::string>{"spil"}, false), "'spill'");
}

TEST(Policy, AFloodIsCutShortAndCounted) {
  CheckReport report = checkKernel(Gfx942, ".rept 25; v_mov_b32 v40, 0; .endr", {.vgprs = 32});
  ASSERT_EQ(report.findings.size(), 10U);
  EXPECT_EQ(report.findings.back().notes.back(), "15 more of this kind are not shown");
}

} // namespace
} // namespace flyc::isa::test
