// Parses and evaluates in one pass, so that every error can point at its cause.
#include "Explain/Expression.h"

#include "Explain/Call.h"
#include "Support/Fail.h"
#include "Support/Spelling.h"
#include "flyc/Settings.h"

#include <algorithm>
#include <cctype>

namespace flyc::explain {
namespace {

/// The expression is well formed, but one of its operations has no result.
class NoResult : public Error {
public:
  using Error::Error;
};

/// Lets C++'s `logicalDivide` stand for `logical_divide`.
std::string snakeCase(std::string_view name) {
  std::string result;
  for (unsigned char c : name) {
    if (std::isupper(c) != 0)
      result += '_';
    result += static_cast<char>(std::tolower(c));
  }
  return result;
}

class Evaluator {
public:
  Evaluator(std::string_view text, const Target *target) : scanner(text), target(target) {}

  Object whole() {
    const size_t start = scanner.position();
    const bool literal = !startsName();
    Object object = expression(0);
    scanner.expectEnd();
    // A shape on its own is there to be drawn; a tuple that a function gave is an answer.
    if (literal && std::holds_alternative<IntTuple>(object))
      return scanner.layoutAfter(std::get<IntTuple>(object), start);
    if (std::holds_alternative<Name>(object))
      return Call(scanner, target, start, {{object, start}}).atom(0);
    return object;
  }

private:
  static constexpr int maxDepth = 64;

  bool startsName() { return std::isalpha(static_cast<unsigned char>(scanner.peek())) != 0; }

  Object expression(int depth) {
    const size_t start = scanner.position();
    if (depth > maxDepth)
      scanner.failAt(start, fmt::format("expressions nest at most {} deep", maxDepth));
    if (scanner.accept('['))
      return apply(start, makeList, arguments(start, ']', depth));
    if (startsName()) {
      const std::string_view name = scanner.word();
      return scanner.accept('(') ? callFunction(name, start, depth) : Name{std::string(name)};
    }
    IntTuple tuple = scanner.tuple();
    return scanner.peek() == ':' ? Object(scanner.layoutAfter(tuple, start)) : std::move(tuple);
  }

  Call arguments(size_t start, char close, int depth) {
    std::vector<Argument> list;
    if (!scanner.accept(close)) {
      do {
        const size_t position = scanner.position();
        list.push_back({expression(depth + 1), position});
      } while (scanner.continuesList(close));
    }
    return {scanner, target, start, std::move(list)};
  }

  static Object makeList(const Call &call) {
    std::vector<Tiler> modes;
    modes.reserve(call.size());
    for (size_t i = 0; i < call.size(); ++i)
      modes.push_back(call.tiler(i));
    return Tiler::fromModes(std::move(modes));
  }

  Object callFunction(std::string_view name, size_t start, int depth) {
    if (name == "dist")
      return distribution(start);
    const auto function = std::ranges::find(functions(), snakeCase(name), &Function::name);
    if (function == functions().end()) {
      std::vector<std::string> names;
      for (const Function &known : functions())
        names.emplace_back(known.name);
      scanner.failAt(start, unknownName("function", name, names));
    }
    const Call call = arguments(start, ')', depth);
    if (call.size() < function->fewest || call.size() > function->most)
      scanner.failAt(start, fmt::format("too {} arguments for {}({})",
                                        call.size() < function->fewest ? "few" : "many",
                                        function->name, function->parameters));
    return apply(start, function->evaluate, call);
  }

  /// One list of a distribution, such as "lanes [16:(1,0), 4:(0,4)]". Its steps set `rank`.
  Dist::Modes modes(std::string_view label, int &rank) {
    const size_t start = scanner.position();
    if (scanner.word() != label)
      scanner.failAt(start, fmt::format("expected '{}'", label));
    scanner.expect('[');
    Dist::Modes list;
    if (scanner.accept(']'))
      return list;
    do {
      Dist::Mode mode{.size = scanner.integer()};
      scanner.expect(':');
      const size_t position = scanner.position();
      const std::vector<int64_t> step = scanner.tuple().flat();
      if (std::ranges::count(step, 0) + 1 < std::ssize(step))
        scanner.failAt(position, "a step moves along one axis only");
      if (rank != 0 && rank != std::ssize(step))
        scanner.failAt(position, fmt::format("expected a step on {} axes, as before", rank));
      rank = static_cast<int>(step.size());
      for (int axis = 0; axis < rank; ++axis)
        if (step[axis] != 0)
          mode = {mode.size, axis, step[axis]};
      list.push_back(mode);
    } while (scanner.continuesList(']'));
    return list;
  }

  Dist distribution(size_t start) {
    int rank = 0;
    const Dist::Modes registers = modes("registers", rank);
    scanner.expect(',');
    const Dist::Modes lanes = modes("lanes", rank);
    const Dist::Modes waves = scanner.accept(',') ? modes("waves", rank) : Dist::Modes();
    scanner.expect(')');
    try {
      return {rank, registers, lanes, waves};
    } catch (const Error &error) {
      scanner.failAt(start, error.what());
    }
  }

  Object apply(size_t start, Object (*function)(const Call &), const Call &call) const {
    try {
      return function(call);
    } catch (const UsageError &) {
      throw; // It already points at an argument.
    } catch (const Error &error) {
      throw NoResult(scanner.pointAt(start, error.what()));
    }
  }

  Scanner scanner;
  const Target *target;
};

} // namespace

Object evaluate(std::string_view text, const Target *target) {
  try {
    return Evaluator(text, target).whole();
  } catch (const NoResult &) {
    throw;
  } catch (const Error &error) {
    throw UsageError(error.what());
  }
}

} // namespace flyc::explain
