#include "attention/Softmax.h"

#include <limits>
#include <numbers>
#include <utility>

namespace flyc::flash {
namespace {

/// Finite, so that a masked score minus it is minus infinity, not NaN.
constexpr double leastReference = -3e38;
/// Keeps a masked score masked under a scale of 0.
constexpr double leastScale = 1e-30;
/// No weight passes 2^8, which every input type holds.
constexpr int mostExponent = 8;

/// The exponent of a row's greatest weight when m has just moved. fp8 reaches only 2^-9, so its
/// weights sit high in its range.
int restingExponent(DType type) { return bitWidth(type) == 8 ? 5 : 0; }

/// m is a rounded product, and its error is in the exponent of every weight. From this size on,
/// that can take a row's greatest weight out of the type's range, even to 0.
double mostReference(DType type) { return type == bf16 ? 0x1p30 : type == f16 ? 0x1p27 : 0x1p24; }

/// In base 2. Unlike `max`, this keeps a NaN.
Value positiveScale(const Value &scale) {
  const Value magnitude = abs(scale) * std::numbers::log2e;
  return select(magnitude < leastScale, leastScale, magnitude);
}

Value firstRowOfWave(const AttentionConfig &p) { return waveId() * p.waveQueries; }

/// How many keys a row sees; negative counts as none.
Value keysSeenBy(const Share &share, const Value &row) {
  return share.diagonal ? signedMin(share.keys, row + *share.diagonal + 1) : share.keys;
}

/// Flips every sign, if `condition` holds.
Value negatedIf(const Value &condition, const Value &tile) {
  const uint32_t signs = bitWidth(tile.type()) == 8 ? 0x80808080 : 0x80008000;
  const Value flipped = bitcast(u32, tile.registers()) ^ select(condition, constant(u32, signs), 0);
  return fromRegisters(tile.dist(), bitcast(tile.type(), flipped));
}

/// The same registers with three axes: rows, the lanes that share a row, and a lane's columns.
Dist byLane(const Dist &dist) {
  auto moveColumns = [](Dist::Modes modes, int axis) {
    int64_t stride = 1;
    for (Dist::Mode &mode : modes)
      if (mode.axis == 1)
        mode = {mode.size, axis, std::exchange(stride, stride * mode.size)};
    return modes;
  };
  return {3, moveColumns(dist.registers(), 2), moveColumns(dist.lanes(), 1), dist.waves()};
}

/// A column for each of the lanes that share a row.
Dist partsOfRows(const Dist &dist) {
  const Dist parts = byLane(dist).reduced(2);
  return {2, parts.registers(), parts.lanes(), parts.waves()};
}

Value sumWithinLanes(const Value &tile) {
  const Value sums = reduceSum(fromRegisters(byLane(tile.dist()), tile.registers()), 2);
  return fromRegisters(partsOfRows(tile.dist()), sums.registers());
}

/// Each element's column less that of its thread's first: constants, which take no registers.
Value columnsWithinThread(const Dist &dist) {
  Operands columns;
  for (int reg = 0; reg < dist.registerCount(); ++reg)
    columns.emplace_back(constant(i32, dist.at(0, 0, reg)[1]));
  return fromRegisters(dist, concat(columns));
}

} // namespace

Softmax::Softmax(const Tiles &tiles, const Share &share)
    : tiles(tiles), share(share), scale(positiveScale(share.scoreScale)),
      queries(negatedIf(share.scoreScale < 0, load(share.q, tiles.queries))),
      firstMasked(floorDivPow2(keysSeenBy(share, firstRowOfWave(tiles.p)), tiles.p.tileKeys)),
      reference(full(tiles.scores.reduced(1), f32, leastReference)),
      totals(zeros(partsOfRows(tiles.scores), f32)), output(zeros(tiles.output, f32)) {}

Value Softmax::tilesOfWave() const {
  const AttentionConfig &p = tiles.p;
  const Value first = firstRowOfWave(p);
  const Value keys = keysSeenBy(share, first + (p.waveQueries - 1));
  return signedSelect(first < share.queries, floorDivPow2(keys + (p.tileKeys - 1), p.tileKeys), 0);
}

Value Softmax::score(const Value &keys) const {
  return tiles.mma(queries, keys, zeros(tiles.scores, f32));
}

Value Softmax::mask(const Value &scores, const Operand &t) const {
  Var masked = scores;
  when(t >= firstMasked, [&] {
    const Value firstKey = t * tiles.p.tileKeys + iota(tiles.scores, 1).registers()[0];
    const Value seen = keysSeenBy(share, iota(tiles.scores.reduced(1), 0)) - firstKey;
    masked = select(columnsWithinThread(tiles.scores) < seen, scores,
                    -std::numeric_limits<double>::infinity());
  });
  return masked;
}

Value Softmax::raise(const Value &scores) {
  const int resting = restingExponent(tiles.p.type);
  const int margin = tiles.p.lazyRescale ? mostExponent - resting : 0;
  const Value old = reference;
  const Value greatest = reduceMax(scores, 1) * scale;
  const Value wanted = resting == 0 ? greatest : greatest - resting;
  reference = select(wanted - old > margin, wanted, old);
  const Value factor = exp2(old - reference);
  totals *= factor;
  return factor;
}

void Softmax::rescale(const Value &factor) {
  if (tiles.p.lazyRescale)
    when(anyInWave(factor != 1), [&] { output *= factor; });
  else
    output *= factor;
}

Value Softmax::weigh(const Value &scores) {
  const Value weights = exp2(fma(scores, scale, -reference));
  totals += sumWithinLanes(weights);
  // A NaN reaches the output through the total.
  return castInRange(tiles.p.type, weights);
}

void Softmax::accumulate(const Value &weights, const Value &values) {
  output = tiles.mma(redistribute(weights, tiles.weights, Via::Registers), values, output);
}

void Softmax::finish() const {
  const Value isLost =
      (abs(reference) >= mostReference(tiles.p.type)) & (reference != leastReference);
  const Value total =
      select(isLost, std::numeric_limits<double>::quiet_NaN(), reduceSum(totals, 1));
  const Value factor = select(total == 0, 0.0, share.outputScale * reciprocal(total));
  store(share.o, cast(share.o.type(), output * factor));
  if (share.lse)
    store(*share.lse, ((reference + log2(total)) * std::numbers::ln2).transposed());
}

} // namespace flyc::flash
