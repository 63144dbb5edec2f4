// Runs a LanePlan: stages the sources, calls the kernel, then finishes and writes the result.
#include "Emulator/Alu/LanePlan.h"

#include "Emulator/Alu/Bits.h"
#include "Emulator/Alu/FloatMath.h"
#include "Emulator/Core/Operands.h"

#include <optional>

namespace flyc::emu {
namespace {

using Denormals = LaneOp::Denormals;

/// Sets `result[lane] = function(values[lane])` in every lane. They may be the same array.
template <typename Function>
void mapLanes(const Wave &wave, const uint32_t *values, Lanes &result, Function function) {
  for (size_t first = 0; first < wave.size; first += kernelLanes) {
    std::array<uint32_t, kernelLanes> part;
    for (size_t i = 0; i < kernelLanes; ++i)
      part[i] = function(values[first + i]);
    std::memcpy(&result[first], part.data(), sizeof(part));
  }
}

/// `exponent` is the mask of the exponent field, which lies just below the sign.
uint32_t flushed(uint32_t bits, uint32_t exponent) {
  return (bits & exponent) == 0 ? bits & (exponent + (exponent & (0 - exponent))) : bits;
}

uint32_t exponentField(Type type) {
  return type == Type::F16 ? 0x7c00 : type == Type::F32 ? 0x7f800000 : 0x7ff00000;
}

enum Direction : unsigned { Inputs = 1, Results = 2 };

bool flushes(const Wave &wave, const LanePlan &plan, Type type, Direction direction) {
  if (type != Type::F16 && type != Type::F32 && type != Type::F64)
    return false;
  if (plan.denormals == Denormals::Flush && type == Type::F32)
    return true;
  if (plan.denormals == Denormals::KeepInputs && direction == Inputs)
    return false;
  const Mode mode = wave.mode;
  return ((type == Type::F32 ? mode.denormals32() : mode.denormals16And64()) & direction) == 0;
}

void flushDoubles(const Wave &wave, KernelOutputs &values) {
  for (unsigned lane = 0; lane < wave.size; ++lane) {
    if ((values.high[lane] & exponentField(Type::F64)) == 0) {
      values.high[lane] &= 0x80000000;
      values.low[lane] = 0;
    }
  }
}

/// One run of the kernel, from the registers to a result that is ready to write.
/// It is inlined by force, since only then does it get the vector instructions of its caller.
class Pass {
public:
  [[gnu::always_inline]] Pass(const Wave &wave, const Op &op, unsigned index)
      : writing(wave.exec()), wave(wave), op(op), plan(op.parameters<LanePlan>()) {
    KernelInputs inputs;
    inputs.mask = plan.maskIsNamed ? readMask(wave, op.src[op.srcCount - 1]) : wave.vcc();
    inputs.mode = wave.mode;
    inputs.control = {plan.control};
    for (unsigned i = 0; i < plan.sourceCount; ++i)
      stage(plan.sources[index][i], staged[i], inputs.low[i], inputs.high[i]);
    compute(inputs);
    finish();
  }

  KernelOutputs result;
  LaneMask flags = 0;
  LaneMask writing;

private:
  const uint32_t *read(const LaneSource &source, unsigned dword, Lanes &spare) {
    const bool accumulates = source.operand == LaneSource::accumulator;
    const Operand &operand = accumulates ? op.dst[0] : op.src[source.operand];
    if (!source.crossesLanes)
      return readLanes(wave, operand, spare, dword);
    Lanes uniform;
    writing &= plan.dpp.gather(wave, readLanes(wave, operand, uniform, dword), spare);
    return spare.data();
  }

