// What `flyc layout` does: evaluates an expression, and describes its value.
//
//   explain("composition((6,2):(8,2), (4,3):(3,1))", Format::Text)
#pragma once

#include <string>
#include <string_view>

namespace flyc::explain {

enum class Format { Text, Json, Svg };

struct Options {
  Format format = Format::Text;
  /// The target, for what depends on one. May be empty.
  std::string arch;
};

/// A mistake in the text is a `UsageError`, and an operation with no result a plain `Error`. Both
/// point into the text.
std::string explain(std::string_view expression, const Options &options);

/// A line for each function.
std::string functionList();

} // namespace flyc::explain
