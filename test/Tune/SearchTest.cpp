// Tuning tables, and the search on a meter whose times are known.
#include "Tune/Search.h"
#include "ExpectThrows.h"
#include "Registry/Records.h"
#include "Support/Files.h"
#include "Tune/Journal.h"
#include "Tune/TableFile.h"
#include "Tune/Verify.h"
#include "runtime/Plans.h"

#include <filesystem>

namespace flyc::tune {
namespace {

struct Config {
  int mode = 0;
  int tile = 0;
  int depth = 0;
};

class Tuning : public testing::Test {
protected:
  Tuning() {
    std::filesystem::create_directories(folder);
    setenv("FLYC_TUNING", table.c_str(), 1);
    registry.declare<Config>("k")
        .param("mode", &Config::mode)
        .param("tile", &Config::tile, "", {1, 2, 3, 4, 5, 6, 7, 8})
        .param("depth", &Config::depth, "", {1, 2, 3, 4, 5, 6, 7, 8})
        .size("M", 1000)
        .size("N", 64)
        .size("unused", 5)
        .bucketed("M")
        .select([](Config &config, const Request &) {
          config.tile = config.tile == 0 ? 2 : config.tile;
          config.depth = config.depth == 0 ? 2 : config.depth;
        })
        .prune([](const Config &config, const Request &) { return config.depth == 8; });
  }
  ~Tuning() override { std::filesystem::remove_all(folder); }

  static std::string tableOf(const std::string &problem, const std::string &chosen,
                             const std::string &release = TuningRow::currentRelease()) {
    TuningTable one;
    one.put({"k", "gfx950", parseSettings(problem), parseSettings(chosen), 1, "test", release});
    return one.str();
  }

  std::string selected(const std::string &given, const char *arch = "gfx950") const {
    return registry.variant("k", arch, parseSettings(given)).params().only({"tile", "depth"}).str();
  }

  static Plan plan(const std::string &configuration = "") {
    const Formula m = Formula::variable("M"), n = Formula::variable("N");
    return {.name = "k",
            .arch = "gfx950",
            .dimensions = {{"M"}, {"N", 16}},
            .parameters = {{"y", Parameter::Kind::Out, f32, {m, n}}},
            .preconditions = {{Formula::parse("N >= 512 || N == 64"), "N is odd"}},
            .steps = {{.zeroed = 0}},
            .configuration = configuration};
  }

  Contender contender(const Settings &settings) const {
    const Variant variant = registry.variant("k", "gfx950", settings);
    return {test::artifactWithoutCode(plan(variant.params().str())), variant,
            inputsOf(variant.kernel(), settings)};
  }

  Outcome run(Meter &meter, int64_t limit = 64, const Settings &given = {}) const {
    const Sweep sweep = makeSweep(registry.get("k"), plan(), given);
    return search(
        sweep, [&](const Settings &candidate) { return contender(sweep.settingsFor(candidate)); },
        meter, {limit, folder + "/progress"});
  }

  const std::string folder = testing::TempDir() + "tuning" + std::to_string(getpid());
  const std::string table = folder + "/table.txt";
  const std::string untuned = "tile=2 depth=2";
  Registry registry;
};

/// Times fall towards tile=6 depth=4.
struct Bowl : Meter {
  std::string method() const override { return "test"; }
  void verify(const Contender &c) override {
    if (c.variant.params().text("tile") == wrongTile)
      throw Error("wrong");
  }
  double time(const Contender &c) override {
    const int64_t tile = c.variant.params().integer("tile");
    const int64_t depth = c.variant.params().integer("depth");
    if (++calls == stopAtCall || tile == stopAtTile)
      throw std::logic_error("interrupted");
    return static_cast<double>(10 + std::abs(tile - 6) + std::abs(depth - 4));
  }
  Final confirm(const Contender &, const Contender &, Final times) override {
    times.challengerWins = confirms;
    return times;
  }

