#include "kernels/mega_moe/Harness.h"

#include "flyc/AMD.h"
#include "flyc/Jit.h"

#include <cstdlib>

namespace flyc::test {
namespace {

std::vector<Device> smallDevices(const std::string &arch, const MegaMoeConfig &config) {
  std::vector<Device> devices;
  for (int rank = 0; rank < config.ranks; ++rank) {
    devices.push_back(Device::emulate(arch, rank));
    devices.back().setEmulatorOption("sanitize", 1);
    devices.back().setEmulatorOption("compute_units",
                                     config.computeUnits ? config.computeUnits : config.ranks + 2);
  }
  return devices;
}

std::vector<Arena> cachedArenas(std::span<const Device> devices, const ArenaLayout &layout) {
  return Arena::create(devices, layout, {.cached = true});
}

void dawdle(Kernel &k) {
  k.grid({1}, {.waves = 1});
  for ([[maybe_unused]] Value turn : loop(0, 2000))
    amd::sleep(127);
}

} // namespace

void PrintTo(const Flavour &flavour, std::ostream *out) { *out << flavour.name; }

std::string nameOf(const testing::TestParamInfo<Flavour> &info) { return info.param.name; }

World::World(const std::string &arch, const MegaMoeConfig &config, const MegaMoeCompiler &compiler,
             const ArenaMaker &arenas)
    : arch(arch), config(config), devices(smallDevices(arch, config)),
      group((arenas ? arenas : cachedArenas)(devices, MegaMoe::layout(arch, config)), config,
            compiler),
      experts(MegaMoeExperts::random(config, 1)) {}

World::~World() {
  seedSchedule(0);
  for (const Device &device : devices)
    device.setEmulatorOption("compute_units", Target::get(arch).computeUnits);
}

void World::seedSchedule(int seed) const {
  for (size_t rank = 0; rank < devices.size(); ++rank)
    devices[rank].setEmulatorOption("seed", seed == 0 ? 0 : 100 * seed + static_cast<int>(rank));
}

std::vector<MegaMoeBatch> World::batches(const std::vector<int64_t> &counts) {
  return MegaMoeBatch::random(config, counts, ++batchSeed);
}

HostArray World::run(const std::vector<MegaMoeBatch> &batches,
                     const MegaMoeGroup::Options &options) {
  return group.run({{experts, batches}}, options).front();
}

void World::expectMatch(const HostArray &out, const MegaMoeExperts &weights,
                        const MegaMoeBatch &all) const {
  const Comparison result = ref::megaMoe(arch, config, weights, all).compare(out);
  EXPECT_TRUE(result.ok()) << result.str();
  if (out.extent(0) >= 64) {
    const double distance = ref::relativeL2(out, ref::megaMoeOracle(config, weights, all));
    testing::Test::RecordProperty("relative_l2", std::to_string(distance));
    EXPECT_LT(distance, ref::largestRelativeL2(config.type));
  }
}

HostArray World::expectRight(const std::vector<MegaMoeBatch> &batches,
                             const MegaMoeGroup::Options &options) {
  HostArray out = run(batches, options);
  expectMatch(out, experts, MegaMoeBatch::joined(batches));
  return out;
}

std::function<void(int, const Stream &)> World::delaying(int late) const {
  const Function delay = devices[late].load(compile("dawdle", dawdle, arch));
  return [=](int rank, const Stream &stream) {
    if (rank == late)
      delay(stream, {});
  };
}

int seedCount(int byDefault) {
  const char *text = std::getenv("FLYC_TEST_SEEDS");
  return text ? std::stoi(text) : byDefault;
}

bool wantsLongTests() {
  const char *text = std::getenv("FLYC_TEST_LONG");
  return text && std::string_view(text) == "1";
}

} // namespace flyc::test
