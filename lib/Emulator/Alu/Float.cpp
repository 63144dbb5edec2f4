// Float arithmetic, for the vector unit and for gfx12's scalar one. Where the hardware approximates
// (reciprocals, roots, exponentials, sines), these give the nearest value to the true one.
#include "Emulator/Alu/FloatMath.h"
#include "Emulator/Alu/Lanewise.h"

#include <numbers>

namespace flyc::emu {
namespace {

using Denormals = LaneOp::Denormals;

/// For numbers; -0 is less than +0.
template <bool greater, typename T>
T pick(T a, T b) {
  const auto x = std::bit_cast<BitsOf<T>>(a);
  const auto y = std::bit_cast<BitsOf<T>>(b);
  if (a == b)
    return std::bit_cast<T>(greater ? x & y : x | y);
  return (a > b) == greater ? a : b;
}

/// What a minimum or a maximum makes of NaN.
enum class Nans {
  /// gfx12's `_num`: the other operand wins.
  Lose,
  /// `minimum` and `maximum`.
  Win,
  /// gfx9: they lose, except that in IEEE mode a signalling one wins.
  ByMode,
};

template <bool greater, Nans nans, typename T>
T extreme(T a, T b, Mode mode) {
  const bool signals = nans == Nans::ByMode && mode.ieee() && (isSignalling(a) || isSignalling(b));
  const bool wins = nans == Nans::Win || signals || (std::isnan(a) && std::isnan(b));
  if (std::isnan(a))
    return wins ? quieted(a) : b;
  if (std::isnan(b))
    return wins ? quieted(b) : a;
  return pick<greater>(a, b);
}

/// The tables for f32 and for the formats that are computed in it, or the one for f64.
struct Tables {
  std::vector<LaneTable> all;

