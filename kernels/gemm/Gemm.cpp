// The GEMM around its pipeline: the arguments, which workgroup takes which tile, and the epilogue.
#include "flyc/kernels/Gemm.h"

#include "common/Activate.h"
#include "gemm/Pipeline.h"
#include "gemm/TileOrder.h"

namespace flyc {
namespace {

using Scales = GemmOperands::Scales;

/// Keeps every index along K clear of overflow, which the compiler can then prove.
constexpr int64_t longestK = 1 << 24;

struct Arguments {
  Value M, N, K;
  View a, w;
  std::optional<View> scaleA, scaleW, bias;
  View c;
};

Arguments declare(Kernel &k, const GemmConfig &p, const GemmOperands &types) {
  const int least = leastMultipleK(k.target(), p);
  require(p.multipleK % least == 0,
          "k_multiple = {}, but this type and layout need a multiple of {}", p.multipleK, least);
  const Value M = k.dim("M");
  const Value N = k.dim("N", {.multipleOf = p.preshuffled ? 16 : 1});
  const Value K = k.dim("K", {.multipleOf = p.multipleK, .max = longestK});
  const View a = k.in("a", types.a, {M, K});
  const View w = k.in("b", types.w, {N, K});

  auto scalesOf = [&](std::string_view name, const Value &rows) -> std::optional<View> {
    if (types.scales == Scales::None)
      return std::nullopt;
    if (types.scales == Scales::Rows)
      return k.in(name, f32, {rows}, {.alignment = 4});
    if (!p.preshuffled)
      return k.in(name, e8m0, {rows, K / 32});
    return shuffledScales(k.target(), k.in(name, e8m0, {ceilDiv(rows, 32) * 32, K / 32}));
  };
  const std::optional<View> scaleA = scalesOf("scale_a", M);
  const std::optional<View> scaleW = scalesOf("scale_b", N);
  const std::optional<View> bias = p.bias ? std::optional(k.in("bias", p.out, {N})) : std::nullopt;
  return {M,
          N,
          K,
          a,
          p.preshuffled ? shuffledWeights(w) : w,
          scaleA,
          scaleW,
          bias,
          k.out("c", p.out, {M, N})};
}

/// A tall tile under a long instruction has no registers for two whole steps of A.
int bandsOf(const Target &target, const GemmConfig &p, const GemmOperands &types) {
  constexpr int mostRegisters = 64;
  const int64_t bytes = byteSize(types.a, p.tileM * target.mmaAtom(types.a).k);
  const bool isLarge = bytes / (4 * target.waveSize) > mostRegisters;
  const int leastBand = types.scales == Scales::Blocks ? 32 : 16;
  return isLarge && target.isAmd() && p.wavesM == 1 && p.tileM % (2 * leastBand) == 0 ? 2 : 1;
}

/// Scales, bias and activation on tile (m, n) of the sums, all in f32, then one rounding. Each band
/// of rows is stored before the next is begun, which frees its registers.
void finish(const Arguments &x, const GemmConfig &p, const Value &sums, const Value &m,
            const Value &n, int bands = 1) {
  const Dist &dist = sums.dist();
  auto byRow = [&](const View &values) {
    return load(values.reshaped({x.M, 1}).tile({dist.shape()[0], 1}, {m, 0}), dist.reduced(1));
  };
  auto byColumn = [&](const View &values) {
    return load(values.reshaped({1, x.N}).tile({1, dist.shape()[1]}, {0, n}), dist.reduced(0));
  };
  std::optional<Value> scaleA, scaleW, bias;
  if (x.scaleA && x.scaleA->type() == f32) {
    scaleA = byRow(*x.scaleA);
    scaleW = byColumn(*x.scaleW);
  }
  if (x.bias)
    bias = cast(f32, byColumn(*x.bias));

  const Shape part{dist.shape()[0] / bands, dist.shape()[1]};
  for (int band = 0; band < bands; ++band) {
    Value result = cast(f32, sums.tile(part, {band, 0}));
    if (scaleA)
      result = result * scaleA->tile({part[0], 1}, {band, 0}) * *scaleW;
    if (bias)
      result = result + *bias;
    store(x.c.tile(dist.shape(), {m, n}).tile(part, {band, 0}),
          cast(p.out, activate(p.activation, result)));
  }
}

/// Adds the slices in order, so that the result does not depend on which finished first.
void addSlices(Kernel &k, const Arguments &x, const GemmConfig &p, const View &slices) {
  const Shape tile{4, 256};
  const Value rows = ceilDiv(x.M, tile[0]), columns = ceilDiv(x.N, tile[1]);
  k.grid({rows * columns}, {.waves = 4, .name = "gemm_add_slices"});
  const Value m = below(blockId(0) / columns, rows), n = below(blockId(0) % columns, columns);
  const Dist dist = k.blocked(tile, {.vector = 4});
  Value sums = load(slices[0].tile(tile, {m, n}), dist);
  for (int slice = 1; slice < p.splitK; ++slice)
    sums = sums + load(slices[slice].tile(tile, {m, n}), dist);
  finish(x, p, sums, m, n);
}

} // namespace

void gemm(Kernel &k, const GemmConfig &config) {
  const GemmConfig p = chooseGemm(k.target(), config);
  const GemmOperands types = GemmOperands::of(p.type, k.target());
  const Arguments x = declare(k, p, types);
  const Value rows = ceilDiv(x.M, p.tileM), columns = ceilDiv(x.N, p.tileN);
  k.grid({rows * columns, p.splitK}, {.waves = p.wavesM * p.wavesN});

  const auto [m, n] = tileOfBlock(rows, columns, k.target().dies, p.groupM);
  const bool isMx = types.scales == Scales::Blocks;
  const Factor a{.values = x.a,
                 .scales = isMx ? x.scaleA : std::nullopt,
                 .rowTile = m,
                 .bands = bandsOf(k.target(), p, types)};
  const Factor w{.values = x.w,
                 .scales = isMx ? x.scaleW : std::nullopt,
                 .rowTile = n,
                 .isPacked = types.w == i4 && p.preshuffled,
                 .isShuffled = p.preshuffled};

  // Each slice of K is whole trips of the pipeline's loop.
  const Value tiles = ceilDiv(x.K, p.tileK);
  const Value perSlice = ceilDiv(tiles, p.splitK * p.stages) * p.stages;
  const Value begin = blockId(1) * perSlice;
  const GemmTiling tiling{p.tileM, p.tileN, p.tileK, p.wavesM, p.wavesN, p.stages, p.copy};
  const Value sums = multiplyTiles(k, tiling, a, w, begin, min(begin + perSlice, tiles));
  if (p.splitK == 1)
    return finish(x, p, sums, m, n, p.wavesM == 1 && p.tileM > 128 ? p.tileM / 16 : 1);

  const View slices = k.workspace("slices", sums.type(), {p.splitK, x.M, x.N});
  store(slices[blockId(1)].tile({p.tileM, p.tileN}, {m, n}), sums);
  addSlices(k, x, p, slices);
}

} // namespace flyc
