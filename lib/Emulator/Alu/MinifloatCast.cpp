// Conversions to and from fp8, fp6 and fp4, and every one that scales or rounds stochastically.
// They are all one loop, which the mnemonic configures:
//
//   v_cvt_[scalef32_|scale_][sr_][pk_|pk8_|pk16_|pk32_|2xpk16_]TO_FROM  result, values, [seed],
//   [scale]
#include "Emulator/Alu/Alu.h"
#include "Emulator/Alu/Dpp.h"
#include "Emulator/Alu/Field.h"
#include "Emulator/Alu/Minifloat.h"
#include "Emulator/Alu/PackedElements.h"
#include "Support/Fail.h"

#include <cmath>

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

/// Widening multiplies by the scale, and narrowing divides by it.
double scaleFactor(const Conversion &conversion, const uint32_t *scales, unsigned lane) {
  if (conversion.scale == Scale::None)
    return 1;
  const double factor =
      decodeE8m0(conversion.scale == Scale::Byte ? selectedScale(conversion, scales, lane)
                                                 : scales[lane] >> 23 & 0xff);
  return conversion.to->bits > conversion.from->bits ? factor : 1 / factor;
}

void convert(Wave &wave, const Op &op) {
  const auto &conversion = op.parameters<Conversion>();
  const FloatFormat &from = *conversion.from;
  const FloatFormat &to = *conversion.to;
  const unsigned operands = conversion.valueOperands;
  const unsigned dwords = (conversion.count / operands * from.bits + 31) / 32;

  // What one lane may read from another is copied before any lane writes.
  Lanes spare;
  Lanes scales;
  std::copy_n(readLanes(wave, op.src[op.srcCount - 1], spare), wave.size, scales.data());
  Lanes firstDwords;
  const uint32_t *first = readLanes(wave, op.src[0], spare);
  LaneMask writing = wave.exec();
  if (conversion.dpp)
    writing &= conversion.dpp.gather(wave, first, firstDwords);
  const uint32_t *seeds = readLanes(wave, op.src[conversion.stochastic ? operands : 0], spare);

  forEachLane(writing, [&](unsigned lane) {
    PackedElements values;
    if (conversion.dpp)
      values.append(firstDwords[lane], 32);
    for (unsigned i = conversion.dpp ? 1 : 0; i < operands; ++i)
      values.load(wave, op.src[i], lane, dwords);
    const double factor = scaleFactor(conversion, scales.data(), lane);
    Narrowing how{conversion.stochastic ? Rounding::Stochastic : Rounding::NearestEven,
                  wave.mode.fp16Overflow() && to.bits < 32, seeds[lane]};

    PackedElements results;
    for (unsigned i = 0; i < conversion.count; ++i) {
      const unsigned at = i % operands * 32 * dwords + i / operands * from.bits;
      float value = decode(from, values.bitsAt(conversion.sourceOffset + at, from.bits));
      const Operand &source = op.src[i % operands];
      value = source.abs ? std::fabs(value) : value;
      results.append(encode(to, (source.neg ? -value : value) * factor, how), to.bits);
      how.random = nextRandom(how.random);
    }
    if (conversion.result.isWhole())
      return results.store(wave, op.dst[0], lane);
    uint32_t &target = wave.vgpr(op.dst[0].index)[lane];
    target = conversion.result.insert(results.element(0, 32), target);
  });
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
  op.run = convert;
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
