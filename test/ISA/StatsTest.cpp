// Statistics and the listing.
#include "ISA/TestKernel.h"

namespace flyc::isa::test {
namespace {

using enum Arch;
const std::string mfma = "v_mfma_f32_16x16x16_f16 a[0:3], v[2:3], v[4:5], a[0:3];";

KernelStats statsOf(Arch arch, const std::string &body, const KernelOptions &options = {}) {
  return stats(makeKernel(arch, body, options)).kernels.at(0);
}

TEST(Stats, CountsClassesAndRegisters) {
  KernelStats kernel =
      statsOf(Gfx950, mfma + "v_exp_f32 v9, v1; s_nop 3; s_load_dword s20, s[0:1], 0;"
                             "buffer_load_dword v0, s[4:7], 0 offen lds; s_barrier;"
                             "s_waitcnt 0; ds_read_b32 v1, v0; s_setprio 1; s_mov_b32 m0, 0");
  const InstructionMix &mix = kernel.instructions;
  EXPECT_EQ(mix.total, 11U);
  for (unsigned count :
       {mix.matrix, mix.valu, mix.salu, mix.smem, mix.lds, mix.vmem, mix.waitcnt, mix.nop,
        mix.barrier, mix.branch, mix.other, mix.transcendental, mix.loadsToLds})
    EXPECT_EQ(count, 1U);
  EXPECT_EQ(mix.nopWaitStates, 4U);
  EXPECT_EQ(mix.opcodes.at("v_exp_f32"), 1U);
  EXPECT_EQ(kernel.used.vgprs, 10U);
  EXPECT_EQ(kernel.used.agprs, 4U);
  EXPECT_EQ(kernel.used.sgprs, 21U);
  EXPECT_FALSE(kernel.hotLoop);
}

TEST(Stats, TheHotLoopIsTheInnermostWithMostMatrixWork) {
  KernelStats kernel =
      statsOf(Gfx942, "outer:" + mfma + mfma + mfma + "small:" + mfma +
                          "s_cbranch_scc1 small; hot:" + mfma +
                          "s_cbranch_scc1 skipped; v_mov_b32 v9, 0; v_mov_b32 v9, 0; skipped:"
                          "s_cbranch_execz masked; v_mov_b32 v9, 0; masked:" +
                          mfma + "s_cbranch_scc1 hot; s_cbranch_scc1 outer");
  EXPECT_EQ(kernel.loops, 3U);
  ASSERT_TRUE(kernel.hotLoop);
  EXPECT_EQ(kernel.hotLoop->steadyPath.matrix, 2U);
  EXPECT_EQ(kernel.hotLoop->steadyPath.valu, 1U);
  EXPECT_EQ(kernel.hotLoop->steadyPath.total, 6U);
  EXPECT_EQ(kernel.hotLoop->body.total, 8U);
}

TEST(Stats, Occupancy) {
  auto occupancy = [](Arch arch, const KernelOptions &options) {
    KernelStats kernel = statsOf(arch, "", options);
    return std::to_string(kernel.occupancy) + " " + kernel.occupancyLimit;
  };
  EXPECT_EQ(occupancy(Gfx942, {.vgprs = 64}), "8 hardware");
  EXPECT_EQ(occupancy(Gfx942, {.vgprs = 68}), "7 vgprs");
  EXPECT_EQ(occupancy(Gfx942, {.ldsBytes = 16385, .vgprs = 64}), "3 lds");
  EXPECT_EQ(occupancy(Gfx950, {.ldsBytes = 81920, .vgprs = 64, .threads = 512}), "4 lds");
  EXPECT_EQ(occupancy(Gfx1201, {.vgprs = 96}), "16 hardware");
  EXPECT_EQ(occupancy(Gfx1201, {.vgprs = 97}), "12 vgprs");
  EXPECT_EQ(occupancy(Gfx1250, {.vgprs = 513}), "1 vgprs");
}

TEST(Disassemble, LabelsAndHighRegisters) {
  EXPECT_EQ(disassemble(makeKernel(Gfx1250,
                                   "s_set_vgpr_msb 64; top: v_mov_b32 v1, v2; s_cbranch_scc1 top")),
            "k:\n"
            "  s_set_vgpr_msb 64\n"
            ".LBB0_1:\n"
            "  v_mov_b32_e32 v1, v2 ; v257, v2\n"
            "  s_cbranch_scc1 .LBB0_1\n"
            "  s_endpgm\n");
}

} // namespace
} // namespace flyc::isa::test
