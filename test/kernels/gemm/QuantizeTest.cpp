// The row and MX quantisers.
#include "flyc/kernels/Weights.h"

#include "ExpectThrows.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>

namespace flyc {
namespace {

using Values = std::vector<double>;

HostArray row(const Values &values) {
  return HostArray::fromValues(f32, {1, std::ssize(values)}, values);
}

double scaleFor(double amax, ScaleRule rule, DType type = f4e2m1) {
  return quantizeMx(row({0, -amax}), type, {.rule = rule}).scales.get(0);
}

double justAbove(float value) { return std::nextafter(value, INFINITY); }
double justBelow(float value) { return std::nextafter(value, 0.0f); }

TEST(QuantizeRows, ScalesTheLargestMagnitudeToTheTypesLargest) {
  const HostArray x = HostArray::random(bf16, {2, 3, 77}, 1);
  for (const auto &[type, qmax] : {std::pair(i4, 7), {i8, 127}, {f8e4m3, 448}, {f8e4m3fnuz, 240}}) {
    const Quantized q = quantizeRows(x, type);
    ASSERT_EQ(q.scales.describe(), "f32[2, 3]");
    for (int64_t r = 0; r < 6; ++r) {
      float amax = 0;
      for (int64_t i = 77 * r; i < 77 * (r + 1); ++i)
        amax = std::max(amax, std::fabs(static_cast<float>(x.get(i))));
      const float scale = amax / static_cast<float>(qmax);
      ASSERT_EQ(q.scales.get(r), scale);
      for (int64_t i = 77 * r; i < 77 * (r + 1); ++i) {
        const double exact = x.get(i) / scale;
        ASSERT_NEAR(q.values.get(i), exact, 0.5001 * (isFloat(type) ? ulp(type, exact) : 1));
      }
    }
  }
}

TEST(QuantizeRows, RoundsTiesToEven) {
  const Quantized q = quantizeRows(row({-14, 1, 3, 5, -7, 1.9}), i4);
  EXPECT_EQ(q.values.toVector<double>(), (Values{-7, 0, 2, 2, -4, 1}));
  EXPECT_EQ(dequantize(q).toVector<double>(), (Values{-14, 0, 4, 4, -8, 2}));
}

TEST(QuantizeRows, HandlesZeroTinyAndNonFiniteRows) {
  EXPECT_EQ(quantizeRows(row({0, 0}), i8).scales.get(0), 1);
  EXPECT_EQ(quantizeRows(row({}), i8).scales.get(0), 1);
  EXPECT_EQ(quantizeRows(row({FLT_TRUE_MIN}), f8e4m3).scales.get(0), 1);
  // A subnormal scale rounds far down, which would put the quotient out of range.
  EXPECT_EQ(quantizeRows(row({-180 * FLT_TRUE_MIN}), i8).values.get(0), -127);
  for (DType type : {i8, f8e4m3})
    for (double bad : {NAN, INFINITY})
      for (double value : dequantize(quantizeRows(row({1, bad, 2}), type)).toVector<double>())
        EXPECT_TRUE(std::isnan(value));
}

TEST(QuantizeMx, RoundsTiesToEvenAndSaturates) {
  const HostArray x = row({0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5, -7.9});
  const Quantized q = quantizeMx(x, f4e2m1, {.rule = ScaleRule::Floor});
  EXPECT_EQ(q.scales.get(0), 1);
  EXPECT_EQ(q.values.toVector<double>(), (Values{0, 1, 1, 2, 2, 4, 4, -6}));
}

TEST(QuantizeMx, EachRuleStepsAtItsThreshold) {
  struct Step {
    ScaleRule rule;
    DType type;
    /// The largest amax whose scale is 1.
    double last;
  };
  for (const Step &step : {Step{ScaleRule::RoundUp, f4e2m1, 6},
                           {ScaleRule::Nearest, f4e2m1, justBelow(6)},
                           {ScaleRule::Even, f4e2m1, justBelow(7)},
                           {ScaleRule::Floor, f4e2m1, justBelow(8)},
                           {ScaleRule::Ceil, f4e2m1, 4},
                           {ScaleRule::RoundUp, f8e4m3, 448},
                           {ScaleRule::Even, f8e4m3, justBelow(496)},
                           {ScaleRule::Floor, f8e4m3fnuz, justBelow(256)}}) {
    for (double power : {0x1p-100, 1.0, 0x1p100}) {
      const double next = justAbove(static_cast<float>(step.last));
      EXPECT_EQ(scaleFor(step.last * power, step.rule, step.type), power) << step.last;
      EXPECT_EQ(scaleFor(next * power, step.rule, step.type), 2 * power) << step.last;
    }
    EXPECT_EQ(scaleFor(0, step.rule, step.type), 0x1p-127);
    EXPECT_TRUE(std::isfinite(scaleFor(FLT_MAX, step.rule, step.type)));
  }
}

TEST(QuantizeMx, RoundUpFollowsTheGpusRecipe) {
  const HostArray amaxes = HostArray::random(u32, {20000, 1}, 1, 0, 0x7F7FFFFF).reinterpreted(f32);
  for (const auto &[type, constant] : {std::pair(f4e2m1, 0x3E2AAAABu), {f8e4m3, 0x3B124925u}}) {
    const HostArray scales = quantizeMx(amaxes, type).scales;
    for (int64_t i = 0; i < amaxes.size(); ++i) {
      const float product = static_cast<float>(amaxes.get(i)) * std::bit_cast<float>(constant);
      const auto bits = std::bit_cast<uint32_t>(product);
      ASSERT_EQ(scales.bits(i), (bits >> 23) + ((bits & 0x7FFFFF) != 0));
    }
  }
}

TEST(QuantizeMx, EachBlockHasItsOwnScaleAndTheLastMayBeShort) {
  HostArray x(f32, {2, 67});
  for (int64_t i = 0; i < x.size(); ++i)
    x.set(i, std::ldexp(i % 2 == 0 ? 6 : -1.5, static_cast<int>(i / 67 * 10 + i % 67 / 32)));
  const Quantized q = quantizeMx(x, f4e2m1);
  EXPECT_EQ(q.scales, HostArray::fromValues(e8m0, {2, 3}, {1, 2, 4, 1024, 2048, 4096}));
  EXPECT_EQ(dequantize(q), x);
}

TEST(QuantizeMx, HandlesZeroAndNonFiniteBlocks) {
  EXPECT_EQ(quantizeMx(row({0}), f4e2m1, {.leastAmax = 1e-10f}).scales.get(0), 0x1p-35);
  for (double bad : {NAN, INFINITY}) {
    const Quantized q = quantizeMx(row({1, bad, 2}), f8e4m3, {.leastAmax = 1});
    EXPECT_EQ(q.scales.bits(0), 0xFFu);
    EXPECT_EQ(q.values.bits(0), 0x7Fu);
  }
}

TEST(Quantize, RefusesWrongTypesAndShapes) {
  EXPECT_THROWS(Error, quantizeRows(row({1}), bf16), "bf16 is not i4, i8, an fp8 or f4e2m1");
  EXPECT_THROWS(Error, quantizeMx(row({1}), i8), "i8 is not an MX element type");
  EXPECT_THROWS(Error, quantizeMx(HostArray(f32, {}), f4e2m1), "at least one axis");
  EXPECT_THROWS(Error, dequantize({HostArray(i8, {4, 64}), HostArray(e8m0, {4, 8})}),
                "e8m0[4, 8] is neither");
}

} // namespace
} // namespace flyc
