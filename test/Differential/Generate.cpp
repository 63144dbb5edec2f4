#include "Differential/Recipe.h"

#include <algorithm>
#include <random>

namespace flyc::test {
namespace {

using Op = Expression::Kind;
using Step = Statement::Kind;

constexpr int deepestNesting = 2;

/// Where a statement stands.
struct Context {
  int nesting = 0;
  /// Whether threads may have parted ways, which rules out tiles and shuffles.
  bool isDivergent = false;
  /// The counters of the loops around it, which it must leave alone.
  std::vector<int> counters;
};

class Generator {
public:
  explicit Generator(uint64_t seed) : random(seed) {}

  Recipe run() {
    recipe.tile = {pick({1, 3, 4, 8, 12, 16, 32}), pick({1, 2, 6, 8, 16, 24, 32})};
    for (const int64_t side : recipe.tile)
      recipe.extents.push_back(between(1, Recipe::grid * side));
    for (int count = 0; count < 2; ++count)
      recipe.dists.push_back(
          {pick({1, 2, 4, 8}), oneIn(4) ? std::vector{0, 1} : std::vector{1, 0}});
    for (int count = 0; count < 2; ++count) {
      const DType type = anyType();
      recipe.inputs.push_back(input(type));
      recipe.variables.push_back({Level::Tile, type, between(0, 1)});
      recipe.variables.push_back({Level::Thread, oneIn(2) ? type : anyType()});
    }
    recipe.variables.push_back({Level::Uniform, oneIn(2) ? i32 : anyType()});
    // Variables that stayed zero would hide most faults.
    for (int variable = 0; variable < std::ssize(recipe.variables); ++variable)
      recipe.statements.push_back(first(variable));
    for (Statement &each : block({}, between(2, 5)))
      recipe.statements.push_back(std::move(each));
    return recipe;
  }

private:
  // The standard's distributions differ between libraries.
  int between(int64_t low, int64_t high) {
    return static_cast<int>(low + random() % (high - low + 1));
  }
  bool oneIn(int count) { return between(1, count) == 1; }
  template <typename T>
  T pick(const std::vector<T> &choices) {
    return choices[random() % choices.size()];
  }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return pick(std::vector<T>(choices));
  }
  DType anyType() { return pick({i8, u8, i16, u16, i32, i32, u32, i64, u64, f16, bf16, f32, f32}); }

  Recipe::Input input(DType type) {
    const int multipleOf = pick({1, 1, 2, 8});
    const Shape shape{between(1, 48), multipleOf * between(1, 48 / multipleOf)};
    HostArray values =
        HostArray::random(type, shape, random(), isUnsignedInteger(type) ? 0 : -9, 9);
    if (isInteger(type) && oneIn(2))
      for (int64_t index = 0; index < values.size(); ++index)
        values.setBits(index, random());
    return {values, multipleOf, oneIn(4)};
  }

  static Expression constant(int number, DType type = i32) { return {Op::Constant, type, number}; }

  static Expression converted(Expression value, DType type) {
    return value.type == type ? value : Expression{Op::Cast, type, 0, {std::move(value)}};
  }

  /// From `low` up to `low + mask`.
  Expression small(Level level, const Context &where, int low, int mask) {
    const Expression bits{Op::And, i32, 0, {expression(level, i32, where, 1), constant(mask)}};
    return {Op::Add, i32, 0, {bits, constant(low)}};
  }

  Expression element(Level level, const Context &where) {
    const int input = between(0, 1);
    return {Op::Element,
            recipe.inputs[input].values.type(),
            input,
            {small(level, where, -1, 7), small(level, where, -2, 15)}};
  }

  Expression leaf(Level level, DType type) {
    if (oneIn(6))
      return constant(between(isUnsignedInteger(type) ? 0 : -9, 40), type);
    if (oneIn(4) && level == Level::Thread)
      return {Op::ThreadId, i32};
    if (oneIn(4))
      return {level == Level::Tile ? Op::Coordinate : Op::Block, i32, between(0, 1)};
    std::vector<int> readable;
    const Level wanted = oneIn(5) ? Level::Uniform : level;
    for (int variable = 0; variable < std::ssize(recipe.variables); ++variable)
      if (recipe.variables[variable].level == wanted)
        readable.push_back(variable);
    const int variable = pick(readable);
    return {Op::Variable, recipe.variables[variable].type, variable};
  }

  Op arithmetic(DType type) {
    if (isFloat(type) || oneIn(2))
      return pick({Op::Add, Op::Add, Op::Subtract, Op::Multiply, Op::Minimum, Op::Maximum});
    return pick(
        {Op::Divide, Op::Remainder, Op::And, Op::Or, Op::Xor, Op::ShiftLeft, Op::ShiftRight});
  }

