// missing-wait-states: how gaps are measured. test/tools/test_hazards.py covers their lengths.
#include "ISA/Check/Padding.h"
#include "ISA/TestKernel.h"

namespace flyc::isa::test {
namespace {

using enum Arch;
const std::string missing = "error missing-wait-states";
const std::string mfma = "v_mfma_f32_16x16x16_f16 a[0:3], v[2:3], v[4:5], a[0:3];";
const std::string read = "v_accvgpr_read_b32 v1, a2;";
const std::string wmma = "v_wmma_f32_16x16x32_bf16 v[0:7], v[8:15], v[16:23], v[0:7];";

TEST(WaitStates, NopsAndInstructionsFillTheGap) {
  EXPECT_EQ(verdict(Gfx942, mfma + "s_nop 6;" + read), clean);
  EXPECT_EQ(verdict(Gfx942, mfma + "s_nop 5;" + read), missing);
  EXPECT_EQ(verdict(Gfx942, mfma + "s_nop 4; s_mov_b32 s4, 0; v_mov_b32 v9, 0;" + read), clean);
  EXPECT_EQ(verdict(Gfx950, mfma + "s_nop 6;" + read), missing);
  EXPECT_EQ(verdict(Gfx950, mfma + "v_accvgpr_read_b32 v1, a4"), clean);
  EXPECT_EQ(verdict(Gfx950, mfma + mfma + mfma), clean);
}

TEST(WaitStates, NamesTheRemedyOnce) {
  CheckReport report = checkKernel(Gfx942, mfma + "s_nop 1;" + read + read);
  EXPECT_EQ(report.findings.size(), 1U);
  EXPECT_TRUE(says(report, "a2 is read too soon: 7 wait states are needed, and there are 2"));
  EXPECT_TRUE(says(report, "insert s_nop 4"));
}

TEST(WaitStates, TheShortestPathCounts) {
  std::string skip = mfma + "s_cmp_eq_u32 s2, 0; s_cbranch_scc1 join; s_nop 7; join:";
  EXPECT_EQ(verdict(Gfx942, skip + "s_nop 3;" + read), missing);
  EXPECT_EQ(verdict(Gfx942, skip + "s_nop 4;" + read), clean);
  std::string loopEnd = read + mfma + "s_cbranch_execnz top";
  EXPECT_EQ(verdict(Gfx942, "top: s_nop 4;" + loopEnd), missing);
  EXPECT_EQ(verdict(Gfx942, "top: s_nop 5;" + loopEnd), clean);
}

TEST(WaitStates, APathThatCannotRunDoesNotCount) {
  EXPECT_EQ(verdict(Gfx942, "s_mov_b32 s2, 1;" + mfma +
                                "s_cmp_eq_u32 s2, 0; s_cbranch_scc1 join; s_nop 7; join:" + read),
            clean);
}

TEST(WaitStates, AStallInTheGapMakesItAWarning) {
  EXPECT_EQ(verdict(Gfx942, mfma + "v_pk_add_f32 v[8:9], v[8:9], v[8:9];" + read),
            "warning missing-wait-states");
}

TEST(WaitStates, OnGfx12OnlyVectorInstructionsFillIt) {
  std::string use = "v_add_f32 v30, v3, v3";
  EXPECT_EQ(verdict(Gfx1250, wmma + "v_nop; v_nop; v_mov_b32 v31, 0; v_nop;" + use), clean);
  EXPECT_EQ(verdict(Gfx1250, wmma + "v_nop; v_nop; s_nop 7; v_nop;" + use), missing);
}

TEST(WaitStates, BothHalvesOfADualInstructionCount) {
  EXPECT_EQ(verdict(Gfx1250, wmma + "v_dual_mov_b32 v31, 0 :: v_dual_mov_b32 v8, 0"), missing);
  EXPECT_EQ(verdict(Gfx1250, wmma + "v_dual_mov_b32 v31, 0 :: v_dual_mov_b32 v30, 0"), clean);
}

TEST(WaitStates, PaddingMendsAllButInlineAssembly) {
  std::string start =
      ".type f,@function\nf:\n\t" + mfma + "\n\ts_cbranch_scc1 join\n\ts_nop 3\njoin:\n";
  std::string reads = "\t" + read + "\n\t" + read + "\n";
  std::string end = "\ts_endpgm\n";
  EXPECT_EQ(padHazards(start + reads + end, Gfx942), start + "\ts_nop 5\n" + reads + end);
  std::string authors = start + "\t;;#ASMSTART\n" + reads + "\t;;#ASMEND\n" + end;
  EXPECT_EQ(padHazards(authors, Gfx942), authors);
}

} // namespace
} // namespace flyc::isa::test