  [[gnu::always_inline]] void stage(const LaneSource &source, KernelOutputs &spare,
                                    const uint32_t *&low, const uint32_t *&high) {
    const Type type = source.type;
    const bool wide = widthOf(type) == 64;
    low = read(source, source.upperDword ? 1 : 0, spare.low);
    if (wide)
      high = read(source, 1, spare.high);
    // Each step leaves the dword that holds the sign in `spare`.
    const auto apply = [&, &top = wide ? high : low](auto function) {
      Lanes &target = wide ? spare.high : spare.low;
      mapLanes(wave, top, target, function);
      top = target.data();
    };

    if (!source.field.isWhole())
      apply([field = source.field](uint32_t bits) { return field.extract(bits); });
    if (source.abs || source.neg || source.negLowHalf) {
      const uint32_t sign = widthOf(type) == 16 ? 0x8000 : 0x80000000;
      const uint32_t keep = source.abs ? ~sign : ~0U;
      const uint32_t flip = (source.neg ? sign : 0) | (source.negLowHalf ? 0x8000 : 0);
      apply([=](uint32_t bits) { return (bits & keep) ^ flip; });
    }
    if (flushes(wave, plan, type, Inputs)) {
      apply([exponent = exponentField(type)](uint32_t bits) { return flushed(bits, exponent); });
      if (wide) {
        mapLanes(wave, low, spare.low, [](uint32_t bits) { return bits; });
        flushDoubles(wave, spare);
        low = spare.low.data();
      }
    }
    if (type == Type::I16)
      apply([](uint32_t bits) { return uint32_t(int16_t(bits)); });
    else if (type == Type::U16)
      apply([](uint32_t bits) { return bits & 0xffff; });
    else if (type == Type::F16)
      apply([](uint32_t bits) { return toBits(decodeF16(bits)); });
    else if (type == Type::BF16)
      apply([](uint32_t bits) { return bits << 16; });
  }

  Rounding rounding() const {
    const Mode mode = wave.mode;
    return Rounding(plan.result == Type::F32 ? mode.rounding32() : mode.rounding16And64());
  }

  void compute(const KernelInputs &inputs) {
    std::optional<HostRounding> directed;
    if (plan.followsRounding && rounding() != Rounding::NearestEven)
      directed.emplace(rounding());
    for (size_t first = 0; first < wave.size; first += kernelLanes)
      flags |= LaneMask(plan.kernel(inputs, result, first)) << first;
  }

  template <typename Function>
  void mapResult(Function function) {
    mapLanes(wave, result.low.data(), result.low, function);
  }

  void applyOutputModifiers() {
    // gfx9 ignores omod in IEEE mode and while it keeps denormal results.
    const bool gfx9 = isa::isGfx9(wave.arch);
    const bool scales = !gfx9 || (!wave.mode.ieee() && flushes(wave, plan, plan.result, Results));
    const float factor = scales ? std::ldexp(1.0F, plan.omod) : 1.0F;
    const bool keepsNan = gfx9 && !wave.mode.dx10Clamp();
    const auto modify = [=, clamp = bool(plan.clamp)](auto value) {
      using T = decltype(value);
      value *= factor;
      const T bounded = value > 0 ? std::min(value, T(1)) : T(0);
      return clamp && !(keepsNan && std::isnan(value)) ? bounded : value;
    };
    if (plan.result != Type::F64)
      return mapResult([=](uint32_t bits) { return toBits(modify(fromBits(bits))); });
    for (unsigned lane = 0; lane < wave.size; ++lane) {
      const uint64_t before = result.low[lane] | uint64_t(result.high[lane]) << 32;
      const auto after = std::bit_cast<uint64_t>(modify(std::bit_cast<double>(before)));
      result.low[lane] = uint32_t(after);
      result.high[lane] = uint32_t(after >> 32);
    }
  }

  [[gnu::always_inline]] void narrowFloat() {
    const bool half = plan.result == Type::F16;
    const Narrowing how{rounding(), wave.mode.fp16Overflow()};
    if (how.rounding != Rounding::NearestEven || how.saturate) {
      const FloatFormat &format = half ? formats::f16 : formats::bf16;
      mapResult([&](uint32_t bits) { return encode(format, fromBits(bits), how); });
    } else if (half) {
      mapResult([](uint32_t bits) { return encodeF16(fromBits(bits)); });
    } else {
      mapResult([](uint32_t bits) { return encodeBf16(fromBits(bits)); });
    }
  }

  [[gnu::always_inline]] void finish() {
    const Type type = plan.result;
    if (type == Type::I16 || type == Type::U16) {
      if (plan.clamp && type == Type::I16)
        mapResult([](uint32_t bits) { return uint32_t(std::clamp(int32_t(bits), -32768, 32767)); });
      else if (plan.clamp)
        mapResult([](uint32_t bits) { return std::min(bits, 0xffffU); });
      return mapResult([](uint32_t bits) { return bits & 0xffff; });
    }
    const bool narrow = type == Type::F16 || type == Type::BF16;
    if (!narrow && type != Type::F32 && type != Type::F64)
      return;
    if (plan.clamp || plan.omod != 0)
      applyOutputModifiers();
    if (narrow)
      narrowFloat();
    const bool omodFlushes = plan.omod != 0 && isa::isGfx12(wave.arch) && type != Type::BF16;
    if (!flushes(wave, plan, type, Results) && !omodFlushes)
      return;
    if (type == Type::F64)
      flushDoubles(wave, result);
    else
      mapResult(
          [exponent = exponentField(type)](uint32_t bits) { return flushed(bits, exponent); });
  }

