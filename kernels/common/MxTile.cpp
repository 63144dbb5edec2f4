#include "common/MxTile.h"

#include "common/Columns.h"
#include "flyc/Floats.h"

#include <bit>
#include <cmath>

namespace flyc {
namespace {

constexpr int mantissaBits = 23;
constexpr int exponentUnit = 1 << mantissaBits;
constexpr int infinityBits = 0xff << mantissaBits;
constexpr int unitScale = 0x7f, nanScale = 0xff;

/// The e8m0 code for a finite `amax`.
Value scaleCode(const Value &amax, DType type, ScaleRule rule) {
  const auto qmax = static_cast<float>(largestFinite(type));
  const int top = std::ilogb(qmax);
  auto exponent = [](const Value &x, int nudge) {
    return (bitcast(i32, x) + nudge) >> mantissaBits;
  };
  auto overTop = [&] { return amax * std::ldexp(1.0F, -top); };
  switch (rule) {
  case ScaleRule::RoundUp:
    return exponent(amax * (1 / qmax), exponentUnit - 1);
  case ScaleRule::Nearest:
    return exponent(overTop(), exponentUnit / 2);
  case ScaleRule::Even:
    return max(exponent(amax, static_cast<int>(ulp(type, 1) / 2 * exponentUnit)), top) - top;
  case ScaleRule::Floor:
    return exponent(overTop(), 0);
  case ScaleRule::Ceil:
    return exponent(overTop(), exponentUnit - 1);
  }
  throw Error("unknown scale rule " + std::to_string(static_cast<int>(rule)));
}

} // namespace

MxTile quantizeMxTile(const Value &tile, DType type, const MxOptions &options) {
  require(tile.extent(1) % mxBlockSize == 0, "{} columns are not whole MX blocks of {}",
          tile.extent(1), mxBlockSize);
  const Value blocks = fromRegisters(inRunsOfColumns(tile.dist(), mxBlockSize), tile.registers());
  // As integers, a NaN beats every number.
  const Value largest = reduceMax(bitcast(i32, abs(blocks)), 2);
  const Value amax =
      options.leastAmax > 0 ? max(largest, std::bit_cast<int>(options.leastAmax)) : largest;
  const Value isFinite = amax < infinityBits;
  const Value code = scaleCode(bitcast(f32, amax), type, options.rule);
  const Value inverse = bitcast(f32, (2 * unitScale - code) << mantissaBits);
  const Value scaled = blocks * select(isFinite, inverse, NAN);
  const Value scales = bitcast(e8m0, cast(u8, select(isFinite, code, nanScale)));
  return {cast(type, fromRegisters(tile.dist(), scaled.registers())),
          fromRegisters(withoutLastAxis(scales.dist()), scales.registers())};
}

} // namespace flyc
