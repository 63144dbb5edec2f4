// Keeps the host compiler's builds for as long as nothing that they were made from changes.
#pragma once

#include "Compiler/HostCompiler.h"

#include <filesystem>

namespace flyc::host_cache {

std::string keyFor(const std::vector<std::string> &command, const std::string &source,
                   bool hasOwnFlags);
std::optional<HostLibrary> read(const std::string &key);
/// Keeps nothing if a file has changed since the build `started`.
void write(const std::string &key, const std::string &source, const HostLibrary &library,
           const std::vector<std::string> &command, std::filesystem::file_time_type started);

} // namespace flyc::host_cache
