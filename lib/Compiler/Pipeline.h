// The whole compile, with no cache.
#pragma once

#include "flyc/Jit.h"

namespace flyc {

Artifact compileUncached(const Program &program, const CompileOptions &options, CompileLog *log);

} // namespace flyc
