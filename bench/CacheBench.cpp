// What a compile costs when the cache has its result, beside what it costs when it does not.
#include "Budget.h"
#include "Compiler/Cache.h"
#include "flyc/Jit.h"
#include "flyc/Registry.h"
#include "flyc/kernels/Library.h"

#include <benchmark/benchmark.h>

#include <cstdlib>
#include <filesystem>

namespace {

using namespace flyc;

constexpr const char *arch = "gfx950";
const CompileOptions cached = {.cache = CacheMode::On};

void traceAndHash(benchmark::State &state, const Variant &variant) {
  for ([[maybe_unused]] auto _ : state)
    benchmark::DoNotOptimize(cacheKey(trace(variant), cached));
}

/// Opens, reads and verifies the entry, and decodes and validates its launch plan.
void diskHit(benchmark::State &state, const Variant &variant) {
  const Program program = trace(variant);
  state.counters["bytes"] = static_cast<double>(compile(program, cached).bytes().size());
  const std::string key = cacheKey(program, cached);
  for ([[maybe_unused]] auto _ : state) {
    cache::clearMemory();
    if (!cache::find(key))
      return state.SkipWithError("the entry is not on the disk");
  }
  bench::setBudget(state, 1000);
}

void compileFromDisk(benchmark::State &state, const Variant &variant) {
  compile(variant, cached);
  for ([[maybe_unused]] auto _ : state) {
    cache::clearMemory();
    compile(variant, {.cache = CacheMode::Only});
  }
}

void compileWithNoCache(benchmark::State &state, const Variant &variant) {
  for ([[maybe_unused]] auto _ : state)
    compile(variant, {.cache = CacheMode::Off});
}

} // namespace

int main(int argc, char **argv) {
  benchmark::Initialize(&argc, argv);
  std::string folder = std::filesystem::temp_directory_path() / "flyc-bench-XXXXXX";
  if (!mkdtemp(folder.data())) {
    std::perror(folder.c_str());
    return 1;
  }
  setenv("FLYC_CACHE_DIR", folder.c_str(), 1);

  Registry library;
  registerLibrary(library);
  for (const std::string name : {"vector_add", "gemm"}) {
    auto add = [&](const char *step, void (*measure)(benchmark::State &, const Variant &)) {
      benchmark::RegisterBenchmark((name + '/' + step).c_str(), measure,
                                   library.variant(name, arch))
          ->Unit(benchmark::kMillisecond);
    };
    add("disk_hit", diskHit);
    add("trace_and_hash", traceAndHash);
    add("compile_from_disk", compileFromDisk);
    add("compile_with_no_cache", compileWithNoCache);
  }
  const int status = bench::runWithinBudgets();
  std::filesystem::remove_all(folder);
  return status;
}
