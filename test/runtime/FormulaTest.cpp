// Formulas: their meaning, their text and their limits.
#include "flyc/Formula.h"

#include "../../runtime/CompiledFormulas.h"
#include "ExpectThrows.h"

#include <random>

namespace flyc {
namespace {

using Op = Formula::Op;

int64_t valueOf(const char *text) {
  return Formula::parse(text).evaluate({{"M", 300}, {"a.stride0", 7}, {"min", -4}});
}

Formula randomFormula(std::mt19937 &random, int depth) {
  constexpr int64_t constants[] = {0, 1, -1, 3, -7, 128, INT64_MAX, INT64_MIN};
  if (depth == 0 || random() % 5 == 0)
    return random() % 2 ? Formula::variable(random() % 2 ? "x" : "y") : constants[random() % 8];
  const int first = static_cast<int>(Op::Add), last = static_cast<int>(Op::Select);
  const auto op = static_cast<Op>(first + random() % (last - first + 1));
  std::vector<Formula> operands(op == Op::Select ? 3 : 2);
  for (Formula &operand : operands)
    operand = randomFormula(random, depth - 1);
  return {op, operands};
}

#define EXPECT_AS_IN_CPP(expression) EXPECT_EQ(valueOf(#expression), (expression))

TEST(Formula, MeansWhatCppMeans) {
  constexpr int64_t M = 300;
  EXPECT_AS_IN_CPP(M - 10 - 3 * 4 + 1);
  EXPECT_AS_IN_CPP(-M / 7);
  EXPECT_AS_IN_CPP(-M % 7);
  EXPECT_AS_IN_CPP(M % -7 * 2);
  EXPECT_AS_IN_CPP(M / 4 / 5);
  EXPECT_AS_IN_CPP(M > 299 && M >= 300 && M <= 300 && M < 301);
  EXPECT_AS_IN_CPP(M == 1 || (M != 300 && M > 0));
  EXPECT_AS_IN_CPP(2 - -M);
}

TEST(Formula, HasFunctionsAndStrides) {
  EXPECT_EQ(valueOf("ceildiv(M, 128) * 2"), 6);
  EXPECT_EQ(valueOf("ceildiv(256, 128)"), 2);
  EXPECT_EQ(valueOf("ceildiv(-7, 2)"), -3);
  EXPECT_EQ(valueOf("ceildiv(7, -2)"), -3);
  EXPECT_EQ(valueOf("ceildiv(-7, -2)"), 4);
  EXPECT_EQ(valueOf("ceildiv(9223372036854775807, 2)"), int64_t{1} << 62);
  EXPECT_EQ(valueOf("max(min(min, 3), -a.stride0)"), -4);
  EXPECT_EQ(valueOf("select(M < 5, 1, 2)"), 2);
}

TEST(Formula, SpansLinesWithEitherEnding) {
  EXPECT_EQ(valueOf("M +\n\t1\n"), 301);
  EXPECT_EQ(valueOf("M +\r\n\t1\r\n"), 301);
}

TEST(Formula, EvaluatesOnlyWhatItNeeds) {
  EXPECT_EQ(valueOf("select(1, 5, 1 / 0)"), 5);
  EXPECT_EQ(valueOf("0 && 1 / 0"), 0);
  EXPECT_EQ(valueOf("7 || 1 / 0"), 1);
}

TEST(Formula, ReportsArithmeticFaults) {
  EXPECT_THROWS(Error, valueOf("1 + M / (M - 300)"), "M / (M - 300) divides by zero");
  EXPECT_THROWS(Error, valueOf("M % 0"), "divides by zero");
  EXPECT_THROWS(Error, valueOf("9223372036854775807 + 1"), "overflows");
  EXPECT_THROWS(Error, valueOf("-9223372036854775808 / -1"), "overflows");
  EXPECT_THROWS(Error, valueOf("4294967296 * 4294967296"), "overflows");
  EXPECT_THROWS(Error, valueOf("N"), "N has no value");
  EXPECT_EQ(valueOf("-9223372036854775808 % -1"), 0);
}

TEST(Formula, TextRoundTripsAndCompilingKeepsTheValue) {
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): a failure must repeat
  const int64_t slots[] = {5, -11};
  for (int i = 0; i < 3000; ++i) {
    const Formula formula = randomFormula(random, 4);
    ASSERT_TRUE(Formula::parse(formula.str()) == formula) << formula.str();

    CompiledFormulas compiled;
    const CompiledFormulas::Id id = compiled.add(formula, {{"x", 0}, {"y", 1}});
    try {
      const int64_t value = formula.evaluate({{"x", slots[0]}, {"y", slots[1]}});
      ASSERT_EQ(compiled.evaluate(id, slots), value) << formula.str();
    } catch (const Error &) {
      ASSERT_THROW(compiled.evaluate(id, slots), FormulaFault) << formula.str();
    }
  }
  EXPECT_EQ(Formula::parse("((a)+(b*c))-(d-e)").str(), "a + b * c - (d - e)");
}

TEST(Formula, NamesWhatItCannotRead) {
  EXPECT_THROWS(Error, Formula::parse(""), "expected a number");
  EXPECT_THROWS(Error, Formula::parse("M N"), "expected an operator at column 3");
  EXPECT_THROWS(Error, Formula::parse("(M + 1"), "expected ')'");
  EXPECT_THROWS(Error, Formula::parse("min(1)"), "expected ','");
  EXPECT_THROWS(Error, Formula::parse("sqrt(4)"), "'sqrt' is not");
  EXPECT_THROWS(Error, Formula::parse("99999999999999999999"), "does not fit");
  EXPECT_THROWS(Error, Formula::variable("2x"), "cannot name a size");
  EXPECT_THROWS(Error, Formula(Op::Add, {1}), "takes 2 operands");
}

TEST(Formula, LimitsItsSize) {
  EXPECT_THROWS(Error, Formula::parse(std::string(100'000, '(')), "nests more than 64");
  EXPECT_THROWS(Error, Formula::parse(std::string(100'000, '-')), "nests more than 64");

  Formula deepest = Formula::variable("x");
  for (int depth = 1; depth < Formula::maxDepth; ++depth)
    deepest = Formula(Op::Min, {1, deepest});
  EXPECT_TRUE(Formula::parse(deepest.str()) == deepest);
  EXPECT_THROWS(Error, Formula(Op::Add, {1, deepest}), "nests more than 64");

  Formula doubling = 1;
  EXPECT_THROWS(Error,
                for (int i = 0; i < 40; ++i) doubling = Formula(Op::Add, {doubling, doubling}),
                "more than 4096 terms");
}

} // namespace
} // namespace flyc
