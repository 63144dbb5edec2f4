// Conversions among integers and floats of 16 bits or more. A mnemonic names the result first.
#include "Emulator/Alu/Bits.h"
#include "Emulator/Alu/FloatMath.h"
#include "Emulator/Alu/Lanewise.h"

#include <fmt/core.h>

namespace flyc::emu {
namespace {

using U = uint32_t;
using I = int32_t;

/// [-1, 1] or [0, 1] spread over the range of Integer.
template <typename Integer>
I toNormalized(float value) {
  const double scaled = std::clamp(double(value), -1.0, 1.0) * std::numeric_limits<Integer>::max();
  return toInteger<Integer>(std::rint(scaled));
}

U withByte(U bits, U index, U byte) {
  return (bits & ~(0xffU << index % 4 * 8)) | byte << index % 4 * 8;
}

void addFloatToFloat(const LaneTable &table) {
  const LaneOp same = lanewise([](float a) { return std::isnan(a) ? quieted(a) : a; });
  table.add("v_cvt_f16_f32 s_cvt_f16_f32", same.withResult(Type::F16));
  table.add("v_cvt_f32_f16 s_cvt_f32_f16", same.withSource(0, Type::F16));
  table.add("v_cvt_f32_bf16", lanewise([](float a) { return a; }).withSource(0, Type::BF16));
  table.add("s_cvt_hi_f32_f16", lanewise([](U a) { return decodeF16(a >> 16); }));
  table.add("v_cvt_f32_f64", lanewise([](double a) { return float(a); }).rounded());
  table.add("v_cvt_f64_f32", lanewise([](float a) { return double(a); }));
  table.add("v_pack_b32_f16", lanewise([](U a, U b) { return packHalves(a, b); })
                                  .narrowed(Type::U16)
                                  .withResult(Type::B32));
}

/// What MODE.FP16_OVFL makes of a 16-bit code that `value` rounded to.
U boundOverflow(U code, U infinity, float value, Mode mode) {
  const bool overflowed = (code & 0x7fff) == infinity && std::isfinite(value);
  return overflowed && mode.fp16Overflow() ? code - 1 : code;
}

void addPackedFloats(const LaneTable &table) {
  table.add("v_cvt_pk_f16_f32", lanewise([](float a, float b, Mode mode) {
              return packHalves(boundOverflow(encodeF16(a), 0x7c00, a, mode),
                                boundOverflow(encodeF16(b), 0x7c00, b, mode));
            }));
  table.add("v_cvt_pk_bf16_f32", lanewise([](float a, float b, Mode mode) {
              return packHalves(boundOverflow(encodeBf16(a), 0x7f80, a, mode),
                                boundOverflow(encodeBf16(b), 0x7f80, b, mode));
            }));
  table.add("v_cvt_pkrtz_f16_f32 v_cvt_pk_rtz_f16_f32 s_cvt_pk_rtz_f16_f32",
            lanewise([](float a, float b) {
              constexpr Narrowing how{Rounding::TowardZero};
              return packHalves(encode(formats::f16, a, how), encode(formats::f16, b, how));
            }));
}

/// Wide and Short have the same signedness, and `sign` is its letter in mnemonics.
template <typename Wide, typename Short>
void addIntegerCasts(const LaneTable &table, char sign) {
  const Type half = std::is_signed_v<Wide> ? Type::I16 : Type::U16;
  const auto add = [&](std::string_view pattern, const LaneOp &row) {
    table.add(fmt::format(fmt::runtime(pattern), sign), row);
  };
  const LaneOp toFloat = lanewise([](Wide a) { return float(a); }).rounded();
  add("v_cvt_f32_{0}32 s_cvt_f32_{0}32", toFloat);
  add("v_cvt_f16_{0}16", toFloat.narrowed(half).narrowed(Type::F16));
  add("v_cvt_f64_{0}32", lanewise([](Wide a) { return double(a); }));
  add("v_cvt_{0}32_f32 s_cvt_{0}32_f32", lanewise([](float a) { return toInteger<Wide>(a); }));
  add("v_cvt_{0}32_f64", lanewise([](double a) { return toInteger<Wide>(a); }));
  add("v_cvt_{0}16_f16",
      lanewise([](float a) { return I(toInteger<Short>(a)); }).narrowed(half).narrowed(Type::F16));
  add("v_cvt_{0}32_{0}16", lanewise([](U a) { return a; }).withSource(0, half));
  add("v_cvt_pk_{0}16_{0}32",
      lanewise([](Wide a, Wide b) { return packHalves(saturate<Short>(a), saturate<Short>(b)); }));
  add("v_cvt_pk_{0}16_f32", lanewise([](float a, float b) {
        return packHalves(toInteger<Short>(a), toInteger<Short>(b));
      }));

  const LaneOp normalizedPair = lanewise(
      [](float a, float b) { return packHalves(toNormalized<Short>(a), toNormalized<Short>(b)); });
  add("v_cvt_pknorm_{0}16_f32 v_cvt_pk_norm_{0}16_f32", normalizedPair);
  add("v_cvt_pknorm_{0}16_f16 v_cvt_pk_norm_{0}16_f16", normalizedPair.narrowed(Type::F16));
  add("v_cvt_norm_{0}16_f16",
      lanewise([](float a) { return toNormalized<Short>(a); }).narrowed(half).narrowed(Type::F16));

  using Byte = std::conditional_t<std::is_signed_v<Wide>, int8_t, uint8_t>;
  add("v_ashr_pk_{0}8_i32", lanewise([](I a, I b, U n) {
                              return U(uint8_t(saturate<Byte>(a >> n % 32))) |
                                     U(uint8_t(saturate<Byte>(b >> n % 32))) << 8;
                            }).withResult(Type::U16));
  add("v_sat_pk4_{0}4_{0}8", lanewise([](Wide bytes) {
                               constexpr Wide least = std::is_signed_v<Wide> ? -8 : 0;
                               U nibbles = 0;
                               for (unsigned i = 0; i < 4; ++i) {
                                 const Wide byte = bitField(bytes, 8 * i, 8);
                                 nibbles |= (std::clamp<Wide>(byte, least, least + 15) & 15)
                                            << 4 * i;
                               }
                               return nibbles;
                             }).withResult(Type::U16));
}

void addByteCasts(const LaneTable &table) {
  const LaneOp fromByte =
      lanewise([](U a, Control index) { return float(I(a >> 8 * index.value & 0xff)); });
  for (unsigned index = 0; index < 4; ++index)
    table.add(fmt::format("v_cvt_f32_ubyte{}", index), fromByte.withControl(index));
  table.add("v_cvt_off_f32_i4", lanewise([](I a) { return float(bitField(a, 0, 4)) / 16; }));
  table.add("v_cvt_pk_u8_f32 v_cvt_pkaccum_u8_f32", lanewise([](float a, U index, U bytes) {
              return withByte(bytes, index, toInteger<uint8_t>(std::rint(a)));
            }));
  table.add("v_sat_pk_u8_i16", lanewise([](I a) {
                                 return saturate<uint8_t>(int16_t(a)) | saturate<uint8_t>(a >> 16)
                                                                            << 8;
                               }).withResult(Type::U16));
}

} // namespace

void addCastInstructions(InstructionSet &set) {
  const LaneTable table{set};
  addFloatToFloat(table);
  addPackedFloats(table);
  addIntegerCasts<I, int16_t>(table, 'i');
  addIntegerCasts<U, uint16_t>(table, 'u');
  addByteCasts(table);
  table.add("v_cvt_flr_i32_f32 v_cvt_floor_i32_f32",
            lanewise([](float a) { return toInteger<I>(std::floor(a)); }));
  table.add("v_cvt_rpi_i32_f32 v_cvt_nearest_i32_f32",
            lanewise([](float a) { return toInteger<I>(std::floor(a + 0.5)); }));
}

} // namespace flyc::emu
