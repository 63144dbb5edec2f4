// Conversions to and from fp8, fp6 and fp4, and every one that scales or rounds stochastically.
// They are all one loop, which the mnemonic configures:
//
//   v_cvt_[scalef32_|scale_][sr_][pk_|pk8_|pk16_|pk32_|2xpk16_]TO_FROM  result, values, [seed],
//   [scale]
#include "Emulator/Alu/Alu.h"
#include "Emulator/Alu/Bits.h"
#include "Emulator/Alu/Dpp.h"
#include "Emulator/Alu/Field.h"
#include "Emulator/Alu/Minifloat.h"
#include "Emulator/Core/Operands.h"
#include "Emulator/Core/Simd.h"
#include "Support/Fail.h"

namespace flyc::emu {
namespace {

enum class Scale : uint8_t {
  None,
  /// The exponent field of an f32 in the same lane.
  Exponent,
  /// An E8M0 byte that `scale_sel` picks.
  Byte,
};

struct Conversion {
  const FloatFormat *from = nullptr;
  const FloatFormat *to = nullptr;
  Dpp dpp;
  uint8_t count = 1;
  /// With two, their elements alternate.
  uint8_t valueOperands = 1;
  /// In bits, where the values take less than a dword.
  uint8_t sourceOffset = 0;
  Field result;
  bool stochastic = false;
  Scale scale = Scale::None;
  uint8_t scaleSelect = 0;
};

/// The 16 lanes of one half of the wave hold the scales for both halves, as for a matrix operand.
uint32_t selectedScale(const Conversion &conversion, const uint32_t *scales, unsigned lane) {
  const auto bit = [&](unsigned index) { return conversion.scaleSelect >> index & 1U; };
  const unsigned half = lane / 16;
  unsigned byte = 0;
  if (conversion.from->bits == 8) // Bit 3 is for blocks of 16, which give each half its own byte.
    byte = 2 * bit(1) + (bit(3) != 0 ? half : bit(2));
  else // Bit 2 is.
    byte = bit(2) != 0 ? bit(1) + 2 * half : 2 * bit(1) + half;
  return scales[lane % 16 + 16 * bit(0)] >> 8 * byte & 0xff;
}

/// Each lane's E8M0 scale.
Lanes readScales(const Wave &wave, const Op &op) {
  const auto &conversion = op.parameters<Conversion>();
  Lanes codes;
  codes.fill(127);
  if (conversion.scale == Scale::None)
    return codes;
  Lanes spare;
  const uint32_t *scales = readLanes(wave, op.src[op.srcCount - 1], spare);
  for (unsigned lane = 0; lane < wave.size; ++lane)
    codes[lane] = conversion.scale == Scale::Byte ? selectedScale(conversion, scales, lane)
                                                  : scales[lane] >> 23 & 0xff;
  return codes;
}

/// Puts each lane's value `index` in the low bits of `codes`. Returns the lanes that may write.
[[gnu::always_inline]] inline LaneMask readCodes(const Wave &wave, const Op &op, unsigned index,
                                                 Lanes &codes) {
  const auto &conversion = op.parameters<Conversion>();
  const Operand &source = op.src[index % conversion.valueOperands];
  const unsigned width = conversion.from->bits;
  const unsigned at = conversion.sourceOffset + index / conversion.valueOperands * width;
  Lanes spare;
  Lanes gathered;
  LaneMask writing = wave.exec();
  const uint32_t *dwords = readLanes(wave, source, spare, at / 32);
  if (conversion.dpp && index % conversion.valueOperands == 0) {
    writing &= conversion.dpp.gather(wave, dwords, gathered);
    dwords = gathered.data();
  }
  for (size_t lane = 0; lane < wave.size; ++lane)
    codes[lane] = dwords[lane] >> at % 32;
  if (at % 32 + width > 32) {
    dwords = readLanes(wave, source, spare, at / 32 + 1);
    for (size_t lane = 0; lane < wave.size; ++lane)
      codes[lane] |= dwords[lane] << (32 - at % 32);
  }
  return writing;
}

/// Converts `codes` in place. Widening multiplies by the scale, and narrowing divides by it.
[[gnu::always_inline]] inline void convertCodes(const Wave &wave, const Op &op,
                                                const Operand &source, const Lanes &scales,
                                                const Lanes &seeds, Lanes &codes) {
  const auto &conversion = op.parameters<Conversion>();
  const FloatFormat from = *conversion.from;
  const FloatFormat to = *conversion.to;
  const uint32_t kept = source.abs ? 0x7fffffff : ~0U;
  const uint32_t flipped = source.neg ? 0x80000000 : 0;
  const Rounding rounding = conversion.stochastic ? Rounding::Stochastic : Rounding::NearestEven;
  const bool saturate = wave.mode.fp16Overflow() && to.bits < 32;
  const int direction = to.bits > from.bits ? 1 : -1;
  const size_t lanes = wave.size;
  for (size_t lane = 0; lane < lanes; ++lane)
    codes[lane] = (toBits(decode(from, codes[lane])) & kept) ^ flipped;
  for (size_t lane = 0; lane < lanes; ++lane) {
    const float value = fromBits(scales[lane] == 255 ? 0x7fc00000 : codes[lane]);
    const int scale = direction * (int(scales[lane]) - 127);
    codes[lane] = encode(to, value, {rounding, saturate, seeds[lane]}, scale);
  }
}

void convert(Wave &wave, const Op &op) {
  const auto &conversion = op.parameters<Conversion>();
  const unsigned width = conversion.to->bits;
  const unsigned dwords = (conversion.count * width + 31) / 32;
  const Lanes scales = readScales(wave, op);
  Lanes seeds{};
  if (Lanes spare; conversion.stochastic)
    std::copy_n(readLanes(wave, op.src[conversion.valueOperands], spare), wave.size, seeds.data());

  std::array<Lanes, 32> results;
  std::fill_n(results.begin(), dwords, Lanes{});
  LaneMask writing = wave.exec();
  for (unsigned i = 0; i < conversion.count; ++i) {
    Lanes codes{};
    writing &= readCodes(wave, op, i, codes);
    convertCodes(wave, op, op.src[i % conversion.valueOperands], scales, seeds, codes);
    const unsigned at = i * width;
    for (size_t lane = 0; lane < maxLanes; ++lane) {
      results[at / 32][lane] |= codes[lane] << at % 32;
      seeds[lane] = nextRandom(seeds[lane]);
    }
    if (at % 32 + width > 32)
      for (size_t lane = 0; lane < maxLanes; ++lane)
        results[at / 32 + 1][lane] = codes[lane] >> (32 - at % 32);
  }

  const uint32_t *previous = wave.vgpr(op.dst[0].index);
  if (const Field field = conversion.result; !field.isWhole())
    for (size_t lane = 0; lane < wave.size; ++lane)
      results[0][lane] = field.insert(results[0][lane], previous[lane]);
  for (unsigned i = 0; i < dwords; ++i)
    blendLanes(wave, wave.vgpr(op.dst[0].index + i), results[i].data(), writing);
}

/// Values that take `width` bits, 8 or 16, are a part of their register.
unsigned sourceOffset(const Op &op, const Conversion &conversion, unsigned width) {
  if (width == 16 || op.instruction->encoding == isa::Encoding::Sdwa)
    return sourceField(op, 0, 16).offset / width * width;
  if (conversion.scale == Scale::None)
    return 8 * unsigned(op.instruction->modifier("byte_sel"));
  return 8 * unsigned(op.instruction->modifier("op_sel") & 3);
}

Field partialResult(const Op &op, unsigned width) {
  if (width == 16)
    return resultField(op, 16);
  const int64_t byte = isa::isGfx9(op.arch) ? op.instruction->modifier("op_sel") >> 2
                                            : op.instruction->modifier("byte_sel");
  return {uint8_t(8 * byte), 8, Field::Rest::Keep};
}

void bindConversion(Op &op) {
  const std::vector<std::string_view> words = split(op.operation->mnemonic, '_');
  Conversion conversion;
  conversion.from = &formatNamed(words.back(), op.arch);
  conversion.to = &formatNamed(words[words.size() - 2], op.arch);
  constexpr std::pair<std::string_view, uint8_t> counts[] = {
      {"pk", 2}, {"pk8", 8}, {"pk16", 16}, {"pk32", 32}, {"2xpk16", 32}};
  for (const std::string_view word : words) {
    conversion.stochastic |= word == "sr";
    if (word.starts_with("scale"))
      conversion.scale = word == "scale" ? Scale::Byte : Scale::Exponent;
    for (const auto &[name, count] : counts)
      conversion.count = word == name ? count : conversion.count;
  }
  conversion.valueOperands =
      op.srcCount - (conversion.stochastic ? 1 : 0) - (conversion.scale == Scale::None ? 0 : 1);
  conversion.scaleSelect = uint8_t(op.instruction->modifier("scale_sel"));
  conversion.dpp = Dpp(*op.instruction);

  if (op.instruction->has("clamp")) {
    // On gfx1250 the bit turns an unscaled fp8 into e5m3.
    const FloatFormat *&fp8 = conversion.to == &formats::e4m3 ? conversion.to : conversion.from;
    if (op.arch != Arch::Gfx1250 || fp8 != &formats::e4m3)
      fail("clamp on this conversion is not emulated");
    fp8 = &formats::e5m3;
  }
  if (op.instruction->has("mul") || op.instruction->has("div"))
    fail("omod on this conversion is not emulated");

  if (const unsigned width = conversion.count * conversion.from->bits; width < 32)
    conversion.sourceOffset = uint8_t(sourceOffset(op, conversion, width));
  if (const unsigned width = conversion.count * conversion.to->bits; width < 32)
    conversion.result = partialResult(op, width);
  op.setParameters(conversion);
  op.run = vectorized<convert>();
}

} // namespace

void addMinifloatInstructions(InstructionSet &set) {
  struct Family {
    std::string_view narrow;
    std::string_view widening;
    std::string_view narrowing;
  };
  constexpr Family families[] = {
      {"fp8 bf8", "cvt cvt_pk cvt_scalef32 cvt_scalef32_pk cvt_scale_pk8",
       "cvt_pk cvt_sr cvt_scalef32_pk cvt_scalef32_sr cvt_scalef32_pk8 cvt_scalef32_sr_pk8"},
      {"fp6 bf6", "cvt_scalef32_pk32 cvt_scale_pk16",
       "cvt_scalef32_pk32 cvt_scalef32_sr_pk32 cvt_scalef32_2xpk16 cvt_scalef32_pk16 "
       "cvt_scalef32_sr_pk16"},
      {"fp4", "cvt_scalef32_pk cvt_scale_pk8",
       "cvt_scalef32_pk cvt_scalef32_sr_pk cvt_scalef32_pk8 cvt_scalef32_sr_pk8"},
  };
  const auto add = [&](std::string_view forms, std::string_view to, std::string_view from) {
    for (const std::string_view form : split(forms, ' '))
      set.bind(fmt::format("v_{}_{}_{}", form, to, from), bindConversion);
  };
  for (const Family &family : families) {
    for (const std::string_view narrow : split(family.narrow, ' ')) {
      for (const std::string_view wide : {"f32", "f16", "bf16"}) {
        add(family.widening, wide, narrow);
        add(family.narrowing, narrow, wide);
      }
    }
  }
  add("cvt_sr cvt_sr_pk", "f16", "f32");
  add("cvt_sr cvt_sr_pk", "bf16", "f32");
}

} // namespace flyc::emu
