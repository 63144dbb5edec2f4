// Adds the kernels of a C++ source file, or of a shared library built from one, to a registry:
//
//   Registry registry;
//   Plugin mine = loadPlugin(registry, "mine.cpp");   // calls the file's flycRegister
//   Artifact artifact = compile(registry.variant(mine.kernels.front(), "gfx950"));
#pragma once

#include "flyc/Jit.h"
#include "flyc/Registry.h"

#pragma GCC visibility push(default)
namespace flyc {

struct PluginOptions {
  /// For the host compiler, after flyc's own flags and FLYC_CXXFLAGS.
  std::vector<std::string> flags;
  /// The built library is cached too. If unset, FLYC_CACHE decides.
  std::optional<CacheMode> cache;
};

struct Plugin {
  /// The names that it registered.
  std::vector<std::string> kernels;
  /// The files that it was made from.
  std::vector<std::string> dependencies;
  /// What the host compiler printed.
  std::string warnings;
};

/// Whether `path` ends in .cpp, .cc, .cxx or .so.
bool isPluginPath(std::string_view path);

/// The code stays loaded until the process ends. Loading a source again after an edit gives the new
/// code. If it fails, `registry` is left as it was.
Plugin loadPlugin(Registry &registry, const std::string &path, const PluginOptions &options = {});

} // namespace flyc
#pragma GCC visibility pop
