// Builds a kernel's C++ source into a shared library with the machine's own compiler.
#pragma once

#include "flyc/Jit.h"

namespace flyc {

struct HostLibrary {
  std::string image;
  /// Every file that the compiler read.
  std::vector<std::string> dependencies;
  std::string warnings;
};

/// Comes from the cache if the compiler, the flags and every file read are as they were.
HostLibrary buildHostLibrary(const std::string &source, const PluginOptions &options);

} // namespace flyc
