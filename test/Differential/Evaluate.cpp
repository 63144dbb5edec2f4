// One workgroup at a time, with each value held as all of its elements.
#include "Differential/Recipe.h"

#include "flyc/Floats.h"

#include <algorithm>
#include <cmath>

namespace flyc::test {
namespace {

using Op = Expression::Kind;
using Step = Statement::Kind;

/// Holds every value of every integer type.
__extension__ using Exact = __int128;

/// Only the member for its type counts.
struct Number {
  Exact whole = 0;
  double real = 0;
  bool operator==(const Number &) const = default;
};
/// One number if it is uniform; otherwise one for each thread, or each element of the tile.
using Numbers = std::vector<Number>;

Number wrapped(DType type, Exact value) {
  const Exact range = Exact{1} << bitWidth(type);
  const Exact low = value & (range - 1);
  return {.whole = isSignedInteger(type) && low >= range / 2 ? low - range : low};
}

Number rounded(DType type, double value) { return {.real = roundFloat(type, value)}; }

/// A double that rounds to any narrower float as `value` itself would.
double withStickyBit(Exact value) {
  Exact magnitude = value < 0 ? -value : value;
  constexpr int dropped = 12;
  if (magnitude >> 52 != 0 && magnitude % (1 << dropped) != 0)
    magnitude = (magnitude >> dropped | 1) << dropped;
  return static_cast<double>(value < 0 ? -magnitude : magnitude);
}

Number converted(const Number &x, DType from, DType to) {
  if (isFloat(to))
    return rounded(to, isFloat(from) ? x.real : withStickyBit(x.whole));
  if (!isFloat(from))
    return wrapped(to, x.whole);
  if (std::isnan(x.real))
    return {};
  const Exact range = Exact{1} << bitWidth(to);
  const Exact least = isSignedInteger(to) ? -range / 2 : 0;
  const auto truncated = static_cast<Exact>(std::clamp(x.real, -1e30, 1e30));
  return {.whole = std::clamp(truncated, least, least + range - 1)};
}

bool isLess(const Number &a, const Number &b) { return a.whole < b.whole || a.real < b.real; }

double onReals(Op op, double a, double b) {
  switch (op) {
  case Op::Negate:
    return -a;
  case Op::Absolute:
    return std::fabs(a);
  case Op::Add:
    return a + b;
  case Op::Subtract:
    return a - b;
  case Op::Multiply:
    return a * b;
  case Op::Minimum:
    return std::fmin(a, b);
  case Op::Maximum:
    return std::fmax(a, b);
  default:
    throw Error("floats have no such operation");
  }
}

Exact onIntegers(Op op, Exact a, Exact b, int bits) {
  const Exact divisor = b == 0 ? 6 : b;
  const int count = static_cast<int>(b & (bits - 1));
  switch (op) {
  case Op::Negate:
    return -a;
  case Op::Absolute:
    return a < 0 ? -a : a;
  case Op::Add:
    return a + b;
  case Op::Subtract:
    return a - b;
  case Op::Multiply:
    return static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
  case Op::Minimum:
    return std::min(a, b);
  case Op::Maximum:
    return std::max(a, b);
  case Op::Divide:
    return a / divisor;
  case Op::Remainder:
    return a % divisor;
  case Op::And:
    return a & b;
  case Op::Or:
    return a | b;
  case Op::Xor:
    return a ^ b;
  case Op::ShiftLeft:
    return static_cast<uint64_t>(a) << count;
  case Op::ShiftRight:
    return a >> count;
  default:
    throw Error("integers have no such operation");
  }
}

Number apply(Op op, DType type, const Number &a, const Number &b) {
  return isFloat(type) ? rounded(type, onReals(op, a.real, b.real))
                       : wrapped(type, onIntegers(op, a.whole, b.whole, bitWidth(type)));
}

const Number &at(const Numbers &numbers, int64_t index) {
  return numbers[numbers.size() == 1 ? 0 : index];
}

class Workgroup {
public:
  Workgroup(const Recipe &recipe, Shape place)
      : recipe(recipe), place(std::move(place)), columns(recipe.tile[1]),
        area(recipe.tile[0] * columns) {
    for (const Recipe::Variable &variable : recipe.variables)
      variables.emplace_back(variable.level == Level::Tile     ? area
                             : variable.level == Level::Thread ? Recipe::threads
                                                               : 1);
    block(recipe.statements, Mask(Recipe::threads, true));
  }

  void store(int variable, HostArray &output) const {
    auto put = [&](int64_t index, const Number &x) {
      output.setBits(index, isFloat(output.type()) ? encodeFloat(output.type(), x.real)
                                                   : static_cast<uint64_t>(x.whole));
    };
    if (recipe.variables[variable].level != Level::Tile) {
      for (int thread = 0; thread < Recipe::threads; ++thread)
        put(output.indexOf({place[0], place[1], thread}), at(variables[variable], thread));
      return;
    }
    for (int64_t index = 0; index < area; ++index) {
      const int64_t row = place[0] * recipe.tile[0] + index / columns;
      const int64_t column = place[1] * columns + index % columns;
      if (row < output.extent(0) && column < output.extent(1))
        put(output.indexOf({row, column}), variables[variable][index]);
    }
  }

private:
  /// The threads that are active.
  using Mask = std::vector<bool>;

  static Numbers tabulate(int64_t count, const std::function<Number(int64_t)> &element) {
    Numbers numbers(count);
    for (int64_t index = 0; index < count; ++index)
      numbers[index] = element(index);
    return numbers;
  }

