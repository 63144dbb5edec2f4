// A host-side integer expression over a launch's sizes, such as a grid's extent:
//
//   Formula blocks = Formula::parse("ceildiv(M, 128) * 2");   // 6 when M is 300
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)
namespace flyc {

/// The values of a formula's variables, by name.
using Sizes = std::map<std::string, int64_t>;

/// Arithmetic is signed 64-bit, and division truncates as in C++. Overflow and division by zero
/// are errors. Comparisons give 0 or 1. `ceildiv` rounds towards positive infinity, and `&&`, `||`
/// and `select` evaluate only the operands that they need.
class Formula {
public:
  enum class Op {
    Constant,
    Variable,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    CeilDivide,
    Min,
    Max,
    Equal,
    NotEqual,
    Less,
    LessEqual,
    And,
    Or,
    Select,
  };

  /// Building or parsing a formula that is deeper, or has more nodes, is an error.
  static constexpr int maxDepth = 64, maxNodes = 4096;

  Formula(int64_t constant = 0);
  Formula(Op op, std::vector<Formula> operands);
  /// A dimension, an integer scalar, or "a.stride0": tensor a's run-time stride on axis 0.
  static Formula variable(std::string name);
  static Formula parse(std::string_view text);

  Op op() const;
  int64_t constant() const;
  const std::string &variableName() const;
  const std::vector<Formula> &operands() const;
  /// The text that `parse` reads back.
  std::string str() const;
  int64_t evaluate(const Sizes &variables) const;
  /// Whether the two are the same tree.
  bool operator==(const Formula &other) const;

private:
  struct Node;
  std::shared_ptr<const Node> node;
};

} // namespace flyc
#pragma GCC visibility pop