  void add(std::string_view mnemonics, const LaneOp &row) const {
    for (const LaneTable &table : all)
      table.add(mnemonics, row);
  }
};

template <Nans nans, typename T>
LaneOp twoWay(bool greater) {
  return greater ? lanewise([](T a, T b, Mode mode) { return extreme<true, nans>(a, b, mode); })
                 : lanewise([](T a, T b, Mode mode) { return extreme<false, nans>(a, b, mode); });
}

template <bool first, bool second, Nans nans>
LaneOp threeWay() {
  return lanewise([](float a, float b, float c, Mode mode) {
    return extreme<second, nans>(extreme<first, nans>(a, b, mode), c, mode);
  });
}

template <Nans nans>
LaneOp median() {
  return lanewise([](float a, float b, float c, Mode mode) {
    if (std::isnan(a) || std::isnan(b) || std::isnan(c))
      return extreme<false, nans>(extreme<false, nans>(a, b, mode), c, mode);
    return pick<true>(pick<false>(a, b), pick<false>(pick<true>(a, b), c));
  });
}

void addThreeWayExtremes(const Tables &tables) {
  constexpr bool min = false;
  constexpr bool max = true;
  tables.add("v_min3_*", threeWay<min, min, Nans::ByMode>());
  tables.add("v_max3_*", threeWay<max, max, Nans::ByMode>());
  tables.add("v_med3_*", median<Nans::ByMode>());
  tables.add("v_min3_num_* v_pk_min3_num_*", threeWay<min, min, Nans::Lose>());
  tables.add("v_max3_num_* v_pk_max3_num_*", threeWay<max, max, Nans::Lose>());
  tables.add("v_minmax_num_*", threeWay<min, max, Nans::Lose>());
  tables.add("v_maxmin_num_*", threeWay<max, min, Nans::Lose>());
  tables.add("v_med3_num_*", median<Nans::Lose>());
  tables.add("v_minimum3_* v_pk_minimum3_*", threeWay<min, min, Nans::Win>());
  tables.add("v_maximum3_* v_pk_maximum3_*", threeWay<max, max, Nans::Win>());
  tables.add("v_minimummaximum_*", threeWay<min, max, Nans::Win>());
  tables.add("v_maximumminimum_*", threeWay<max, min, Nans::Win>());
}

template <typename T>
void addBasics(const Tables &tables) {
  tables.add("v_add_* v_pk_add_* s_add_*", lanewise([](T a, T b) { return a + b; }).rounded());
  tables.add("v_sub_* s_sub_*", lanewise([](T a, T b) { return a - b; }).rounded());
  tables.add("v_subrev_*", lanewise([](T a, T b) { return b - a; }).rounded());
  tables.add("v_mul_* v_pk_mul_* s_mul_*", lanewise([](T a, T b) { return a * b; }).rounded());
  tables.add("v_min_* v_pk_min_*", twoWay<Nans::ByMode, T>(false));
  tables.add("v_max_* v_pk_max_*", twoWay<Nans::ByMode, T>(true));
  tables.add("v_min_num_* v_pk_min_num_* s_min_num_*", twoWay<Nans::Lose, T>(false));
  tables.add("v_max_num_* v_pk_max_num_* s_max_num_*", twoWay<Nans::Lose, T>(true));
  tables.add("v_minimum_* v_pk_minimum_* s_minimum_*", twoWay<Nans::Win, T>(false));
  tables.add("v_maximum_* v_pk_maximum_* s_maximum_*", twoWay<Nans::Win, T>(true));
  tables.add("v_floor_* s_floor_*", lanewise([](T a) { return std::floor(a); }));
  tables.add("v_ceil_* s_ceil_*", lanewise([](T a) { return std::ceil(a); }));
  tables.add("v_trunc_* s_trunc_*", lanewise([](T a) { return std::trunc(a); }));
  tables.add("v_rndne_* s_rndne_*", lanewise([](T a) { return std::rint(a); }));
  tables.add("v_frexp_mant_*", lanewise([](T a) {
               int exponent = 0;
               return std::frexp(a, &exponent);
             }));

  const auto addRoot = [&](std::string_view mnemonics, const LaneOp &row) {
    tables.add(mnemonics, row.withDenormals(Denormals::Flush));
  };
  addRoot("v_rcp_* v_rcp_iflag_* v_s_rcp_*", lanewise([](T a) { return 1 / a; }));
  addRoot("v_sqrt_* v_s_sqrt_*", lanewise([](T a) { return std::sqrt(a); }));
  addRoot("v_rsq_* v_s_rsq_*", lanewise([](T a) { return T(1 / std::sqrt(double(a))); }));
}

/// The result stays below 1 in a format of `digits` significant bits.
template <typename T, int digits>
LaneOp fraction() {
  return lanewise([](T a) { return std::min(a - std::floor(a), 1 - 1 / T(1ULL << digits)); });
}

template <typename T>
LaneOp scaleByPowerOfTwo() {
  return lanewise([](T a, int32_t exponent) { return std::ldexp(a, exponent); }).rounded();
}

template <typename T>
LaneOp exponentOf() {
  return lanewise([](T a) {
    int exponent = 0;
    std::frexp(a, &exponent);
    return std::isfinite(a) ? exponent : 0;
  });
}

/// A series in double precision, which vectorises where the library's `exp2` would not.
float powerOfTwo(float exponent) {
  constexpr double roundsToInteger = 0x1.8p52;
  const double x = std::min(std::max(exponent, -160.0F), 160.0F);
  const double shifted = x + roundsToInteger;
  const double t = (x - (shifted - roundsToInteger)) * std::numbers::ln2;
  double sum = 1;
  for (int term = 10; term > 0; --term)
    sum = 1 + sum * (t * (1.0 / term));
  return float(sum * std::bit_cast<double>((std::bit_cast<uint64_t>(shifted) + 1023) << 52));
}

/// The sine of `quarters` quarter turns more than `turns`, exact at every quarter turn.
float sineOfTurns(float turns, int quarters) {
  if (turns == 0 && quarters == 0)
    return turns;
  int quadrant = 0;
  const double angle = std::remquo(4.0 * turns, 1.0, &quadrant) * (std::numbers::pi / 2);
  quadrant += quarters;
  const double magnitude = (quadrant & 1) != 0 ? std::cos(angle) : std::sin(angle);
  return float(((quadrant & 2) != 0 ? -magnitude : magnitude) + 0.0);
}

void addTranscendentals(const Tables &tables) {
  tables.add("v_exp_* v_exp_legacy_* v_s_exp_*",
             lanewise([](float a) { return powerOfTwo(a); }).withDenormals(Denormals::Flush));
  tables.add("v_log_* v_log_legacy_* v_s_log_*", lanewise([](float a) {
                                                   return float(std::log2(double(a)));
                                                 }).withDenormals(Denormals::Flush));
  tables.add("v_sin_*", lanewise([](float a) { return sineOfTurns(a, 0); }));
  tables.add("v_cos_*", lanewise([](float a) { return sineOfTurns(a, 1); }));
  tables.add("v_tanh_*", lanewise([](float a) { return float(std::tanh(double(a))); }));
}

/// gfx9's unfused f16 multiply-add, which has no denormals.
float unfusedHalfMad(float a, float b, float c) {
  const auto toHalf = [](float value) {
    return std::fabs(value) < 0x1p-14F ? std::copysign(0.0F, value) : decodeF16(encodeF16(value));
  };
  return toHalf(toHalf(toHalf(a) * toHalf(b)) + toHalf(c));
}

void addMultiplyAdds(InstructionSet &set) {
  // `fmamk` and `fmaak` print their constant where it enters the formula.
  constexpr std::string_view fused = "v_fma_* v_pk_fma_* v_fmac_* v_pk_fmac_* v_fmamk_* v_fmaak_* "
                                     "s_fmac_* s_fmamk_* s_fmaak_*";
  const LaneOp single =
      lanewise([](float a, float b, float c) { return std::fma(a, b, c); }).rounded();
  const LaneOp forNarrowing = lanewise([](float a, float b, float c) { return fmaToOdd(a, b, c); });
  LaneTable{set, "f32"}.add(fused, single);
  LaneTable{set, "f64"}.add(
      fused, lanewise([](double a, double b, double c) { return std::fma(a, b, c); }).rounded());

  const LaneTable f16{set, "f16", Type::F16};
  for (const LaneTable &table : {f16, LaneTable{set, "bf16", Type::BF16}}) {
    table.add(fused, forNarrowing);
    table.add("v_fma_mixlo_* v_fma_mixhi_*", forNarrowing);
  }
  f16.add("v_fma_legacy_f16", forNarrowing);
  f16.add("v_mad_f16 v_mad_legacy_f16 v_mac_f16 v_madmk_f16 v_madak_f16",
          lanewise([](float a, float b, float c) { return unfusedHalfMad(a, b, c); }));

  const LaneTable table{set};
  table.add("v_fma_mix_f32", single.narrowed(Type::F16).withResult(Type::F32));
  table.add("v_fma_mix_f32_bf16", single.narrowed(Type::BF16).withResult(Type::F32));
  // In these, zero times anything is zero.
  table.add("v_mul_legacy_f32 v_mul_dx9_zero_f32",
            lanewise([](float a, float b) { return a == 0 || b == 0 ? 0 : a * b; }).rounded());
  table.add("v_fma_dx9_zero_f32", lanewise([](float a, float b, float c) {
                                    return a == 0 || b == 0 ? c : std::fma(a, b, c);
                                  }).rounded());
}

} // namespace

void addFloatInstructions(InstructionSet &set) {
  const LaneTable f16{set, "f16", Type::F16};
  const LaneTable bf16{set, "bf16", Type::BF16};
  const LaneTable f32{set, "f32"};
  const LaneTable f64{set, "f64"};
  addBasics<float>({{f16, bf16, f32}});
  addBasics<double>({{f64}});
  addThreeWayExtremes({{f16, f32}});
  addTranscendentals({{f16, bf16, f32}});
  addMultiplyAdds(set);

  f16.add("v_fract_f16", fraction<float, 11>());
  f32.add("v_fract_f32", fraction<float, 24>());
  f64.add("v_fract_f64", fraction<double, 53>());
  f16.add("v_ldexp_f16", scaleByPowerOfTwo<float>().withSource(1, Type::I16));
  f32.add("v_ldexp_f32", scaleByPowerOfTwo<float>());
  f64.add("v_ldexp_f64", scaleByPowerOfTwo<double>());
  f16.add("v_frexp_exp_i16_f16", exponentOf<float>().withResult(Type::I16));
  f32.add("v_frexp_exp_i32_f32", exponentOf<float>());
  f64.add("v_frexp_exp_i32_f64", exponentOf<double>());
}

} // namespace flyc::emu
