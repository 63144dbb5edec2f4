// Elementwise operations: which IR operation each means for each kind of element.
#include "Builder/Trace.h"

#include <numbers>

namespace flyc {
namespace {

namespace arith = mlir::arith;
namespace math = mlir::math;

/// Stands in the place of an operation that a kind of element does not have.
struct Refused {};

/// Operands brought to one element type and one shape.
struct Inputs {
  Inputs(std::initializer_list<const Operand *> operands, mlir::Value condition = {})
      : loc((*operands.begin())->loc), trace(Trace::current(loc)), type(commonType(operands)) {
    if (condition)
      values.push_back(condition);
    for (const Operand *operand : operands)
      values.push_back(trace.as(type, *operand, "this operand, like the other,"));
    auto breadth = [](mlir::Value value) {
      const auto shaped = mlir::dyn_cast<mlir::ShapedType>(value.getType());
      return shaped ? shaped.getNumElements() : 0;
    };
    const mlir::Type widest = std::ranges::max(values, {}, breadth).getType();
    for (mlir::Value &value : values)
      value = trace.broadcast(value, widest, loc);
  }

  static DType commonType(std::initializer_list<const Operand *> operands) {
    for (const Operand::Kind kind : {Operand::Kind::Value, Operand::Kind::Real})
      for (const Operand *operand : operands)
        if (operand->kind == kind)
          return Trace::naturalType(*operand);
    return Trace::naturalType(**operands.begin());
  }

  template <typename Op>
  Value apply(std::string_view what) {
    if constexpr (std::is_same_v<Op, Refused>)
      fail(loc, "there is no {} on {}", what, name(type));
    else
      return trace.wrap(trace.create<Op>(loc, mlir::TypeRange(values.back().getType()), values,
                                         llvm::ArrayRef<mlir::NamedAttribute>()),
                        type);
  }

  template <typename Signed, typename Unsigned, typename Float, typename Boolean = Refused>
  Value byKind(std::string_view what) {
    if (type == boolean)
      return apply<Boolean>(what);
    if (isFloat(type))
      return apply<Float>(what);
    return isSignedInteger(type) ? apply<Signed>(what) : apply<Unsigned>(what);
  }

