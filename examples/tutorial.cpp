// The kernels of docs/tutorial.md:   flyc run tutorial.cpp --kernel add --check
#include <flyc/Builder.h>
#include <flyc/Registry.h>
#include <flyc/kernels/Reference.h>

using namespace flyc;

namespace {

void add(Kernel &k) {
  Value n = k.dim("n");
  View a = k.in("a", f32, {n}), b = k.in("b", f32, {n}), c = k.out("c", f32, {n});
  k.grid({ceilDiv(n, 1024)}, {.waves = 4});

  Dist dist = k.blocked({1024}, {.vector = 4});
  Value x = load(a.tile({1024}, {blockId(0)}), dist);
  Value y = load(b.tile({1024}, {blockId(0)}), dist);
  store(c.tile({1024}, {blockId(0)}), x + y);
}

void addOnTheHost(HostArgs &args) {
  for (int64_t i = 0; i < args.size("n"); ++i)
    args["c"].set(i, args["a"].get(i) + args["b"].get(i));
}

void rowSums(Kernel &k) {
  Value M = k.dim("M"), N = k.dim("N", {.multipleOf = 4});
  View x = k.in("x", f32, {M, N}), sums = k.out("sums", f32, {M, 1});
  k.grid({ceilDiv(M, 4)}, {.waves = 4});

  Dist dist = k.blocked({4, 256}, {.vector = 4});
  Var partial = zeros(dist, f32);
  for (Value t : loop(0, ceilDiv(N, 256)))
    partial += load(x.tile({4, 256}, {blockId(0), t}), dist);
  store(sums.tile({4, 1}, {blockId(0), 0}), reduceSum(partial, 1));
}

void rowSumsOnTheHost(HostArgs &args) {
  for (int64_t row = 0; row < args.size("M"); ++row) {
    double sum = 0;
    for (int64_t column = 0; column < args.size("N"); ++column)
      sum += args["x"].at({row, column});
    args["sums"].set(row, sum);
  }
}

struct TransposeConfig {
  int padding = 1;
  bool barrier = true;
};

void transpose(Kernel &k, const TransposeConfig &config) {
  Value M = k.dim("M"), N = k.dim("N");
  View x = k.in("x", f32, {M, N}), y = k.out("y", f32, {N, M});
  k.grid({ceilDiv(M, 64), ceilDiv(N, 64)}, {.waves = 4});

  Dist dist = k.blocked({64, 64});
  View staged = k.shared("staged", f32, Layout({64, 64}, {64 + config.padding, 1}));
  store(staged, load(x.tile({64, 64}, {blockId(0), blockId(1)}), dist));
  if (config.barrier)
    barrier();
  store(y.tile({64, 64}, {blockId(1), blockId(0)}), load(staged.transposed(), dist));
}

void transposeOnTheHost(HostArgs &args) {
  HostArray &y = args["y"];
  for (int64_t row = 0; row < args.size("M"); ++row)
    for (int64_t column = 0; column < args.size("N"); ++column)
      y.set(y.indexOf({column, row}), args["x"].at({row, column}));
}

constexpr int tm = 128, tn = 128;

/// One workgroup's share of c = a * b^T.
struct Product {
  View a, b, c;
  int tk;
  Value steps;
  TiledMma mma;
};

Product declareProduct(Kernel &k) {
  const TiledMma mma(k.target().mmaAtom(bf16), {2, 2});
  const int tk = 2 * mma.atom().k; // a whole cache line on gfx950; half that suits gfx942's LDS
  Value M = k.dim("M"), N = k.dim("N"), K = k.dim("K", {.multipleOf = tk});
  View a = k.in("a", bf16, {M, K}), b = k.in("b", bf16, {N, K}), c = k.out("c", f32, {M, N});
  k.grid({ceilDiv(M, tm), ceilDiv(N, tn)}, {.waves = 4});
  return {a, b, c.tile({tm, tn}, {blockId(0), blockId(1)}), tk, K / tk, mma};
}

void plainGemm(Kernel &k) {
  const Product p = declareProduct(k);
  Var sum = zeros(p.mma.c({tm, tn}), f32);
  for (Value t : loop(0, p.steps)) {
    Value a = load(p.a.tile({tm, p.tk}, {blockId(0), t}), p.mma.a({tm, p.tk}));
    Value b = load(p.b.tile({tn, p.tk}, {blockId(1), t}), p.mma.b({tn, p.tk}));
    sum = p.mma(a, b, sum);
  }
  store(p.c, sum);
}

struct PipelineConfig {
  int stages = 2;
};

void pipelinedGemm(Kernel &k, const PipelineConfig &config) {
  const int stages = config.stages;
  require(stages >= 2, "a pipeline needs 2 stages or more, not {}", stages);
  const Product p = declareProduct(k);
  const Dist dA = p.mma.a({tm, p.tk}), dB = p.mma.b({tn, p.tk});
  const auto sA = k.stages("sA", stages, bf16, k.target().sharedLayout(bf16, {tm, p.tk}, dA));
  const auto sB = k.stages("sB", stages, bf16, k.target().sharedLayout(bf16, {tn, p.tk}, dB));
  auto prefetch = [&](const Operand &t, int s) {
    copyAsync(sA[s], p.a.tile({tm, p.tk}, {blockId(0), t}));
    copyAsync(sB[s], p.b.tile({tn, p.tk}, {blockId(1), t}));
  };

  Var sum = zeros(p.mma.c({tm, tn}), f32);
  const int ahead = stages - 1;
  for (int s = 0; s < ahead; ++s)
    prefetch(s, s);
  for (Value t : loop(0, p.steps, stages)) {
    for (int s = 0; s < stages; ++s) {
      wait({sA[s], sB[s]});
      barrier();
      schedule({}, [&] {
        prefetch(t + s + ahead, (s + ahead) % stages);
        sum = p.mma(load(sA[s], dA), load(sB[s], dB), sum);
      });
    }
  }
  for (int s = 0; s < ahead; ++s)
    wait({sA[s], sB[s]});
  store(p.c, sum);
}

template <typename Config>
Declaration<Config> asProduct(Declaration<Config> kernel) {
  return kernel.size("M", 200).size("N", 136).size("K", 320).reference(
      [](HostArgs &args) { args["c"] = ref::gemm(args["a"], args["b"]); });
}

} // namespace

extern "C" void flycRegister(Registry &registry) {
  registry.add("add", add).size("n", 5000).reference(addOnTheHost);

  registry.add("row_sums", rowSums).size("M", 10).size("N", 1000).reference(rowSumsOnTheHost);

  registry.add("transpose", transpose)
      .param("padding", &TransposeConfig::padding, "elements after each row in LDS")
      .param("barrier", &TransposeConfig::barrier, "false shows what a race looks like")
      .size("M", 100)
      .size("N", 70)
      .reference(transposeOnTheHost);

  asProduct(registry.add("plain_gemm", plainGemm));
  asProduct(registry.add("pipelined_gemm", pipelinedGemm))
      .param("stages", &PipelineConfig::stages, "tiles of K in LDS", {2, 3, 4});
}
