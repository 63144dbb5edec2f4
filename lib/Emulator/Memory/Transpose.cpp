// The lane maps of the transposing loads.
#include "Emulator/Memory/Transpose.h"

#include <algorithm>
#include <cstring>

namespace flyc::emu {
namespace {

/// Where element `j` of lane `l`'s result was read.
struct Source {
  unsigned lane;
  unsigned element;
};

template <unsigned elements>
Source joined(unsigned l, unsigned j) {
  unsigned position = 16 * j + l % 16;
  return {l / 16 * 16 + position / elements, position % elements};
}

Source wmma4(unsigned l, unsigned j) { return {8 * (l / 16) + j % 8 + 16 * (j / 8), l % 16}; }
Source wmma6(unsigned l, unsigned j) { return {4 * (l / 16) + j % 4 + 8 * (j / 4), l % 16}; }
Source wmma8(unsigned l, unsigned j) { return {l / 8 * 8 + j, l % 8}; }
Source wmmaLds8(unsigned l, unsigned j) {
  return {l / 16 * 16 + 4 * (l / 8 % 2) + j % 4 + 8 * (j / 4), l % 8};
}

template <unsigned bits, unsigned elements, Source (*sourceOf)(unsigned, unsigned)>
void rearrange(const Wave &wave, InFlight &load) {
  constexpr size_t stride = bits * elements <= 64 ? 8 : 16;
  std::array<uint8_t, stride * maxLanes + 1> rows{};
  std::memcpy(rows.data(), load.bytes(), stride * wave.size);
  for (unsigned l = 0; l < wave.size; ++l) {
    std::array<uint8_t, stride> column{};
    for (unsigned j = 0; j < elements; ++j) {
      Source source = sourceOf(l, j);
      unsigned from = source.element * bits;
      unsigned to = j * bits;
      const uint8_t *bytes = &rows[source.lane * stride + from / 8];
      if constexpr (bits % 8 == 0) {
        std::memcpy(&column[to / 8], bytes, bits / 8);
      } else {
        unsigned value = ((bytes[0] | bytes[1] << 8) >> from % 8 & ((1U << bits) - 1)) << to % 8;
        column[to / 8] |= uint8_t(value);
        if (value > 0xff)
          column[std::min<size_t>(to / 8 + 1, stride - 1)] |= uint8_t(value >> 8);
      }
    }
    std::memcpy(load.bytes() + l * stride, column.data(), stride);
  }
}

} // namespace

void transposeLoadedData(const Wave &wave, InFlight &load, Transpose transpose) {
  switch (transpose) {
  case Transpose::None:
    return;
  case Transpose::Joined4:
    return rearrange<4, 16, joined<16>>(wave, load);
  case Transpose::Joined6:
    return rearrange<6, 16, joined<16>>(wave, load);
  case Transpose::Joined8:
    return rearrange<8, 8, joined<8>>(wave, load);
  case Transpose::Joined16:
    return rearrange<16, 4, joined<4>>(wave, load);
  case Transpose::Wmma4:
    return rearrange<4, 16, wmma4>(wave, load);
  case Transpose::Wmma6:
    return rearrange<6, 16, wmma6>(wave, load);
  case Transpose::Wmma8:
    return rearrange<8, 8, wmma8>(wave, load);
  case Transpose::WmmaLds8:
    return rearrange<8, 8, wmmaLds8>(wave, load);
  case Transpose::Wmma16:
    return rearrange<16, 8, wmma8>(wave, load);
  }
}

} // namespace flyc::emu
