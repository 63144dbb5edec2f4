// The shuffles, against AITER's check values and against each written as a permutation of axes.
#include "flyc/kernels/Weights.h"

#include "ExpectThrows.h"
#include "flyc/Layout.h"

#include <algorithm>
#include <functional>

namespace flyc {
namespace {

/// Where `shuffle` puts the one element that is not zero.
int64_t destination(DType type, const std::vector<int64_t> &shape, int64_t row, int64_t column,
                    const std::function<HostArray(const HostArray &)> &shuffle) {
  HostArray array(type, shape);
  array.setBits(array.indexOf({row, column}), 1);
  const HostArray shuffled = shuffle(array);
  int64_t index = 0;
  while (shuffled.bits(index) != 1)
    ++index;
  return index;
}

HostArray randomBits(DType type, const std::vector<int64_t> &shape) {
  const HostArray bytes = HostArray::random(u8, {std::ssize(HostArray(type, shape).bytes())}, 1);
  return HostArray::fromBytes(type, shape, bytes.data(), bytes.size());
}

/// Element i of `moved` must be element source(i) of `plain`.
void expectGathered(const HostArray &moved, const HostArray &plain, const Layout &source) {
  ASSERT_EQ(moved.size(), source.size());
  for (int64_t i = 0; i < moved.size(); ++i)
    ASSERT_EQ(moved.bits(i), plain.bits(source(i))) << "element " << i;
}

TEST(Weights, MeetTheCheckValues) {
  EXPECT_EQ(destination(i8, {32, 256}, 17, 35, shuffleWeights), 4627);
  EXPECT_EQ(destination(bf16, {32, 256}, 17, 35, shuffleWeights), 4619);
  EXPECT_EQ(destination(i4, {32, 256}, 17, 37, shuffleWeights), 2 * 2313 + 1);
  auto forGfx950 = [](const HostArray &scales) { return shuffleScales(scales, MxLayout::Gfx950); };
  EXPECT_EQ(destination(e8m0, {64, 16}, 49, 13, forGfx950), 839);
}

TEST(Weights, MoveInTilesOf16RowsBy16Bytes) {
  for (DType type : {f4e2m1, f8e4m3fnuz, i8, bf16}) {
    const int run = 128 / bitWidth(type);
    const int length = 5 * run;
    const HostArray weights = randomBits(type, {2, 48, length});
    const HostArray shuffled = shuffleWeights(weights);
    expectGathered(shuffled, weights, Layout({run, 16, 5, 6}, {1, length, run, 16 * length}));
    EXPECT_EQ(unshuffleWeights(shuffled), weights);
  }
}

TEST(Weights, Int4IsShuffledAsInt8AndThenPacked) {
  const HostArray values = HostArray::fromValues(i8, {8}, {-1, 1, -8, 7, 2, -2, 0, -3});
  EXPECT_EQ(packInt4(values).reinterpreted(u32).bits(0), 0xD708E12Fu);
  EXPECT_EQ(unpackInt4(packInt4(values)), values);

  const HostArray weights = randomBits(i4, {32, 48});
  const HostArray shuffled = shuffleWeights(weights);
  expectGathered(shuffled, weights, Layout({2, 4, 2, 16, 3, 2}, {4, 1, 8, 48, 16, 16 * 48}));
  EXPECT_EQ(unshuffleWeights(shuffled), weights);
}

TEST(Weights, ScalesMoveInEachTargetsOrder) {
  const int blocks = 24;
  const HostArray scales = randomBits(e8m0, {2, 64, blocks});
  expectGathered(shuffleScales(scales, mxLayoutFor("gfx950")), scales,
                 Layout({2, 2, 16, 4, 3, 4}, {16 * blocks, 4, blocks, 1, 8, 32 * blocks}));
  expectGathered(shuffleScales(scales, mxLayoutFor("gfx1250")), scales,
                 Layout({4, 32, 6, 4}, {1, blocks, 4, 32 * blocks}));
}

TEST(Weights, RaggedScalesArePaddedWithOnes) {
  const HostArray scales = HostArray::random(e8m0, {2, 33, 9}, 1, 2, 1e9);
  for (const auto &[layout, blocks] : {std::pair(MxLayout::Gfx950, 16), {MxLayout::Gfx1250, 12}}) {
    const HostArray shuffled = shuffleScales(scales, layout);
    ASSERT_EQ(shuffled.shape(), (std::vector<int64_t>{2, 64, blocks}));
    EXPECT_EQ(std::ranges::count(shuffled.bytes(), 0x7F), shuffled.size() - scales.size());
    EXPECT_EQ(unshuffleScales(shuffled, layout, 33, 9), scales);
    EXPECT_EQ(unshuffleScales(shuffled, layout, 64, blocks).at({1, 32, 8}), scales.at({1, 32, 8}));
    EXPECT_EQ(shuffleScales(scales, layout, 256).extent(1), 256);
  }
}

TEST(Weights, GateAndUpRowsAlternate) {
  const HostArray matrix = randomBits(f4e2m1, {2, 96, 6});
  for (const auto &[layout, group] : {std::pair(MxLayout::Gfx950, 16), {MxLayout::Gfx1250, 1}}) {
    const HostArray mixed = interleaveGateUp(matrix, layout);
    expectGathered(mixed, matrix,
                   Layout({6 * group, 2, 48 / group, 2}, {1, 48 * 6, 6 * group, 96 * 6}));
    EXPECT_EQ(separateGateUp(mixed, layout), matrix);
  }
}

TEST(Weights, EmptyMatricesStayEmpty) {
  for (const std::vector<int64_t> &shape : {std::vector<int64_t>{0, 64}, {32, 0}, {0, 32, 64}}) {
    EXPECT_EQ(shuffleWeights(HostArray(i4, shape)).shape(), shape);
    EXPECT_EQ(shuffleScales(HostArray(e8m0, shape), MxLayout::Gfx950).shape(), shape);
    EXPECT_EQ(interleaveGateUp(HostArray(i8, shape), MxLayout::Gfx950).shape(), shape);
  }
}

TEST(Weights, RefuseWhatDoesNotFit) {
  const MxLayout layout = MxLayout::Gfx950;
  EXPECT_THROWS(
      Error, shuffleWeights(HostArray(i8, {17, 64})),
      "cannot shuffle the weights i8[17, 64]: the number of rows must be a multiple of 16");
  EXPECT_THROWS(Error, shuffleWeights(HostArray(f4e2m1, {16, 48})),
                "row length must be a multiple of 32");
  EXPECT_THROWS(Error, unshuffleWeights(HostArray(i8, {256})), "at least two axes");
  EXPECT_THROWS(Error, packInt4(HostArray::fromValues(i8, {8}, {0, 0, 8, 0, 0, 0, 0, 0})),
                "element 2 is 8");
  EXPECT_THROWS(Error, packInt4(HostArray(u8, {8})), "must be an array of i8");
  EXPECT_THROWS(Error, shuffleScales(HostArray(f32, {32, 8}), layout), "must be e8m0");
  EXPECT_THROWS(Error, shuffleScales(HostArray(e8m0, {32, 8}), layout, 16), "not to 16");
  EXPECT_THROWS(Error, unshuffleScales(HostArray(e8m0, {32, 8}), layout, 33, 8),
                "do not hold 33 rows of 8");
  EXPECT_THROWS(Error, interleaveGateUp(HostArray(i8, {48, 8}), layout), "multiple of 32");
  EXPECT_THROWS(Error, mxLayoutFor("gfx942"), "no MX layout for 'gfx942'");
}

} // namespace
} // namespace flyc
