// Distributions, each operation against the coordinates that every thread holds.
#include "flyc/Dist.h"
#include "ExpectThrows.h"
#include "Layout/Modes.h"

#include <map>

namespace flyc {
namespace {

void forEachElement(const Dist &dist, const std::function<void(int, int, int)> &visit) {
  for (int wave = 0; wave < dist.waveCount(); ++wave)
    for (int lane = 0; lane < dist.laneCount(); ++lane)
      for (int reg = 0; reg < dist.registerCount(); ++reg)
        visit(wave, lane, reg);
}

std::vector<Dist> matrices() {
  std::vector<Dist> dists;
  for (const Shape &shape : {Shape{1, 1}, Shape{3, 5}, Shape{16, 48}, Shape{64, 8}, Shape{12, 96}})
    for (const int vector : {1, 3, 4})
      for (const int waves : {1, 2, 3})
        for (const std::vector<int> &order : {std::vector{1, 0}, std::vector{0, 1}})
          dists.push_back(Dist::blocked(shape, vector, 8, waves, order));
  return dists;
}

TEST(Dist, TheHeadersExample) {
  const Dist dist(2, {{4, 1, 1}}, {{16, 0, 1}, {4, 1, 4}}, {});
  EXPECT_EQ(dist.shape(), (Shape{16, 16}));
  EXPECT_EQ(dist.at(0, 35, 0), (Shape{3, 8}));
  EXPECT_EQ(dist.at(0, 35, 3), (Shape{3, 11}));
  EXPECT_EQ(dist.str(), "registers [4:(0,1)], lanes [16:(1,0), 4:(0,4)], waves []");
  EXPECT_EQ(dist,
            Dist(2, {{2, 1, 1}, {1, 0, 7}, {2, 1, 2}}, {{4, 0, 1}, {4, 0, 4}, {4, 1, 4}}, {}));
}

TEST(Dist, RefusesWhatIsNoTile) {
  EXPECT_THROWS(Error, Dist(1, {{4, 0, 1}}, {{4, 0, 2}}, {}), "overlaps itself");
  EXPECT_THROWS(Error, Dist(1, {{4, 0, 1}}, {{4, 0, 8}}, {}), "leaves a gap");
  EXPECT_THROWS(Error, Dist(1, {{4, 0, 0}}, {}, {}), "stride 0");
  EXPECT_THROWS(Error, Dist(1, {{4, 1, 1}}, {}, {}), "along axis 1");
  EXPECT_THROWS(Error, Dist(1, {{0, 0, 1}}, {}, {}), "0 steps");
  EXPECT_THROWS(Error, Dist(1, {{INT64_MAX, 0, 1}}, {}, {}), "at most 4096");
  EXPECT_THROWS(Error, Dist(0, {}, {}, {}), "rank");
  EXPECT_THROWS(Error, Dist::blocked({0}, 1, 64, 1), "cannot distribute");
  EXPECT_THROWS(Error, Dist::blocked({4, 4}, 1, 64, 1, {0, 0}), "each of 2 axes once");
  EXPECT_THROWS(Error, Dist::blocked({4}, 1, 64, 1).transposed(), "only a matrix");
  EXPECT_THROWS(Error, Dist::blocked({4}, 1, 64, 1).reduced(1), "no axis 1");
}

TEST(Dist, BlockedCoversEveryElementEvenly) {
  for (const Dist &dist : matrices()) {
    std::map<Shape, int> holders;
    forEachElement(dist, [&](int wave, int lane, int reg) { ++holders[dist.at(wave, lane, reg)]; });
    const Shape &shape = dist.shape();
    ASSERT_EQ(std::ssize(holders), shape[0] * shape[1]) << dist.str();
    EXPECT_EQ(dist.laneCount(), 8);
    for (const auto &[at, count] : holders)
      ASSERT_TRUE(at[0] < shape[0] && at[1] < shape[1] && count == holders.begin()->second);
  }
  const Dist dist = Dist::blocked({32, 64}, 4, 64, 4);
  forEachElement(dist, [&](int wave, int lane, int reg) {
    const int index = reg / 4 * 1024 + (wave * 64 + lane) * 4 + reg % 4;
    ASSERT_EQ(dist.at(wave, lane, reg), (Shape{index / 64, index % 64}));
  });
}

TEST(Dist, TransposingExchangesTheCoordinates) {
  for (const Dist &dist : matrices()) {
    const Dist transposed = dist.transposed();
    forEachElement(dist, [&](int wave, int lane, int reg) {
      const Shape at = dist.at(wave, lane, reg);
      ASSERT_EQ(transposed.at(wave, lane, reg), (Shape{at[1], at[0]}));
    });
  }
}

TEST(Dist, AReductionBroadcastsBackWithinEachThread) {
  for (const Dist &dist : matrices()) {
    for (const int axis : {0, 1}) {
      const Dist reduced = dist.reduced(axis);
      const std::vector<int> sources = registersFrom(dist, reduced).value();
      forEachElement(dist, [&](int wave, int lane, int reg) {
        Shape at = dist.at(wave, lane, reg);
        at[axis] = 0;
        ASSERT_EQ(reduced.at(wave, lane, sources[reg]), at);
      });
    }
  }
}

TEST(Dist, RegistersAreFoundOnlyInTheSameThread) {
  int found = 0;
  for (const Dist &to : matrices()) {
    for (const Dist &from : matrices()) {
      if (to.shape() != from.shape() || to.waveCount() != from.waveCount())
        continue;
      const std::optional<std::vector<int>> sources = registersFrom(to, from);
      if (!sources)
        continue;
      found += to != from ? 1 : 0;
      forEachElement(to, [&](int wave, int lane, int reg) {
        ASSERT_EQ(from.at(wave, lane, (*sources)[reg]), to.at(wave, lane, reg));
      });
    }
  }
  EXPECT_GT(found, 0);
  EXPECT_FALSE(registersFrom(Dist::blocked({64}, 1, 8, 1), Dist::blocked({64}, 2, 8, 1)));
}

TEST(Dist, ACroppedPartLiesInTheSameThreads) {
  const Dist whole = Dist::blocked({12, 96}, 4, 8, 2);
  const Dist part = whole.cropped({4, 32});
  for (const Shape &origin : {Shape{0, 0}, Shape{8, 32}, Shape{2, 64}}) {
    const std::vector<int> sources = registersFrom(part, whole, origin).value();
    forEachElement(part, [&](int wave, int lane, int reg) {
      const Shape at = part.at(wave, lane, reg);
      ASSERT_EQ(whole.at(wave, lane, sources[reg]), (Shape{at[0] + origin[0], at[1] + origin[1]}));
    });
  }
  EXPECT_FALSE(registersFrom(part, whole, {0, 4}));
  EXPECT_FALSE(registersFrom(part, whole, {10, 0}));
  for (const Shape &shape : {Shape{4, 16}, Shape{3, 32}, Shape{24, 32}, Shape{0, 32}, Shape{4}})
    EXPECT_THROWS(Error, whole.cropped(shape), "does not keep the threads");
}

TEST(Dist, SplitsModesOnlyWhereTheyDivide) {
  const Dist::Modes modes{{4, 1, 1}, {6, 0, 1}};
  const auto [first, rest] = splitModes(modes, 12).value();
  EXPECT_EQ(first, (Dist::Modes{{4, 1, 1}, {3, 0, 1}}));
  EXPECT_EQ(rest, (Dist::Modes{{2, 0, 3}}));
  for (const int size : {0, 3, 6, 16, 48})
    EXPECT_FALSE(splitModes(modes, size)) << size;
}

} // namespace
} // namespace flyc
