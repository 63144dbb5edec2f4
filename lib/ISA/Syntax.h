// Reads LLVM's AMDGPU assembly syntax. LLVM installs none of the AMDGPU back end's headers, so the
// printed text is the only stable source of operand order and modifier names.
#pragma once

#include "ISA/Instruction.h"

namespace flyc::isa {

/// What the text leaves out, taken from the decoded MCInst.
struct HiddenValues {
  /// The bits of each constant in a source position, in order. Absent where the text has them.
  std::span<const std::optional<uint64_t>> sourceConstants;
  /// The field that a symbolic operand such as hwreg(...) stands for.
  uint64_t lastImmediate = 0;
};

/// Fills in the mnemonic, encoding, operands, modifiers and dual half from `instruction.text`.
void parseSyntax(Instruction &instruction, const HiddenValues &hidden);

/// "v[4:7]", "s3", "v1.h" or "vcc".
std::optional<Operand> parseRegister(std::string_view token);

} // namespace flyc::isa
