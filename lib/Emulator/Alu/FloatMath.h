// Float operations that several families of instructions share.
#pragma once

#include "Emulator/Alu/Minifloat.h"

#include <array>
#include <cfenv>
#include <cmath>
#include <limits>
#include <type_traits>

namespace flyc::emu {

template <typename T>
using BitsOf = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

template <typename T>
constexpr int mantissaBits = std::numeric_limits<T>::digits - 1;

template <typename T>
constexpr int exponentBias = std::numeric_limits<T>::max_exponent - 1;

template <typename T>
int biasedExponent(T value) {
  return int(std::bit_cast<BitsOf<T>>(std::fabs(value)) >> mantissaBits<T>);
}

template <typename T>
T quieted(T nan) {
  return std::bit_cast<T>(std::bit_cast<BitsOf<T>>(nan) | BitsOf<T>(1) << (mantissaBits<T> - 1));
}

template <typename T>
bool isSignalling(T value) {
  return std::isnan(value) && (std::bit_cast<BitsOf<T>>(value) >> (mantissaBits<T> - 1) & 1) == 0;
}

/// Truncates and saturates. NaN gives 0.
template <typename Integer, typename T>
Integer toInteger(T value) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(value))
    return 0;
  if (value <= T(Limits::min()))
    return Limits::min();
  return value >= T(Limits::max()) ? Limits::max() : Integer(value);
}

/// a * b + c, rounded to the neighbouring float whose last bit is odd unless it is exact. Rounding
/// that to a narrower format gives what rounding the exact value would.
inline float fmaToOdd(float a, float b, float c) {
  const double product = double(a) * b;
  const double sum = product + c;
  const double addend = sum - product;
  const double lost = (product - (sum - addend)) + (c - addend);
  const auto nearest = float(sum);
  const double error = (sum - nearest) + lost;
  if (!std::isfinite(sum) || error == 0)
    return nearest;
  const bool overshot = std::signbit(error) != std::signbit(nearest);
  return fromBits((toBits(nearest) - (overshot ? 1 : 0)) | 1);
}

/// Makes the host round as the GPU would, for a while. The compiler does not know: the arithmetic
/// must be in a function that it cannot inline, or on volatile values.
class HostRounding {
public:
  explicit HostRounding(Rounding rounding) {
    constexpr std::array modes{FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    std::fesetround(modes.at(size_t(rounding)));
  }
  ~HostRounding() { std::fesetround(previous); }
  HostRounding(const HostRounding &) = delete;
  HostRounding &operator=(const HostRounding &) = delete;

private:
  int previous = std::fegetround();
};

} // namespace flyc::emu