  Number read(int number, Exact row, Exact column) const {
    const Recipe::Input &input = recipe.inputs[number];
    if (input.isTransposed)
      std::swap(row, column);
    if (row < 0 || row >= input.values.extent(0) || column < 0 || column >= input.values.extent(1))
      return {};
    const auto index = static_cast<int64_t>(row * input.values.extent(1) + column);
    const DType type = input.values.type();
    return isFloat(type) ? Number{.real = input.values.get(index)}
                         : wrapped(type, input.values.bits(index));
  }

  Numbers reduce(Op op, const Expression &expression, const Numbers &x) const {
    const int axis = expression.number;
    return tabulate(area, [&](int64_t index) {
      const int64_t first = axis == 0 ? index % columns : index - index % columns;
      Number result = at(x, first);
      for (int64_t other = 1; other < recipe.tile[axis]; ++other)
        result =
            apply(op, expression.type, result, at(x, first + other * (axis == 0 ? columns : 1)));
      return result;
    });
  }

  Numbers value(const Expression &expression) const {
    std::vector<Numbers> x;
    int64_t count = 1;
    for (const Expression &operand : expression.operands)
      count = std::max(count, std::ssize(x.emplace_back(value(operand))));
    const int number = expression.number;
    const DType type = expression.type;
    switch (expression.kind) {
    case Op::Constant:
      return {converted({.whole = number}, i32, type)};
    case Op::Variable:
      return variables[number];
    case Op::Block:
      return {{.whole = place[number]}};
    case Op::Coordinate:
      return tabulate(area,
                      [&](int64_t i) { return Number{number == 0 ? i / columns : i % columns}; });
    case Op::ThreadId:
      return tabulate(Recipe::threads, [](int64_t i) { return Number{i}; });
    case Op::Element:
      return tabulate(
          count, [&](int64_t i) { return read(number, at(x[0], i).whole, at(x[1], i).whole); });
    case Op::Cast:
      return tabulate(
          count, [&](int64_t i) { return converted(x[0][i], expression.operands[0].type, type); });
    case Op::IfLess:
      return tabulate(
          count, [&](int64_t i) { return at(x[isLess(at(x[0], i), at(x[1], i)) ? 2 : 3], i); });
    case Op::IfEqual:
      return tabulate(count,
                      [&](int64_t i) { return at(x[at(x[0], i) == at(x[1], i) ? 2 : 3], i); });
    case Op::Shuffle:
      return tabulate(count, [&](int64_t i) { return at(x[0], i ^ number); });
    case Op::SumAlong:
      return reduce(Op::Add, expression, x[0]);
    case Op::MaximumAlong:
      return reduce(Op::Maximum, expression, x[0]);
    case Op::MinimumAlong:
      return reduce(Op::Minimum, expression, x[0]);
    default:
      return tabulate(count, [&](int64_t i) {
        return apply(expression.kind, type, at(x.front(), i), at(x.back(), i));
      });
    }
  }

  void assign(int variable, const Numbers &values, const Mask &active) {
    Numbers &target = variables[variable];
    const bool isPerThread = recipe.variables[variable].level == Level::Thread;
    for (int64_t index = 0; index < std::ssize(target); ++index)
      if (!isPerThread || active[index])
        target[index] = at(values, index);
  }

  static Mask where(const Numbers &a, const Numbers &b, bool wanted, Mask active) {
    for (int thread = 0; thread < Recipe::threads; ++thread)
      active[thread] = active[thread] && isLess(at(a, thread), at(b, thread)) == wanted;
    return active;
  }

  static bool isAny(const Mask &active) { return std::ranges::count(active, true) != 0; }

  Numbers window(const Statement &statement, Exact row, Exact column) const {
    if (statement.isOnGrid) {
      row *= recipe.tile[0];
      column *= columns;
    }
    return tabulate(area, [&](int64_t index) {
      return read(statement.input, row + index / columns, column + index % columns);
    });
  }

  void repeat(const Statement &statement, Numbers counter, const Numbers &end, Mask active) {
    for (;;) {
      // Only a while loop's counter is seen to pass the end.
      const Mask going = where(counter, end, true, active);
      if (statement.kind == Step::While || isAny(going))
        assign(statement.variable, counter, statement.kind == Step::While ? active : going);
      if (!isAny(going))
        return;
      active = going;
      block(statement.body, active);
      for (Number &each : counter)
        each.whole += statement.step;
    }
  }

  void block(const std::vector<Statement> &statements, const Mask &active) {
    if (!isAny(active))
      return;
    for (const Statement &statement : statements) {
      const Numbers a = value(statement.values.front()), b = value(statement.values.back());
      switch (statement.kind) {
      case Step::Assign:
      case Step::Exchange:
        assign(statement.variable, a, active);
        break;
      case Step::Load:
      case Step::Copy:
        assign(statement.variable, window(statement, a[0].whole, b[0].whole), active);
        break;
      case Step::If:
        block(statement.body, where(a, b, true, active));
        block(statement.otherwise, where(a, b, false, active));
        break;
      case Step::For:
      case Step::While:
        repeat(statement, a, b, active);
        break;
      }
    }
  }

  const Recipe &recipe;
  Shape place;
  int64_t columns;
  int64_t area;
  std::vector<Numbers> variables;
};

} // namespace

std::vector<HostArray> evaluate(const Recipe &recipe) {
  std::vector<HostArray> outputs;
  outputs.reserve(recipe.variables.size());
  for (const Recipe::Variable &variable : recipe.variables)
    outputs.emplace_back(variable.type, recipe.outputShape(variable));
  for (int64_t index = 0; index < Recipe::grid * Recipe::grid; ++index) {
    const Workgroup workgroup(recipe, {index / Recipe::grid, index % Recipe::grid});
    for (int variable = 0; variable < std::ssize(outputs); ++variable)
      workgroup.store(variable, outputs[variable]);
  }
  return outputs;
}

} // namespace flyc::test
