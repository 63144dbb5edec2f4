// The arguments of one function in an expression, converted to what the function takes.
#pragma once

#include "Explain/Object.h"
#include "Layout/Scanner.h"
#include "flyc/DType.h"

namespace flyc::explain {

struct Argument {
  Object object;
  /// Where its text starts.
  size_t position;
};

/// A conversion that fails is a `UsageError` that points at the argument.
class Call {
public:
  /// `arch` is null if none was given.
  Call(const Scanner &scanner, const Target *arch, size_t position, std::vector<Argument> arguments)
      : scanner(scanner), arch(arch), position(position), arguments(std::move(arguments)) {}

  size_t size() const { return arguments.size(); }
  /// The argument if it is a T, else null.
  template <typename T>
  const T *peek(size_t index) const {
    return std::get_if<T>(&arguments.at(index).object);
  }

  int64_t integer(size_t index) const;
  int smallInteger(size_t index) const;
  IntTuple tuple(size_t index) const;
  /// A shape stands for its column-major layout.
  Layout layout(size_t index) const;
  /// A layout, with or without a swizzle.
  SharedLayout swizzled(size_t index) const;
  /// A shape stands for a list of its sizes.
  Tiler tiler(size_t index) const;
  DType type(size_t index) const;
  /// A number of bits, or a type of that width.
  int bits(size_t index) const;
  /// A name stands for the first atom that has it.
  MmaAtom atom(size_t index) const;
  /// Every atom with the name at `index`: there is one for each pair of types.
  std::vector<MmaAtom> atomsNamed(size_t index) const;
  Dist dist(size_t index) const;

  /// An error if none was given.
  const Target &target() const;
  const Target *targetIfGiven() const { return arch; }

  [[noreturn]] void reject(size_t index, std::string_view message) const;
  /// "expected `wanted`, but this is a swizzle".
  [[noreturn]] void expected(size_t index, std::string_view wanted) const;

private:
  const Scanner &scanner;
  const Target *arch;
  size_t position;
  std::vector<Argument> arguments;
};

struct Function {
  std::string_view name;
  /// As the help shows them.
  std::string_view parameters;
  size_t fewest;
  size_t most;
  Object (*evaluate)(const Call &);
};

const std::vector<Function> &functions();

} // namespace flyc::explain
