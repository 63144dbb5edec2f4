// Every code of every narrow float, and every boundary between two codes.
#include "flyc/Floats.h"

#include "ExpectThrows.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <random>

namespace flyc {
namespace {

constexpr double inf = INFINITY;

struct Facts {
  DType type;
  uint64_t one;
  double smallest;
  double largest;
  int nans;
  int infinities;
};

const Facts narrowTypes[] = {
    {f4e2m1, 0x2, 0.5, 6, 0, 0},
    {f8e4m3, 0x38, 0x1p-9, 448, 2, 0},
    {f8e5m2, 0x3C, 0x1p-16, 57344, 6, 2},
    {f8e4m3fnuz, 0x40, 0x1p-10, 240, 1, 0},
    {f8e5m2fnuz, 0x40, 0x1p-17, 57344, 1, 0},
    {e8m0, 0x7F, 0x1p-127, 0x1p127, 1, 0},
    {f16, 0x3C00, 0x1p-24, 65504, 2046, 2},
    {bf16, 0x3F80, 0x1p-133, 0x1.FEp127, 254, 2},
};

TEST(Floats, EachTypeHasItsRangeAndEveryCodeRoundTrips) {
  for (const Facts &facts : narrowTypes) {
    SCOPED_TRACE(std::string(name(facts.type)));
    Facts found{.smallest = inf};
    for (uint64_t code = 0; code >> bitWidth(facts.type) == 0; ++code) {
      const double value = decodeFloat(facts.type, code);
      found.nans += std::isnan(value);
      found.infinities += std::isinf(value);
      if (std::isnan(value))
        continue;
      ASSERT_EQ(encodeFloat(facts.type, value), code);
      if (value > 0 && value < inf) {
        found.smallest = std::min(found.smallest, value);
        found.largest = std::max(found.largest, value);
      }
    }
    EXPECT_EQ(decodeFloat(facts.type, facts.one), 1);
    EXPECT_EQ(found.smallest, facts.smallest);
    EXPECT_EQ(found.largest, facts.largest);
    EXPECT_EQ(largestFinite(facts.type), facts.largest);
    EXPECT_EQ(found.nans, facts.nans);
    EXPECT_EQ(found.infinities, facts.infinities);
  }
}

TEST(Floats, RoundsOnceToNearestEven) {
  for (const Facts &facts : narrowTypes) {
    const DType type = facts.type;
    SCOPED_TRACE(std::string(name(type)));
    for (uint64_t code = 0; decodeFloat(type, code) < facts.largest; ++code) {
      const double low = decodeFloat(type, code);
      const double high = decodeFloat(type, code + 1);
      const double tie = (low + high) / 2;
      // A conversion by way of float would lose these last bits, and see a tie.
      ASSERT_EQ(encodeFloat(type, std::nextafter(tie, 0)), code);
      ASSERT_EQ(encodeFloat(type, std::nextafter(tie, inf)), code + 1);
      ASSERT_EQ(encodeFloat(type, tie), type == e8m0 ? code + 1 : code + code % 2);
      ASSERT_EQ(ulp(type, low), high - low);
      if (type != e8m0) {
        ASSERT_EQ(roundFloat(type, -tie), -roundFloat(type, tie));
      }
    }
  }
}

TEST(Floats, OverflowGivesInfinityOrNanOrSaturates) {
  EXPECT_EQ(roundFloat(f16, 65519.9), 65504);
  EXPECT_EQ(roundFloat(f16, -65520), -inf);
  EXPECT_EQ(roundFloat(f8e5m2, 61440), inf);
  EXPECT_EQ(roundFloat(f8e4m3, 464), 448); // The tie goes down: 448's code is even.
  EXPECT_EQ(encodeFloat(f8e4m3, -464.1), 0xFFu);
  EXPECT_EQ(encodeFloat(f8e4m3, inf), 0x7Fu);
  EXPECT_EQ(roundFloat(f8e4m3fnuz, 247.9), 240);
  EXPECT_EQ(encodeFloat(f8e4m3fnuz, 248), 0x80u);
  EXPECT_EQ(encodeFloat(f8e5m2fnuz, -inf), 0x80u);
  EXPECT_EQ(encodeFloat(e8m0, 0x1.8p127), 0xFFu);
  EXPECT_EQ(roundFloat(f4e2m1, -inf), -6);
  for (const Facts &facts : narrowTypes) {
    for (double huge : {2 * facts.largest, DBL_MAX, inf}) {
      EXPECT_EQ(roundFloat(facts.type, huge, Overflow::Saturate), facts.largest);
      EXPECT_EQ(roundFloat(facts.type, -huge, Overflow::Saturate),
                facts.type == e8m0 ? facts.smallest : -facts.largest);
    }
  }
}

TEST(Floats, NanAndZeroAreAsSpecified) {
  for (const Facts &facts : narrowTypes)
    for (Overflow overflow : {Overflow::NonFinite, Overflow::Saturate})
      EXPECT_EQ(std::isnan(roundFloat(facts.type, NAN, overflow)), facts.nans > 0);
  EXPECT_EQ(encodeFloat(f4e2m1, -NAN), 0u);
  EXPECT_EQ(encodeFloat(bf16, NAN), 0x7FC0u);
  EXPECT_EQ(encodeFloat(f8e4m3, -1e-30), 0x80u);
  EXPECT_EQ(encodeFloat(f8e4m3fnuz, -1e-30), 0u);
  EXPECT_EQ(encodeFloat(f8e5m2fnuz, -0.0), 0u);
  EXPECT_EQ(encodeFloat(e8m0, DBL_TRUE_MIN), 0u);
  EXPECT_EQ(encodeFloat(e8m0, 0), 0xFFu);
  EXPECT_EQ(encodeFloat(e8m0, -1), 0xFFu);
  EXPECT_THROWS(Error, encodeFloat(i8, 1), "i8 is not a float type");
}

TEST(Floats, WideTypesAgreeWithTheProcessor) {
  std::mt19937_64 engine(1); // NOLINT(bugprone-random-generator-seed): a test should repeat
  for (int i = 0; i < 200000; ++i) {
    // A third are near float's range, and a third are subnormal doubles.
    const uint64_t bits = i % 3 == 2 ? engine() >> 12 : engine();
    double value = std::bit_cast<double>(bits);
    if (std::isnan(value))
      continue;
    ASSERT_EQ(encodeFloat(f64, value), bits);
    ASSERT_EQ(decodeFloat(f64, bits), value);
    int exponent = 0;
    if (i % 3 == 0)
      value = std::ldexp(std::frexp(value, &exponent), static_cast<int>(engine() % 300) - 160);
    const auto narrow = static_cast<float>(value);
    ASSERT_EQ(encodeFloat(f32, value), std::bit_cast<uint32_t>(narrow));
    ASSERT_EQ(decodeFloat(f32, std::bit_cast<uint32_t>(narrow)), narrow);
  }
}

} // namespace
} // namespace flyc
