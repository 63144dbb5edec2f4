// Worked examples of the algebra, and its errors.
#include "flyc/Layout.h"

#include "ExpectThrows.h"

namespace flyc {
namespace {

Layout L(std::string_view text) { return Layout::parse(text); }

TEST(Layout, IsBuiltFromBracesOfAnyIntegerType) {
  const int rows = 128;
  const int64_t columns = 32;
  const size_t one = 1;
  EXPECT_EQ(Layout({rows, columns}, {columns, one}).str(), "(128,32):(32,1)");
  EXPECT_EQ(Layout({{16, 2}, {4, 2}}, {{4, 1}, {64, 2}}).str(), "((16,2),(4,2)):((4,1),(64,2))");
  EXPECT_EQ(Layout(8, 2).str(), "8:2");
  EXPECT_EQ(Layout({8}, {2}).str(), "(8):(2)");
  EXPECT_EQ(Layout::rowMajor({2, {3, 4}}).str(), "(2,(3,4)):(12,(4,1))");
  EXPECT_EQ(L(" ( 2 , (3,4) ) ").str(), "(2,(3,4)):(1,(2,6))");
}

TEST(Layout, TakesACoordinateAtAnyDepth) {
  const Layout tile({4, {2, 3}}, {2, {1, 8}});
  EXPECT_EQ(tile({1, {1, 2}}), 19);
  EXPECT_EQ(tile({1, 5}), 19);
  EXPECT_EQ(tile(21), 19);
  EXPECT_EQ(crd2idx({1, 5}, tile.shape(), tile.stride()), 19);
  EXPECT_EQ(idx2crd(21, tile.shape()).str(), "(1,(1,2))");
  EXPECT_EQ(get(tile, {1, 1}).str(), "3:8");
  EXPECT_EQ(get(tile.shape(), {1}).str(), "(2,3)");

  const Slice part = slice(tile, {3, {IntTuple::all, 2}});
  EXPECT_EQ(part.layout.str(), "(2):(1)");
  EXPECT_EQ(part.offset, 22);
  EXPECT_EQ(slice(tile, {3, 5}).layout.size(), 1);
}

TEST(Layout, GivesTheWellKnownResults) {
  EXPECT_EQ(coalesce(L("(2,(1,6)):(1,(6,2))")).str(), "12:1");
  EXPECT_EQ(composition(L("(6,2):(8,2)"), L("(4,3):(3,1)")).str(), "((2,2),3):((24,2),8)");
  EXPECT_EQ(composition(L("(12,(4,8)):(59,(13,1))"), {L("3:4"), L("8:2")}).str(),
            "(3,(2,4)):(236,(26,1))");
  EXPECT_EQ(complement(L("(2,2):(1,6)"), 24).str(), "(3,2):(2,12)");
  EXPECT_EQ(logicalDivide(L("(4,2,3):(2,1,8)"), L("4:2")).str(), "((2,2),(2,3)):((4,1),(2,8))");
  EXPECT_EQ(logicalProduct(L("(2,2):(4,1)"), L("6:1")).str(), "((2,2),(2,3)):((4,1),(2,8))");
  EXPECT_EQ(zippedDivide(Layout::rowMajor({128, 64}), {16, 32}).str(),
            "((16,32),(8,2)):((64,1),(1024,32))");
  EXPECT_EQ(blockedProduct(L("(2,2):(2,1)"), L("3:1")).str(), "((2,3),(2,1)):((2,4),(1,0))");
  EXPECT_EQ(rightInverse(L("(4,8):(8,1)")).str(), "(8,4):(4,1)");
  EXPECT_EQ(leftInverse(L("(4,4):(5,1)")).str(), "(5,4):(4,1)");
  EXPECT_EQ(recast(L("(8,32):(32,1)"), 16, 128).str(), "(8,4):(4,1)");
  EXPECT_EQ(recast(L("(8,1):(1,1)"), 32, 8).str(), "(32,1):(1,4)");
}

TEST(Layout, ComposesWhereStridesDoNotDivide) {
  EXPECT_EQ(composition(L("(4,4):(1,10)"), L("3:5")).str(), "3:11");
}

TEST(Layout, RefusesACompositionWhoseModesCarryIntoEachOther) {
  // Each mode composes alone, to 2:1, but 1 + 1 is index 2, at offset 10.
  EXPECT_THROWS(Error, composition(L("(2,2):(1,10)"), L("(2,2):(1,1)")),
                "no layout is the composition");
}

TEST(Layout, WorksOnHugeLayoutsWithoutVisitingThem) {
  const Layout matrix = Layout::rowMajor({1 << 20, 1 << 20});
  const Layout tiles = zippedDivide(matrix, {256, 64});
  EXPECT_EQ(tiles({{1, 2}, {4095, 3}}), matrix({4095 * 256 + 1, 3 * 64 + 2}));
  EXPECT_TRUE(isBijective(tiles));
  EXPECT_EQ(leftInverse(matrix), rightInverse(matrix));
  EXPECT_THROWS(Error, composition(matrix, Layout(1 << 30, 3)), "too many to try");
  EXPECT_THROWS(Error, isInjective(L("(4096,4096):(4097,4099)")), "too many to try");
}

TEST(Layout, FitsAFunctionOrSaysThereIsNone) {
  auto preshuffled = [](int64_t i) {
    return i % 32 / 16 * 512 + i / 32 / 16 * 256 + i % 16 * 16 + i / 32 % 16;
  };
  EXPECT_EQ(Layout::fit({32, 32}, preshuffled)->str(), "((16,2),(16,2)):((16,512),(1,256))");
  EXPECT_FALSE(Layout::fit(8, [](int64_t i) { return i ^ (i >> 1); }));
  EXPECT_FALSE(Layout::fit(8, [](int64_t i) { return i + 1; }));
  EXPECT_FALSE(Layout::fit(8, [](int64_t i) { return -i; }));
}

TEST(Layout, RefusesWhatIsNotALayout) {
  EXPECT_THROWS(Error, Layout({4, 8}, {1, {4, 2}}),
                "(4,8) and the stride (1,(4,2)) are not nested alike");
  EXPECT_THROWS(Error, Layout({4, 0}, {1, 4}), "has a size of 0");
  EXPECT_THROWS(Error, Layout(4, -1), "has a stride of -1");
  EXPECT_THROWS(Error, Layout::rowMajor({1L << 31, 1L << 31}), "overflow");
  EXPECT_THROWS(Error, Layout({1L << 40, 1L << 40}, {0, 0}), "overflow");
  EXPECT_THROWS(Error, Layout(5, 1L << 61), "overflow");
  EXPECT_THROWS(Error, logicalProduct(Layout(1L << 40, 1), Layout(1L << 40, 1)), "overflow");
  EXPECT_THROWS(Error, complement(L("4:1"), INT64_MAX), "overflow");
  EXPECT_THROWS(Error, recast(Layout(1L << 60, 1), 64, 1), "overflow");

  IntTuple deep = 1;
  for (int i = 0; i < IntTuple::maxDepth; ++i)
    deep = IntTuple::fromModes({deep});
  EXPECT_THROWS(Error, IntTuple::fromModes({deep}), "nest at most 16 deep");
}

TEST(Layout, RefusesWhatIsOutsideIt) {
  const Layout tile = L("(4,8):(8,1)");
  EXPECT_THROWS(Error, tile(32), "index 32 is outside (4,8):(8,1)");
  EXPECT_THROWS(Error, tile(-1), "index -1 is outside");
  EXPECT_THROWS(Error, tile({4, 0}), "(4,0) is not a coordinate of the shape (4,8)");
  EXPECT_THROWS(Error, tile({1, 1, 1}), "not a coordinate");
  EXPECT_THROWS(Error, tile({IntTuple::all, 1}), "(_,1) is not a coordinate");
  EXPECT_THROWS(Error, slice(tile, {IntTuple::all, 8}), "(_,8) is not a coordinate");
  EXPECT_THROWS(Error, idx2crd(32, tile.shape()), "not a coordinate");
  EXPECT_THROWS(Error, tile.mode(2), "has no mode 2");
  EXPECT_THROWS(Error, tile.shape().value(), "got the tuple (4,8)");
  EXPECT_THROWS(Error, composition(tile, L("5:8")), "reaches index 32, but the first has size 32");
  EXPECT_THROWS(Error, composition(tile, {2, 2, 2}), "the tiler [2:1,2:1,2:1] has more modes");
}

TEST(Layout, SaysWhyAnOperationHasNoResult) {
  EXPECT_THROWS(Error, logicalDivide(L("10:1"), 4), "whole tiles cover 12 elements, not 10");
  EXPECT_THROWS(Error, complement(L("(4,4):(1,5)")), "the stride 5 is not a multiple of 4");
  EXPECT_THROWS(Error, leftInverse(L("(4,2):(1,0)")), "share an offset");
  EXPECT_THROWS(Error, leftInverse(L("(2,2):(2,3)")), "2 does not divide 3");
  EXPECT_THROWS(Error, recast(L("(8,3):(3,1)"), 4, 8), "whole, aligned elements");
  EXPECT_THROWS(Error, recast(L("8:2"), 16, 8), "no leaf has stride 1");
  EXPECT_THROWS(Error, recast(L("8:1"), 0, 8), "widths are at least 1");
}

TEST(Layout, PointsAtBadText) {
  EXPECT_THROWS(Error, L("(4,8:(1,4)"), "expected ',' or ')'\n  (4,8:(1,4)\n      ^");
  EXPECT_THROWS(Error, L(""), "expected an integer or '('");
  EXPECT_THROWS(Error, L("4:1 x"), "expected nothing more\n  4:1 x\n      ^");
  EXPECT_THROWS(Error, L("(4,_)"), "has a size of _");
  EXPECT_THROWS(Error, L("99999999999999999999:1"), "does not fit in 64 bits");
  EXPECT_THROWS(Error, L(std::string(4000, '(')), "nest at most 16 deep");
  EXPECT_THROWS(Error, L(std::string(100000, '(')), "longer than 4096 characters");
}

TEST(Swizzle, XorsRowBitsIntoChunkBits) {
  const Swizzle swizzle{3, 3, 3};
  EXPECT_EQ(swizzle(5 * 64 + 2 * 8 + 1), 5 * 64 + (2 ^ 5) * 8 + 1);
  EXPECT_EQ(swizzle.str(), "xor(3,3,3)");
  EXPECT_EQ(recast(swizzle, 16, 8).str(), "xor(3,4,3)");
  EXPECT_EQ(Swizzle()(77), 77);
  EXPECT_EQ((Swizzle{0, 4, 3}), Swizzle());
  EXPECT_NE(swizzle, Swizzle());
}

TEST(Swizzle, RefusesWhatWouldNotPermute) {
  EXPECT_THROWS(Error, (Swizzle{3, 3, 2}.validate()), "its shift must be at least 3");
  EXPECT_THROWS(Error, (Swizzle{-1, 3, 2}.validate()), "negative field");
  EXPECT_THROWS(Error, (Swizzle{1, INT32_MAX, 2}.validate()), "past the 62 bits");
  EXPECT_THROWS(Error, (Swizzle{3, 3, 3}.validate(72)), "use a multiple of 64 elements");
  EXPECT_THROWS(Error, recast(Swizzle{3, 1, 3}, 16, 128), "keeps only 32 bits together");
  EXPECT_THROWS(Error, recast(Swizzle{3, 1, 3}, 6, 8), "not a power of two");
  EXPECT_THROWS(Error, Swizzle::parse("xor(3,3)"), "expected ','");
}

} // namespace
} // namespace flyc
