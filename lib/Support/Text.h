// Text on its way in from a file, and out into one.
#pragma once

#include <string>
#include <string_view>

#pragma GCC visibility push(default)
namespace flyc {

/// What `readTextFile` does to a file's bytes. `path` is for its errors.
std::string decodeText(std::string_view bytes, const std::string &path);

/// With a space for each control character, so that it cannot end a comment or a record.
std::string oneLine(std::string text);

} // namespace flyc
#pragma GCC visibility pop
