// A trial must pass a right kernel, and fail a wrong one or a check that could not fail.
#include "flyc/Trial.h"

#include "ExpectThrows.h"
#include "Samples.h"
#include "TestDevice.h"

#include <cmath>

namespace flyc {
namespace {

/// A sample kernel whose host side a test may alter.
struct Sample {
  explicit Sample(const char *name)
      : kernel(std::make_shared<RegisteredKernel>(*test::samples().get(name))) {}

  Trial run(const Settings &settings, const TrialOptions &options = {}) const {
    const Device gpu = test::openDevice("gfx950");
    const Variant variant(kernel, gpu.arch(), settings.only(kernel->settingNames()));
    return runTrial(gpu.load(compile(variant)), variant, settings, options);
  }
  Declaration<NoConfig> alter() const { return Declaration<NoConfig>(*kernel); }

  std::shared_ptr<RegisteredKernel> kernel;
};

TEST(Trial, PassesARightKernelDirectlyAndFromAGraph) {
  for (bool graph : {false, true}) {
    const Trial trial =
        Sample("two_steps")
            .run({{"I", 5}, {"int", 6}, {"gain", 0.5}, {"offset", -3}}, {.graph = graph});
    EXPECT_TRUE(trial.ok()) << trial.str();
    EXPECT_EQ(trial.checks.at(0).comparison.elements, 30);
    EXPECT_NEAR(trial.arguments["y"].get(29), trial.arguments["stream"].get(29) * 0.5 - 3, 1e-6);
  }
}

TEST(Trial, PassesWithNoElements) { EXPECT_TRUE(Sample("scale").run({{"n", 0}}).ok()); }

TEST(Trial, FindsOneWrongElementUnlessTheToleranceAllowsIt) {
  const Sample scale("scale");
  const Trial trial = scale.run({{"fault", "one_wrong"}});
  EXPECT_FALSE(trial.ok());
  EXPECT_EQ(trial.checks.at(0).comparison.first.coordinate, std::vector<int64_t>{1234});
  scale.alter().tolerance(Tolerance{.absolute = 0.02});
  EXPECT_TRUE(scale.run({{"fault", "one_wrong"}}).ok());
  scale.alter().tolerance(Tolerance{.absolute = 0.005}, "y");
  EXPECT_FALSE(scale.run({{"fault", "one_wrong"}}).ok());
}

TEST(Trial, FindsAnUnwrittenElementThatShouldBeZero) {
  const Trial trial = Sample("scale").run({{"factor", 0}, {"fault", "last_unwritten"}});
  EXPECT_EQ(trial.checks.at(0).comparison.mismatches, 1);
  EXPECT_TRUE(std::isnan(trial.checks.at(0).comparison.first.actual));
}

TEST(Trial, GivenInputsWinOverTheInputMaker) {
  const Sample scale("scale");
  scale.alter().inputs([](HostArgs &args) { args["x"].fill(double(args.size("factor"))); });
  EXPECT_EQ(scale.run({{"n", 1}, {"factor", 3}}).arguments["y"].get(0), 9);
  const Trial given = scale.run({{"n", 1}, {"factor", 3}},
                                {.inputs = {{"x", HostArray::fromValues(f32, {1}, {5})}}});
  EXPECT_TRUE(given.ok());
  EXPECT_EQ(given.arguments["y"].get(0), 15);
}

TEST(Trial, RefusesAHostSideThatCannotCheckAnything) {
  const Sample scale("scale");
  scale.alter().reference([](HostArgs &) {});
  EXPECT_THROWS(Error, scale.run({}), "left all of y unwritten");
  scale.alter().reference([](HostArgs &args) { args["y"] = HostArray(f64, {2}); });
  EXPECT_THROWS(Error, scale.run({}), "made y f64[2]");
  scale.alter().reference([](HostArgs &args) { args["yy"].fill(0); });
  EXPECT_THROWS(Error, scale.run({}), "did you mean 'y'");
  scale.kernel->reference = nullptr;
  EXPECT_THROWS(Error, scale.run({}), "has no reference");
  scale.alter().inputs([](HostArgs &args) { args["x"] = args["x"].converted(bf16); });
  EXPECT_THROWS(Error, scale.run({}, {.check = false}), "its input maker made bf16[3000]");
}

} // namespace
} // namespace flyc
