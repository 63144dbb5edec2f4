// Where the host compiler may look for a source's headers, worked out without running it.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace flyc {

/// The folders that the command and the environment add to the search for headers.
std::vector<std::string> includeFolders(const std::vector<std::string> &command);

/// Adds each path at which an `#include` or `__has_include` in `file` may look. Conditions and
/// comments are not parsed, since a path too many costs at worst a rebuild.
void addSearchedPaths(const std::filesystem::path &file, std::string_view contents,
                      const std::vector<std::string> &folders, std::set<std::string> &paths);

bool isFile(const std::string &path);

/// A note for each file that `source` reaches and that is not UTF-8. GCC only calls each byte of
/// such a header a stray.
std::string notesOnEncodings(const std::string &source, const std::vector<std::string> &folders);

} // namespace flyc