  Loc loc;
  Trace &trace;
  DType type;
  llvm::SmallVector<mlir::Value, 3> values;
};

Value compare(const Operand &a, const Operand &b, arith::CmpIPredicate ifSigned,
              arith::CmpIPredicate ifUnsigned, arith::CmpFPredicate ifFloat) {
  const Inputs in({&a, &b});
  if (isFloat(in.type))
    return in.trace.wrap(
        in.trace.create<arith::CmpFOp>(in.loc, ifFloat, in.values[0], in.values[1]), boolean);
  const arith::CmpIPredicate predicate = isSignedInteger(in.type) ? ifSigned : ifUnsigned;
  return in.trace.wrap(
      in.trace.create<arith::CmpIOp>(in.loc, predicate, in.values[0], in.values[1]), boolean);
}

Inputs division(const Operand &a, const Operand &b) {
  Inputs in({&a, &b});
  if (isInteger(in.type) && mlir::matchPattern(in.values[1], mlir::m_Zero()))
    fail(b.loc, "this divides by zero");
  return in;
}

Inputs shift(const Operand &a, const Operand &b) {
  Inputs in({&a, &b});
  if (b.kind != Operand::Kind::Value && (b.integer < 0 || b.integer >= bitWidth(in.type)))
    fail(b.loc, "cannot shift {} by {}", name(in.type), b.integer);
  return in;
}

/// `value`, as an operand on the author's line.
template <typename T>
Operand like(const Operand &original, const T &value) {
  return {value, original.loc};
}

/// The hardware's approximations work in f32.
Value inF32(const Operand &x, std::string_view what,
            llvm::function_ref<Value(const Operand &)> function) {
  const DType type = Trace::naturalType(x);
  if (type != f32 && type != f16 && type != bf16)
    fail(x.loc, "{} works on f32, f16 and bf16, not on {}", what, name(type));
  return cast(type, like(x, function(like(x, cast(f32, x)))));
}

template <typename Op>
Value approximate(const Operand &x, std::string_view what) {
  return inF32(x, what, [&](const Operand &wide) { return Inputs({&wide}).apply<Op>(what); });
}

/// sin(x + quarterTurns * pi/2), in f32. The hardware's sine loses all accuracy at the angles of a
/// long context's rotary embedding.
Value sine(const Operand &x, int quarterTurns) {
  auto multiplyAdd = [&](const auto &a, const auto &b, const auto &c) {
    return fma(like(x, a), like(x, b), like(x, c));
  };
  auto operand = [&](const Value &value) { return like(x, value); };
  const Value wide(x.handle);
  const Value halfTurns =
      rint(operand(multiplyAdd(wide, std::numbers::inv_pi, quarterTurns / 2.0)));
  const Value quarters = multiplyAdd(halfTurns, 2.0, -1.0 * quarterTurns);
  constexpr double quarter = std::numbers::pi / 2, head = static_cast<float>(quarter);
  const Value rest = multiplyAdd(quarters, head - quarter, multiplyAdd(quarters, -head, wide));

  // Taylor's series, from the term in rest^13 down.
  const Value square = operand(rest) * operand(rest);
  Value series = multiplyAdd(square, 1 / 6227020800.0, -1 / 39916800.0);
  for (const double coefficient : {1 / 362880.0, -1 / 5040.0, 1 / 120.0, -1 / 6.0})
    series = multiplyAdd(series, square, coefficient);
  const Operand result = operand(multiplyAdd(operand(series) * operand(square), rest, rest));
  const Operand parity = operand(operand(cast(i32, operand(halfTurns))) & like(x, 1));
  return select(operand(parity == like(x, 0)), result, operand(-result));
}

template <typename Op>
Value convert(DType type, const Operand &value) {
  Trace &trace = Trace::current(value.loc);
  const mlir::Value source = trace.value(value);
  return trace.wrap(
      trace.create<Op>(value.loc, withElement(source.getType(), trace.typeOf(type)), source), type);
}

Value castInteger(DType to, const Operand &value) {
  const DType from = Trace::naturalType(value);
  if (isFloat(to))
    return isSignedInteger(from) ? convert<arith::SIToFPOp>(to, value)
                                 : convert<arith::UIToFPOp>(to, value);
  if (from == boolean || bitWidth(to) > bitWidth(from))
    return isSignedInteger(from) ? convert<arith::ExtSIOp>(to, value)
                                 : convert<arith::ExtUIOp>(to, value);
  return bitWidth(to) < bitWidth(from) ? convert<arith::TruncIOp>(to, value) : bitcast(to, value);
}

/// Rounds to odd: the bits in `low` are cleared, and the next one is set if any of them was. After
/// that, rounding to fewer bits gives what a single rounding would have.
Operand roundedToOdd(const Operand &bits, const Operand &low) {
  const Operand carried = like(bits, like(bits, bits & low) + low);
  return like(bits, like(bits, bits | carried) & like(bits, ~low));
}

/// As an f32 from which a narrower float is still rounded only once.
Operand onTheWayDown(const Operand &value) {
  const DType type = Trace::naturalType(value);
  Operand exact = value;
  if (type == f64) {
    // Few enough bits stay to be exact in the subnormal that is e8m0's smallest tie.
    const Operand low = like(value, constant(u64, like(value, (uint64_t{1} << 36) - 1)));
    exact = like(value, bitcast(f64, roundedToOdd(like(value, bitcast(u64, value)), low)));
  } else if (isInteger(type) && bitWidth(type) >= 32) {
    const Operand spare = like(value, bitWidth(type) - 23);
    const Operand one = like(value, constant(type, like(value, 1)));
    const Operand magnitude = isSignedInteger(type) ? like(value, abs(value)) : value;
    const Operand unused = like(value, min(like(value, countLeadingZeros(magnitude)), spare));
    exact = roundedToOdd(value, like(value, like(value, one << like(value, spare - unused)) - one));
  }
  return like(value, cast(f32, exact));
}

Operand signed32(const Operand &operand) {
  Trace &trace = Trace::current(operand.loc);
  return like(operand, trace.wrap(trace.as(i32, operand, "an operand of signed arithmetic"), i32));
}

} // namespace

Value operator+(const Operand &a, const Operand &b) {
  return Inputs({&a, &b}).byKind<arith::AddIOp, arith::AddIOp, arith::AddFOp>("+");
}
Value operator-(const Operand &a, const Operand &b) {
  return Inputs({&a, &b}).byKind<arith::SubIOp, arith::SubIOp, arith::SubFOp>("-");
}
Value operator*(const Operand &a, const Operand &b) {
  return Inputs({&a, &b}).byKind<arith::MulIOp, arith::MulIOp, arith::MulFOp>("*");
}
Value operator/(const Operand &a, const Operand &b) {
  return division(a, b).byKind<arith::DivSIOp, arith::DivUIOp, arith::DivFOp>("/");
}
Value operator%(const Operand &a, const Operand &b) {
  return division(a, b).byKind<arith::RemSIOp, arith::RemUIOp, Refused>("%");
}
Value operator&(const Operand &a, const Operand &b) {
  return Inputs({&a, &b}).byKind<arith::AndIOp, arith::AndIOp, Refused, arith::AndIOp>("&");
}
Value operator|(const Operand &a, const Operand &b) {
  return Inputs({&a, &b}).byKind<arith::OrIOp, arith::OrIOp, Refused, arith::OrIOp>("|");
}
Value operator^(const Operand &a, const Operand &b) {
  return Inputs({&a, &b}).byKind<arith::XOrIOp, arith::XOrIOp, Refused, arith::XOrIOp>("^");
}
Value operator<<(const Operand &a, const Operand &b) {
  return shift(a, b).byKind<arith::ShLIOp, arith::ShLIOp, Refused>("<<");
}
Value operator>>(const Operand &a, const Operand &b) {
  return shift(a, b).byKind<arith::ShRSIOp, arith::ShRUIOp, Refused>(">>");
}

Value operator-(const Operand &a) {
  return isFloat(Trace::naturalType(a)) ? Inputs({&a}).apply<arith::NegFOp>("-") : like(a, 0) - a;
}

Value operator~(const Operand &a) {
  const DType type = Trace::naturalType(a);
  if (!isInteger(type))
    fail(a.loc, "there is no ~ on {}", name(type));
  return a ^ like(a, cast(type, like(a, -1)));
}

Value operator!(const Operand &a) { return like(a, constant(boolean, a)) ^ like(a, true); }

using IntegerTest = arith::CmpIPredicate;
using FloatTest = arith::CmpFPredicate;

Value operator==(const Operand &a, const Operand &b) {
  return compare(a, b, IntegerTest::eq, IntegerTest::eq, FloatTest::OEQ);
}
Value operator!=(const Operand &a, const Operand &b) {
  return compare(a, b, IntegerTest::ne, IntegerTest::ne, FloatTest::UNE);
}
Value operator<(const Operand &a, const Operand &b) {
  return compare(a, b, IntegerTest::slt, IntegerTest::ult, FloatTest::OLT);
}
Value operator<=(const Operand &a, const Operand &b) {
  return compare(a, b, IntegerTest::sle, IntegerTest::ule, FloatTest::OLE);
}
Value operator>(const Operand &a, const Operand &b) {
  return compare(a, b, IntegerTest::sgt, IntegerTest::ugt, FloatTest::OGT);
}
Value operator>=(const Operand &a, const Operand &b) {
  return compare(a, b, IntegerTest::sge, IntegerTest::uge, FloatTest::OGE);
}

Value select(const Operand &condition, const Operand &a, const Operand &b) {
  const mlir::Value test = Trace::current(condition.loc).as(boolean, condition, "a condition");
  return Inputs({&a, &b}, test).apply<arith::SelectOp>("select");
}

Value min(const Operand &a, const Operand &b) {
  return Inputs({&a, &b}).byKind<arith::MinSIOp, arith::MinUIOp, arith::MinNumFOp>("min");
}
Value max(const Operand &a, const Operand &b) {
  return Inputs({&a, &b}).byKind<arith::MaxSIOp, arith::MaxUIOp, arith::MaxNumFOp>("max");
}

Value clamp(const Operand &x, const Operand &low, const Operand &high) {
  return min(like(x, max(x, low)), high);
}

Value abs(const Operand &x) {
  return Inputs({&x}).byKind<math::AbsIOp, Refused, math::AbsFOp>("abs");
}

Value ceilDiv(const Operand &a, const Operand &b) {
  Inputs in = division(a, b);
  if (!isUnsignedInteger(in.type))
    return in.byKind<arith::CeilDivSIOp, Refused, Refused>("ceilDiv");
  const Operand isInexact = like(a, like(a, a % b) != like(a, 0));
  return like(a, a / b) + like(a, cast(in.type, isInexact));
}

Value countOnes(const Operand &x) {
  return Inputs({&x}).byKind<math::CtPopOp, math::CtPopOp, Refused>("countOnes");
}

Value countLeadingZeros(const Operand &x) {
  using Op = math::CountLeadingZerosOp;
  return Inputs({&x}).byKind<Op, Op, Refused>("countLeadingZeros");
}

Value countTrailingZeros(const Operand &x) {
  using Op = math::CountTrailingZerosOp;
  return Inputs({&x}).byKind<Op, Op, Refused>("countTrailingZeros");
}

Value fma(const Operand &a, const Operand &b, const Operand &c) {
  return Inputs({&a, &b, &c}).byKind<Refused, Refused, math::FmaOp>("fma");
}
Value sqrt(const Operand &x) { return Inputs({&x}).byKind<Refused, Refused, math::SqrtOp>("sqrt"); }
Value floor(const Operand &x) {
  return Inputs({&x}).byKind<Refused, Refused, math::FloorOp>("floor");
}
Value ceil(const Operand &x) { return Inputs({&x}).byKind<Refused, Refused, math::CeilOp>("ceil"); }
Value rint(const Operand &x) {
  return Inputs({&x}).byKind<Refused, Refused, math::RoundEvenOp>("rint");
}

Value exp2(const Operand &x) { return approximate<math::Exp2Op>(x, "exp2"); }
Value log2(const Operand &x) { return approximate<math::Log2Op>(x, "log2"); }
Value rsqrt(const Operand &x) { return approximate<math::RsqrtOp>(x, "rsqrt"); }

Value reciprocal(const Operand &x) {
  return inF32(x, "reciprocal", [&](const Operand &wide) {
    Value result = like(x, 1.0) / wide;
    Trace::current(x.loc)
        .unwrap(detail::handleOf(result), x.loc)
        .getDefiningOp<arith::DivFOp>()
        .setFastmath(arith::FastMathFlags::afn);
    return result;
  });
}

Value exp(const Operand &x) {
  return inF32(x, "exp", [&](const Operand &wide) {
    return exp2(like(x, wide * like(x, std::numbers::log2e)));
  });
}

Value log(const Operand &x) {
  return inF32(x, "log", [&](const Operand &wide) {
    return like(x, log2(wide)) * like(x, std::numbers::ln2);
  });
}

Value tanh(const Operand &x) {
  return inF32(x, "tanh", [&](const Operand &wide) {
    const Operand power = like(x, exp2(like(x, wide * like(x, 2 * std::numbers::log2e))));
    const Operand share = like(x, reciprocal(like(x, power + like(x, 1))));
    return fma(share, like(x, -2), like(x, 1));
  });
}

Value sin(const Operand &x) {
  return inF32(x, "sin", [](const Operand &wide) { return sine(wide, 0); });
}

Value cos(const Operand &x) {
  return inF32(x, "cos", [](const Operand &wide) { return sine(wide, 1); });
}

Value cast(DType to, const Operand &value) {
  const DType from = Trace::naturalType(value);
  if (from == to || (value.kind == Operand::Kind::Real && to == f64))
    return constant(to, value);
  if (value.kind == Operand::Kind::Real)
    return cast(to, like(value, constant(f64, value)));
  auto isNarrowFloat = [](DType type) { return isFloat(type) && bitWidth(type) < 16; };
  // LLVM takes an integer to bf16 through f32 too, but rounds both times.
  const bool needsF32 = isNarrowFloat(from) || isNarrowFloat(to) ||
                        (to == bf16 && isInteger(from)) ||
                        (isFloat(from) && isFloat(to) && bitWidth(from) == bitWidth(to));
  if (needsF32 && from != f32 && to != f32)
    return cast(to, onTheWayDown(value));
  if (to == boolean)
    return value != like(value, 0);
  if (!isFloat(from))
    return castInteger(to, value);
  if (!isFloat(to))
    return isSignedInteger(to) ? convert<arith::FPToSIOp>(to, value)
                               : convert<arith::FPToUIOp>(to, value);
  return bitWidth(to) > bitWidth(from) ? convert<arith::ExtFOp>(to, value)
                                       : convert<arith::TruncFOp>(to, value);
}

Value castInRange(DType to, const Operand &value) {
  if (Trace::naturalType(value) != f32 || !isFloat(to) || bitWidth(to) >= 32)
    fail(value.loc, "castInRange narrows f32 to a smaller float, not {} to {}",
         name(Trace::naturalType(value)), name(to));
  Trace &trace = Trace::current(value.loc);
  const mlir::Value source = trace.value(value);
  auto narrowed = trace.create<arith::TruncFOp>(
      value.loc, withElement(source.getType(), trace.typeOf(to)), source);
  narrowed.setFastmath(arith::FastMathFlags::nnan | arith::FastMathFlags::ninf);
  return trace.wrap(narrowed, to);
}

Value signedSelect(const Operand &condition, const Operand &a, const Operand &b) {
  return select(condition, signed32(a), signed32(b));
}
Value signedMin(const Operand &a, const Operand &b) { return min(signed32(a), signed32(b)); }
Value signedMax(const Operand &a, const Operand &b) { return max(signed32(a), signed32(b)); }

Value floorDivPow2(const Operand &x, int divisor) {
  if (divisor < 1 || !llvm::isPowerOf2_32(divisor))
    fail(x.loc, "floorDivPow2 needs a power of two, not {}", divisor);
  return signed32(x) >> like(x, llvm::Log2_32(divisor));
}

} // namespace flyc
