// A random kernel as plain data. `record` gives it to the builder and `evaluate` works it out on
// the host; the two share nothing else.
//
// Each workgroup of a 2x2 grid has 128 threads. It runs the statements on its variables, and then
// stores them all: tiles to their place in a matrix that ends part-way through the grid.
#pragma once

#include "flyc/Builder.h"
#include "flyc/HostArray.h"

namespace flyc::test {

/// Who shares a value. A uniform one combines with either of the others.
enum class Level { Uniform, Thread, Tile };

struct Expression {
  enum class Kind {
    /// `number`, which is small and whole.
    Constant,
    /// Number `number` of the recipe's variables.
    Variable,
    /// The workgroup's place, or an element's, along axis `number`.
    Block,
    Coordinate,
    ThreadId,
    /// An element of input `number`, at the two operands.
    Element,
    Cast,
    Negate,
    Absolute,
    Add,
    Subtract,
    Multiply,
    Minimum,
    Maximum,
    /// By 6 where the divisor is 0.
    Divide,
    Remainder,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    /// The third operand if the first is less than, or equal to, the second; else the fourth.
    IfLess,
    IfEqual,
    /// The operand in thread `id ^ number`.
    Shuffle,
    /// Along axis `number`, and then repeated along it.
    SumAlong,
    MaximumAlong,
    MinimumAlong,
  };

  Kind kind;
  DType type;
  int number = 0;
  std::vector<Expression> operands;
};

struct Statement {
  enum class Kind {
    /// `variable` takes the value.
    Assign,
    /// It takes the window of `input` whose corner is at the two values.
    Load,
    /// The same, copied to shared memory first.
    Copy,
    /// It takes the value, stored to shared memory with distribution `dist` and loaded again.
    Exchange,
    /// `body` if the first value is less than the second, else `otherwise`.
    If,
    /// `variable` counts from the first value up to the second, by `step`.
    For,
    /// The same, by a `while` loop.
    While,
  };

  Kind kind;
  int variable = 0;
  std::vector<Expression> values;
  int input = 0;
  int dist = 0;
  int step = 1;
  /// Whether the corner counts whole tiles, which lets the compiler prove more.
  bool isOnGrid = false;
  /// For shared memory.
  bool isColumnMajor = false;
  int padding = 0;
  Swizzle swizzle;
  std::vector<Statement> body;
  std::vector<Statement> otherwise;
};

struct Recipe {
  static constexpr int threads = 128;
  static constexpr int grid = 2;

  struct Variable {
    Level level;
    DType type;
    /// For a tile.
    int dist = 0;
  };
  struct Input {
    HostArray values;
    /// What the kernel is told about the length of a row.
    int multipleOf;
    /// Whether the kernel reads it with its axes exchanged.
    bool isTransposed;
  };

  Shape tile;
  /// Of the matrices that the tiles are stored to.
  Shape extents;
  std::vector<BlockedOptions> dists;
  std::vector<Input> inputs;
  /// They start as zero.
  std::vector<Variable> variables;
  std::vector<Statement> statements;

  /// A matrix for a tile, and otherwise a value for each thread of each workgroup.
  Shape outputShape(const Variable &variable) const {
    return variable.level == Level::Tile ? extents : Shape{grid, grid, threads};
  }
};

/// The same recipe for a seed on every machine.
Recipe generate(uint64_t seed);
/// The kernel's arguments are the inputs, and then an output for each variable.
void record(Kernel &k, const Recipe &recipe);
std::vector<HostArray> evaluate(const Recipe &recipe);

} // namespace flyc::test
