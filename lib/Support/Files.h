// Whole files in and out, with errors that name the path. Exported for the tools and the compiler;
// not public API.
#pragma once

#include <string>
#include <string_view>

#pragma GCC visibility push(default)
namespace flyc {

std::string readFile(const std::string &path);
/// As UTF-8 with no byte order mark and with "\n" line ends. UTF-16 and binary data are errors.
std::string readTextFile(const std::string &path);
/// Replaces a regular file in one step, so that a failure leaves the old one as it was.
void writeFile(const std::string &path, std::string_view contents);

/// An environment variable's value; empty if it is not set.
std::string environmentValue(const char *name);

} // namespace flyc
#pragma GCC visibility pop