  const Wave &wave;
  const Op &op;
  const LanePlan &plan;
  std::array<KernelOutputs, maxLaneSources> staged;
};

[[gnu::always_inline]] inline void writeResult(Wave &wave, const Op &op, Pass &pass) {
  const auto &plan = op.parameters<LanePlan>();
  const Operand &target = op.dst[0];
  Lanes &low = pass.result.low;
  if (plan.result == Type::Mask) {
    const LaneMask mask = pass.flags & pass.writing;
    if (op.dstCount != 0)
      writeMask(wave, target, mask);
    if (plan.writesExec)
      wave.setExec(mask);
    if (plan.writesScc)
      wave.scc = (pass.flags & 1) != 0;
    return;
  }
  if (!target.isVector())
    return writeScalar(wave, target, low[0]);

  uint32_t *registers = wave.vgpr(target.index);
  if (const Field field = plan.field; !field.isWhole())
    for (unsigned lane = 0; lane < wave.size; ++lane)
      low[lane] = field.insert(low[lane], registers[lane]);
  blendLanes(wave, registers, low.data(), pass.writing);
  if (widthOf(plan.result) == 64)
    blendLanes(wave, registers + wave.size, pass.result.high.data(), pass.writing);
  if (plan.writesCarry)
    writeMask(wave, op.dst[1], pass.flags & pass.writing);
}

void runGeneral(Wave &wave, const Op &op) {
  const auto &plan = op.parameters<LanePlan>();
  Lanes lower;
  // A loop, so that the body of a Pass is inlined once.
  for (unsigned index = 0; index < 2; ++index) {
    Pass pass(wave, op, index);
    Lanes &values = pass.result.low;
    if (!plan.packed)
      return writeResult(wave, op, pass);
    if (index == 0) {
      lower = values;
    } else if (plan.result == Type::F32 || plan.result == Type::B32) {
      blendLanes(wave, wave.vgpr(op.dst[0].index), lower.data(), pass.writing);
      blendLanes(wave, wave.vgpr(op.dst[0].index + 1), values.data(), pass.writing);
    } else {
      for (unsigned lane = 0; lane < wave.size; ++lane)
        lower[lane] |= values[lane] << 16;
      blendLanes(wave, wave.vgpr(op.dst[0].index), lower.data(), pass.writing);
    }
  }
}

/// Whole dwords in and out, and no modifiers: most of the instructions that a kernel executes.
void runPlain(Wave &wave, const Op &op) {
  const auto &plan = op.parameters<LanePlan>();
  std::array<Lanes, maxLaneSources> spare;
  KernelInputs inputs;
  inputs.mask = plan.maskIsNamed ? readMask(wave, op.src[op.srcCount - 1]) : wave.vcc();
  inputs.mode = wave.mode;
  inputs.control = {plan.control};
  for (unsigned i = 0; i < plan.sourceCount; ++i)
    inputs.low[i] = readLanes(wave, i < op.srcCount ? op.src[i] : op.dst[0], spare[i]);
  KernelOutputs result;
  for (size_t first = 0; first < wave.size; first += kernelLanes)
    plan.kernel(inputs, result, first);
  writeLanes(wave, op.dst[0], result.low.data());
}

/// The same for floats, which are plain only while MODE keeps denormals and rounds to nearest.
void runPlainFloat(Wave &wave, const Op &op) {
  if (wave.mode.denormals32() == 3 && wave.mode.rounding32() == 0)
    return runPlain(wave, op);
  vectorized<runGeneral>()(wave, op);
}

} // namespace

Handler handlerFor(const Op &op, const LanePlan &plan) {
  const auto isDword = [](Type type) { return type == Type::B32 || type == Type::F32; };
  bool plain = isDword(plan.result) && op.dst[0].isVector() && plan.field.isWhole() && !plan.dpp &&
               !plan.packed && !plan.clamp && plan.omod == 0 && !plan.writesCarry &&
               plan.denormals == Denormals::ByMode;
  bool floats = plan.result == Type::F32;
  for (const LaneSource &source : std::span(plan.sources[0]).first(plan.sourceCount)) {
    plain = plain && isDword(source.type) && source.field.isWhole() && !source.abs && !source.neg &&
            !source.negLowHalf;
    floats = floats || source.type == Type::F32;
  }
  if (!plain)
    return vectorized<runGeneral>();
  return floats ? vectorized<runPlainFloat>() : vectorized<runPlain>();
}

} // namespace flyc::emu
