// Rounds and their verdict, the idle check, and goldens.
#include "ExpectThrows.h"
#include "Support/Files.h"
#include "Tune/Goldens.h"
#include "Tune/Idle.h"
#include "Tune/Rounds.h"

#include <filesystem>

namespace flyc::tune {
namespace {

namespace fs = std::filesystem;
using State = Activity::State;
constexpr std::chrono::milliseconds noPause(0);

// FlyDSL's MegaMoE on eight MI355X, in milliseconds, before and after one change.
TEST(Judge, CallsOverlappingRoundsNoise) {
  const Verdict verdict =
      judge({{0.5585, 0.5649, 0.5635, 0.5602, 0.5592}}, {{0.5511, 0.5531, 0.5507, 0.5612, 0.5542}});
  EXPECT_FALSE(verdict.isReal());
  EXPECT_EQ(verdict.wonByB, 4);
  EXPECT_NEAR(verdict.change, 0.5531 / 0.5602 - 1, 1e-12);
  EXPECT_NEAR(verdict.p, 14.0 / 252, 1e-12); // U = 3: 1 + 1 + 2 + 3 orders in each tail
}

TEST(Judge, CallsASmallerButCleanGainReal) {
  const Verdict verdict =
      judge({{0.7451, 0.7449, 0.7460, 0.7432, 0.7457}}, {{0.7408, 0.7401, 0.7382, 0.7375, 0.7391}});
  EXPECT_TRUE(verdict.isReal());
  EXPECT_EQ(verdict.wonByB, 5);
  EXPECT_NEAR(verdict.p, 2.0 / 252, 1e-12);
}

TEST(Judge, FindsNothingInEqualTimesOrFewRounds) {
  EXPECT_EQ(judge({{2, 2, 2, 2, 2}}, {{2, 2, 2, 2, 2}}).p, 1);
  EXPECT_EQ(judge({std::vector(40, 2.0)}, {std::vector(40, 2.0)}).p, 1);
  EXPECT_FALSE(judge({{5, 6, 7, 8}}, {{1, 2, 3, 4}}).isReal());
}

TEST(Judge, ApproximatesTheExactTestForManyRounds) {
  auto shiftedBy = [](int rounds, double shift) {
    Rounds a, b;
    for (int i = 1; i <= rounds; ++i) {
      a.times.push_back(i);
      b.times.push_back(i + shift);
    }
    return judge(a, b).p;
  };
  // U = 34 * 35 / 2, against a mean of 800 and a variance of 40 * 40 * 81 / 12.
  EXPECT_NEAR(shiftedBy(40, 5.5), 0.04854, 1e-4);
  EXPECT_NEAR(shiftedBy(30, 4.5), shiftedBy(31, 4.5), 0.01);
}

TEST(Rounds, GoInTheOrderABBAABBA) {
  std::string order;
  auto side = [&](char name) {
    return [&order, name] {
      order += name;
      return static_cast<double>(order.size());
    };
  };
  const std::vector<Rounds> sides = interleave({side('A'), side('B')}, 4);
  EXPECT_EQ(order, "ABBAABBA");
  EXPECT_EQ(sides[0].times, (std::vector<double>{1, 4, 5, 8}));
  EXPECT_EQ(sides[0].median(), sides[1].median());
  EXPECT_EQ(sides[0].spread(), 7 / 4.5);
}

TEST(Idle, WaitsForALoadToEnd) {
  int samples = 0;
  EXPECT_EQ(watch([&] { return std::vector{++samples < 10 ? 80 : 0}; }, noPause).state,
            State::Idle);
  EXPECT_EQ(watch([&] { return std::vector{++samples % 3 * 40}; }, noPause).state, State::Busy);
  EXPECT_EQ(watch([] { return std::vector{0, 99}; }, noPause).state, State::Unknown);
}

TEST(Idle, ReadsAmdgpusFiles) {
  const fs::path root = fs::path(testing::TempDir()) / ("drm" + std::to_string(getpid()));
  EXPECT_EQ(watch(sysfsProbe(root), noPause).state, State::Unknown);
  fs::create_directories(root / "card0/device");
  fs::create_directories(root / "renderD128");
  fs::create_directory_symlink(root / "card0/device", root / "renderD128/device");
  writeFile(root / "card0/device/gpu_busy_percent", "37\n");
  EXPECT_EQ(sysfsProbe(root)(), std::vector{37});
  EXPECT_EQ(watch(sysfsProbe(root), noPause).detail, "its load reached 37%");
  fs::remove_all(root);
}

TEST(Idle, AsksNvml) {
  EXPECT_EQ(watch(nvmlProbe("/no/such/library.so"), noPause).state, State::Unknown);
  EXPECT_EQ(watch(nvmlProbe(FLYC_MOCK_NVML), noPause).detail,
            "nvmlDeviceGetUtilizationRates failed with status 3");
  setenv("MOCK_NVML_LOAD", "55", 1);
  EXPECT_EQ(watch(nvmlProbe(FLYC_MOCK_NVML), noPause).state, State::Busy);
  setenv("MOCK_NVML_LOAD", "0", 1);
  EXPECT_EQ(watch(nvmlProbe(FLYC_MOCK_NVML), noPause).state, State::Idle);
  unsetenv("MOCK_NVML_LOAD");
}

GateCase caseWith(const Settings &figures) { return {"k", "gfx950", {{"n", 1}}, figures, "why"}; }

std::vector<std::string> failuresOf(const Settings &golden, const Settings &current) {
  return compareWithGoldens({caseWith(golden)}, {caseWith(current)}).at(0).failures;
}

TEST(Goldens, FailAtFivePercent) {
  EXPECT_TRUE(failuresOf({{"t", 100}}, {{"t", 104.9}}).empty());
  EXPECT_TRUE(failuresOf({{"t", 100}, {"spills", 0}}, {{"t", 50}, {"spills", 0}}).empty());
  EXPECT_EQ(failuresOf({{"t", 100}}, {{"t", 105}}).at(0), "t 100 -> 105 (+5.0%)");
  EXPECT_EQ(failuresOf({{"spills", 0}}, {{"spills", 1}}).at(0), "spills 0 -> 1");
  EXPECT_EQ(failuresOf({{"t", 100}}, {{"t", "nan"}}).size(), 1);
}

TEST(Goldens, FailWhatWasNotEvaluated) {
  EXPECT_EQ(failuresOf({{"t", 1}}, {}).at(0), "it was not evaluated: why");
  EXPECT_EQ(failuresOf({{"t", 1}, {"u", 1}}, {{"t", 1}}).at(0), "u was not evaluated");
  EXPECT_EQ(failuresOf({{"t", 1}}, {{"t", 1}, {"u", 1}}).at(0), "u has no golden");
  EXPECT_EQ(compareWithGoldens({caseWith({{"t", 1}})}, {}).at(0).failures.size(), 1);
  EXPECT_EQ(compareWithGoldens({}, {caseWith({{"t", 1}})}).at(0).failures.size(), 1);
  EXPECT_THROWS(Error, parseGoldens(formatGoldens({caseWith({{"t", "inf"}})}), "g.txt"),
                "g.txt:3: t=inf");
}

} // namespace
} // namespace flyc::tune
