// The mori back end, against the libraries of the amd-mori package in MORI_V2_LIB_DIR. They run on
// the emulator, which this program links under HIP's name.
#include "ExpectThrows.h"
#include "kernels/mega_moe/gfx1250/Arenas.h"
#include "mega_moe/gfx1250/MoriLibrary.h"

#include <cstdlib>
#include <filesystem>

namespace flyc::test {
namespace {

class MoriPackage : public testing::Test {
protected:
  void SetUp() override {
    if (!std::getenv("MORI_V2_LIB_DIR"))
      GTEST_SKIP() << "MORI_V2_LIB_DIR does not name the folder of an unpacked amd-mori package";
  }

  const ScopedVariable hipcc{"MORI_JIT_HIPCC", FLYC_HIPCC};
  const ScopedVariable clang{"FLYC_CLANG", FLYC_CLANG};
  const ScopedVariable headers{"FLYC_HIP_HEADERS", FLYC_HIP_HEADERS};
  const ScopedVariable cache{"MORI_JIT_CACHE_DIR", FLYC_MORI_CACHE};
};

TEST_F(MoriPackage, HasTheSymbolsAndASchemaOfTheRightSize) {
  const mega_moe::gfx1250::MoriLibrary library;
  EXPECT_EQ(library.arguments().pack({{"window", 7}}).front(), std::byte{7});
  EXPECT_THROWS(Error, library.createPlan(Device::emulate("gfx1250"), {{"hiddenDim", 7}}),
                "inconsistent config");
}

TEST_F(MoriPackage, ItsKernelGivesWhatOursDoes) {
  if (!std::filesystem::exists(FLYC_CLANG) || !std::filesystem::exists(FLYC_HIP_HEADERS))
    GTEST_SKIP() << "building mori's kernel needs Clang, and Triton's package for its HIP headers";
  MegaMoeConfig config{.ranks = 4,
                       .hidden = 256,
                       .intermediate = 128,
                       .experts = 8,
                       .topk = 3,
                       .maxTokens = 32,
                       .dispatchBackend = DispatchBackend::Default,
                       .dispatchBlocks = 2,
                       .dispatchWarps = 4};
  World ours("gfx1250", config);
  config.dispatchBackend = DispatchBackend::Mori;
  Windows windows;
  World theirs("gfx1250", config, compileMegaMoe, windows.maker());
  for (const bool graph : {false, true, true}) {
    const std::vector<MegaMoeBatch> batches = theirs.batches({32, 0, 1, 31});
    const HostArray out = theirs.expectRight(batches, {.graph = graph});
    expectDelivered(theirs, batches);
    EXPECT_TRUE(compare(out, ours.run(batches)).ok());
  }
  const MegaMoe::Launch first = theirs.group.rank(0).launches(1).front();
  EXPECT_EQ(std::tie(first.blocks, first.waves), std::make_tuple(2, 4));
}

} // namespace
} // namespace flyc::test
