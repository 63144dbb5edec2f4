#include "moe/Experts.h"

#include "common/Activate.h"
#include "common/Columns.h"

#include <cmath>

namespace flyc {
namespace {

Factor factorOf(const ExpertWeights &weights, const Value &expert, const Value &columnTile) {
  return {.values = weights.values[expert],
          .scales = weights.scales ? std::optional((*weights.scales)[expert]) : std::nullopt,
          .rowTile = columnTile,
          .isPacked = weights.values.type() == i4 && weights.layout != WeightLayout::Canonical,
          .access = weights.access,
          .isShuffled = weights.layout != WeightLayout::Canonical};
}

/// The gate rows, or the up rows, of a matrix that has one half above the other.
Factor half(const Factor &whole, int which) {
  const Value rows = whole.values.extent(0) / 2;
  return {.values = whole.values.range(0, rows * which, rows),
          .scales = whole.scales ? std::optional(whole.scales->range(0, rows * which, rows))
                                 : std::nullopt,
          .rowTile = whole.rowTile,
          .isPacked = whole.isPacked,
          .access = whole.access,
          .isShuffled = whole.isShuffled};
}

std::vector<Value> multiplyAlongK(Kernel &k, const GemmTiling &tiling, const Factor &rows,
                                  const std::vector<Factor> &weights) {
  return multiplyTiles(k, tiling, rows, weights, constant(i32, 0),
                       ceilDiv(rows.values.extent(1), tiling.tileK));
}

} // namespace

ExpertWeights::ExpertWeights(const Target &target, WeightLayout layout, const View &values,
                             const std::optional<View> &scales)
    : layout(layout), values(layout == WeightLayout::Canonical ? values : shuffledWeights(values)),
      scales(scales && layout != WeightLayout::Canonical ? shuffledScales(target, *scales)
                                                         : scales) {}

GateUp multiplyGateUp(Kernel &k, const GemmTiling &tiling, const Factor &rows,
                      const ExpertWeights &weights, const Value &expert, const Value &columnTile) {
  const Factor whole = factorOf(weights, expert, columnTile);
  if (weights.layout != WeightLayout::Interleaved) {
    const std::vector<Value> sums =
        multiplyAlongK(k, tiling, rows, {half(whole, 0), half(whole, 1)});
    return {sums[0], sums[1]};
  }
  const int run = gateUpOrder(k.target()) == MxLayout::Gfx950 ? 16 : 1;
  require(tiling.tileN % (2 * run * tiling.wavesN) == 0,
          "tile_n = {} is not a multiple of {} for each of {} waves", tiling.tileN, 2 * run,
          tiling.wavesN);
  const Value sums = multiplyAlongK(k, tiling, rows, {whole}).front();
  return {alternateColumns(sums, run, 0), alternateColumns(sums, run, 1)};
}

Value multiplyExpert(Kernel &k, const GemmTiling &tiling, const Factor &rows,
                     const ExpertWeights &weights, const Value &expert, const Value &columnTile) {
  return multiplyAlongK(k, tiling, rows, {factorOf(weights, expert, columnTile)}).front();
}

Value swiglu(const GateUp &sums, const std::optional<Value> &limit, Activation activation) {
  const Value gate = cast(f32, sums.gate), up = cast(f32, sums.up);
  if (!limit)
    return activate(activation, gate) * up;
  // Unlike min and max, these keep a NaN.
  const Value most = select(*limit > 0, *limit, INFINITY);
  auto atMost = [&](const Value &x) { return select(x > most, most, x); };
  return activate(activation, atMost(gate)) * select(up < -most, -most, atMost(up));
}

} // namespace flyc
