// What it costs to build MegaMoE's three gfx1250 dispatch geometries in a fresh process, with no
// cache and on one thread:
//
//   dispatch_bench [default|tdm]
//
// It fails if that takes half a second of CPU time, which other load on the machine hardly moves.
#include "flyc/Jit.h"
#include "mega_moe/Targets.h"
#include "mega_moe/gfx1250/Stages.h"

#include <chrono>
#include <cstdio>
#include <ctime>

namespace {

using namespace flyc;

constexpr const char *arch = "gfx1250";
constexpr double targetSeconds = 0.5;

/// Since the process started, so loading and starting the compiler count too.
double cpuSeconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

void build(const MegaMoeConfig &config, bool isWholeLayer) {
  auto source = [&](Kernel &k) {
    using namespace mega_moe;
    if (isWholeLayer)
      return megaMoe(k, config);
    gfx1250::dispatch(k, declareLayer(k, config, gfx1250::regions(config)));
  };
  compile("mega_moe", source, arch, {.cache = CacheMode::Off});
}

} // namespace

int main(int count, char **words) {
  const auto start = std::chrono::steady_clock::now();
  const std::string backend = count > 1 ? words[1] : "tdm";
  if (count > 2 || (backend != "tdm" && backend != "default")) {
    std::fputs("usage: dispatch_bench [default|tdm]\n", stderr);
    return 2;
  }
  const MegaMoeConfig v4Pro{.ranks = 4,
                            .hidden = 7168,
                            .intermediate = 3072,
                            .experts = 384,
                            .topk = 6,
                            .maxTokens = 8192,
                            .dispatchBackend =
                                backend == "tdm" ? DispatchBackend::Tdm : DispatchBackend::Default};
  std::vector<MegaMoeConfig> geometries;
  for (const int tokens : {256, 1024, 8192})
    geometries.push_back(chooseMegaMoe(Target::get(arch), v4Pro, tokens));

  for (const MegaMoeConfig &config : geometries) {
    build(config, false);
    std::printf("%s %dx%d: done at %.3f s\n", backend.c_str(), config.dispatchBlocks,
                config.dispatchWarps, cpuSeconds());
  }
  const double dispatches = cpuSeconds();
  const std::chrono::duration<double> wall = std::chrono::steady_clock::now() - start;
  for (const MegaMoeConfig &config : geometries)
    build(config, true);
  std::printf("three dispatches from cold: %.3f s of CPU time (target: under %.1f)\n"
              "  by the wall clock, from the start of main: %.3f s\n"
              "three whole layers after that: %.3f s of CPU time\n",
              dispatches, targetSeconds, wall.count(), cpuSeconds() - dispatches);
  return dispatches < targetSeconds ? 0 : 1;
}
