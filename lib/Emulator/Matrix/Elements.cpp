// Widens matrix elements.
#include "Emulator/Matrix/Elements.h"

#include "Emulator/Alu/Minifloat.h"
#include "Emulator/Core/Simd.h"

namespace flyc::emu {
namespace {

using Table = std::array<float, 256>;

/// The value of every code of a format of 8 bits or fewer.
template <const FloatFormat &format>
const Table &tableOf() {
  static const Table table = [] {
    Table values{};
    for (uint32_t code = 0; code < 1U << format.bits; ++code)
      values[code] = decode(format, code);
    return values;
  }();
  return table;
}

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
[[gnu::always_inline]] inline void unpackWith(const Job &job, Widen widen) {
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
[[gnu::always_inline]] inline void unpackWithTable(const Job &job, const Table &table) {
  unpackWith<bits>(job, [&](uint32_t code) { return table[code]; });
}

void unpack(const Job &job, Element element) {
  switch (element) {
  case Element::F32:
    return unpackWith<32>(job, [](uint32_t code) { return std::bit_cast<float>(code); });
  case Element::Xf32:
    return unpackWith<32>(job, [](uint32_t code) { return std::bit_cast<float>(code & ~0x1fffU); });
  case Element::F16:
    return unpackWith<16>(job, [](uint32_t code) { return decodeF16(code); });
  case Element::Bf16:
    return unpackWith<16>(job, [](uint32_t code) { return decodeBf16(code); });
  case Element::E4m3:
    return unpackWithTable<8>(job, tableOf<formats::e4m3>());
  case Element::E5m2:
    return unpackWithTable<8>(job, tableOf<formats::e5m2>());
  case Element::E4m3Fnuz:
    return unpackWithTable<8>(job, tableOf<formats::e4m3fnuz>());
  case Element::E5m2Fnuz:
    return unpackWithTable<8>(job, tableOf<formats::e5m2fnuz>());
  case Element::E2m3:
    return unpackWithTable<6>(job, tableOf<formats::e2m3>());
  case Element::E3m2:
    return unpackWithTable<6>(job, tableOf<formats::e3m2>());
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

} // namespace flyc::emu
