// Every failure in flyc is a flyc::Error. Where an author's code is at fault, it names the line:
//
//   gemm.cpp:31: error: tile_k = 48 is not a multiple of the atom's K = 32
#pragma once

#include <stdexcept>
#include <string>

#pragma GCC visibility push(default)
namespace flyc {

/// A line of the author's source. As a defaulted last parameter, `here()` is the caller's line.
struct Loc {
  const char *file = nullptr;
  int line = 0;

  static constexpr Loc here(const char *file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
};

class Error : public std::runtime_error {
public:
  explicit Error(const std::string &message);
  /// `what()` is then "file:line: error: message".
  Error(Loc where, const std::string &message);
  ~Error() override;

  /// Whether `what()` starts with a source position.
  bool isLocated() const { return located; }
  /// An error whose text is one or more finished "file:line: error: ..." diagnostics.
  static Error fromDiagnostics(const std::string &text);

private:
  bool located = false;
};

} // namespace flyc
#pragma GCC visibility pop
