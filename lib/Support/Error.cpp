#include "flyc/Error.h"

#include <fmt/core.h>

namespace flyc {

Error::Error(const std::string &message) : runtime_error(message) {}

Error::Error(Loc where, const std::string &message)
    : runtime_error(where.file ? fmt::format("{}:{}: error: {}", where.file, where.line, message)
                               : message),
      located(where.file != nullptr) {}

Error::~Error() = default;

Error Error::fromDiagnostics(const std::string &text) {
  Error error(text);
  error.located = true;
  return error;
}

} // namespace flyc
