// prefetch-drain, in loops and in straight code.
#include "ISA/TestKernel.h"

namespace flyc::isa::test {
namespace {

using enum Arch;
const std::string drained = "warning prefetch-drain";
const std::string dma = "buffer_load_dword v0, s[4:7], 0 offen lds;";
const std::string drain = "s_waitcnt vmcnt(0);";
const std::string barrier = "s_barrier;";
const std::string mfma = "v_mfma_f32_16x16x16_f16 a[0:3], v[2:3], v[2:3], a[0:3];";
const std::string compute = "ds_read_b64 v[2:3], v1; s_waitcnt lgkmcnt(0);" + mfma + mfma;

std::string loop(const std::string &before, const std::string &body) {
  return before + "top:" + body + "s_add_u32 s8, s8, 1; s_cmp_lt_u32 s8, s2; s_cbranch_scc1 top";
}

TEST(Prefetch, ADoubleBufferedLoop) {
  EXPECT_EQ(verdict(Gfx950, loop(dma, drain + barrier + dma + compute)), clean);
  EXPECT_EQ(verdict(Gfx950, loop(dma, dma + "s_waitcnt vmcnt(1);" + barrier + compute + barrier)),
            clean);
  // What LLVM does without alias scopes, and what a barrier's fence does.
  EXPECT_EQ(verdict(Gfx950, loop(dma, drain + barrier + dma + drain + compute)), drained);
  EXPECT_EQ(verdict(Gfx950, loop(dma, dma + drain + barrier + compute + barrier)), drained);
}

TEST(Prefetch, ALoopOfOneStageHasNone) {
  EXPECT_EQ(verdict(Gfx950, loop("", dma + drain + barrier + compute + barrier)), clean);
}

TEST(Prefetch, TensorLoads) {
  std::string load = "tensor_load_to_lds s[12:15], s[16:23];";
  std::string rest =
      "s_barrier_signal -1; s_barrier_wait -1; ds_load_b128 v[8:11], v30; s_wait_dscnt 0;"
      "v_wmma_f32_16x16x32_bf16 v[0:7], v[8:15], v[16:23], v[0:7];";
  EXPECT_EQ(verdict(Gfx1250, loop(load, load + "s_wait_tensorcnt 1;" + rest)), clean);
  EXPECT_EQ(verdict(Gfx1250, loop(load, load + "s_wait_tensorcnt 0;" + rest)), drained);
}

TEST(Prefetch, LoadsToRegisters) {
  std::string load = "global_load_dword v9, v0, s[0:1];";
  std::string store = "ds_write_b32 v1, v9;";
  EXPECT_EQ(verdict(Gfx942, loop("", load + compute + drain + store)), clean);
  EXPECT_EQ(verdict(Gfx942, loop("", load + drain + store + compute)), clean);
  EXPECT_EQ(verdict(Gfx942, loop("", load + drain + compute + store)), drained);
}

TEST(Prefetch, KnownAddresses) {
  std::string fill =
      "v_lshlrev_b32 v1, 2, v0; s_mov_b32 m0, 0;" + dma + "s_movk_i32 m0, 256;" + dma;
  auto check = [&](const std::string &rest) {
    return verdict(Gfx950, fill + rest, {.threads = 64});
  };
  EXPECT_EQ(check(drain + "ds_read_b32 v2, v1"), drained);
  EXPECT_EQ(check("s_waitcnt vmcnt(1); ds_read_b32 v2, v1"), clean);
  EXPECT_EQ(check(drain + "ds_read_b32 v2, v1 offset:4"), clean);
  EXPECT_EQ(check(drain + "ds_read2st64_b32 v[2:3], v1 offset1:1"), clean);
  EXPECT_EQ(check(drain + "ds_read_b32 v2, v7"), clean);
  EXPECT_EQ(check(drain + barrier + "ds_read_b32 v2, v1"), clean);
}

} // namespace
} // namespace flyc::isa::test
