// MLIR's and LLVM's parsers trust their input. This refuses, in one pass, the text that would make
// them run out of stack or memory.
#pragma once

#include <string_view>

namespace flyc {

enum class TextSyntax { Mlir, LlvmIr };

/// Throws an error at the line of `fileName`. Text that passes may still be wrong in any other way.
void screenText(std::string_view text, TextSyntax syntax, std::string_view fileName);

} // namespace flyc
