// A short run of each fuzzer, the same every time.
#include "Fuzz/Readers.h"
#include "flyc/Error.h"

#include <gtest/gtest.h>

namespace flyc::fuzz {
namespace {

class Damaged : public testing::TestWithParam<Reader> {};
INSTANTIATE_TEST_SUITE_P(Readers, Damaged, testing::ValuesIn(readers()),
                         [](const auto &info) { return info.param.name; });

TEST_P(Damaged, InputIsReadOrRefused) {
  const Reader &reader = GetParam();
  const Seeds seeds = reader.seeds();
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): a test should repeat
  auto anySeed = [&]() -> const std::string & { return seeds[random() % seeds.size()]; };
  int refused = 0;
  for (int run = 0; run < reader.quickRuns; ++run) {
    std::string input = anySeed();
    for (int changes = run % 3; changes >= 0; --changes)
      input = mutate(input, reader.form, anySeed(), random);
    try {
      reader.read(input);
    } catch (const Error &error) {
      ASSERT_STRNE(error.what(), "") << testing::PrintToString(input);
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, reader.quickRuns) << "no input gets through the reader";
}

} // namespace
} // namespace flyc::fuzz
