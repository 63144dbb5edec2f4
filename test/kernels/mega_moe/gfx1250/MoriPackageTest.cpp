// The mori back end, against the libraries of the amd-mori package in MORI_V2_LIB_DIR. They run on
// the emulator, which this program links under HIP's name.
#include "ExpectThrows.h"
#include "flyc/Profile.h"
#include "kernels/mega_moe/gfx1250/Arenas.h"
#include "mega_moe/gfx1250/MoriLibrary.h"

#include <algorithm>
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
  EXPECT_TRUE(library.takes("warpPerBlock"));
  EXPECT_FALSE(library.takes("warp"));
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
  const Profile profile(theirs.devices[0]);
  for (int seed = 1; seed <= seedCount(3); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    theirs.seedSchedule(seed);
    std::vector<MegaMoeBatch> batches = theirs.batches({32, 0, 1, 31});
    int64_t route = 0;
    for (const int64_t stray : {-1, config.experts, INT32_MAX, INT32_MIN})
      batches[0].ids.set(route += 4, stray);
    const HostArray out = theirs.expectRight(batches, {.graph = seed > 1});
    expectDelivered(theirs, batches);
    const HostArray expected = ours.run(batches);
    EXPECT_TRUE(std::ranges::equal(out.bytes(), expected.bytes()));
  }
  const Profile::Launch launched = profile.rows().at(1).launch;
  EXPECT_EQ(std::tie(launched.name, launched.blocks, launched.waves),
            std::make_tuple("mori_ep_dispatch", 2, 4));
}

} // namespace
} // namespace flyc::test
