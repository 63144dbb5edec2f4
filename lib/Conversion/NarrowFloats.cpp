// Conversions between f32 and fp8, fp4 and e8m0. They round to nearest even and saturate. Every
// type works on every target: by an instruction where there is one, and otherwise by integer
// arithmetic.
#include "Conversion/InRange.h"
#include "Conversion/Lowering.h"

namespace fly {
namespace {

constexpr int f32Mantissa = 23;
constexpr int f32Bias = 127;
constexpr int64_t f32SignBit = int64_t{1} << 31;
constexpr int64_t f32Infinity = 0x7f800000;
constexpr int64_t f32Nan = 0x7fc00000;

struct Format {
  explicit Format(Emitter &emit, DType type)
      : semantics(cast<FloatType>(toType(emit.getContext(), type)).getFloatSemantics()),
        bits(flyc::bitWidth(type)),
        mantissa(static_cast<int>(APFloat::semanticsPrecision(semantics)) - 1),
        bias(1 - APFloat::semanticsMinExponent(semantics)), largest(APFloat::getLargest(semantics)),
        hasNan(APFloat::semanticsHasNaN(semantics)),
        hasNegativeZero(APFloat::getZero(semantics, true).isNegative()) {}

  int64_t signBit() const { return int64_t{1} << (bits - 1); }
  int64_t largestCode() const { return largest.bitcastToAPInt().getSExtValue(); }

