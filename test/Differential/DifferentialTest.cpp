// Random kernels against their evaluation on the host. FLYC_SEEDS=FIRST:COUNT chooses others, and
// with a count of 1 the kernel's text is printed.
#include "Builder/Harness.h"
#include "Differential/Recipe.h"

#include <cmath>
#include <cstdio>

namespace flyc::test {
namespace {

std::pair<int, int> seeds() {
  std::pair<int, int> range{0, 30};
  if (const char *text = std::getenv("FLYC_SEEDS")) {
    char separator = 0;
    std::istringstream words(text);
    if (!(words >> range.first >> separator >> range.second) || separator != ':')
      throw Error("FLYC_SEEDS must be FIRST:COUNT, as in 0:10000");
  }
  return range;
}

/// A zero's sign and a NaN's bits are not specified for every operation here.
testing::AssertionResult agrees(const HostArray &actual, const HostArray &expected) {
  for (int64_t index = 0; index < actual.size(); ++index) {
    const double a = actual.get(index), b = expected.get(index);
    const bool isSame = isFloat(actual.type()) ? a == b || (std::isnan(a) && std::isnan(b))
                                               : actual.bits(index) == expected.bits(index);
    if (!isSame)
      return testing::AssertionFailure()
             << actual.describe() << " has " << a << " at " << index << ", not " << b;
  }
  return testing::AssertionSuccess();
}

/// Unlike NaN, it differs from whatever is expected.
HostArray poisonedAgainst(const HostArray &expected) {
  HostArray array = expected;
  for (int64_t index = 0; index < array.size(); ++index)
    array.setBits(index, expected.get(index) == 0 ? 1 : 0);
  return array;
}

class Differential : public OnTarget {
protected:
  static void check(Recipe recipe, bool printsText) {
    const Source source = [&](Kernel &k) { record(k, recipe); };
    if (printsText)
      std::puts(Program::trace("test", source, target().name).text().c_str());
    const std::vector<HostArray> expected = evaluate(recipe);
    std::vector<HostArray> outputs(expected.size());
    std::ranges::transform(expected, outputs.begin(), poisonedAgainst);
    std::vector<HostArgument> arguments;
    arguments.reserve(recipe.inputs.size() + outputs.size());
    for (Recipe::Input &input : recipe.inputs)
      arguments.emplace_back(&input.values);
    for (HostArray &output : outputs)
      arguments.emplace_back(&output);
    run(source, arguments);
    for (size_t index = 0; index < outputs.size(); ++index)
      EXPECT_TRUE(agrees(outputs[index], expected[index])) << "variable " << index;
  }
};
FLYC_ON_EVERY_TARGET(Differential);

TEST_P(Differential, RandomKernelsAgreeWithTheHost) {
  const auto [first, count] = seeds();
  for (int seed = first; seed < first + count; ++seed) {
    SCOPED_TRACE("FLYC_SEEDS=" + std::to_string(seed) + ":1");
    EXPECT_NO_THROW(check(generate(seed), count == 1));
  }
}

} // namespace
} // namespace flyc::test
