// The general path: sort, stage 1 on gathered rows of x, stage 2, and the sum over routes. Between
// the stages rows stay in sorted order, so stage 2 is a dense GEMM and needs no gather.
#include "common/Activate.h"
#include "common/MxTile.h"
#include "common/Rounding.h"
#include "gemm/TileOrder.h"
#include "moe/Experts.h"
#include "moe/Limits.h"
#include "moe/Paths.h"
#include "moe/Requantize.h"
#include "moe/Sort.h"

#include <cmath>
#include <numeric>

namespace flyc {
namespace {

/// Blocks that a die takes together, so that neighbours with one expert share its weights in L2.
constexpr int groupedBlocks = 4;
/// Shuffled block scales come in groups of this many rows and blocks, or of divisors of them.
constexpr int scaleRows = 32, scaleBlocks = 8;
/// The shared memory through which results pass to be stored in whole rows.
constexpr int stripBytes = 16 << 10;

/// One workgroup's tile.
struct Place {
  Value block;
  Value column;
  Value expert;
};

class GeneralPath {
public:
  GeneralPath(Kernel &k, const MoeConfig &config, const MoeArguments &arguments)
      : k(k), p(config), x(arguments), types(GemmOperands::of(p.type, k.target())),
        sorting{p.experts, p.topk, p.tileM, p.localExperts != 0, p.sortChunks},
        // No block is all padding, which matters when routes are fewer than experts.
        blocks(min(ceilDiv(sortCapacity(x.M, sorting), p.tileM), x.M * p.topk)),
        rows(blocks * p.tileM), sorted(declareSorted()) {}

  void run() const {
    const bool isAtomic = p.ending == MoeEnding::Atomic;
    std::vector<Job> besideSort;
    if (isAtomic)
      besideSort.push_back(clearing(k, x.out, sortWaves(k.target(), sorting)));
    const ScaledRows input = inputRows(besideSort);
    sortRoutes(k, sorting, [&] { return sorted; }, besideSort);
    const ScaledRows activations = stage1(p.isMx() ? withSortedScales(input) : input);
    if (isAtomic)
      return stage2(activations, x.out);
    const View routes = k.workspace("routes", x.out.type(), {rows, p.hidden});
    stage2(activations, routes);
    sumRoutes(routes);
  }

private:
  SortViews declareSorted() const {
    auto ifWanted = [&](bool isWanted, std::string_view name, const Operands &shape) {
      return isWanted ? std::optional(k.workspace(name, i32, shape)) : std::nullopt;
    };
    return {.ids = x.ids,
            .weights = x.weights,
            .tokens = x.M,
            .mask = x.mask,
            .sortedIds = k.workspace("sorted_ids", i32, {rows}),
            .sortedWeights = k.workspace("sorted_weights", f32, {rows}),
            .blockExperts = k.workspace("sorted_expert_ids", i32, {blocks}),
            .numValid = k.workspace("num_valid", i32, {2}),
            .routeRows = ifWanted(p.ending == MoeEnding::Reduce, "route_rows", {x.M, p.topk}),
            .chunkCounts = ifWanted(p.sortChunks > 1, "chunk_counts", {p.sortChunks, p.experts})};
  }

  /// An entry of one of the sort's tables. No later kernel writes them, so it is a scalar load.
  static Value entryOf(const View &table, const Operand &index) {
    return load(viewAt(table.address(), i32, {table.extent(0)}, {.readOnly = true}), {index});
  }

  /// Starts a kernel with room for every block, in which only those that are in use run `body`.
  void forEachTile(const std::string &name, int columns,
                   const std::function<void(const Place &)> &body) const {
    k.grid({blocks * columns}, {.waves = p.waves, .name = name});
    const Value used = max(min(entryOf(sorted.numValid, 0) / p.tileM, blocks), 0);
    when(blockId(0) < used * columns, [&] {
      const auto [block, column] =
          tileOfBlock(used, constant(i32, columns), k.target().dies, groupedBlocks);
      body({block, column, entryOf(sorted.blockExperts, block)});
    });
  }

  /// The token of each of a block's rows. Padding has M, which no tensor has a row for.
  Value tokensOf(const Value &block) const {
    return load(sorted.sortedIds.tile({p.tileM}, {block}), k.inEachWave(p.tileM)) &
           ((1 << tokenBits) - 1);
  }

  /// Block scales by sorted row, to be read and written through `shuffledScales`.
  View sortedScales(std::string_view name, int width) const {
    const int padded = roundUp(width / mxBlockSize, scaleBlocks);
    return k.workspace(name, e8m0, {ceilDiv(rows, scaleRows) * scaleRows, padded});
  }

  /// x as the weights multiply it, once `jobs` have run.
  ScaledRows inputRows(std::vector<Job> &jobs) const {
    if (!p.isQuantized())
      return {x.x};
    const auto quantize = p.isMx() ? quantizeByBlock : quantizeByRow;
    const Quantizer quantizer = quantize(k, "x", {x.x, p.hidden, p.hidden - p.hiddenPad}, types.a,
                                         sortWaves(k.target(), sorting));
    jobs.push_back(quantizer.job);
    return quantizer.rows;
  }

