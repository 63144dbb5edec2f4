// The outside tools that the compiler can use, as it finds them on this machine. Exported for
// `flyc doctor`; not public API.
#pragma once

#include <string>

#pragma GCC visibility push(default)
namespace flyc {

struct ToolReport {
  std::string path;
  std::string version;
  /// Why it cannot be used; empty if it can.
  std::string problem;
};

/// What builds `.cpp` kernels: FLYC_CXX, CXX, or the first of clang++-22, c++, g++ and clang++ on
/// the PATH.
ToolReport inspectHostCompiler();
/// The folder that holds flyc/Builder.h for such a build.
ToolReport inspectHeaders();
/// ROCm's code object manager: FLYC_COMGR, or libamd_comgr in ROCM_PATH, on the library path or in
/// /opt/rocm.
ToolReport inspectComgr();
ToolReport inspectLlvm();

} // namespace flyc
#pragma GCC visibility pop
