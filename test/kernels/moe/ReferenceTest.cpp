// The references, on cases that are small enough to work by hand.
#include "flyc/kernels/Reference.h"

#include <gtest/gtest.h>

#include <cmath>

namespace flyc {
namespace {

std::vector<double> first(const HostArray &array, int count) {
  std::vector<double> values(count);
  for (int i = 0; i < count; ++i)
    values[i] = array.get(i);
  return values;
}

TEST(MoeReference, SortsAsAiterDoes) {
  const ref::Routes routes{HostArray::fromValues(i32, {2, 2}, {2, 0, 0, 1}),
                           HostArray::fromValues(f32, {2, 2}, {1, 2, 3, 4})};
  const SortConfig config{.experts = 3, .topk = 2, .blockRows = 4};
  const ref::SortedRoutes sorted = ref::moeSort(routes, config);
  constexpr double second = 1 << 24, padding = 2 * second + 2;
  EXPECT_EQ(sorted.ids.size(), 14);
  EXPECT_EQ(first(sorted.ids, 12),
            (std::vector<double>{second, 1, padding, padding, second + 1, padding, padding, padding,
                                 0, padding, padding, padding}));
  EXPECT_EQ(first(sorted.weights, 12), (std::vector<double>{2, 3, 0, 0, 4, 0, 0, 0, 1, 0, 0, 0}));
  EXPECT_EQ(first(sorted.experts, 3), (std::vector<double>{0, 1, 2}));
  EXPECT_EQ(first(sorted.numValid, 2), (std::vector<double>{12, 2}));

  const HostArray mask = HostArray::fromValues(i32, {3}, {1, 0, 1});
  const ref::SortedRoutes masked = ref::moeSort(routes, config, &mask);
  EXPECT_EQ(first(masked.weights, 8), (std::vector<double>{2, 3, 0, 0, 1, 0, 0, 0}));
  EXPECT_EQ(first(masked.experts, 2), (std::vector<double>{0, 1}));
  EXPECT_EQ(masked.numValid.get(0), 8);
}

TEST(MoeReference, GatingBreaksTiesDownwards) {
  const double ln2 = std::log(2.0);
  const HostArray logits = HostArray::fromValues(f64, {1, 4}, {0, ln2, 2 * ln2, ln2});
  const ref::Routes plain = ref::topkGating(logits, {.experts = 4, .renormalize = false});
  EXPECT_EQ(first(plain.ids, 2), (std::vector<double>{2, 1}));
  EXPECT_NEAR(plain.weights.get(1), 2.0 / 9, 1e-12);
  EXPECT_NEAR(ref::topkGating(logits, {.experts = 4}).weights.get(1), 2.0 / 6, 1e-12);
}

TEST(MoeReference, WeighsClampsAndAddsBias) {
  auto values = [](DType type, const Shape &shape, const std::vector<double> &all) {
    return HostArray::fromValues(type, shape, all);
  };
  // Gate is so large that SiLU leaves it alone.
  const HostArray x = values(bf16, {1, 1}, {2}), ids = values(i32, {1, 1}, {0});
  const HostArray weights = values(f32, {1, 1}, {0.5}), w1 = values(bf16, {1, 2, 1}, {32, -24});
  const HostArray w2 = values(bf16, {1, 1, 1}, {3});
  const HostArray bias1 = values(f32, {1, 2}, {8, 16}), bias2 = values(f32, {1, 1}, {10});
  MoeConfig config{.hidden = 1, .intermediate = 1, .experts = 1, .topk = 1};
  ref::MoeInputs inputs{x, ids, weights, w1, w2};
  auto result = [&] { return ref::moe(Target::get("gfx950"), config, inputs).out.get(0); };

  EXPECT_EQ(result(), 0.5 * 3 * 64 * -48);
  inputs.limit = 40;
  EXPECT_EQ(result(), 0.5 * 3 * 40 * -40);
  inputs.limit = 0;
  inputs.bias1 = &bias1;
  inputs.bias2 = &bias2;
  EXPECT_EQ(result(), 0.5 * (3 * 72 * -32 + 10));
  config.weightFirst = true;
  EXPECT_EQ(result(), 3 * 40 * -8 + 10);
}

} // namespace
} // namespace flyc
