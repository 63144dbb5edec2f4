// Every operator against the host's arithmetic.
#include "Builder/Elementwise.h"
#include "ExpectThrows.h"

#include <bit>
#include <cmath>
#include <random>

namespace flyc::test {
namespace {

using Arithmetic = ElementwiseTest;
FLYC_ON_EVERY_TARGET(Arithmetic);

using Bits = std::optional<uint64_t>;
using V = const Value &;

struct IntegerOperation {
  const char *name;
  Value (*onGpu)(V, V);
  /// Exact; the result is wrapped afterwards.
  Exact (*onHost)(Exact, Exact);
  bool divides = false;
};

Exact quotientRoundedUp(Exact a, Exact b) {
  const Exact quotient = a / b;
  const bool isBelow = b > 0 ? quotient * b < a : quotient * b > a;
  return isBelow ? quotient + 1 : quotient;
}

Exact lowProduct(Exact a, Exact b) {
  const uint64_t product = static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
  return product;
}

// The same expression, on the GPU and on the host.
#define BOTH(expression)                                                                           \
  #expression, [](V a, V b) { return expression; },                                                \
      [](Exact a, Exact b) -> Exact { return expression; }

const std::vector<IntegerOperation> &integerOperations() {
  static const std::vector<IntegerOperation> operations{
      {BOTH(a + b)},
      {BOTH(a - b)},
      {"a * b", [](V a, V b) { return a * b; }, lowProduct},
      {BOTH(a / b), true},
      {BOTH(a % b), true},
      {"ceilDiv", [](V a, V b) { return ceilDiv(a, b); }, quotientRoundedUp, true},
      {BOTH(a & b)},
      {BOTH(a | b)},
      {BOTH(a ^ b)},
      {BOTH(-a ^ ~b)},
      {BOTH(a == b)},
      {BOTH(a != b)},
      {BOTH(a < b)},
      {BOTH(a <= b)},
      {BOTH(a > b)},
      {BOTH(a >= b)},
      {"min", [](V a, V b) { return min(a, b); }, [](Exact a, Exact b) { return a < b ? a : b; }},
      {"max", [](V a, V b) { return max(a, b); }, [](Exact a, Exact b) { return a < b ? b : a; }},
  };
  return operations;
}

Value constantOf(DType type, Exact value) {
  return value < 0 ? constant(type, static_cast<int64_t>(value))
                   : constant(type, static_cast<uint64_t>(value));
}

/// An operand that is given is a constant in the kernel.
Check integerCheck(DType type, const IntegerOperation &operation, Bits first = {},
                   Bits second = {}) {
  auto operand = [=](Bits fixed, V loaded) {
    return fixed ? constantOf(type, integerOf(type, *fixed)) : loaded;
  };
  auto label = [](Bits fixed) { return fixed ? " " + std::to_string(*fixed) : " _"; };
  return {operation.name + (" of" + label(first)) + label(second),
          [=](V a, V b, V) { return operation.onGpu(operand(first, a), operand(second, b)); },
          [=](const Case &bits) -> Bits {
            const Exact b = integerOf(type, second.value_or(bits[1]));
            if (operation.divides && b == 0)
              return {};
            return operation.onHost(integerOf(type, first.value_or(bits[0])), b);
          }};
}

std::vector<Check> integerChecks(DType type) {
  const int width = bitWidth(type);
  auto value = [=](uint64_t bits) { return integerOf(type, bits); };
  std::vector<Check> checks{
      {"<<", [](V a, V b, V) { return a << b; },
       [=](const Case &x) { return x[0] << x[1] % width; }},
      {">>", [](V a, V b, V) { return a >> b; },
       [=](const Case &x) { return value(x[0]) >> x[1] % width; }},
      {">> 3", [](V a, V, V) { return a >> 3; }, [=](const Case &x) { return value(x[0]) >> 3; }},
      {"select", [](V a, V b, V c) { return select(!(a < b), b, c); },
       [=](const Case &x) { return value(x[0]) < value(x[1]) ? x[2] : x[1]; }},
      {"clamp", [](V a, V b, V c) { return clamp(a, min(b, c), max(b, c)); },
       [=](const Case &x) {
         return std::clamp(value(x[0]), std::min(value(x[1]), value(x[2])),
                           std::max(value(x[1]), value(x[2])));
       }},
      {"countOnes", [](V a, V, V) { return countOnes(a); },
       [](const Case &x) { return std::popcount(x[0]); }},
      {"countLeadingZeros", [](V a, V, V) { return countLeadingZeros(a); },
       [=](const Case &x) { return std::countl_zero(x[0]) - (64 - width); }},
      {"countTrailingZeros", [](V a, V, V) { return countTrailingZeros(a); },
       [=](const Case &x) { return std::min(std::countr_zero(x[0]), width); }},
  };
  if (isSignedInteger(type))
    checks.push_back({"abs", [](V a, V, V) { return abs(a); },
                      [=](const Case &x) { return std::max(value(x[0]), -value(x[0])); }});
  for (const IntegerOperation &operation : integerOperations())
    checks.push_back(integerCheck(type, operation));
  return checks;
}

TEST_P(Arithmetic, IntegersWrapAndDivideAsInCpp) {
  for (const DType type : {i4, i8, u8, i16, u16, i32, u32, i64, u64}) {
    checkAll(Form::PerLane, type, casesOf(type, 400), integerChecks(type));
    checkAll(bitWidth(type) < 32 ? Form::Pairs : Form::Uniform, type, casesOf(type, 100),
             integerChecks(type));
  }
}

TEST_P(Arithmetic, DividesByConstants) {
  for (const DType type : {i8, u16, i32, u32, i64, u64}) {
    std::vector<Check> checks;
    for (const IntegerOperation &operation : integerOperations())
      for (const uint64_t divisor : edgesOf(type))
        if (operation.divides && divisor != 0)
          checks.push_back(integerCheck(type, operation, {}, divisor));
    checkAll(Form::PerLane, type, casesOf(type, 200), checks);
  }
}

// With operands that it knows to be short, LLVM would divide in f32.
TEST_P(Arithmetic, DividesShortOperandsExactly) {
  std::vector<Case> cases;
  for (uint64_t a = 0xfffff0; a <= 0x1000000; ++a)
    for (const uint64_t b : {0, 4, 8, 12})
      cases.push_back({a, b});
  for (const DType type : {i16, i32, u32, i64}) {
    std::vector<Check> checks;
    for (const IntegerOperation &operation : integerOperations()) {
      if (!operation.divides)
        continue;
      // The dividend is (a & mask) + offset.
      for (const auto [mask, offset] :
           {std::pair{0xffffff, Exact{0}}, {3, -16}, {12, 0xffffffb0}}) {
        const Exact start = integerOf(type, offset);
        const int lowest = isSignedInteger(type) && offset < 0 ? -1 : 3;
        checks.push_back({operation.name,
                          [=](V a, V b, V) {
                            return operation.onGpu((a & constantOf(type, integerOf(type, mask))) +
                                                       constantOf(type, start),
                                                   (b & 12) + lowest);
                          },
                          [=](const Case &x) {
                            return operation.onHost(integerOf(type, (x[0] & mask) + start),
                                                    Exact{x[1]} + lowest);
                          }});
      }
    }
    for (const Form form : {Form::Uniform, Form::PerLane, Form::Pairs})
      checkAll(form, type, cases, checks);
  }
}

using Folding = ElementwiseTest;
FLYC_ON_TARGETS(Folding, "gfx950");

TEST_P(Folding, AgreesWithTheGeneratedCode) {
  for (const DType type : {i32, u32, i64, u8}) {
    const std::vector<uint64_t> edges = edgesOf(type);
    for (const int first : {3, 4, 5, 7}) {
      std::vector<Check> checks;
      for (const IntegerOperation &operation : integerOperations())
        for (const int second : {2, 5, 9})
          checks.push_back(integerCheck(type, operation, edges[first], edges[second]));
      checkAll(Form::Uniform, type, {{}}, checks);
    }
  }
}

// The compiler knows these values' signs and factors, until they wrap.
TEST_P(Folding, UsesOnlyRangesThatHold) {
  std::vector<Check> checks;
  for (const int factor : {1, 3, 192, 0x600000, 0x1000000, -6}) {
    for (const int offset : {0, -100, INT32_MAX - 254}) {
      for (const IntegerOperation &operation : integerOperations()) {
        if (!operation.divides && operation.name != std::string_view("a < b"))
          continue;
        for (const int divisor : {3, 64})
          checks.push_back(
              {std::string(operation.name) + " of x * " + std::to_string(factor) + " + " +
                   std::to_string(offset) + " and " + std::to_string(divisor),
               [=](V x, V, V) {
                 return operation.onGpu((x & 255) * factor + offset, constant(i32, divisor));
               },
               [=](const Case &x) {
                 return operation.onHost(integerOf(i32, (x[0] & 255) * factor + offset), divisor);
               }});
      }
    }
  }
  checkAll(Form::PerLane, i32, casesOf(i32, 1000), checks);
}

/// A random expression, built for the GPU and for the host alike.
struct Expression {
  std::string text;
  std::function<Value(V, V)> onGpu;
  std::function<Exact(const Case &)> onHost;
};

/// A constant, or a few bits of an operand moved to some range that the compiler can work out.
Expression randomLeaf(DType type, std::mt19937 &random) {
  const std::vector<uint64_t> edges = edgesOf(type);
  const uint64_t pick = random() % 3 == 0 ? edges[random() % edges.size()] : random() % 100 - 30;
  const Exact offset = integerOf(type, pick);
  const std::string label = std::to_string(static_cast<int64_t>(offset));
  if (random() % 4 == 0)
    return {label, [=](V, V) { return constantOf(type, offset); },
            [=](const Case &) { return offset; }};
  const int which = random() % 2;
  const int mask = std::array{1, 3, 12, 127}[random() % 4];
  return {"(x" + std::to_string(which) + " & " + std::to_string(mask) + ") + " + label,
          [=](V a, V b) { return ((which == 0 ? a : b) & mask) + constantOf(type, offset); },
          [=](const Case &x) { return integerOf(type, (x[which] & mask) + offset); }};
}

Expression randomExpression(DType type, int depth, std::mt19937 &random) {
  if (depth == 0)
    return randomLeaf(type, random);
  const Expression left = randomExpression(type, depth - 1, random);
  if (random() % 5 == 0) {
    const DType by = std::array{i8, u8, i32, u32, i64, u64}[random() % 6];
    const int count = random() % bitWidth(by);
    const bool isLeft = random() % 2 == 0;
    return {std::string(name(by)) + "(" + left.text + (isLeft ? ") << " : ") >> ") +
                std::to_string(count),
            [=](V a, V b) {
              const Value x = cast(by, left.onGpu(a, b));
              return cast(type, isLeft ? x << count : x >> count);
            },
            [=](const Case &bits) {
              const Exact x = integerOf(by, left.onHost(bits));
              return integerOf(type, integerOf(by, isLeft ? x << count : x >> count));
            }};
  }
  const Expression right = randomExpression(type, random() % depth, random);
  const IntegerOperation &operation = integerOperations()[random() % integerOperations().size()];
  return {"[" + std::string(operation.name) + "](" + left.text + ", " + right.text + ")",
          [=](V a, V b) {
            const Value x = left.onGpu(a, b);
            const Value y = right.onGpu(a, b);
            return cast(type, operation.onGpu(x, operation.divides ? select(y == 0, 6, y) : y));
          },
          [=](const Case &bits) {
            const Exact y = right.onHost(bits);
            return integerOf(
                type, operation.onHost(left.onHost(bits), operation.divides && y == 0 ? 6 : y));
          }};
}

TEST_P(Arithmetic, RandomExpressionsAgreeWithTheHost) {
  std::seed_seq seed(target().name.begin(), target().name.end());
  std::mt19937 random(seed);
  for (const DType type : {i8, u16, i32, u32, i64, u64}) {
    for (const Form form : {Form::Uniform, Form::PerLane}) {
      std::vector<Check> checks;
      for (int count = 0; count < 100; ++count) {
        const Expression expression = randomExpression(type, 1 + count % 3, random);
        checks.push_back({expression.text, [=](V a, V b, V) { return expression.onGpu(a, b); },
                          expression.onHost});
      }
      checkAll(form, type, casesOf(type, 28), checks);
    }
  }
}

TEST_P(Arithmetic, Booleans) {
  const std::vector<Check> checks{
      {"&", [](V a, V b, V) { return a & b; }, [](const Case &x) { return x[0] & x[1]; }},
      {"|", [](V a, V b, V) { return a | b; }, [](const Case &x) { return x[0] | x[1]; }},
      {"^", [](V a, V b, V) { return a ^ b; }, [](const Case &x) { return x[0] ^ x[1]; }},
      {"!", [](V a, V, V) { return !a; }, [](const Case &x) { return x[0] == 0; }},
      {"==", [](V a, V b, V) { return a == b; }, [](const Case &x) { return x[0] == x[1]; }},
      {"<", [](V a, V b, V) { return a < b; }, [](const Case &x) { return x[0] < x[1]; }},
      {"& true", [](V a, V, V) { return a & true; }, [](const Case &x) { return x[0]; }},
      {"select", [](V a, V b, V c) { return select(a, b, c); },
       [](const Case &x) { return x[0] != 0 ? x[1] : x[2]; }},
  };
  for (const Form form : {Form::Uniform, Form::PerLane, Form::Pairs})
    checkAll(form, boolean, casesOf(boolean, 20), checks);
}

/// `onHost` works in double, and its result is then rounded to the type.
Check floatCheck(DType type, const char *name, Value (*onGpu)(V, V),
                 double (*onHost)(double, double), std::optional<Tolerance> tolerance = {}) {
  return {name, [=](V a, V b, V) { return cast(type, onGpu(a, b)); },
          [=](const Case &x) {
            return encodeFloat(type, onHost(decodeFloat(type, x[0]), decodeFloat(type, x[1])));
          },
          tolerance};
}

std::vector<Check> floatChecks(DType type) {
  using std::abs, std::ceil, std::floor, std::rint, std::sqrt;
#define EXACTLY(expression)                                                                        \
  floatCheck(                                                                                      \
      type, #expression, [](V a, [[maybe_unused]] V b) { return expression; },                     \
      [](double a, [[maybe_unused]] double b) -> double { return expression; })
  auto real = [=](uint64_t bits) { return decodeFloat(type, bits); };
  return {
      EXACTLY(a + b),
      EXACTLY(a - b),
      EXACTLY(a * b),
      EXACTLY(a / b),
      EXACTLY(a / 3),
      EXACTLY(-a),
      EXACTLY(abs(a)),
      EXACTLY(sqrt(a)),
      EXACTLY(floor(a)),
      EXACTLY(ceil(a)),
      EXACTLY(rint(a)),
      EXACTLY(a == b),
      EXACTLY(a != b),
      EXACTLY(a < b),
      EXACTLY(a <= b),
      EXACTLY(a > b),
      EXACTLY(a >= b),
      floatCheck(
          type, "min", [](V a, V b) { return min(a, b); },
          [](double a, double b) { return std::fmin(a, b); }, Tolerance()),
      floatCheck(
          type, "max", [](V a, V b) { return max(a, b); },
          [](double a, double b) { return std::fmax(a, b); }, Tolerance()),
      {"fma", [](V a, V b, V c) { return fma(a, b, c); },
       [=](const Case &x) {
         const double a = real(x[0]);
         const double b = real(x[1]);
         const double c = real(x[2]);
         return encodeFloat(type, type == f32 ? std::fmaf(a, b, c) : std::fma(a, b, c));
       }},
      {"a * b, by way of f32",
       [=](V a, V b, V) { return cast(type == f64 ? f32 : type, cast(f32, a) * cast(f32, b)); },
       [=](const Case &x) {
         const double product = roundFloat(f32, real(x[0])) * roundFloat(f32, real(x[1]));
         return encodeFloat(type == f64 ? f32 : type, roundFloat(f32, product));
       }},
      {"a * b + c, unfused", [](V a, V b, V c) { return a * b + c; },
       [=](const Case &x) {
         return encodeFloat(type, roundFloat(type, real(x[0]) * real(x[1])) + real(x[2]));
       }},
  };
}

TEST_P(Arithmetic, FloatsRoundOnce) {
  for (const DType type : {f16, bf16, f32, f64})
    for (const Form form : {Form::Uniform, Form::Pairs})
      checkAll(form, type, casesOf(type, form == Form::Uniform ? 50 : 2000), floatChecks(type));
}

/// Every `step`th of `casesOf`, since each takes its own instructions.
std::vector<Case> someCasesOf(DType type, size_t step) {
  const std::vector<Case> all = casesOf(type, 50);
  std::vector<Case> some;
  for (size_t index = 0; index < all.size(); index += step)
    some.push_back(all[index]);
  return some;
}

TEST_P(Folding, WrapsAndRoundsAsTheGpuDoes) {
  for (const DType type : {i8, i32})
    checkFolded(type, someCasesOf(type, 13), integerChecks(type));
  for (const DType type : {f16, bf16, f32})
    checkFolded(type, someCasesOf(type, 15), floatChecks(type));
}

TEST_P(Arithmetic, ApproximationsMeetTheirBounds) {
  for (const DType type : {f32, f16, bf16}) {
    // NVIDIA's are coarser, and near 1 its logarithm has only an absolute bound.
    const bool isCoarse = !target().isAmd() && type == f32;
    const double ulps = isCoarse ? 2 : 1, nearOne = isCoarse ? 0x1p-22 : 0;
    std::vector<Case> cases = casesOf(type, 2000);
    std::erase_if(cases, [&](const Case &x) {
      const double magnitude = std::abs(decodeFloat(type, x[0]));
      return std::isfinite(magnitude) && magnitude != 0 && (magnitude < 1e-30 || magnitude > 80);
    });
#define NEARLY(function, expression, ...)                                                          \
  floatCheck(                                                                                      \
      type, #function, [](V a, V) { return function(a); },                                         \
      [](double a, double) { return expression; }, Tolerance{__VA_ARGS__})
    checkAll(Form::Pairs, type, cases,
             {NEARLY(exp2, std::exp2(a), .ulps = ulps),
              NEARLY(log2, std::log2(a), .absolute = nearOne, .ulps = ulps),
              NEARLY(rsqrt, 1 / std::sqrt(a), .ulps = ulps), NEARLY(reciprocal, 1 / a, .ulps = 1),
              NEARLY(exp, std::exp(a), .relative = 1e-5, .ulps = 1),
              NEARLY(log, std::log(a), .absolute = nearOne, .ulps = ulps + 1),
              NEARLY(tanh, std::tanh(a), .absolute = 2e-7, .ulps = type == f32 ? 0.0 : 1.0)});
  }
}

TEST_P(Arithmetic, SineAndCosineHoldAtLargeAngles) {
  const DType type = f32;
  std::vector<Case> cases;
  for (int i = -700; i < 1393; ++i)
    cases.push_back({encodeFloat(type, std::pow(-1.01, i))});
  for (const double special : {0.0, 0x1p20, double{INFINITY}, double{NAN}})
    cases.push_back({encodeFloat(type, special)});
  checkAll(
      Form::Pairs, type, cases,
      {NEARLY(sin, std::sin(a), .absolute = 2e-7), NEARLY(cos, std::cos(a), .absolute = 2e-7)});
}

class SignedHelpers : public ElementwiseTest {
protected:
  static int32_t number(uint64_t bits) { return static_cast<int32_t>(bits); }

