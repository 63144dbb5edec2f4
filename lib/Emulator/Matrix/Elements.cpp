// Widens matrix elements.
#include "Emulator/Matrix/Elements.h"

#include "Emulator/Core/Simd.h"

#include <cmath>
#include <limits>

namespace flyc::emu {
namespace {

using Table = std::array<float, 256>;

/// What the codes with the highest exponent, and negative zero, mean.
enum class Specials : uint8_t { None, Ieee, TopIsNan, NegativeZeroIsNan };

constexpr Table makeTable(unsigned exponentBits, unsigned fractionBits, int bias,
                          Specials specials) {
  constexpr float nan = std::numeric_limits<float>::quiet_NaN();
  constexpr float infinity = std::numeric_limits<float>::infinity();
  Table table{};
  unsigned signBit = 1U << (exponentBits + fractionBits);
  for (unsigned code = 0; code < signBit; ++code) {
    unsigned exponent = code >> fractionBits;
    unsigned fraction = code & ((1U << fractionBits) - 1);
    unsigned significand = exponent == 0 ? fraction : fraction + (1U << fractionBits);
    int power = int(exponent == 0 ? 1 : exponent) - bias - int(fractionBits);
    float value = float(significand) * std::bit_cast<float>(uint32_t(power + 127) << 23);
    if (specials == Specials::Ieee && exponent == (1U << exponentBits) - 1)
      value = fraction == 0 ? infinity : nan;
    if (specials == Specials::TopIsNan && code == signBit - 1)
      value = nan;
    table[code] = value;
    table[code | signBit] = -value;
  }
  if (specials == Specials::NegativeZeroIsNan)
    table[signBit] = nan;
  return table;
}

constexpr Table e4m3 = makeTable(4, 3, 7, Specials::TopIsNan);
constexpr Table e5m2 = makeTable(5, 2, 15, Specials::Ieee);
constexpr Table e4m3Fnuz = makeTable(4, 3, 8, Specials::NegativeZeroIsNan);
constexpr Table e5m2Fnuz = makeTable(5, 2, 16, Specials::NegativeZeroIsNan);
constexpr Table e2m3 = makeTable(2, 3, 1, Specials::None);
constexpr Table e3m2 = makeTable(3, 2, 3, Specials::None);

/// Arithmetic, as that vectorizes better than a table. The magnitudes are 0, 0.5, 1, 1.5, 2, 3,
/// 4, 6.
float widenE2m1(uint32_t code) {
  uint32_t magnitude = code & 7;
  uint32_t bits = magnitude < 2 ? magnitude * (126U << 23) : (magnitude + 252) << 22;
  return std::bit_cast<float>(bits | (code & 8) << 28);
}

/// The registers and the room for their elements. Lanes are taken 32 at a time, so that the inner
/// loops have a fixed length.
struct Job {
  const uint32_t *registers;
  size_t lanes;
  unsigned count;
  float *values;
};

template <unsigned bits, typename Widen>
void unpackWith(const Job &job, Widen widen) {
  constexpr uint32_t mask = bits == 32 ? ~0U : (1U << bits % 32) - 1;
  for (unsigned j = 0; j < job.count; ++j) {
    unsigned shift = j * bits % 32;
    for (size_t first = 0; first < job.lanes; first += 32) {
      const uint32_t *__restrict low = job.registers + j * bits / 32 * job.lanes + first;
      float *__restrict values = job.values + j * job.lanes + first;
      if (32 % bits != 0 && shift + bits > 32) {
        for (size_t lane = 0; lane < 32; ++lane)
          values[lane] = widen((low[lane] >> shift | low[lane + job.lanes] << (32 - shift)) & mask);
      } else {
        for (size_t lane = 0; lane < 32; ++lane)
          values[lane] = widen(low[lane] >> shift & mask);
      }
    }
  }
}

template <unsigned bits>
void unpackWithTable(const Job &job, const Table &table) {
  unpackWith<bits>(job, [&](uint32_t code) { return table[code]; });
}

void unpack(const Job &job, Element element) {
  switch (element) {
  case Element::F32:
    return unpackWith<32>(job, [](uint32_t code) { return std::bit_cast<float>(code); });
  case Element::Xf32:
    return unpackWith<32>(job, [](uint32_t code) { return std::bit_cast<float>(code & ~0x1fffU); });
  case Element::F16:
    return unpackWith<16>(job, [](uint32_t code) { return widenF16(code); });
  case Element::Bf16:
    return unpackWith<16>(job, [](uint32_t code) { return std::bit_cast<float>(code << 16); });
  case Element::E4m3:
    return unpackWithTable<8>(job, e4m3);
  case Element::E5m2:
    return unpackWithTable<8>(job, e5m2);
  case Element::E4m3Fnuz:
    return unpackWithTable<8>(job, e4m3Fnuz);
  case Element::E5m2Fnuz:
    return unpackWithTable<8>(job, e5m2Fnuz);
  case Element::E2m3:
    return unpackWithTable<6>(job, e2m3);
  case Element::E3m2:
    return unpackWithTable<6>(job, e3m2);
  case Element::E2m1:
    return unpackWith<4>(job, [](uint32_t code) { return widenE2m1(code); });
  case Element::I8:
    return unpackWith<8>(job, [](uint32_t code) { return float(int32_t(code ^ 128) - 128); });
  case Element::U8:
    return unpackWith<8>(job, [](uint32_t code) { return float(int32_t(code)); });
  case Element::I4:
    return unpackWith<4>(job, [](uint32_t code) { return float(int32_t(code ^ 8) - 8); });
  case Element::U4:
    return unpackWith<4>(job, [](uint32_t code) { return float(int32_t(code)); });
  }
}

FLYC_AVX2 void unpackWithAvx2(const Job &job, Element element) { unpack(job, element); }
FLYC_AVX512 void unpackWithAvx512(const Job &job, Element element) { unpack(job, element); }

} // namespace

unsigned bitsOf(Element element) {
  constexpr uint8_t bits[] = {32, 32, 16, 16, 8, 8, 8, 8, 6, 6, 4, 8, 8, 4, 4};
  return bits[size_t(element)];
}

void unpackLanes(const Wave &wave, unsigned first, Element element, unsigned count, float *values) {
  static const auto best = forHost(unpack, unpackWithAvx2, unpackWithAvx512);
  best({wave.vgpr(first), wave.size, count, values}, element);
}

uint16_t roundToBf16(float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  if (std::isnan(value))
    return bits >> 16 | 0x40;
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

uint16_t roundToF16(float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  uint16_t sign = bits >> 16 & 0x8000;
  float magnitude = std::fabs(value);
  if (std::isnan(value))
    return sign | 0x7e00;
  if (magnitude >= 65520)
    return sign | 0x7c00;
  if (magnitude < 0x1p-14F)
    return sign | uint16_t(std::nearbyint(magnitude * 0x1p24F));
  uint32_t rebiased = (bits & 0x7fffffff) - (112U << 23);
  return sign | (rebiased + 0xfff + (rebiased >> 13 & 1)) >> 13;
}

} // namespace flyc::emu
