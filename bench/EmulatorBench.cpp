// The emulator's speed on the library's 1024^3 bf16 GEMM, with and without sanitizers.
//
//   emulator_bench [TARGET ...]
#include "flyc/Jit.h"
#include "flyc/Trial.h"
#include "flyc/kernels/Library.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <ctime>

using namespace flyc;

namespace {

constexpr int size = 1024;
constexpr int rounds = 3;

/// The least of several runs.
struct Seconds {
  double cpu = 1e9;
  double wall = 1e9;
};

void measure(const Function &gemm, std::span<const Argument> arguments, bool sanitize, int threads,
             Seconds &least) {
  Device gpu = gemm.device();
  gpu.setEmulatorOption("sanitize", sanitize);
  gpu.setEmulatorOption("threads", threads);
  std::clock_t cpuStart = std::clock();
  auto wallStart = std::chrono::steady_clock::now();
  gemm(gpu.stream(), arguments);
  gpu.stream().synchronize();
  std::chrono::duration<double> wall = std::chrono::steady_clock::now() - wallStart;
  least.cpu = std::min(least.cpu, double(std::clock() - cpuStart) / CLOCKS_PER_SEC);
  least.wall = std::min(least.wall, wall.count());
}

void benchmark(const Registry &registry, const std::string &arch) {
  Settings settings = {{"dtype", "bf16"}, {"M", size}, {"N", size}, {"K", size}};
  Variant variant = registry.variant("gemm", arch, settings);
  Device gpu = Device::emulate(arch);
  Function gemm = gpu.load(compile(variant));
  HostArgs inputs = prepareArguments(gemm.plan(), variant, settings);

  std::vector<Array> arrays;
  for (const Parameter &parameter : gemm.plan().parameters)
    if (inputs.has(parameter.name))
      arrays.push_back(gpu.upload(inputs[parameter.name]));
  std::vector<Argument> arguments(arrays.begin(), arrays.end());
  gemm.reserve(gpu.stream(), arguments);

  // The settings take turns, so that a change in the machine's load falls on all alike.
  Seconds plain, plainOnTwo, sanitized, sanitizedOnTwo;
  for (int round = 0; round < rounds; ++round) {
    measure(gemm, arguments, false, 1, plain);
    measure(gemm, arguments, false, 2, plainOnTwo);
    measure(gemm, arguments, true, 1, sanitized);
    measure(gemm, arguments, true, 2, sanitizedOnTwo);
  }
  double gigaflop = 2e-9 * size * size * size;
  std::printf("%-8s %8.1f %10.1f %7.2f %10.2f %10.2f %9.2f\n", arch.c_str(), gigaflop / plain.cpu,
              gigaflop / sanitized.cpu, sanitized.cpu / plain.cpu, plain.wall / plainOnTwo.wall,
              sanitized.wall / sanitizedOnTwo.wall, plainOnTwo.cpu / plain.cpu);
}

} // namespace

int main(int argc, char **argv) {
  std::vector<std::string> targets(argv + 1, argv + argc);
  if (targets.empty())
    targets = {"gfx942", "gfx950", "gfx1201", "gfx1250"};
  std::puts("            GFLOP per CPU second       two threads against one\n"
            "target      plain  sanitized   ratio   speed-up  sanitized  CPU time");
  try {
    Registry registry;
    registerLibrary(registry);
    for (const std::string &arch : targets)
      benchmark(registry, arch);
  } catch (const Error &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
