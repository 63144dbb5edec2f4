// Building, printing, parsing and evaluating formulas.
#include "flyc/Formula.h"

#include "Support/Fail.h"
#include "Support/FormulaArithmetic.h"

#include <cctype>
#include <charconv>

namespace flyc {
namespace {

using Op = Formula::Op;

/// An operator is written between its operands or, with no precedence, as a function.
struct Syntax {
  Op op;
  std::string_view text;
  int precedence;
  size_t operands = 2;
};

// "<=" comes before "<", as the parser takes the first match.
constexpr Syntax syntaxes[] = {
    {Op::Or, "||", 1},       {Op::And, "&&", 2},       {Op::Equal, "==", 3},
    {Op::NotEqual, "!=", 3}, {Op::LessEqual, "<=", 4}, {Op::Less, "<", 4},
    {Op::Add, "+", 5},       {Op::Subtract, "-", 5},   {Op::Multiply, "*", 6},
    {Op::Divide, "/", 6},    {Op::Remainder, "%", 6},  {Op::CeilDivide, "ceildiv", 0},
    {Op::Min, "min", 0},     {Op::Max, "max", 0},      {Op::Select, "select", 0, 3},
};
// Read with their operands exchanged.
constexpr Syntax mirroredSyntaxes[] = {{Op::LessEqual, ">=", 4}, {Op::Less, ">", 4}};

const Syntax &syntaxOf(Op op) {
  for (const Syntax &syntax : syntaxes)
    if (syntax.op == op)
      return syntax;
  fail("a constant or a variable of a formula has no operands");
}

bool startsName(unsigned char c) { return std::isalpha(c) || c == '_'; }
bool continuesName(unsigned char c) { return std::isalnum(c) || c == '_' || c == '.'; }

std::string print(const Formula &formula, int lowestPrecedence) {
  if (formula.op() == Op::Constant)
    return std::to_string(formula.constant());
  if (formula.op() == Op::Variable)
    return formula.variableName();

  const Syntax &syntax = syntaxOf(formula.op());
  const std::vector<Formula> &operands = formula.operands();
  if (syntax.precedence == 0) {
    std::string list;
    for (const Formula &operand : operands)
      list += (list.empty() ? "" : ", ") + print(operand, 0);
    return fmt::format("{}({})", syntax.text, list);
  }
  std::string text = fmt::format("{} {} {}", print(operands[0], syntax.precedence), syntax.text,
                                 print(operands[1], syntax.precedence + 1));
  return syntax.precedence < lowestPrecedence ? "(" + text + ")" : text;
}

class Parser {
public:
  explicit Parser(std::string_view text) : text(text), rest(text) {}

  Formula parseAll() {
    Formula formula = parseInfix(1);
    skipSpace();
    if (!rest.empty())
      refuse("expected an operator");
    return formula;
  }

private:
  [[noreturn]] void refuse(std::string_view problem) const {
    constexpr size_t shown = 80;
    fail("cannot read the formula '{}{}': {} at column {}", text.substr(0, shown),
         text.size() > shown ? "..." : "", problem, text.size() - rest.size() + 1);
  }

  void skipSpace() { rest.remove_prefix(std::min(rest.find_first_not_of(" \t\r\n"), rest.size())); }

  bool accept(std::string_view token) {
    skipSpace();
    if (!rest.starts_with(token))
      return false;
    rest.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token))
      refuse(fmt::format("expected '{}'", token));
  }

  Formula parseInfix(int lowestPrecedence) {
    auto isNext = [&](const Syntax &syntax) {
      return syntax.precedence >= lowestPrecedence && accept(syntax.text);
    };
    Formula left = parseOperand();
    while (true) {
      if (const Syntax *s = std::ranges::find_if(syntaxes, isNext); s != std::end(syntaxes))
        left = Formula(s->op, {left, parseInfix(s->precedence + 1)});
      else if (s = std::ranges::find_if(mirroredSyntaxes, isNext); s != std::end(mirroredSyntaxes))
        left = Formula(s->op, {parseInfix(s->precedence + 1), left});
      else
        return left;
    }
  }

