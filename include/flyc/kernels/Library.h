// The kernel library, by name:
//
//   Registry registry;
//   registerLibrary(registry);
//   Artifact gemm = compile(registry.variant("gemm", "gfx950", {{"dtype", "mxfp4"}, {"M", 33}}));
#pragma once

#include "flyc/Registry.h"

#pragma GCC visibility push(default)
namespace flyc {

void registerLibrary(Registry &registry);
/// Only the host side: enough to choose, run and check ready artifacts with no compiler.
void declareLibrary(Registry &registry);

} // namespace flyc
#pragma GCC visibility pop
