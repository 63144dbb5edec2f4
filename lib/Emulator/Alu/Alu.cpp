// Gathers the arithmetic instructions.
#include "Emulator/Alu/Alu.h"

#include <algorithm>

namespace flyc::emu {

void addAluInstructions(InstructionSet &set) {
  addScalarInstructions(set);
  addIntegerInstructions(set);
  addFloatInstructions(set);
  addDivisionInstructions(set);
  addCompareInstructions(set);
  addCastInstructions(set);
  addDotInstructions(set);
  addMinifloatInstructions(set);
  addRegisterMoveInstructions(set);
  addWmmaInstructions(set);
  addTensorCopyInstructions(set);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    parts.push_back(text.substr(0, text.find(separator)));
    text.remove_prefix(std::min(parts.back().size() + 1, text.size()));
  }
  return parts;
}

void bindEach(InstructionSet &set, std::string_view mnemonics, const Binder &binder,
              std::string_view suffix) {
  for (const std::string_view pattern : split(mnemonics, ' ')) {
    std::string mnemonic(pattern);
    if (mnemonic.ends_with('*'))
      mnemonic.replace(mnemonic.size() - 1, 1, suffix);
    set.bind(std::move(mnemonic), binder);
  }
}

void signExtendLiteral(Op &op, unsigned source) {
  // gfx1250's 64-bit literals follow only the 4-byte encodings.
  const isa::Instruction &instruction = *op.instruction;
  const bool fourBytes =
      instruction.encoding == isa::Encoding::E32 || instruction.mnemonic.starts_with("s_");
  if (fourBytes && instruction.size == 12)
    return;
  if (op.operation->uses()[source].kind == isa::OperandKind::Literal)
    op.src[source].bits = uint64_t(int64_t(int32_t(op.src[source].bits)));
}

} // namespace flyc::emu