  /// The rows stay by token, but their block scales are put in sorted order.
  ScaledRows withSortedScales(const ScaledRows &byToken) const {
    const View scales = sortedScales("x_sorted_scales", p.hidden);
    const Shape shape{p.tileM, 4 * scaleBlocks};
    forEachTile("moe_sort_scales", divideUp(p.hidden / mxBlockSize, shape[1]),
                [&](const Place &at) {
                  const View listed = byToken.scales->gathered(tokensOf(at.block));
                  store(shuffledScales(k.target(), scales).tile(shape, {at.block, at.column}),
                        load(listed.tile(shape, {0, at.column}), k.blocked(shape, {.vector = 4})));
                });
    return {byToken.values, scales};
  }

  GemmTiling tiling(int tileN, int tileK) const {
    return {p.tileM, tileN, tileK, 1, p.waves, p.stages};
  }

  /// The two sides of a product, without the padding of K.
  std::pair<Factor, ExpertWeights> factors(const ScaledRows &left, const Value &block,
                                           const View &w, const std::optional<View> &scales,
                                           int padding) const {
    Factor a{left.values,
             p.isMx() ? std::optional(shuffledScales(k.target(), *left.scales)) : std::nullopt,
             block};
    ExpertWeights weights(k.target(), p.layout, w, p.isMx() ? scales : std::nullopt);
    weights.access.streaming = *p.streaming;
    if (padding != 0) {
      a.values = a.values.range(1, 0, w.extent(2) - padding);
      weights.values = weights.values.range(2, 0, w.extent(2) - padding);
    }
    return {a, weights};
  }

  /// A block's part of a column [rows, 1], for a tile like `sums`.
  static Value byRow(const View &column, const Operand &block, const Value &sums) {
    return load(column.tile({sums.extent(0), 1}, {block, 0}), sums.dist().reduced(1));
  }

  /// Scales, routing weights and bias, in f32. `part` picks the gate or the up half of W1's rows.
  Value finishSums(const Value &sums, const Place &at, const std::optional<Value> &rowFactors,
                   const std::optional<View> &scales, const std::optional<View> &bias, int part,
                   int width) const {
    auto byColumn = [&](const View &table) {
      const View columns = table.range(1, part * width, width);
      return load(columns.tile({1, sums.extent(1)}, {at.expert, at.column}),
                  sums.dist().reduced(0));
    };
    Value result = rowFactors ? cast(f32, sums) * *rowFactors : cast(f32, sums);
    if (scales && !p.isMx())
      result = result * byColumn(*scales);
    return bias ? result + byColumn(*bias) : result;
  }

  Value routingWeights(const Value &block, const Value &like) const {
    return byRow(sorted.sortedWeights.reshaped({rows, 1}), block, like);
  }

  /// Whatever the weights hold in their padding, its results are zero.
  static Value zeroFrom(const Value &tile, const Value &column, int width, int padding) {
    if (padding == 0)
      return tile;
    return select(iota(tile.dist(), 1) + column * tile.extent(1) < width - padding, tile, 0.0);
  }

  Value activationsOf(const ScaledRows &input, const Place &at) const {
    auto [a, w1] = factors(input, at.block, x.w1, x.scaleW1, p.hiddenPad);
    a.rowList = tokensOf(at.block);
    const GemmTiling tile = tiling(p.tileN1, p.tileK1);
    const std::optional<GateUp> both =
        p.gated ? std::optional(multiplyGateUp(k, tile, a, w1, at.expert, at.column))
                : std::nullopt;
    const Value first = both ? both->gate : multiplyExpert(k, tile, a, w1, at.expert, at.column);

    std::optional<Value> rowFactors;
    if (input.scales && !p.isMx())
      rowFactors = byRow(input.scales->gathered(*a.rowList), 0, first);
    if (p.weightFirst)
      rowFactors = rowFactors ? *rowFactors * routingWeights(at.block, first)
                              : routingWeights(at.block, first);
    auto finish = [&](const Value &sums, int part) {
      return finishSums(sums, at, rowFactors, x.scaleW1, x.bias1, part, p.intermediate);
    };
    const Value result =
        both ? swiglu({finish(first, 0), finish(both->up, 1)}, x.limit, p.activation)
             : activate(p.activation, finish(first, 0));
    return zeroFrom(result, at.column, p.intermediate, p.intermediatePad);
  }

