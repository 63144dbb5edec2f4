// Host arrays and their comparison.
#include "flyc/HostArray.h"

#include "ExpectThrows.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace flyc {
namespace {

using Bytes = std::vector<uint8_t>;
using Values = std::vector<double>;

Bytes bytesOf(const HostArray &array) { return {array.bytes().begin(), array.bytes().end()}; }

HostArray row(DType type, const Values &values) {
  return HostArray::fromValues(type, {std::ssize(values)}, values);
}

TEST(HostArray, PacksNibblesWithoutSpillingSigns) {
  HostArray array = row(i4, {-1, 2, -8, 7, -3});
  EXPECT_EQ(bytesOf(array), (Bytes{0x2F, 0x78, 0x0D}));
  array.set(1, -2);
  array.set(2, 0);
  EXPECT_EQ(array.toVector<double>(), (Values{-1, -2, 0, 7, -3}));
  EXPECT_EQ(bytesOf(row(f4e2m1, {0.5, -6})), Bytes{0xF1});
  EXPECT_EQ(HostArray::fromBytes(i4, {1}, "\xF3", 1), row(i4, {3}));
}

TEST(HostArray, IndexesInRowMajorOrder) {
  const HostArray array = HostArray::from(std::vector<int16_t>{1, 2, 3, 4, 5, -6}, {2, 3});
  EXPECT_EQ(array.describe(), "i16[2, 3]");
  EXPECT_EQ(array.at({1, 0}), 4);
  EXPECT_EQ(array.at(std::vector<int64_t>{1, 0}), 4);
  EXPECT_EQ(array.bits(5), 0xFFFAu);
  EXPECT_EQ(array.reshaped({3, 2}).at({1, 0}), 3);
  EXPECT_EQ(array.reinterpreted(i4).describe(), "i4[2, 12]");
  EXPECT_EQ(HostArray(f32, {}).size(), 1);
  EXPECT_TRUE(HostArray(bf16, {0, 5}).toVector<float>().empty());
}

TEST(HostArray, ConvertsWideIntegersExactly) {
  const std::vector<int64_t> values = {INT64_MAX, (1LL << 60) + (1LL << 36) + 1};
  const HostArray array = HostArray::from(values);
  EXPECT_EQ(array.converted(u64).toVector<int64_t>(), values);
  // By way of a double, the last 1 would be lost and the tie would go down.
  EXPECT_EQ(array.converted(f32).get(1), 0x1p60 + 0x1p37);
  EXPECT_FALSE(compare(array, HostArray::from(std::vector{values[0] - 1, values[1]})).ok());
}

TEST(HostArray, RoundsIntegersToEvenAndNeverWraps) {
  EXPECT_EQ(row(i8, {0.5, 1.5, -2.5, 127.4}).toVector<double>(), (Values{0, 2, -2, 127}));
  EXPECT_EQ(row(f32, {-1e9, INFINITY}).converted(i8, Overflow::Saturate), row(i8, {-128, 127}));
  EXPECT_THROWS(Error, row(i8, {127.5}), "i8 cannot hold 127.5; its range is -128 to 127");
  EXPECT_THROWS(Error, row(u32, {-1}), "u32 cannot hold -1");
  EXPECT_THROWS(Error, row(i64, {0x1p63}), "i64 cannot hold");
  EXPECT_THROWS(Error, row(f32, {NAN}).converted(i32, Overflow::Saturate), "i32 cannot hold nan");
}

TEST(HostArray, RandomIsSeededAndCoversItsRange) {
  EXPECT_EQ(HostArray::random(bf16, {99}, 1), HostArray::random(bf16, {99}, 1));
  EXPECT_NE(HostArray::random(bf16, {99}, 1), HostArray::random(bf16, {99}, 2));
  for (const auto &[type, codes] : {std::pair(i4, 16u), {f4e2m1, 16}, {i8, 256}, {e8m0, 7}}) {
    const HostArray array = HostArray::random(type, {5001}, 3);
    std::set<uint64_t> seen;
    for (int64_t i = 0; i < array.size(); ++i)
      seen.insert(array.bits(i));
    EXPECT_EQ(seen.size(), codes) << name(type);
  }
  const Values small = HostArray::random(i32, {100}, 1, -1, 2).toVector<double>();
  EXPECT_EQ(std::set(small.begin(), small.end()), (std::set<double>{-1, 0, 1, 2}));
  const Values reals = HostArray::random(f32, {1000}, 1, 2, 3).toVector<double>();
  EXPECT_NEAR(std::ranges::min(reals), 2.01, 0.01);
  EXPECT_NEAR(std::ranges::max(reals), 2.99, 0.01);
  EXPECT_THROWS(Error, HostArray::random(i8, {1}, 1, 0.2, 0.8),
                "cannot draw i8 values from [0.2, 0.8]");
  EXPECT_THROWS(Error, HostArray::random(e8m0, {1}, 1, 0, 1), "cannot draw");
}

TEST(HostArray, PoisonIsNanWhereThereIsOne) {
  for (DType type : {f8e4m3, f8e5m2, f8e4m3fnuz, f8e5m2fnuz, e8m0, f16, bf16, f32, f64})
    for (double value : HostArray::poisoned(type, {3}).toVector<double>())
      EXPECT_TRUE(std::isnan(value)) << name(type);
  EXPECT_EQ(HostArray::poisoned(u32, {2}).bits(1), 0xA5A5A5A5u);
}

TEST(HostArray, RefusesBadShapesAndIndices) {
  const HostArray array(f32, {2, 3});
  EXPECT_THROWS(Error, array.get(6), "element 6 is outside f32[2, 3]");
  EXPECT_THROWS(Error, array.at({0, 3}), "[0, 3] is outside f32[2, 3]");
  EXPECT_THROWS(Error, array.at({1}), "is outside");
  EXPECT_THROWS(Error, array.extent(2), "has no axis 2");
  EXPECT_THROWS(Error, array.reshaped({5}), "the sizes differ");
  EXPECT_THROWS(Error, array.reinterpreted(f64), "not a whole number");
  EXPECT_THROWS(Error, HostArray(f32, {-1}), "negative extent");
  EXPECT_THROWS(Error, HostArray(f32, {1LL << 32, 1LL << 32}), "too many elements");
  EXPECT_THROWS(Error, HostArray::from(Values{1, 2}, {3}),
                "f64[3] takes 24 bytes, but 16 were given");
}

TEST(Compare, ReportsTheCountTheWorstAndTheFirst) {
  const HostArray expected = HostArray::fromValues(f64, {2, 2}, {1, 2, 4, 100});
  const HostArray actual = HostArray::fromValues(bf16, {2, 2}, {1, 2, 5, 102});
  const Comparison result = compare(actual, expected);
  EXPECT_EQ(result.str(),
            "2 of 4 elements differ; max error 2; the first is at [1, 0]: got 5, expected 4");
  EXPECT_EQ(result.maxRelativeError, 0.25);
  EXPECT_EQ(compare(actual, expected, {.absolute = 1}).first.expected, 100);
  EXPECT_EQ(compare(actual, expected, {.relative = 0.02}).mismatches, 1);
  EXPECT_EQ(compare(actual, expected, {.ulps = 3.9}).mismatches, 2);
  EXPECT_EQ(compare(actual, expected, {.ulps = 4}).mismatches, 1);
  EXPECT_EQ(compare(actual, expected, {.absolute = 2}).str(), "all 4 elements match; max error 2");
}

TEST(Compare, NoToleranceExcusesANanOrAnInfinity) {
  const Values values = {0, NAN, INFINITY, -INFINITY};
  for (size_t i = 0; i < values.size(); ++i) {
    for (size_t j = 0; j < values.size(); ++j) {
      const Comparison result =
          compare(row(f16, {values[i]}), row(f32, {values[j]}), {1e9, 1e9, 1e9});
      EXPECT_EQ(result.ok(), i == j);
      EXPECT_EQ(result.maxAbsoluteError, i == j ? 0 : INFINITY);
    }
  }
  EXPECT_TRUE(compare(row(f32, {-0.0}), row(f32, {0.0})).ok());
  EXPECT_THROWS(Error, compare(row(f32, {1}), row(f32, {1}), {.relative = NAN}), "must be finite");
  EXPECT_THROWS(Error, compare(row(f32, {1}), row(f32, {1, 2})), "f32[1] with f32[2]");
}

} // namespace
} // namespace flyc
