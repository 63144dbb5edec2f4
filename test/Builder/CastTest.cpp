// Conversions between all element types, against flyc/Floats.h and exact integers.
#include "Builder/Elementwise.h"

#include <cmath>

namespace flyc::test {
namespace {

using Casts = ElementwiseTest;
FLYC_ON_EVERY_TARGET(Casts);

constexpr std::array narrowFloats{f4e2m1, f8e4m3, f8e5m2, f8e4m3fnuz, f8e5m2fnuz, e8m0};
constexpr std::array wideTypes{boolean, i4,  i8,  i16, i32,  i64, u8,
                               u16,     u32, u64, f16, bf16, f32, f64};

uint64_t floatFrom(DType to, double value) {
  return encodeFloat(to, value, bitWidth(to) < 16 ? Overflow::Saturate : Overflow::NonFinite);
}

uint64_t floatFromInteger(DType to, Exact value) {
  // Past 53 bits, a narrower float needs to know only whether any of the low ones is set.
  constexpr int low = 0xfff;
  Exact magnitude = std::max(value, -value);
  if (to != f64 && magnitude >> 53 != 0 && (magnitude & low) != 0)
    magnitude = (magnitude & ~low) | (low + 1);
  return floatFrom(to, static_cast<double>(value < 0 ? -magnitude : magnitude));
}

uint64_t integerFrom(DType to, double value) {
  const Exact span = Exact{1} << bitWidth(to);
  const Exact lowest = isSignedInteger(to) ? -span / 2 : 0;
  const Exact whole = std::isnan(value) ? 0 : static_cast<Exact>(std::clamp(value, -1e20, 1e20));
  return std::clamp(whole, lowest, lowest + span - 1);
}

uint64_t converted(DType from, DType to, uint64_t bits) {
  if (from == to)
    return bits;
  if (!isFloat(from)) {
    const Exact value = integerOf(from, bits);
    if (to == boolean)
      return value != 0 ? 1 : 0;
    return isFloat(to) ? floatFromInteger(to, value) : static_cast<uint64_t>(value);
  }
  const double value = decodeFloat(from, bits);
  if (to == boolean)
    return value != 0 ? 1 : 0;
  return isFloat(to) ? floatFrom(to, value) : integerFrom(to, value);
}

std::vector<Check> castsFrom(DType from, std::span<const DType> types) {
  std::vector<Check> checks;
  for (const DType to : types)
    checks.push_back({"to " + std::string(name(to)),
                      [=](const Value &x, const Value &, const Value &) { return cast(to, x); },
                      [=](const Case &x) { return converted(from, to, x[0]); }});
  return checks;
}

/// Adds the value of `type` that is nearest to `value`, and its two neighbours.
void addAround(std::vector<Case> &cases, DType type, double value) {
  const uint64_t bits = isFloat(type) ? encodeFloat(type, value) : integerFrom(type, value);
  for (const uint64_t near : {bits - 1, bits, bits + 1}) {
    const uint64_t code = near & ~uint64_t{0} >> (64 - bitWidth(type));
    // A signalling NaN may come out quiet or not.
    if (near == bits || !isFloat(type) || !std::isnan(decodeFloat(type, code)))
      cases.push_back({code});
  }
}

/// Around each integer limit and each kind of tie, where rounding twice would show.
std::vector<Case> hardCases(DType type) {
  std::vector<Case> cases = casesOf(type, 200);
  if (type == boolean)
    return cases;
  for (const int exponent : {-127, -25, -14, 0, 3, 4, 7, 8, 15, 16, 26, 30, 31, 32, 57, 63, 64})
    for (const int tie : {1, 2, 3, 4, 8, 11, 24, 53})
      for (const double sign : {1.0, -1.0})
        for (const int odd : {1, 3})
          addAround(cases, type, std::ldexp(sign + sign * std::ldexp(odd, -tie), exponent));
  return cases;
}

TEST_P(Casts, BetweenIntegersAndWideFloats) {
  for (const DType from : wideTypes)
    checkAll(Form::Pairs, from, hardCases(from), castsFrom(from, wideTypes));
}

TEST_P(Casts, OnTheScalarUnit) {
  for (const DType from : {i32, u64, f32})
    checkAll(Form::Uniform, from, casesOf(from, 50), castsFrom(from, wideTypes));
}

// Whole dwords take the target's instruction if it has one; single elements never do.
TEST_P(Casts, EveryNarrowCodeWidens) {
  for (const DType from : narrowFloats) {
    std::vector<Case> codes(1 << bitWidth(from));
    for (uint64_t code = 0; code < codes.size(); ++code)
      codes[code] = {code};
    checkAll(Form::Eights, from, codes, castsFrom(from, std::array{f32}));
    checkAll(Form::PerLane, from, codes,
             castsFrom(from, std::array{f32, f64, bf16, f16, i32, u8, boolean, f8e5m2}));
  }
}

TEST_P(Casts, NarrowingRoundsToEvenAndSaturates) {
  std::vector<Case> cases = casesOf(f32, 500);
  for (const DType to : narrowFloats) {
    for (uint64_t code = 0; code < uint64_t{1} << bitWidth(to); ++code) {
      const double value = decodeFloat(to, code);
      if (!std::isfinite(value))
        continue;
      addAround(cases, f32, value);
      addAround(cases, f32, value + std::copysign(ulp(to, value) / 2, value));
    }
  }
  for (const Form form : {Form::PerLane, Form::Eights})
    checkAll(form, f32, cases, castsFrom(f32, narrowFloats));
}

TEST_P(Casts, InRangeRoundsAsAnyCastDoes) {
  std::vector<Check> checks;
  for (const DType to : {f4e2m1, f8e4m3, f8e5m2fnuz, f16, bf16}) {
    auto expected = [=](const Case &x) -> std::optional<uint64_t> {
      // Every one of these types reaches 6.
      const double value = decodeFloat(f32, x[0]);
      return std::abs(value) <= 6 ? std::optional(floatFrom(to, value)) : std::nullopt;
    };
    checks.push_back({"in range to " + std::string(name(to)),
                      [=](const Value &x, auto &...) { return castInRange(to, x); }, expected});
  }
  for (const Form form : {Form::PerLane, Form::Eights})
    checkAll(form, f32, hardCases(f32), checks);
}

TEST_P(Casts, NarrowingFromOtherTypesRoundsOnce) {
  for (const DType from : {f64, bf16, f16, i32, u64, boolean})
    checkAll(Form::PerLane, from, hardCases(from),
             castsFrom(from, std::array{f4e2m1, f8e4m3, e8m0}));
}

TEST_P(Casts, HostNumbersRoundAsValuesDo) {
  std::vector<Check> checks;
  for (const DType to : {f4e2m1, f8e4m3, f8e5m2fnuz, e8m0, f16, bf16, f32, f64}) {
    for (const double number : {0.1, 1.0625, 1.0625 + 0x1p-40, 2.5, 1 + 0x1p-8 + 0x1p-40}) {
      const std::string label = std::to_string(number) + " as " + std::string(name(to));
      auto expected = [=](const Case &) { return floatFrom(to, number); };
      checks.push_back(
          {"constant " + label, [=](auto &...) { return constant(to, number); }, expected});
      checks.push_back({"cast " + label, [=](auto &...) { return cast(to, number); }, expected});
    }
  }
  checkAll(Form::Uniform, f32, {{}}, checks);
}

TEST_P(Casts, ConstantsSaturateAsValuesDo) {
  std::vector<Case> cases;
  for (const float value : {-0.0F, 0x1.11p0F, 465.0F, 65520.0F, -3e9F, INFINITY, NAN})
    cases.push_back({encodeFloat(f32, value)});
  checkFolded(f32, cases,
              castsFrom(f32, std::array{i8, u32, i64, f16, bf16, f4e2m1, f8e4m3, f8e5m2fnuz}));
}

/// LLVM once gave the wider user a byte selector, which extends the sign to 32 bits and not to 16.
TEST_P(Casts, ASignedHighByteWidensNoFurtherThanAsked) {
  constexpr int uses = 3;
  HostArray halves = HostArray::random(i16, {uses, lanes()}, 1, INT16_MIN, INT16_MAX);
  HostArray out = HostArray::poisoned(f32, {uses, lanes()});
  auto source = [&](Kernel &k) {
    const View from = k.in("halves", i16, {uses, lanes()});
    const View to = k.out("out", f32, {uses, lanes()});
    k.grid({1}, {.waves = 1});
    auto high = [&](int use) { return cast(u16, load(from, {use, laneId()}) >> 8); };
    store(to, {0, laneId()}, cast(f32, high(0)));
    store(to, {1, laneId()}, cast(f32, cast(i32, high(1)) - laneId()));
    store(to, {2, laneId()}, cast(f32, max(cast(i32, high(2)), laneId())));
  };
  run(source, {&halves, &out});
  EXPECT_TRUE(matches(out, tabulate(f32, out.shape(), [&](const Shape &at) {
                        const int64_t high =
                            static_cast<int64_t>(halves.at({at[0], at[1]})) >> 8 & 0xffff;
                        return std::array{high, high - at[1], std::max(high, at[1])}[at[0]];
                      })));
}

TEST_P(Casts, PackedIntegersKeepTheirSignsApart) {
  HostArray bytes = HostArray::random(i8, {8 * lanes()}, 1, -8, 7);
  HostArray nibbles = HostArray::random(i4, bytes.shape(), 2);
  HostArray packed = HostArray::poisoned(i4, bytes.shape());
  HostArray unpacked = HostArray::poisoned(i32, bytes.shape());
  HostArray words = HostArray::poisoned(u32, {lanes()});
  auto source = [&](Kernel &k) {
    const int n = 8 * lanes();
    const View wide = k.in("bytes", i8, {n});
    const View narrow = k.in("nibbles", i4, {n});
    k.grid({1}, {.waves = 1});
    const Dist dist = k.blocked({n}, {.vector = 8});
    store(k.out("packed", i4, {n}), cast(i4, load(wide, dist)));
    store(k.out("unpacked", i32, {n}), cast(i32, load(narrow, dist)));
    const Value mine = load(wide, dist).registers();
    store(k.out("words", u32, {lanes()}), {laneId()},
          bitcast(u32, concat({mine[7], mine.elements(1, 2), -1})));
  };
  run(source, {&bytes, &nibbles, &packed, &unpacked, &words});
  EXPECT_TRUE(matches(packed, bytes));
  EXPECT_TRUE(matches(unpacked, nibbles));
  EXPECT_TRUE(matches(words, tabulate(u32, {lanes()}, [&](const Shape &at) {
                        auto byte = [&](int index) { return bytes.bits(8 * at[0] + index); };
                        return byte(7) | byte(1) << 8 | byte(2) << 16 | 0xffU << 24;
                      })));
}

} // namespace
} // namespace flyc::test
