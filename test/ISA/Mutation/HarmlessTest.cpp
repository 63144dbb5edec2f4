// The mutation test's arguments hold where they should, and only there.
#include "ISA/Mutation/Harmless.h"
#include "ISA/TestKernel.h"

namespace flyc::isa::test {
namespace {

/// Whether `removed` may be taken out from between the other two.
bool isHarmless(const std::string &before, const std::string &removed, const std::string &after) {
  CodeObject object =
      CodeObject::load(makeKernel(Arch::Gfx950, before + "s_setprio 1;" + removed + after));
  Function function = decodeFunctions(object).at(0);
  const Step &step = *std::next(std::ranges::find(function.steps, "s_setprio", &Step::mnemonic));
  return step.is(InstructionClass::Wait) ? isCoveredByLaterWaits(function, step)
                                         : separatesNoConflict(function, step);
}

const std::string dma = "buffer_load_dword v0, s[4:7], 0 offen lds;";
const std::string read = "ds_read_b32 v1, v0;";
const std::string write = "ds_write_b32 v0, v2;";
const std::string waitLds = "s_waitcnt lgkmcnt(0);";
const std::string waitLoads = "s_waitcnt vmcnt(0);";
const std::string barrier = "s_barrier;";

TEST(Harmless, Waits) {
  std::string use = "v_mov_b32 v3, v1;";
  EXPECT_TRUE(isHarmless(read, waitLds, waitLds + use));
  EXPECT_FALSE(isHarmless(read, waitLds, use + waitLds));
  EXPECT_FALSE(isHarmless(read, waitLds, "s_cbranch_scc1 over;" + waitLds + "over:" + use));
  EXPECT_TRUE(isHarmless(write, waitLds, read));
  EXPECT_FALSE(isHarmless(write, waitLds, barrier));
  EXPECT_FALSE(isHarmless(read, waitLds, dma));
  EXPECT_FALSE(isHarmless(dma, waitLoads, read));
  EXPECT_TRUE(isHarmless(dma + dma, "s_waitcnt vmcnt(2);", read));
  EXPECT_FALSE(isHarmless("top:" + dma, "s_waitcnt vmcnt(2);", barrier + "s_cbranch_scc1 top"));
}

TEST(Harmless, Barriers) {
  EXPECT_TRUE(isHarmless("", barrier, write));
  EXPECT_TRUE(isHarmless(read, barrier, read));
  EXPECT_FALSE(isHarmless(read, barrier, write));
  EXPECT_TRUE(isHarmless(write, barrier, barrier + read));
  EXPECT_TRUE(isHarmless(dma + waitLoads + barrier, barrier, read));
  EXPECT_FALSE(isHarmless(dma + barrier + waitLoads, barrier, read));
  EXPECT_FALSE(isHarmless("top:", barrier, write + "s_cbranch_scc1 top"));
}

} // namespace
} // namespace flyc::isa::test
