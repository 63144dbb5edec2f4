// Runs MegaMoE on several emulated devices, and holds every result to both references:
//
//   World world("gfx950", {.ranks = 4, .maxTokens = 32});
//   world.expectRight(world.batches({5, 0, 32, 17}));
#pragma once

#include "mega_moe/Group.h"

#include <gtest/gtest.h>

namespace flyc::test {

/// A way of running the layer, which every scenario then tries.
struct Flavour {
  std::string name;
  std::string arch;
  /// A scenario sets the ranks and the experts. It needs `maxTokens` of at least 32.
  MegaMoeConfig config;
};
void PrintTo(const Flavour &flavour, std::ostream *out);
std::string nameOf(const testing::TestParamInfo<Flavour> &info);

/// The tests are in Scenarios.cpp. A target instantiates them with its flavours.
class MegaMoeScenario : public testing::TestWithParam<Flavour> {};

/// Gives each device its rank of an arena.
using ArenaMaker = std::function<std::vector<Arena>(std::span<const Device>, const ArenaLayout &)>;

/// The ranks of one layer. Their arena is cached, so the emulator insists on every fence, and they
/// have few compute units, so that waiting for a workgroup that cannot start is a deadlock.
class World {
public:
  World(const std::string &arch, const MegaMoeConfig &config,
        const MegaMoeCompiler &compiler = compileMegaMoe, const ArenaMaker &arenas = nullptr);
  World(const World &) = delete;
  /// Gives the devices their own settings back.
  ~World();

  /// Shuffles the turns of waves and workgroups from now on.
  void seedSchedule(int seed) const;
  /// New random tokens each time.
  std::vector<MegaMoeBatch> batches(const std::vector<int64_t> &counts);
  HostArray run(const std::vector<MegaMoeBatch> &batches,
                const MegaMoeGroup::Options &options = {});
  /// Compares every element, and with 64 tokens or more also the distance from the oracle.
  void expectMatch(const HostArray &out, const MegaMoeExperts &weights,
                   const MegaMoeBatch &all) const;
  /// Runs and compares.
  HostArray expectRight(const std::vector<MegaMoeBatch> &batches,
                        const MegaMoeGroup::Options &options = {});
  /// For `Options::before`: keeps one rank busy until the others have long been waiting for it.
  std::function<void(int, const Stream &)> delaying(int rank) const;

  const std::string arch;
  const MegaMoeConfig config;
  const std::vector<Device> devices;
  MegaMoeGroup group;
  const MegaMoeExperts experts;

private:
  uint64_t batchSeed = 0;
};

/// FLYC_TEST_SEEDS, or else `byDefault`.
int seedCount(int byDefault);
/// Whether FLYC_TEST_LONG is 1.
bool wantsLongTests();

} // namespace flyc::test
