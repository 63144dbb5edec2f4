// The GEMM's reference, against the definition.
#include "flyc/kernels/Reference.h"

#include "ExpectThrows.h"

#include <cmath>

namespace flyc {
namespace {

TEST(GemmReference, AppliesRowScalesThenBiasThenActivation) {
  const HostArray a = HostArray::fromValues(i8, {2, 2}, {1, 2, 3, 4});
  const HostArray w = HostArray::fromValues(i4, {3, 2}, {1, 0, -1, -1, 2, 1});
  EXPECT_EQ(ref::gemm(a, w), HostArray::fromValues(f64, {2, 3}, {1, -3, 4, 3, -7, 10}));
  const ref::GemmOptions options{.scaleA = HostArray::fromValues(f32, {2}, {2, 0.5}),
                                 .scaleW = HostArray::fromValues(f32, {3}, {1, 1, 10}),
                                 .bias = HostArray::fromValues(bf16, {3}, {1, 4, 0}),
                                 .activation = Activation::Relu};
  EXPECT_EQ(ref::gemm(a, w, options), HostArray::fromValues(f64, {2, 3}, {3, 0, 80, 2.5, 0.5, 50}));
}

TEST(GemmReference, SumsBlockScaledProductsAtRaggedSizes) {
  const int64_t rows = 13, columns = 7, length = 70;
  const HostArray a = HostArray::random(f8e4m3, {rows, length}, 1);
  const HostArray w = HostArray::random(f4e2m1, {columns, length}, 2);
  const HostArray sa = HostArray::random(e8m0, {rows, 3}, 3);
  const HostArray sw = HostArray::random(e8m0, {columns, 3}, 4);
  const HostArray c = ref::gemm(a, w, {.scaleA = sa, .scaleW = sw});
  for (int64_t m = 0; m < rows; ++m) {
    for (int64_t n = 0; n < columns; ++n) {
      double sum = 0;
      for (int64_t k = 0; k < length; ++k)
        sum += a.at({m, k}) * sa.at({m, k / 32}) * w.at({n, k}) * sw.at({n, k / 32});
      ASSERT_EQ(c.at({m, n}), sum);
    }
  }
}

TEST(GemmReference, ActivationsHaveTheirKnownValues) {
  EXPECT_NEAR(ref::activate(Activation::Silu, 1), 0.7310585786, 1e-9);
  EXPECT_NEAR(ref::activate(Activation::Gelu, 1), 0.8411919906, 1e-9);
  EXPECT_NEAR(ref::activate(Activation::Gelu, -2), -0.0454023059, 1e-9);
  EXPECT_EQ(ref::activate(Activation::Silu, -1e4), 0);
  EXPECT_TRUE(std::isnan(ref::activate(Activation::Relu, NAN)));
}

TEST(GemmReference, TakesEmptySizesAndRefusesUnequalOnes) {
  const HostArray a(f16, {2, 8});
  EXPECT_EQ(ref::gemm(HostArray(f16, {2, 0}), HostArray(f16, {3, 0})), HostArray(f64, {2, 3}));
  EXPECT_EQ(ref::gemm(HostArray(f16, {0, 8}), a), HostArray(f64, {0, 2}));
  EXPECT_THROWS(Error, ref::gemm(a, HostArray(f16, {8, 2})),
                "cannot multiply f16[2, 8] by f16[8, 2]");
  EXPECT_THROWS(Error, ref::gemm(a, a, {.bias = HostArray(f16, {8})}), "bias f16[8]: N is 2");
  EXPECT_THROWS(Error, ref::gemm(a, a, {.scaleW = HostArray(f32, {3})}), "f32[3] is neither");
}

} // namespace
} // namespace flyc
