#include "Differential/Recipe.h"

#include <deque>

namespace flyc::test {
namespace {

using Op = Expression::Kind;
using Step = Statement::Kind;

/// The largest tile, of the widest type, with the most padding.
constexpr int scratchBytes = 32 * 40 * 8;

class Recorder {
public:
  Recorder(Kernel &k, const Recipe &recipe) : k(k), recipe(recipe) {}

  void run() {
    for (const Recipe::Input &input : recipe.inputs) {
      const std::string name = "in" + std::to_string(inputs.size());
      const Operands shape{k.dim(name + "_rows"), k.dim(name + "_columns", {input.multipleOf})};
      const View view = k.in(name, input.values.type(), shape);
      inputs.push_back(input.isTransposed ? view.transposed() : view);
    }
    const Operands matrix{k.dim("rows"), k.dim("columns")};
    const Operands perThread{Recipe::grid, Recipe::grid, Recipe::threads};
    std::vector<View> outputs;
    outputs.reserve(recipe.variables.size());
    for (const Recipe::Variable &variable : recipe.variables)
      outputs.push_back(k.out("out" + std::to_string(outputs.size()), variable.type,
                              variable.level == Level::Tile ? matrix : perThread));

    k.grid({Recipe::grid, Recipe::grid}, {.waves = Recipe::threads / k.target().waveSize});
    for (const BlockedOptions &options : recipe.dists)
      dists.push_back(k.blocked(recipe.tile, options));
    for (const auto &[level, type, dist] : recipe.variables)
      variables.emplace_back(level == Level::Tile ? zeros(dists[dist], type) : constant(type, 0));
    scratch.emplace(k.shared("scratch", u8, Layout(scratchBytes, 1)));
    block(recipe.statements);
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (recipe.variables[index].level == Level::Tile)
        store(outputs[index].tile(recipe.tile, {blockId(0), blockId(1)}), variables[index]);
      else
        store(outputs[index], {blockId(0), blockId(1), threadId()}, variables[index]);
    }
  }

private:
  /// A scalar, or a reduction's result, in every place of a whole tile.
  static Value spread(const Value &value, const Dist &dist) {
    return select(iota(dist, 0) >= 0, value, value);
  }

  static Value element(const View &input, const Value &row, const Value &column, const Dist &dist) {
    if (row.isTile() || column.isTile())
      return load(input, {spread(row, dist), spread(column, dist)});
    return load(input, {row, column});
  }

  /// Any tile in it takes `dist`.
  Value value(const Expression &expression, const Dist &dist) {
    std::vector<Value> x;
    x.reserve(expression.operands.size());
    for (const Expression &operand : expression.operands)
      x.push_back(value(operand, dist));
    const int number = expression.number;
    switch (expression.kind) {
    case Op::Constant:
      return constant(expression.type, number);
    case Op::Variable: {
      const Value current = variables[number];
      return current.isTile() ? redistribute(current, dist) : current;
    }
    case Op::Block:
      return blockId(number);
    case Op::Coordinate:
      return iota(dist, number);
    case Op::ThreadId:
      return threadId();
    case Op::Element:
      return element(inputs[number], x[0], x[1], dist);
    case Op::Cast:
      return cast(expression.type, x[0]);
    case Op::Negate:
      return -x[0];
    case Op::Absolute:
      return abs(x[0]);
    case Op::Add:
      return x[0] + x[1];
    case Op::Subtract:
      return x[0] - x[1];
    case Op::Multiply:
      return x[0] * x[1];
    case Op::Minimum:
      return min(x[0], x[1]);
    case Op::Maximum:
      return max(x[0], x[1]);
    case Op::Divide:
      return x[0] / select(x[1] == 0, 6, x[1]);
    case Op::Remainder:
      return x[0] % select(x[1] == 0, 6, x[1]);
    case Op::And:
      return x[0] & x[1];
    case Op::Or:
      return x[0] | x[1];
    case Op::Xor:
      return x[0] ^ x[1];
    case Op::ShiftLeft:
      return x[0] << (x[1] & (bitWidth(expression.type) - 1));
    case Op::ShiftRight:
      return x[0] >> (x[1] & (bitWidth(expression.type) - 1));
    case Op::IfLess:
      return select(x[0] < x[1], x[2], x[3]);
    case Op::IfEqual:
      return select(x[0] == x[1], x[2], x[3]);
    case Op::Shuffle:
      return shuffleXor(x[0], number);
    case Op::SumAlong:
      return spread(reduceSum(spread(x[0], dist), number), dist);
    case Op::MaximumAlong:
      return spread(reduceMax(spread(x[0], dist), number), dist);
    case Op::MinimumAlong:
      return spread(reduceMin(spread(x[0], dist), number), dist);
    }
    throw Error("the recipe has an expression of no known kind");
  }

  View window(const Statement &statement, const Value &row, const Value &column) const {
    const View &input = inputs[statement.input];
    return statement.isOnGrid ? input.tile(recipe.tile, {row, column})
                              : input.window(recipe.tile, {row, column});
  }

  View allocate(const Statement &statement, DType type) {
    const int64_t rows = recipe.tile[0], columns = recipe.tile[1];
    const Layout layout = statement.isColumnMajor
                              ? Layout({rows, columns}, {1, rows + statement.padding})
                              : Layout({rows, columns}, {columns + statement.padding, 1});
    // One allocation serves them all in turn, or they might not fit.
    return k.sharedOver(*scratch, "shared" + std::to_string(allocations++), type,
                        {layout, statement.swizzle});
  }

  /// The barriers keep it from the writes before it and from those that follow.
  static Value readBack(const View &shared, const Dist &dist) {
    barrier();
    const Value tile = load(shared, dist);
    barrier();
    return tile;
  }

  void execute(const Statement &statement) {
    Var &variable = variables[statement.variable];
    const Dist &own = dists[recipe.variables[statement.variable].dist];
    const Dist &dist = statement.kind == Step::Exchange ? dists[statement.dist] : own;
    std::vector<Value> x;
    x.reserve(statement.values.size());
    for (const Expression &each : statement.values)
      x.push_back(value(each, dist));

    switch (statement.kind) {
    case Step::Assign:
      variable = x[0];
      break;
    case Step::Load:
      variable = load(window(statement, x[0], x[1]), own);
      break;
    case Step::Copy: {
      const View shared = allocate(statement, variable.type());
      copyAsync(shared, window(statement, x[0], x[1]));
      wait({shared});
      variable = readBack(shared, own);
      break;
    }
    case Step::Exchange: {
      const View shared = allocate(statement, variable.type());
      store(shared, x[0]);
      variable = readBack(shared, own);
      break;
    }
    case Step::If:
      when(x[0] < x[1], [&] { block(statement.body); }, [&] { block(statement.otherwise); });
      break;
    case Step::For:
      for (const Value &counter : loop(x[0], x[1], statement.step)) {
        variable = counter;
        block(statement.body);
      }
      break;
    case Step::While:
      variable = x[0];
      loopWhile([&] { return variable < x[1]; },
                [&] {
                  block(statement.body);
                  variable += statement.step;
                });
      break;
    }
  }

  void block(const std::vector<Statement> &statements) {
    for (const Statement &statement : statements)
      execute(statement);
  }

  Kernel &k;
  const Recipe &recipe;
  std::vector<View> inputs;
  std::vector<Dist> dists;
  std::deque<Var> variables;
  std::optional<View> scratch;
  int allocations = 0;
};

} // namespace

void record(Kernel &k, const Recipe &recipe) { Recorder(k, recipe).run(); }

} // namespace flyc::test