  std::string wrongTile;
  int calls = 0, stopAtCall = 0, stopAtTile = 0;
  bool confirms = true;
};

TEST_F(Tuning, ARowServesItsOwnProblemAndBucket) {
  registry.addTuning(tableOf("mode=1 M=100 N=64", "tile=5 depth=3"), "shipped.txt");
  const std::string tuned = "tile=5 depth=3";
  EXPECT_EQ(selected("mode=1 M=100 N=64"), tuned);
  EXPECT_EQ(selected("N=0x40 M=65 mode=1 unused=7 tile=0"), tuned);
  EXPECT_EQ(selected("mode=1 M=128 N=64 depth=3"), tuned);
  for (const char *other : {"mode=1 M=129 N=64", "mode=1 M=64 N=64", "mode=1 M=100 N=48",
                            "mode=1 N=64", "M=100 N=64", "mode=2 M=100 N=64"})
    EXPECT_EQ(selected(other), untuned) << other;
  EXPECT_EQ(selected("mode=1 M=100 N=64", "gfx942"), untuned);
  EXPECT_EQ(selected("mode=1 M=100 N=64 depth=4"), "tile=2 depth=4");
  setenv("FLYC_TUNING", "off", 1);
  EXPECT_EQ(selected("mode=1 M=100 N=64"), untuned);
}

TEST_F(Tuning, TheUsersTableWinsAndIsReadAgainWhenItChanges) {
  registry.addTuning("\xef\xbb\xbf" + tableOf("M=8 N=64", "tile=5 depth=3"), "shipped.txt");
  writeFile(table, tableOf("M=8 N=64", "tile=6 depth=1"));
  EXPECT_EQ(selected("M=8 N=64"), "tile=6 depth=1");
  EXPECT_EQ(selected("M=8 N=64 mode=1"), untuned);
  EXPECT_EQ(registry.variant("k", "gfx950", {{"M", 8}, {"N", 64}}).tunedBy(), table + ":3");
  writeFile(table, tableOf("M=8 N=64", "tile=6 depth=1", "0.0.1"));
  EXPECT_EQ(selected("M=8 N=64"), "tile=5 depth=3");
}

TEST_F(Tuning, ADamagedTableIsAnErrorAtItsLine) {
  const std::pair<std::string, const char *> faults[] = {
      {"flyc-tuning 2\n", "table.txt:1: it has format version 2"},
      {"{}\n", "table.txt:1: expected 'flyc-tuning 1'"},
      {"flyc-tuning 1\nk | gfx950\n", "table.txt:2: expected 7 fields"},
      {tableOf("M=8", "tile=big"), "table.txt:3: tile=big"}};
  for (const auto &[text, message] : faults) {
    writeFile(table, text);
    EXPECT_THROWS(Error, selected("M=8"), message);
  }
}

TEST_F(Tuning, AUsersRowForANamesakeIsSkippedWithOneWarning) {
  registry.addTuning(tableOf("M=8", "tile=5 depth=3"), "shipped.txt");
  writeFile(table, tableOf("M=8", "tile=1 stages=2"));
  testing::internal::CaptureStderr();
  EXPECT_EQ(selected("M=8"), "tile=5 depth=3");
  EXPECT_EQ(selected("M=8"), "tile=5 depth=3");
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            table +
                ":3: warning: this row is ignored, as this k has no tuned parameter 'stages'\n");

