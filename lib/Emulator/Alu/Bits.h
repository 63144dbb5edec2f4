// Integer operations that the scalar and the vector unit share.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace flyc::emu {

template <typename T>
constexpr unsigned bitCount = 8 * sizeof(T);

/// The low `width` bits set, for any width.
template <typename T = uint32_t>
constexpr T lowBits(unsigned width) {
  return width >= bitCount<T> ? ~T(0) : (T(1) << width) - 1;
}

/// `width` bits from bit `offset` up, sign-extended if T is signed.
template <typename T>
constexpr T bitField(T value, unsigned offset, unsigned width) {
  const unsigned unused = bitCount<T> - std::min(width, bitCount<T>);
  return width == 0 ? 0 : T(value >> offset << unused) >> unused;
}

template <typename T>
constexpr T reverseBits(T value) {
  for (unsigned step = 1; step < bitCount<T>; step *= 2) {
    const T lowOfEachPair = ~T(0) / ((T(1) << step) + 1);
    value = (value & lowOfEachPair) << step | (value >> step & lowOfEachPair);
  }
  return value;
}

// The three searches give -1 when they find nothing.

template <typename T>
constexpr int32_t leadingZeros(T value) {
  return value == 0 ? -1 : std::countl_zero(value);
}

template <typename T>
constexpr int32_t trailingZeros(T value) {
  return value == 0 ? -1 : std::countr_zero(value);
}

template <typename T>
constexpr int32_t leadingSignBits(T value) {
  return leadingZeros(std::make_unsigned_t<T>(value < 0 ? ~value : value));
}

/// The T nearest to `value`.
template <typename T>
constexpr T saturate(int64_t value) {
  return T(
      std::clamp<int64_t>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
}

constexpr uint32_t packHalves(uint32_t low, uint32_t high) { return (low & 0xffff) | high << 16; }

/// A step of the generator behind `v_prng_b32` and stochastic rounding.
constexpr uint32_t nextRandom(uint32_t state) { return state << 1 ^ (state >> 31) * 197; }

} // namespace flyc::emu
