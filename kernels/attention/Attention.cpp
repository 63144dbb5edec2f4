// Attention around its pipelines: the arguments, and which part of them a workgroup takes.
#include "attention/Choose.h"
#include "attention/Share.h"

#include <cmath>
#include <limits>

namespace flyc {
namespace {

using flash::Share;

/// Keeps sums and differences of positions clear of overflow, which the compiler can then prove.
constexpr int longest = 1 << 28;
constexpr int mostHeads = 1 << 16;

struct Arguments {
  Value B, H, Hkv, Sq;
  View q, k, v;
  std::vector<View> descales;
  std::optional<View> queryStarts, keyStarts, blockTable, keyCounts;
  Value scale;
  View o;
  std::optional<View> lse;
};

TensorOptions inAlignedRows(DType type) { return {.strideMultiple = flash::runOf(type)}; }

/// K and V. With a cache they are [pages, page, Hkv, D], however they lie in memory.
std::pair<View, View> declareKeys(Kernel &k, const AttentionConfig &p, const Value &B,
                                  const Value &Hkv) {
  const int D = p.headSize, page = p.pageSize;
  if (p.cache == KvCache::Vectorized) {
    const int run = flash::runOf(p.type);
    const Value pages = k.dim("pages");
    auto plain = [&](const View &cache, const Layout &block) {
      return cache.reshaped({pages, Hkv, page, D}).inBlocks(block).permuted({0, 2, 1, 3});
    };
    const View keys = k.in("k", p.type, {pages, Hkv, D / run, page, run});
    const View values = k.in("v", p.type, {pages, Hkv, page / run, D, run});
    return {plain(keys, Layout({page, {run, D / run}}, {run, {1, page * run}})),
            plain(values, Layout({{run, page / run}, D}, {{1, D * run}, run}))};
  }
  const Operands shape = p.cache == KvCache::Linear ? Operands{k.dim("pages"), page, Hkv, D}
                         : p.varlen ? Operands{k.dim("total_k"), Hkv, D}
                                    : Operands{B, k.dim("Sk", {.max = longest}), Hkv, D};
  const View keys = k.in("k", p.type, shape, inAlignedRows(p.type));
  return {keys, k.in("v", p.type, shape, inAlignedRows(p.type))};
}

Arguments declare(Kernel &k, const AttentionConfig &p) {
  const bool isPaged = p.cache != KvCache::None, packsKeys = p.varlen && !isPaged;
  // A size that no tensor has as an extent is a scalar argument.
  const Value B = packsKeys ? k.scalar("B", i32) : k.dim("B");
  const Value Sq = p.varlen ? k.scalar("Sq", i32) : k.dim("Sq", {.max = longest});
  if (p.varlen)
    k.require((B >= 0) & (Sq >= 0) & (Sq <= longest), "B and Sq must be from 0 to 2^28");
  const Value H = k.dim("H", {.max = mostHeads}), Hkv = k.dim("Hkv", {.max = mostHeads});
  k.require((Hkv > 0) & (H % max(Hkv, 1) == 0), "H must be a multiple of Hkv");

  const Operands shape =
      p.varlen ? Operands{k.dim("total_q"), H, p.headSize} : Operands{B, Sq, H, p.headSize};
  const View q = k.in("q", p.type, shape, inAlignedRows(p.type));
  const auto [keys, values] = declareKeys(k, p, B, Hkv);
  std::vector<View> descales;
  if (p.type == f8e4m3)
    for (const char *name : {"descale_q", "descale_k", "descale_v"})
      descales.push_back(k.in(name, f32, {1}, {.alignment = 4}));
  auto table = [&](const char *name, const Operands &extents) {
    return std::optional(k.in(name, i32, extents, {.alignment = 4}));
  };
  const DType outType = p.type == f8e4m3 ? bf16 : p.type;
  return {B,
          H,
          Hkv,
          Sq,
          q,
          keys,
          values,
          descales,
          p.varlen ? table("cu_seqlens_q", {B + 1}) : std::nullopt,
          packsKeys ? table("cu_seqlens_k", {B + 1}) : std::nullopt,
          isPaged ? table("block_table", {B, k.dim("max_pages")}) : std::nullopt,
          isPaged ? table("seqlens_k", {B}) : std::nullopt,
          k.scalar("scale", f32),
          k.out("o", outType, shape, inAlignedRows(outType)),
          p.lse ? std::optional(k.out("lse", f32, {B, H, Sq}, {.alignment = 4})) : std::nullopt};
}

/// As `clamp`, which could leave the scalar registers, for numbers that come from a table.
Value bounded(const Value &x, int most) { return cast(i32, min(cast(u32, max(x, 0)), most)); }

/// The rows of one sequence in a tensor whose last axes are [row, head, D].
struct Sequence {
  /// Its place on the first axis, or where it starts if sequences lie end to end.
  Value place;
  Value length;
  bool isPacked;

  static Sequence packed(const View &starts, const Value &b) {
    const Value start = max(load(starts, {b}), 0);
    return {start, bounded(load(starts, {b + 1}) - start, longest), true};
  }

