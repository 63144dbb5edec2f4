// Reads the text of tuples, layouts and swizzles. An error shows the text, with a caret:
//
//   expected ',' or ')'
//     (4,8:(1,4)
//         ^
#pragma once

#include "flyc/Layout.h"

#include <string>
#include <string_view>

namespace flyc {

/// Every method skips the spaces before what it reads. Exported for the tools; not public API.
class [[gnu::visibility("default")]] Scanner {
public:
  explicit Scanner(std::string_view text);

  /// Where the next token starts.
  size_t position();
  /// The next character, or 0 at the end.
  char peek();
  bool accept(char symbol);
  void expect(char symbol);
  void expectEnd();
  /// After an item of a list: reads ',' and gives true, or reads `close` and gives false.
  bool continuesList(char close);

  /// Letters, digits and underscores; empty if there are none.
  std::string_view word();
  int64_t integer();
  IntTuple tuple() { return tupleAt(0); }
  /// Reads ":stride", if it is there, after a shape that began at `start`.
  Layout layoutAfter(const IntTuple &shape, size_t start);
  Swizzle swizzle();

  /// The message, the text and the caret.
  std::string pointAt(size_t where, std::string_view message) const;
  [[noreturn]] void failAt(size_t where, std::string_view message) const;

private:
  IntTuple tupleAt(int depth);

  std::string_view text;
  size_t next = 0;
};

} // namespace flyc