  Expression expression(Level level, DType type, const Context &where, int depth) {
    if (depth == 0)
      return converted(leaf(level, type), type);
    auto operand = [&](DType of) { return expression(level, of, where, between(0, depth - 1)); };
    switch (between(0, 9)) {
    case 0:
      return converted(operand(anyType()), type);
    case 1: {
      const DType compared = anyType();
      return {pick({Op::IfLess, Op::IfLess, Op::IfEqual}),
              type,
              0,
              {operand(compared), operand(compared), operand(type), operand(type)}};
    }
    case 2:
      if (isUnsignedInteger(type))
        break;
      return {pick({Op::Negate, Op::Absolute}), type, 0, {operand(type)}};
    case 3:
      if (depth > 1)
        return converted(element(level, where), type);
      break;
    case 4:
    case 5:
      if (level == Level::Thread && !where.isDivergent)
        return {Op::Shuffle, type, between(1, 31), {operand(type)}};
      // A sum of floats depends on its order.
      if (level == Level::Tile)
        return {isInteger(type) && oneIn(2) ? Op::SumAlong
                                            : pick({Op::MaximumAlong, Op::MinimumAlong}),
                type,
                between(0, 1),
                {operand(type)}};
      break;
    default:
      break;
    }
    return {arithmetic(type), type, 0, {operand(type), operand(type)}};
  }

  void chooseLayout(Statement &statement) {
    statement.isColumnMajor = oneIn(4);
    statement.padding = pick({0, 0, 1, 4, 8});
    if (oneIn(3)) {
      const int bits = between(1, 3);
      statement.swizzle = {bits, between(0, 3), between(bits, 4)};
    }
  }

  Statement loading(Step kind, int variable, const Context &where) {
    Statement statement{kind, variable};
    // Each tile variable has the type of one input.
    statement.input = variable / 2;
    statement.isOnGrid = oneIn(2);
    for (int axis = 0; axis < 2; ++axis)
      statement.values.push_back(statement.isOnGrid ? small(Level::Uniform, where, 0, 1)
                                                    : small(Level::Uniform, where, -3, 15));
    chooseLayout(statement);
    return statement;
  }

  Statement first(int variable) {
    const Recipe::Variable &target = recipe.variables[variable];
    if (target.level == Level::Tile)
      return loading(Step::Load, variable, {});
    return {Step::Assign, variable, {converted(element(target.level, {}), target.type)}};
  }

  Statement assignment(const Context &where) {
    std::vector<int> writable;
    for (int variable = 0; variable < std::ssize(recipe.variables); ++variable)
      if (std::ranges::count(where.counters, variable) == 0 &&
          (!where.isDivergent || recipe.variables[variable].level == Level::Thread))
        writable.push_back(variable);
    const int variable = pick(writable);
    const auto [level, type, dist] = recipe.variables[variable];
    if (level == Level::Tile && oneIn(4))
      return loading(pick({Step::Load, Step::Copy, Step::Copy}), variable, where);
    // Keeping the old value in play lets every earlier statement reach the output.
    const Expression value{isFloat(type) ? Op::Add : pick({Op::Add, Op::Xor}),
                           type,
                           0,
                           {{Op::Variable, type, variable}, expression(level, type, where, 3)}};
    Statement statement{Step::Assign, variable, {value}};
    if (level == Level::Tile && oneIn(3)) {
      statement.kind = Step::Exchange;
      statement.dist = between(0, 1);
      chooseLayout(statement);
    }
    return statement;
  }

  Statement nested(const Context &where) {
    const Level level = where.isDivergent || oneIn(3) ? Level::Thread : Level::Uniform;
    Context inside = where;
    ++inside.nesting;
    inside.isDivergent = level == Level::Thread;
    Statement statement{pick({Step::If, Step::If, Step::For, Step::For, Step::While})};
    if (statement.kind == Step::If) {
      const DType type = anyType();
      statement.values = {expression(level, type, where, 1), expression(level, type, where, 1)};
      statement.otherwise = block(inside, between(0, 1));
    } else {
      statement.values = {small(level, where, -2, 1), small(level, where, -1, 3)};
      statement.step = pick({1, 1, 2});
      statement.variable = static_cast<int>(recipe.variables.size());
      recipe.variables.push_back({level, i32});
      inside.counters.push_back(statement.variable);
    }
    statement.body = block(inside, between(1, 2));
    return statement;
  }

  std::vector<Statement> block(const Context &where, int length) {
    std::vector<Statement> statements;
    statements.reserve(length);
    for (int count = 0; count < length; ++count)
      statements.push_back(where.nesting < deepestNesting && oneIn(3) ? nested(where)
                                                                      : assignment(where));
    return statements;
  }

  std::mt19937_64 random;
  Recipe recipe;
};

} // namespace

Recipe generate(uint64_t seed) { return Generator(seed).run(); }

} // namespace flyc::test