  Formula parseOperand() {
    if (++nesting > Formula::maxDepth)
      refuse(fmt::format("it nests more than {} deep", Formula::maxDepth));
    Formula operand = parsePrimary();
    --nesting;
    return operand;
  }

  Formula parsePrimary() {
    skipSpace();
    int64_t constant = 0;
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), constant);
    if (error == std::errc::result_out_of_range)
      refuse("the number does not fit in 64 bits");
    if (error == std::errc()) {
      rest.remove_prefix(end - rest.data());
      return constant;
    }
    if (accept("-"))
      return Formula(Op::Subtract, {0, parseOperand()});
    if (accept("(")) {
      Formula inner = parseInfix(1);
      expect(")");
      return inner;
    }
    if (rest.empty() || !startsName(rest.front()))
      refuse("expected a number, a name or '('");
    const std::string_view name(rest.begin(), std::ranges::find_if_not(rest, continuesName));
    rest.remove_prefix(name.size());
    return accept("(") ? parseCall(name) : Formula::variable(std::string(name));
  }

  Formula parseCall(std::string_view name) {
    const Syntax *syntax = std::ranges::find(syntaxes, name, &Syntax::text);
    if (syntax == std::end(syntaxes))
      refuse(fmt::format("'{}' is not ceildiv, min, max or select", name));
    std::vector<Formula> operands{parseInfix(1)};
    while (operands.size() < syntax->operands) {
      expect(",");
      operands.push_back(parseInfix(1));
    }
    expect(")");
    return Formula(syntax->op, std::move(operands));
  }

  std::string_view text, rest;
  int nesting = 0;
};

} // namespace

struct Formula::Node {
  Op op = Op::Constant;
  int64_t constant = 0;
  std::string name;
  std::vector<Formula> operands;
  int depth = 1;
  /// A shared operand counts at each use, as it does when printed.
  int size = 1;
};

Formula::Formula(int64_t constant) : node(std::make_shared<Node>(Node{.constant = constant})) {}

Formula::Formula(Op op, std::vector<Formula> operands) {
  const Syntax &syntax = syntaxOf(op);
  if (operands.size() != syntax.operands)
    fail("'{}' takes {} operands, not {}", syntax.text, syntax.operands, operands.size());
  Node built{.op = op, .operands = std::move(operands)};
  for (const Formula &operand : built.operands) {
    built.depth = std::max(built.depth, operand.node->depth + 1);
    built.size += operand.node->size;
  }
  if (built.depth > maxDepth)
    fail("a formula nests more than {} deep", maxDepth);
  if (built.size > maxNodes)
    fail("a formula has more than {} terms", maxNodes);
  node = std::make_shared<Node>(std::move(built));
}

Formula Formula::variable(std::string name) {
  if (name.empty() || !startsName(name.front()) || !std::ranges::all_of(name, continuesName))
    fail("'{}' cannot name a size: use letters, digits and '_', and start with a letter", name);
  Formula formula;
  formula.node = std::make_shared<Node>(Node{.op = Op::Variable, .name = std::move(name)});
  return formula;
}

Formula Formula::parse(std::string_view text) { return Parser(text).parseAll(); }

Formula::Op Formula::op() const { return node->op; }
int64_t Formula::constant() const { return node->constant; }
const std::string &Formula::variableName() const { return node->name; }
const std::vector<Formula> &Formula::operands() const { return node->operands; }
std::string Formula::str() const { return print(*this, 0); }

int64_t Formula::evaluate(const Sizes &variables) const {
  if (op() == Op::Constant)
    return constant();
  if (op() == Op::Variable) {
    const auto found = variables.find(variableName());
    if (found == variables.end())
      fail("{} has no value", variableName());
    return found->second;
  }
  try {
    return applyOperator(op(), [&](int i) { return operands()[i].evaluate(variables); });
  } catch (const FormulaFault &fault) {
    fail("{} {}", str(), fault.what);
  }
}

bool Formula::operator==(const Formula &other) const {
  return op() == other.op() && constant() == other.constant() &&
         variableName() == other.variableName() && operands() == other.operands();
}

} // namespace flyc