  const llvm::fltSemantics &semantics;
  int bits;
  int mantissa;
  int bias;
  APFloat largest;
  bool hasNan;
  bool hasNegativeZero;
};

Value bitsOf(Emitter &emit, Value real) { return emit.bitcast(real, emit.getI32Type()); }
Value realOf(Emitter &emit, Value bits) { return emit.bitcast(bits, emit.getF32Type()); }

Value isNan(Emitter &emit, Value real) {
  return emit.make<arith::CmpFOp>(arith::CmpFPredicate::UNO, real, real);
}

Value decode(Emitter &emit, Value code, const Format &format) {
  const Value magnitude = emit.bitAnd(code, format.signBit() - 1);
  // In f32's fields the same bits are too small by a power of two, subnormals included.
  const Value scaledDown = realOf(emit, emit.shiftLeft(magnitude, f32Mantissa - format.mantissa));
  Value bits = bitsOf(
      emit, emit.make<arith::MulFOp>(scaledDown, emit.real(std::ldexp(1, f32Bias - format.bias))));
  if (format.hasNan && format.hasNegativeZero)
    bits = emit.select(emit.less(magnitude, format.largestCode() + 1), bits, f32Nan);
  else if (format.hasNan)
    bits = emit.select(emit.equal(code, format.signBit()), emit.i32(f32Nan), bits);
  if (APFloat::semanticsHasInf(format.semantics))
    bits =
        emit.select(emit.equal(magnitude, format.largestCode() + 1), emit.i32(f32Infinity), bits);
  const Value sign = emit.shiftLeft(emit.bitAnd(code, format.signBit()), 32 - format.bits);
  return realOf(emit, emit.bitOr(bits, sign));
}

Value encode(Emitter &emit, Value real, const Format &format) {
  const Value largest = emit.real(format.largest.convertToDouble());
  const Value magnitude = emit.make<arith::MinNumFOp>(emit.make<math::AbsFOp>(real), largest);
  const Value bits = bitsOf(emit, magnitude);
  const int dropped = f32Mantissa - format.mantissa;
  const Value isOdd = emit.bitAnd(emit.shiftRight(bits, dropped), 1);
  const Value rounded =
      emit.shiftRight(emit.add(emit.add(bits, isOdd), (1 << (dropped - 1)) - 1), dropped);
  const Value normal = emit.sub(rounded, (f32Bias - format.bias) << format.mantissa);

  // Adding a number whose last bit weighs the smallest subnormal lets the adder do the rounding.
  const int anchorExponent = 1 - format.bias + dropped;
  const Value sum = emit.make<arith::AddFOp>(magnitude, emit.real(std::ldexp(1, anchorExponent)));
  const Value subnormal = emit.sub(bitsOf(emit, sum), (anchorExponent + f32Bias) << f32Mantissa);
  const Value isSubnormal = emit.less(bits, (1 - format.bias + f32Bias) << f32Mantissa);
  const Value code = emit.select(isSubnormal, subnormal, normal);

  const Value sign = emit.shiftRight(emit.bitAnd(bitsOf(emit, real), f32SignBit), 32 - format.bits);
  Value result = emit.bitOr(code, sign);
  if (!format.hasNegativeZero)
    result = emit.select(emit.equal(code, 0), code, result);
  const int64_t nan = !format.hasNan           ? 0
                      : format.hasNegativeZero ? format.signBit() - 1
                                               : format.signBit();
  return emit.select(isNan(emit, real), emit.i32(nan), result);
}

Value decodeScale(Emitter &emit, Value code) {
  constexpr int64_t smallest = 1 << (f32Mantissa - 1);
  const Value bits = emit.max(emit.shiftLeft(code, f32Mantissa), smallest);
  return realOf(emit, emit.select(emit.equal(code, 0xff), emit.i32(f32Nan), bits));
}

/// Ties go up, and anything below the smallest scale gives it.
Value encodeScale(Emitter &emit, Value real) {
  constexpr int64_t half = 1 << (f32Mantissa - 1);
  const Value bits = emit.min(emit.max(bitsOf(emit, real), 0), 0xfe << f32Mantissa);
  const Value rounded = emit.shiftRight(emit.add(bits, half), f32Mantissa);
  const Value code = emit.select(emit.less(bits, half + half / 2), emit.i32(0), rounded);
  return emit.select(isNan(emit, real), emit.i32(0xff), code);
}

/// "fp8" or "bf8" in the names of the instructions for `type`, if the target has them.
std::optional<std::string_view> nativeFp8(const Target &target, DType type) {
  if (target.isAmd() && (type == target.e4m3 || type == target.e5m2))
    return type == target.e4m3 ? "fp8" : "bf8";
  return std::nullopt;
}

/// The instructions overflow to NaN or infinity. A NaN must survive, so this is not a min and max.
Value saturate(Emitter &emit, Value real, const Format &format) {
  const Value largest = emit.real(format.largest.convertToDouble());
  const Value clamped =
      emit.intrinsic("fmed3", real.getType(), {real, largest, emit.make<arith::NegFOp>(largest)});
  const Value nan = isNan(emit, real);
  return emit.make<arith::SelectOp>(nan, format.hasNan ? real : emit.real(0), clamped);
}

bool packsNatively(const Target &target, const Registers &values, DType to) {
  const bool isNative = nativeFp8(target, to) || (to == DType::f4e2m1 && target.hasFp4Conversions);
  return isNative && values.size() * flyc::bitWidth(to) % 32 == 0;
}

Registers packNatively(Emitter &emit, const Registers &values, DType to, bool isInRange) {
  const int perDword = 32 / flyc::bitWidth(to);
  const std::optional<std::string_view> name = nativeFp8(emit.target, to);
  const Format format(emit, to);
  auto limited = [&](int index) {
    const Value real = values.at(emit, index);
    return isInRange ? real : saturate(emit, real, format);
  };
  SmallVector<Value> results;
  for (int first = 0; first < values.size(); first += perDword) {
    Value dword = isInRange ? emit.make<LLVM::PoisonOp>(emit.getI32Type()) : emit.i32(0);
    for (int pair = 0; pair < perDword / 2; ++pair) {
      const Value a = limited(first + 2 * pair), b = limited(first + 2 * pair + 1);
      dword = name ? emit.intrinsic(fmt::format("cvt.pk.{}.f32", *name), dword.getType(),
                                    {a, b, dword, emit.truth(pair != 0)})
                   : emit.intrinsic("cvt.scalef32.pk.fp4.f32", dword.getType(),
                                    {dword, a, b, emit.real(1), emit.i32(pair)});
    }
    results.push_back(dword);
  }
  return {emit.getIntegerType(flyc::bitWidth(to)), results};
}

/// Half of what LLVM emits is there to keep a NaN from rounding to something else.
Registers roundToBf16(Emitter &emit, const Registers &values) {
  auto rounded = [&](int index) {
    const Value bits = bitsOf(emit, values.at(emit, index));
    return emit.add(emit.add(bits, emit.bitAnd(emit.shiftRight(bits, 16), 1)), 0x7fff);
  };
  constexpr int64_t upperHalves = 0x07060302;
  SmallVector<Value> pairs;
  for (int first = 0; first < values.size(); first += 2) {
    const Value low = rounded(first), high = rounded(first + 1);
    pairs.push_back(emit.intrinsic("perm", low.getType(), {high, low, emit.i32(upperHalves)}));
  }
  return {emit.getBF16Type(), pairs};
}

} // namespace

Registers widenFloats(Emitter &emit, const Registers &values, DType from) {
  const Type f32 = emit.getF32Type();
  const Type i32 = emit.getI32Type();
  SmallVector<Value> results;
  if (const auto name = nativeFp8(emit.target, from); name && values.size() % 4 == 0) {
    for (Value dword : values.split(emit, i32))
      for (bool isHigh : {false, true})
        results.push_back(emit.intrinsic(fmt::format("cvt.pk.f32.{}", *name), groupType(f32, 2),
                                         {dword, emit.truth(isHigh)}));
  } else if (from == DType::f4e2m1 && emit.target.hasFp4Conversions && values.size() % 8 == 0) {
    for (Value dword : values.split(emit, i32))
      for (int byte = 0; byte < 4; ++byte)
        results.push_back(emit.intrinsic("cvt.scalef32.pk.f32.fp4", groupType(f32, 2),
                                         {dword, emit.real(1), emit.i32(byte)}));
  } else {
    for (int index = 0; index < values.size(); ++index) {
      const Value code = emit.zeroExtend(values.at(emit, index), i32);
      results.push_back(from == DType::e8m0 ? decodeScale(emit, code)
                                            : decode(emit, code, Format(emit, from)));
    }
  }
  return {f32, results};
}

Registers narrowFloats(Emitter &emit, const Registers &values, DType to) {
  if (packsNatively(emit.target, values, to))
    return packNatively(emit, values, to, false);
  const Type element = emit.getIntegerType(flyc::bitWidth(to));
  SmallVector<Value> results;
  for (int index = 0; index < values.size(); ++index) {
    const Value real = values.at(emit, index);
    const Value code =
        to == DType::e8m0 ? encodeScale(emit, real) : encode(emit, real, Format(emit, to));
    results.push_back(emit.resize(code, element));
  }
  return {element, results};
}

bool takeRangePromise(Operation *op) {
  using enum arith::FastMathFlags;
  auto narrowing = dyn_cast<arith::TruncFOp>(op);
  if (!narrowing || !narrowing.getFastmath())
    return false;
  const bool isInRange = arith::bitEnumContainsAll(*narrowing.getFastmath(), nnan | ninf);
  narrowing.removeFastmathAttr();
  return isInRange && getElementTypeOrSelf(narrowing.getIn()).isF32();
}

std::optional<Registers> narrowInRange(Emitter &emit, const Registers &values, DType to) {
  if (packsNatively(emit.target, values, to))
    return packNatively(emit, values, to, true);
  if (to == DType::bf16 && !emit.target.hasBf16Conversions && values.size() % 2 == 0)
    return roundToBf16(emit, values);
  return std::nullopt;
}

} // namespace fly