  ScaledRows stage1(const ScaledRows &input) const {
    const int I = p.intermediate, width = p.gated ? p.tileN1 / 2 : p.tileN1;
    const View values = k.workspace("activations", p.isMx() ? types.a : p.inputType(), {rows, I});
    const std::optional<View> scales =
        p.isMx() ? std::optional(sortedScales("activation_scales", I)) : std::nullopt;
    // Stage 2 reads the padding of the scales too, so that must be written.
    const int covered = p.isMx() ? roundUp(I, scaleBlocks * mxBlockSize) : I;
    forEachTile("moe_stage1", divideUp(covered, width), [&](const Place &at) {
      const Value result = activationsOf(input, at);
      auto storeTo = [&](const View &view, const Value &tile) {
        store(view.tile(tile.dist().shape(), {at.block, at.column}), tile);
      };
      if (!p.isMx())
        return storeTo(values, cast(values.type(), result));
      const MxTile quantized = quantizeMxTile(result, types.a);
      storeTo(values, quantized.values);
      storeTo(shuffledScales(k.target(), *scales), quantized.scales);
    });
    if (!p.isQuantized() || p.isMx())
      return {values, scales};
    const int waves = 4;
    const Quantizer quantizer =
        quantizeByRow(k, "activations", {values, I, I, sorted.numValid}, types.a, waves);
    launchTogether(k, {quantizer.job}, {.waves = waves, .name = "moe_requantize"});
    return quantizer.rows;
  }

  /// Adds each row to its token's in `out`, or stores it in its own place in `routes`.
  void stage2(const ScaledRows &activations, const View &destination) const {
    forEachTile("moe_stage2", divideUp(p.hidden, p.tileN2), [&](const Place &at) {
      const auto [a, w2] = factors(activations, at.block, x.w2, x.scaleW2, p.intermediatePad);
      const Value sums = multiplyExpert(k, tiling(p.tileN2, p.tileK2), a, w2, at.expert, at.column);
      const bool hasRowScales = activations.scales && !p.isMx();
      const std::optional<Value> rowScales =
          hasRowScales ? std::optional(byRow(*activations.scales, at.block, sums)) : std::nullopt;
      Value result = finishSums(sums, at, rowScales, x.scaleW2, x.bias2, 0, p.hidden);
      if (!p.weightFirst)
        result = result * routingWeights(at.block, sums);
      // The host cannot count a mask. An expert that it enables beyond the weights reads as zeros,
      // which would pass for a result.
      if (x.mask)
        result = select(at.expert < p.localExperts, result, NAN);
      writeRows(zeroFrom(result, at.column, p.hidden, p.hiddenPad), at, destination);
    });
  }

  /// A lane's results are a short run of one row, and the next lane's are in another row. So they
  /// change lanes first, a strip at a time, and each instruction then covers whole cache lines.
  void writeRows(const Value &result, const Place &at, const View &destination) const {
    const DType type = destination.type();
    const bool isAtomic = p.ending == MoeEnding::Atomic;
    const Value tokens = tokensOf(at.block);
    const View target = isAtomic ? destination.gathered(tokens)
                                 : destination.tile({p.tileM, p.hidden}, {at.block, 0})
                                       .gathered(select(tokens < x.M, iota(tokens.dist(), 0), -1));
    int height = std::gcd(p.tileM, 64);
    while (height > 16 && byteSize(type, height * p.tileN2) > stripBytes)
      height /= 2;
    const Shape strip{height, p.tileN2};
    // Padded by what a lane writes at once, neither the writes nor the reads share a bank.
    const int run = std::min<int>(result.dist().registers().front().size, 128 / bitWidth(type));
    const View shared = k.shared("strip", type, Layout({height, p.tileN2}, {p.tileN2 + run, 1}));
    const Dist alongRows = k.blocked(strip, {.vector = isAtomic ? 32 / bitWidth(type) : run});
    for (int index = 0; index < p.tileM / height; ++index) {
      if (index > 0)
        barrier();
      store(shared, cast(type, result.tile(strip, {index, 0})));
      barrier();
      const Value part = load(shared, alongRows);
      if (isAtomic)
        atomicAdd(target.tile(strip, {index, at.column}), part);
      else
        store(target.tile(strip, {index, at.column}), part);
    }
  }

  /// A dropped route has row -1, which reads as zeros.
  void sumRoutes(const View &routes) const {
    const int waves = 4, vector = 128 / bitWidth(routes.type());
    const Shape shape{1, waves * k.target().waveSize * vector};
    k.grid({x.M, divideUp(p.hidden, shape[1])}, {.waves = waves, .name = "moe_sum_routes"});
    const Dist dist = k.blocked(shape, {.vector = vector});
    Value sum = zeros(dist, f32);
    for (int slot = 0; slot < p.topk; ++slot) {
      const Value row = load((*sorted.routeRows)[blockId(0)], {slot});
      sum = sum + cast(f32, load(routes.tile(shape, {row, blockId(1)}), dist));
    }
    store(x.out.tile(shape, {blockId(0), blockId(1)}), cast(x.out.type(), sum));
  }

  Kernel &k;
  const MoeConfig &p;
  const MoeArguments &x;
  GemmOperands types;
  SortConfig sorting;
  Value blocks;
  Value rows;
  SortViews sorted;
};

} // namespace

void generalPath(Kernel &k, const MoeConfig &config, const MoeArguments &arguments) {
  GeneralPath(k, config, arguments).run();
}

} // namespace flyc