  registry.addTuning(tableOf("M=99", "stages=2"), "own.txt");
  EXPECT_THROWS(Error, selected("M=99"), "own.txt:3: unknown parameter");
}

TEST_F(Tuning, ASweepStartsWithTheIncumbentAndKeepsToWhatIsAsked) {
  const Sweep all = makeSweep(registry.get("k"), plan(), {{"mode", 1}});
  EXPECT_EQ(all.problem.str(), "mode=1 M=1000 N=64");
  EXPECT_EQ(all.candidates.front().str(), untuned);
  EXPECT_EQ(all.candidates.size(), 8 * 7);
  EXPECT_EQ(
      makeSweep(registry.get("k"), plan(), {{"tile", "9,10"}, {"depth", 1}}).candidates.size(), 3);
  EXPECT_THROWS(UsageError, makeSweep(registry.get("k"), plan(), {{"tile", "1,x"}}), "tile=x");
}

TEST_F(Tuning, AShortSearchClimbsAndItsRowIsThenSelected) {
  Bowl meter;
  const Outcome outcome = run(meter, 16);
  EXPECT_EQ(meter.calls, 16);
  EXPECT_EQ(outcome.row.microseconds, 10);
  EXPECT_EQ(outcome.incumbentMicroseconds, 16);
  writeFile(table, tableOf("M=8 N=64", "tile=1 depth=1"));
  saveRow(table, outcome.row);
  EXPECT_EQ(selected("M=1000 N=64"), "tile=6 depth=4");
  EXPECT_EQ(selected("M=8 N=64"), "tile=1 depth=1");
}

TEST_F(Tuning, NeitherAWrongNorAnUnconfirmedCandidateWins) {
  Bowl meter;
  meter.wrongTile = "6";
  EXPECT_EQ(run(meter).row.microseconds, 11);
  meter.confirms = false;
  EXPECT_EQ(run(meter).row.chosen.str(), untuned);
  meter.wrongTile = "2";
  EXPECT_THROWS(Error, run(meter, 64, {{"tile", 2}}), "was dropped; the first: wrong");
}

TEST_F(Tuning, ASearchResumes) {
  Bowl first, second;
  first.stopAtCall = 21;
  EXPECT_THROW(run(first), std::logic_error);
  EXPECT_EQ(run(second).row.microseconds, 10);
  EXPECT_EQ(second.calls, 8 * 7 - 20 + 1); // The incumbent runs again.
  EXPECT_FALSE(std::filesystem::exists(folder + "/progress"));
}

TEST_F(Tuning, AJournalKeepsAnyMessageOnItsLine) {
  const std::string path = folder + "/progress é";
  const Artifact code = test::artifactWithoutCode(plan());
  Journal(path).put(code, {1, 2.5, std::string("a|b\r\nc\0{}%é\xff", 13)});
  writeFile(path, "\xef\xbb\xbf" + readFile(path) + "\r\n");
  EXPECT_EQ(Journal(path).find(code).problem, "a b  c {}%é\xff");
  EXPECT_EQ(Journal(path).find(code).microseconds, 2.5);
}

TEST_F(Tuning, AResumedCandidateIsCheckedBeforeItLeads) {
  Bowl first, second;
  first.wrongTile = second.wrongTile = "7";
  first.stopAtTile = 8;
  // Behind tile=6, the wrong one is timed and never checked.
  EXPECT_THROW(run(first, 64, {{"tile", "6,7,8"}, {"depth", 4}}), std::logic_error);
  const Outcome outcome = run(second, 64, {{"tile", 7}, {"depth", 4}});
  EXPECT_TRUE(outcome.attempts.back().isResumed);
  EXPECT_EQ(outcome.attempts.back().problem, "wrong");
  EXPECT_EQ(outcome.row.chosen.str(), untuned);
}

TEST_F(Tuning, ACandidateThatStopsTheTunerTwiceIsDropped) {
  Bowl meter;
  meter.stopAtTile = 3;
  const Settings given{{"tile", "3,6"}, {"depth", 4}};
  EXPECT_THROW(run(meter, 64, given), std::logic_error);
  EXPECT_THROW(run(meter, 64, given), std::logic_error);
  EXPECT_EQ(run(meter, 64, given).row.microseconds, 10);
}

TEST_F(Tuning, SmallSizesAreRaggedAndMeetThePreconditions) {
  EXPECT_EQ(smallInputs({contender({{"M", 8192}, {"N", 8192}})}).str(), "M=511 N=512 unused=5");
  EXPECT_EQ(smallInputs({contender({})}).str(), "M=1000 N=64 unused=5");
}

} // namespace
} // namespace flyc::tune
