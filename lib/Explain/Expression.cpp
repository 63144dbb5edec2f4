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
  Evaluator(std::string_view text, std::string_view arch) : scanner(text), arch(arch) {}

  Object whole() {
    const size_t start = scanner.position();
    const bool literal = !startsName();
    Object object = expression(0);
    scanner.expectEnd();
    // A shape on its own is there to be drawn; a tuple that a function gave is an answer.
    if (literal && std::holds_alternative<IntTuple>(object))
      return scanner.layoutAfter(std::get<IntTuple>(object), start);
    if (const Name *name = std::get_if<Name>(&object))
      scanner.failAt(start, "unknown name '" + name->text + "'");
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
      return apply(start, makeList, arguments(']', depth));
    if (startsName()) {
      const std::string_view name = scanner.word();
      return scanner.accept('(') ? callFunction(name, start, depth) : Name{std::string(name)};
    }
    IntTuple tuple = scanner.tuple();
    return scanner.peek() == ':' ? Object(scanner.layoutAfter(tuple, start)) : std::move(tuple);
  }

  Call arguments(char close, int depth) {
    std::vector<Argument> list;
    if (!scanner.accept(close)) {
      do {
        const size_t position = scanner.position();
        list.push_back({expression(depth + 1), position});
      } while (scanner.continuesList(close));
    }
    return {scanner, std::move(list)};
  }

  static Object makeList(const Call &call) {
    std::vector<Tiler> modes;
    modes.reserve(call.size());
    for (size_t i = 0; i < call.size(); ++i)
      modes.push_back(call.tiler(i));
    return Tiler::fromModes(std::move(modes));
  }

  Object callFunction(std::string_view name, size_t start, int depth) {
    const auto function = std::ranges::find(functions(), snakeCase(name), &Function::name);
    if (function == functions().end()) {
      std::vector<std::string> names;
      for (const Function &known : functions())
        names.emplace_back(known.name);
      scanner.failAt(start, unknownName("function", name, names));
    }
    const Call call = arguments(')', depth);
    if (call.size() < function->fewest || call.size() > function->most)
      scanner.failAt(start, fmt::format("too {} arguments for {}({})",
                                        call.size() < function->fewest ? "few" : "many",
                                        function->name, function->parameters));
    return apply(start, function->evaluate, call);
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
  std::string_view arch;
};

} // namespace

Object evaluate(std::string_view text, std::string_view arch) {
  try {
    return Evaluator(text, arch).whole();
  } catch (const NoResult &) {
    throw;
  } catch (const Error &error) {
    throw UsageError(error.what());
  }
}

} // namespace flyc::explain
