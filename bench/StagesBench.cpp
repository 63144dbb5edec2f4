// What flyc's own stages cost, apart from LLVM's:
//
//   stages_bench
//
// It times all that precedes LLVM for the library's GEMM, and then how the stages grow when a
// kernel becomes ten times as large in one way or another. Run it on an idle machine.
#include "flyc/Builder.h"
#include "flyc/Jit.h"
#include "flyc/Registry.h"
#include "flyc/kernels/Library.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>

namespace {

using namespace flyc;

constexpr const char *arch = "gfx950";
constexpr double targetMilliseconds = 20;
/// For ten times the size. Larger tables fall out of the processor's caches, which costs a little.
constexpr double mostGrowth = 15;

struct Vectors {
  Value n;
  View x, y;
};

Vectors declareVectors(Kernel &k) {
  const Value n = k.dim("n");
  return {n, k.in("x", f32, {n}), k.out("y", f32, {n})};
}

void arithmetic(Kernel &k, int count) {
  const auto [n, x, y] = declareVectors(k);
  k.grid({1});
  Value index = threadId();
  for (int i = 0; i < count; ++i)
    index = (index * 3 + i) ^ n;
  store(y, {threadId()}, load(x, {index}));
}

void tiles(Kernel &k, int count) {
  const auto [n, x, y] = declareVectors(k);
  k.grid({1});
  const Dist dist = k.blocked({1024}, {.vector = 4});
  for (int i = 0; i < count; ++i)
    store(y.tile({1024}, {i}), exp2(load(x.tile({1024}, {i}), dist)));
}

void oneLargeTile(Kernel &k, int registers) {
  const auto [n, x, y] = declareVectors(k);
  k.grid({1});
  const Shape shape{int64_t{256} * registers};
  store(y.tile(shape, {0}), exp2(load(x.tile(shape, {0}), k.blocked(shape, {.vector = 4}))));
}

void branches(Kernel &k, int count) {
  const auto [n, x, y] = declareVectors(k);
  k.grid({1});
  for (int i = 0; i < count; ++i) {
    Var value = load(x, {threadId() + i});
    when(value > 0, [&] { value = sqrt(value); });
    store(y, {threadId() * count + i}, value);
  }
}

void loops(Kernel &k, int count) {
  const auto [n, x, y] = declareVectors(k);
  k.grid({1});
  Var sum = constant(f32, 0);
  for (int i = 0; i < count; ++i)
    for (const Value j : loop(i, n))
      sum += load(x, {j + threadId()});
  store(y, {threadId()}, sum);
}

void reductions(Kernel &k, int count) {
  const auto [n, x, y] = declareVectors(k);
  k.grid({1});
  Value tile = load(x.tile({1024}, {0}), k.blocked({1024}, {.vector = 4}));
  for (int i = 0; i < count; ++i)
    tile = tile - reduceMax(tile, 0);
  store(y.tile({1024}, {0}), tile);
}

void kernels(Kernel &k, int count) {
  const auto [n, x, y] = declareVectors(k);
  for (int i = 0; i < count; ++i) {
    k.grid({ceilDiv(n, 1024)});
    const Value tile = load(x.tile({1024}, {blockId(0)}), k.blocked({1024}, {.vector = 4}));
    store(y.tile({1024}, {blockId(0)}), tile * i);
  }
}

/// A pipelined GEMM whose loop has `steps` steps, with a schedule for each or one for all.
void unrolledGemm(Kernel &k, int steps, bool isOneSchedule) {
  const Shape tile{128, 64};
  const Value rows = k.dim("M"), depth = k.dim("K", {.multipleOf = 64});
  const View a = k.in("a", bf16, {rows, depth}), b = k.in("b", bf16, {128, depth});
  const View c = k.out("c", f32, {rows, 128});
  k.grid({ceilDiv(rows, 128)});
  const TiledMma mma(k.target().mmaAtom(bf16), {2, 2});
  const Dist dA = mma.a(tile), dB = mma.b(tile);
  const std::vector<View> stages = k.stages("sA", 2, bf16, k.target().sharedLayout(bf16, tile, dA));
  Var sum = zeros(mma.c({128, 128}), f32);
  auto scheduleIf = [](bool isWanted, const std::function<void()> &body) {
    isWanted ? schedule({}, body) : body();
  };
  auto step = [&](const Value &t, int stage) {
    wait({stages[stage]});
    barrier();
    scheduleIf(!isOneSchedule, [&] {
      copyAsync(stages[1 - stage], a.tile(tile, {blockId(0), t + 1}));
      sum = mma(load(stages[stage], dA), load(b.tile(tile, {0, t}), dB), sum);
    });
  };

  copyAsync(stages[0], a.tile(tile, {blockId(0), 0}));
  for (const Value t : loop(0, depth / 64, steps)) {
    scheduleIf(isOneSchedule, [&] {
      for (int i = 0; i < steps; ++i)
        step(t + i, i % 2);
    });
  }
  wait(stages);
  store(c.tile({128, 128}, {blockId(0), 0}), sum);
}

struct Family {
  const char *name;
  void (*source)(Kernel &, int size);
  /// About as much of this as a kernel of the library has.
  int usualSize;
};

const std::array families = {
    Family{"scalar arithmetic", arithmetic, 300},
    Family{"tiles", tiles, 20},
    Family{"one large tile", oneLargeTile, 96},
    Family{"branches", branches, 30},
    Family{"loops", loops, 10},
    Family{"reductions", reductions, 8},
    Family{"kernels", kernels, 6},
    Family{"GEMM steps", [](Kernel &k, int steps) { unrolledGemm(k, steps, false); }, 8},
    Family{"one long schedule", [](Kernel &k, int steps) { unrolledGemm(k, steps, true); }, 8},
};

/// In milliseconds.
struct Times {
  double beforeLlvm = 0;
  double llvm = 0;
  double check = 0;
};

Times timeOnce(const std::function<Program()> &record) {
  const auto start = std::chrono::steady_clock::now();
  const Program program = record();
  const std::chrono::duration<double, std::milli> traced = std::chrono::steady_clock::now() - start;
  Times times{.beforeLlvm = traced.count()};
  CompileLog log;
  compile(program, {.cache = CacheMode::Off}, &log);
  for (const auto &[name, milliseconds] : log.phases) {
    if (name == "lower" || name == "translate")
      times.beforeLlvm += milliseconds;
    else
      (name == "check" ? times.check : times.llvm) += milliseconds;
  }
  return times;
}

Times median(int rounds, const std::function<Program()> &record) {
  std::vector<Times> all(rounds);
  std::ranges::generate(all, [&] { return timeOnce(record); });
  auto middle = [&](double Times::*part) {
    std::ranges::sort(all, {}, part);
    return all[rounds / 2].*part;
  };
  return {middle(&Times::beforeLlvm), middle(&Times::llvm), middle(&Times::check)};
}

bool gemmIsFastEnough() {
  Registry library;
  registerLibrary(library);
  bool isFast = true;
  std::printf("%-20s %12s %8s %8s\n", "ms", "before LLVM", "LLVM", "check");
  for (const std::string type : {"bf16", "fp8", "mxfp4"}) {
    const Variant gemm = library.variant("gemm", arch, {{"dtype", type}, {"K", 4096}});
    const Times times = median(9, [&] { return trace(gemm); });
    std::printf("gemm %-15s %12.1f %8.1f %8.1f\n", type.c_str(), times.beforeLlvm, times.llvm,
                times.check);
    isFast &= times.beforeLlvm < targetMilliseconds;
  }
  return isFast;
}

bool growthIsLinear() {
  bool isLinear = true;
  std::printf("\n%-20s %22s %22s %22s\n", "ms at 1x and 10x", "before LLVM", "LLVM", "check");
  for (const Family &family : families) {
    auto timesAt = [&](int size, int rounds) {
      return median(rounds, [&] {
        return Program::trace("grown", [&](Kernel &k) { family.source(k, size); }, arch);
      });
    };
    const Times usual = timesAt(family.usualSize, 5), large = timesAt(10 * family.usualSize, 3);
    std::printf("%-20s", family.name);
    for (double Times::*part : {&Times::beforeLlvm, &Times::llvm, &Times::check}) {
      const double growth = large.*part / usual.*part;
      std::printf(" %7.1f %7.1f %5.1fx", usual.*part, large.*part, growth);
      isLinear &= part == &Times::llvm || growth < mostGrowth;
    }
    std::puts("");
  }
  return isLinear;
}

} // namespace

int main() {
  const bool isFast = gemmIsFastEnough();
  const bool isLinear = growthIsLinear();
  std::printf("\nunder %.0f ms before LLVM: %s\nour stages grow less than %.0f times: %s\n",
              targetMilliseconds, isFast ? "yes" : "NO", mostGrowth, isLinear ? "yes" : "NO");
  return isFast && isLinear ? 0 : 1;
}
