// Tells the kinds of the tuner's files apart by their names.
#pragma once

#include <strings.h>

#include <filesystem>

namespace flyc::tune {

/// In any case, as Windows may save it. `extension` starts with its dot.
inline bool hasExtension(const std::filesystem::path &path, const char *extension) {
  return strcasecmp(path.extension().c_str(), extension) == 0;
}

} // namespace flyc::tune
