// Settings read what people type, and refuse the rest by name.
#include "flyc/Settings.h"

#include "ExpectThrows.h"

namespace flyc {
namespace {

Settings just(const char *value) { return {{"x", value}}; }

TEST(Settings, KeepsTheOrderInWhichNamesWereFirstSet) {
  Settings settings = {{"M", 77}, {"dtype", bf16}, {"causal", true}, {"eps", 1e-6}};
  settings.update({{"mode", "fast"}, {"M", 5}});
  EXPECT_EQ(settings.str(), "M=5 dtype=bf16 causal=true eps=1e-06 mode=fast");
  EXPECT_EQ(settings.only({"mode", "M"}).str(), "M=5 mode=fast");
}

TEST(Settings, ParsesWordsAtTheirFirstEqualsSign) {
  EXPECT_EQ(Settings::parse({"a=runs/n=4.npy"}).text("a"), "runs/n=4.npy");
  for (const char *word : {"M", "=4", "M="})
    EXPECT_THROWS(UsageError, Settings::parse({word}), "expected name=value");
  EXPECT_THROWS(UsageError, Settings::parse({"M=1", "M=2"}), "M is given twice");
}

TEST(Settings, ReadsIntegers) {
  EXPECT_EQ(just("010").integer("x"), 10);
  EXPECT_EQ(just("+7").integer("x"), 7);
  EXPECT_EQ(just("0x1F").integer("x"), 31);
  EXPECT_EQ(just("-9223372036854775808").integer("x"), INT64_MIN);
  for (const char *text : {"4k", "1.5", "1e3", "1,024", "0x", "0x-1", "+-1", "9223372036854775808"})
    EXPECT_THROWS(UsageError, just(text).integer("x"), "expected an integer");
  EXPECT_THROWS(UsageError, just("-1").integer("x", 0, 9), "from 0 to 9");
}

TEST(Settings, ReadsRealsWithoutLoss) {
  EXPECT_EQ((Settings{{"x", 0.1 + 0.2}}).real("x"), 0.1 + 0.2);
  EXPECT_EQ(just("-2").real("x"), -2.0);
  for (const char *text : {"0,5", "1e999", "half"})
    EXPECT_THROWS(UsageError, just(text).real("x"), "expected a number");
}

TEST(Settings, ReadsFlags) {
  for (const char *text : {"true", "True", "1", "yes", "ON"})
    EXPECT_TRUE(just(text).boolean("x"));
  for (const char *text : {"false", "False", "0", "no", "off"})
    EXPECT_FALSE(just(text).boolean("x"));
  EXPECT_THROWS(UsageError, just("2").boolean("x"), "expected true or false");
}

TEST(Settings, NamesWhatIsMissingOrMistyped) {
  EXPECT_THROWS(UsageError, just("1").integer("n"), "n has no value");
  EXPECT_THROWS(UsageError, just("bf61").choice("x", {"mxfp4", "bf16"}), "did you mean 'bf16'");
}

} // namespace
} // namespace flyc
