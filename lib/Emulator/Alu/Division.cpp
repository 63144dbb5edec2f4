// The steps of IEEE division, and the range reduction of sines.
//
// `v_div_scale` moves an operand by a power of two when the quotient, the reciprocal or a residual
// would leave the normal range; `v_div_fmas` undoes that with the last correction; `v_div_fixup`
// handles zeros, infinities and NaN. The conditions are those that AMD's rocjitsu measured on
// hardware: by the manuals' pseudocode, LLVM's division sequence would give wrong quotients.
#include "Emulator/Alu/FloatMath.h"
#include "Emulator/Alu/Lanewise.h"

namespace flyc::emu {
namespace {

template <typename T>
constexpr int scaleStep = sizeof(T) == 4 ? 64 : 128;

/// `value` is the denominator or the numerator. `rescale` tells that only one of them moves.
template <typename T>
T prescale(T value, T denominator, T numerator, Carry rescale) {
  constexpr int farApart = sizeof(T) == 4 ? 96 : 768;
  const int below = biasedExponent(denominator);
  const int above = biasedExponent(numerator);
  const bool quotientIsHuge = above - below >= farApart;
  const bool quotientIsTiny = below - above >= farApart;
  const bool reciprocalIsTiny = below >= 2 * exponentBias<T> - 1;
  rescale = quotientIsHuge || quotientIsTiny;
  if (denominator == 0 || numerator == 0)
    return -std::numeric_limits<T>::quiet_NaN();

  const T up = std::ldexp(value, scaleStep<T>);
  const T down = std::ldexp(value, -scaleStep<T>);
  const bool isDenominator = value == denominator;
  if (quotientIsHuge)
    return isDenominator ? up : value;
  if (reciprocalIsTiny)
    return isDenominator || !quotientIsTiny ? down : value;
  if (quotientIsTiny)
    return isDenominator ? value : up;
  return below == 0 || above <= mantissaBits<T> + 1 ? up : value;
}

template <typename T>
[[gnu::noinline]] T fmaRounding(Rounding rounding, T a, T b, T c) {
  const HostRounding directed(rounding);
  const volatile T first = a;
  const volatile T result = std::fma(first, b, c);
  return result;
}

/// (a * b + c) / 2^step, rounded once even where that is subnormal.
template <typename T>
T fmaScaledDown(T a, T b, T c) {
  const T sum = std::fma(a, b, c);
  const T scaled = std::ldexp(sum, -scaleStep<T>);
  const T halfSpacing = std::ldexp(std::numeric_limits<T>::denorm_min(), scaleStep<T> - 1);
  if (std::fabs(sum - std::ldexp(scaled, scaleStep<T>)) != halfSpacing)
    return scaled;
  // The first rounding may have made this tie: break it towards the exact sum.
  const T above = fmaRounding(Rounding::Up, a, b, c);
  return std::ldexp(above != sum ? above : fmaRounding(Rounding::Down, a, b, c), -scaleStep<T>);
}

template <typename T>
T fmaRescaled(T a, T b, T quotient, bool rescale) {
  if (!rescale)
    return std::fma(a, b, quotient);
  if (biasedExponent(quotient) > exponentBias<T>)
    return std::ldexp(std::fma(a, b, quotient), scaleStep<T>);
  return fmaScaledDown(a, b, quotient);
}

template <typename T>
T fixUp(T quotient, T denominator, T numerator) {
  const auto isOrdinary = [](T value) { return std::isfinite(value) && value != 0; };
  if (!isOrdinary(numerator) || !isOrdinary(denominator))
    return numerator / denominator;
  const T sign = std::signbit(numerator) == std::signbit(denominator) ? 1 : -1;
  if (biasedExponent(denominator) - biasedExponent(numerator) > exponentBias<T> + mantissaBits<T>)
    return sign * 0;
  return sign * (std::isfinite(quotient) ? std::fabs(quotient) : T(INFINITY));
}

template <typename T>
LaneOp fixUpRow() {
  return lanewise([](T quotient, T below, T above) { return fixUp(quotient, below, above); });
}

template <typename T>
void addSteps(const LaneTable &table) {
  table.add("v_div_scale_*", lanewise([](T value, T below, T above, Carry rescale) {
              return prescale(value, below, above, rescale);
            }));
  table.add("v_div_fmas_*", lanewise([](T a, T b, T quotient, bool rescale) {
                              return fmaRescaled(a, b, quotient, rescale);
                            }).withDenormals(LaneOp::Denormals::KeepInputs));
  table.add("v_div_fixup_*", fixUpRow<T>());
}

/// 53 bits of 2/pi, from where they start to matter for `angle`, and `segment` times 53 further on.
double twoOverPiSegment(double angle, uint32_t segment) {
  // The 1201 bits after the point that the hardware holds.
  static constexpr std::array<uint64_t, 19> bits{
      0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
      0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
      0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
      0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
      0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b0000};
  const int exponent = biasedExponent(angle);
  const int skipped = int(segment % 32) * 53 + std::max(exponent - 1077, 0);
  uint64_t window = 0;
  for (size_t at = skipped; at < size_t(skipped) + 53; ++at)
    window = window << 1 | (at / 64 < bits.size() ? bits[at / 64] >> (63 - at % 64) & 1 : 0);
  return std::ldexp(double(window), (exponent >= 1968 ? 128 : 0) - 53 - skipped);
}

} // namespace

void addDivisionInstructions(InstructionSet &set) {
  addSteps<float>({set, "f32"});
  addSteps<double>({set, "f64"});
  const LaneTable table{set};
  table.add("v_div_fixup_f16 v_div_fixup_legacy_f16", fixUpRow<float>().narrowed(Type::F16));
  table.add("v_trig_preop_f64", lanewise([](double angle, uint32_t segment) {
              return twoOverPiSegment(angle, segment);
            }));
}

} // namespace flyc::emu