  /// [count, D].
  View rows(const View &tensor, const Value &head, const Value &count) const {
    return (isPacked ? tensor.range(0, place, count) : tensor[place].range(0, 0, count))
        .slice(1, head);
  }
};

Sequence keysOf(const Arguments &x, const Value &b) {
  if (x.keyStarts)
    return Sequence::packed(*x.keyStarts, b);
  return {b, x.keyCounts ? bounded(load(*x.keyCounts, {b}), longest) : x.k.extent(1), false};
}

/// Whether the tables keep a sequence within `Sq`, the tensors and its row of the block table.
Value fits(const AttentionConfig &p, const Arguments &x, const Sequence &queries,
           const Sequence &keys) {
  Value keysFit = x.blockTable ? ceilDiv(keys.length, p.pageSize) <= x.blockTable->extent(1)
                               : keys.length <= x.k.extent(0) - keys.place;
  if (!p.varlen)
    return keysFit;
  return keysFit & (queries.length <= x.Sq) & (queries.length <= x.q.extent(0) - queries.place);
}

/// This workgroup's head and tile of queries. Dies take workgroups in turn, so with heads on the
/// fastest axis each keeps to its own heads' keys.
std::pair<Value, Value> headAndTile(const Target &target, const AttentionConfig &p, const Value &H,
                                    const Value &tiles) {
  // The last causal tiles are the longest, and should not be left to the end.
  if (p.order == AttentionOrder::ByTile)
    return {blockId(0), p.causal ? max(tiles - 1 - blockId(1), 0) : blockId(1)};
  const Value together = cast(u32, select(H % target.dies == 0, constant(i32, target.dies), 1));
  const Value order = cast(u32, blockId(1) * H + blockId(0)), turn = order / together;
  const Value head = turn / cast(u32, tiles) * together + order % together;
  return {bounded(cast(i32, head), mostHeads),
          bounded(cast(i32, turn % cast(u32, tiles)), longest / p.tileQueries)};
}

Share shareOfBlock(const Target &target, const AttentionConfig &p, const Arguments &x,
                   const Value &tiles) {
  const auto [head, tile] = headAndTile(target, p, x.H, tiles);
  const Value b = blockId(2), kvHead = cast(i32, cast(u32, head) / cast(u32, x.H / max(x.Hkv, 1)));
  const Sequence queries =
      p.varlen ? Sequence::packed(*x.queryStarts, b) : Sequence{b, x.Sq, false};
  Sequence keys = keysOf(x, b);
  Value scale = select(x.scale == 0, 1 / std::sqrt(p.headSize), x.scale);
  if (p.varlen || x.blockTable) {
    // The host cannot see the tables. A sequence that does not fit gives NaN, after one key.
    const Value isSound = fits(p, x, queries, keys);
    scale = select(isSound, scale, std::numeric_limits<double>::quiet_NaN());
    keys.length = bounded(select(isSound, keys.length, 1), longest);
  }

  const Value firstQuery = tile * p.tileQueries;
  const Value diagonal = firstQuery + keys.length - queries.length;
  const Value seen =
      p.causal ? signedMax(signedMin(keys.length, diagonal + p.tileQueries), 0) : keys.length;

  auto queryTile = [&](const View &tensor) {
    return queries.rows(tensor, head, queries.length).tile({p.tileQueries, p.headSize}, {tile, 0});
  };
  auto keyTiles = [&](const View &tensor) -> std::function<View(const Operand &)> {
    const Shape shape{p.tileKeys, p.headSize};
    if (!x.blockTable)
      return [=, rows = keys.rows(tensor, kvHead, seen)](const Operand &t) {
        return rows.tile(shape, {t, 0});
      };
    return [=, table = (*x.blockTable)[b]](const Operand &t) {
      const int perPage = p.pageSize / p.tileKeys;
      const Sequence page{load(table, {t / perPage}), seen - t / perPage * p.pageSize, false};
      return page.rows(tensor, kvHead, page.length).tile(shape, {t % perPage, 0});
    };
  };
  auto descale = [&](int index) {
    return x.descales.empty() ? constant(f32, 1) : load(x.descales[index], {0});
  };
  std::optional<View> lse;
  if (x.lse)
    lse = (*x.lse)[b].range(1, 0, queries.length).tile({1, p.tileQueries}, {head, tile});
  return {.q = queryTile(x.q),
          .o = queryTile(x.o),
          .lse = lse,
          .keyTile = keyTiles(x.k),
          .valueTile = keyTiles(x.v),
          .queries = queries.length - firstQuery,
          .keys = seen,
          .diagonal = p.causal ? std::optional(diagonal) : std::nullopt,
          .scoreScale = scale * descale(0) * descale(1),
          .outputScale = descale(2)};
}

} // namespace

void attention(Kernel &k, const AttentionConfig &config) {
  const AttentionConfig p = chooseAttention(k.target(), config);
  const Arguments x = declare(k, p);
  const Value queryTiles = ceilDiv(min(max(x.Sq, 0), longest), p.tileQueries);
  k.grid({x.H, queryTiles, x.B},
         {.waves = p.tileQueries / p.waveQueries, .occupancy = flash::occupancyFor(k.target(), p)});

  const flash::Tiles tiles(k, p);
  const Share share = shareOfBlock(k.target(), p, x, queryTiles);
  const auto pipeline =
      p.pipeline == AttentionPipeline::DualWave ? flash::runDualWave : flash::runGeneral;
  if (p.varlen)
    when(share.queries > 0, [&] { pipeline(tiles, share); });
  else
    pipeline(tiles, share);
}

} // namespace flyc
