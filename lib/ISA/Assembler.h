// LLVM's assembler, in process.
#pragma once

#include "ISA/Arch.h"

#include <cstddef>
#include <vector>

namespace flyc::isa {

/// An object file, which CodeObject loads. Fails with the first error and the line that has it.
std::vector<std::byte> assemble(std::string_view source, Arch arch, unsigned waveSize = 0);

} // namespace flyc::isa