  static void expectOnlyI32(Value (*function)(V)) {
    for (const DType type : {u32, i64, f32}) {
      auto source = [&](Kernel &k) {
        k.grid({1});
        function(constant(type, 1));
      };
      EXPECT_THROWS(Error, build(source), "must be i32");
    }
  }
};
FLYC_ON_EVERY_TARGET(SignedHelpers);

TEST_P(SignedHelpers, SignedSelect) {
  checkAll(Form::PerLane, i32, casesOf(i32, 100),
           {{"of values", [](V a, V b, V c) { return cast(i64, signedSelect(a < 0, b, c)); },
             [](const Case &x) { return int64_t{number(x[number(x[0]) < 0 ? 1 : 2])}; }},
            {"of numbers", [](V a, V, V) { return signedSelect(a == 0, -1, 1U) < 0; },
             [](const Case &x) { return x[0] == 0; }}});
  expectOnlyI32([](V x) { return signedSelect(true, x, x); });
}

TEST_P(SignedHelpers, SignedMin) {
  checkAll(
      Form::PerLane, i32, casesOf(i32, 100),
      {{"of values", [](V a, V b, V) { return signedMin(a, b); },
        [](const Case &x) { return std::min(number(x[0]), number(x[1])); }},
       {"of numbers", [](V, V, V) { return signedMin(-1, 1); }, [](const Case &) { return -1; }}});
  expectOnlyI32([](V x) { return signedMin(x, x); });
}

TEST_P(SignedHelpers, SignedMax) {
  checkAll(
      Form::PerLane, i32, casesOf(i32, 100),
      {{"of values", [](V a, V b, V) { return signedMax(a, b); },
        [](const Case &x) { return std::max(number(x[0]), number(x[1])); }},
       {"of numbers", [](V, V, V) { return signedMax(-1, 1); }, [](const Case &) { return 1; }}});
  expectOnlyI32([](V x) { return signedMax(x, x); });
}

TEST_P(SignedHelpers, FloorDivPow2) {
  std::vector<Case> cases = casesOf(i32, 100);
  for (const int x : {-33, -32, -1, 31})
    cases.push_back({static_cast<uint32_t>(x)});
  std::vector<Check> checks;
  for (const int divisor : {1, 2, 32, 1 << 30})
    checks.push_back({"by " + std::to_string(divisor),
                      [=](V a, V, V) { return floorDivPow2(a, divisor); },
                      [=](const Case &x) {
                        return static_cast<int64_t>(std::floor(1.0 * number(x[0]) / divisor));
                      }});
  checkAll(Form::PerLane, i32, cases, checks);
  expectOnlyI32([](V x) { return floorDivPow2(x, 2); });
  for (const int divisor : {0, 3, -4, INT32_MIN})
    EXPECT_THROWS(Error, build([&](Kernel &k) { floorDivPow2(k.dim("n"), divisor); }),
                  "needs a power of two");
}

TEST_P(SignedHelpers, VectorElementType) {
  build([](Kernel &k) {
    k.grid({1});
    for (const DType type : {u32, i8, bf16, f8e4m3}) {
      const Value scalar = constant(type, 1);
      const Value tile = zeros(k.blocked({1024}), type);
      EXPECT_EQ(vectorElementType(concat({scalar, scalar})), type);
      EXPECT_EQ(vectorElementType(tile.registers()), type);
      EXPECT_THROWS(Error, vectorElementType(scalar), "scalar");
      EXPECT_THROWS(Error, vectorElementType(tile), "tile");
    }
    EXPECT_EQ(vectorElementType(bitcast(u16, constant(f64, 1))), u16);
    EXPECT_THROWS(Error, vectorElementType(3), "scalar");
  });
}

} // namespace
} // namespace flyc::test
