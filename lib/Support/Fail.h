// Formats and throws a flyc::Error.
#pragma once

#include "flyc/Error.h"

#include <fmt/core.h>

namespace flyc {

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args &&...args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
[[noreturn]] void fail(Loc where, fmt::format_string<Args...> format, Args &&...args) {
  throw Error(where, fmt::format(format, std::forward<Args>(args)...));
}

} // namespace flyc
