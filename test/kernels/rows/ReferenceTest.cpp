// The row kernels' references, against values worked by hand.
#include "flyc/kernels/Reference.h"

#include "ExpectThrows.h"

#include <cmath>

namespace flyc {
namespace {

HostArray pairs(const std::vector<double> &values) {
  return HostArray::fromValues(f64, {std::ssize(values) / 2, 2}, values);
}

HostArray pair(double first, double second) {
  return HostArray::fromValues(bf16, {2}, {first, second});
}

void expectClose(const HostArray &actual, const HostArray &expected) {
  const Comparison result = compare(actual, expected, {.absolute = 1e-12});
  EXPECT_TRUE(result.ok()) << result.str();
}

TEST(RowReferences, SoftmaxIsStableAndGivesZerosForAMaskedRow) {
  const double masked = -INFINITY;
  expectClose(
      ref::softmax(pairs({1000, 1000 + std::log(3), masked, -5, masked, masked, masked, NAN})),
      pairs({0.25, 0.75, 0, 1, 0, 0, NAN, NAN}));
  EXPECT_EQ(ref::softmax(HostArray(f16, {3, 0})), HostArray(f64, {3, 0}));
}

TEST(RowReferences, RmsNormAddsEpsilonUnderTheRoot) {
  expectClose(ref::rmsNorm(pairs({1, -7, 0, 0}), pair(6, 3), 11), pairs({1, -3.5, 0, 0}));
}

TEST(RowReferences, LayerNormSurvivesALargeMean) {
  expectClose(ref::layerNorm(pairs({1e12 - 3, 1e12 + 3, 4, 4}), pair(5, 10), pair(1, 2), 16),
              pairs({-2, 8, 1, 2}));
}

TEST(RowReferences, RefuseAWeightOfAnotherLength) {
  EXPECT_THROWS(Error, ref::rmsNorm(HostArray(f32, {2, 3}), pair(1, 1), 0),
                "the weight bf16[2] must be as long as a row");
}

} // namespace
} // namespace flyc
