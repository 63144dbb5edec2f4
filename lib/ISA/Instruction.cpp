// Looks up an instruction's modifiers.
#include "ISA/Instruction.h"

namespace flyc::isa {

const Modifier *Instruction::findModifier(std::string_view name) const {
  for (const Modifier &candidate : modifiers)
    if (candidate.name == name)
      return &candidate;
  return nullptr;
}

int64_t Instruction::modifier(std::string_view name, int64_t absent) const {
  const Modifier *found = findModifier(name);
  return found ? found->value : absent;
}

std::string_view Instruction::symbol(std::string_view name, std::string_view absent) const {
  const Modifier *found = findModifier(name);
  return found ? found->symbol : absent;
}

void applyVgprMsb(Instruction &instruction, unsigned mode) {
  for (Operand &operand : instruction.operands)
    operand.index = vgprIndex(operand, mode);
  if (instruction.dual)
    for (Operand &operand : instruction.dual->operands)
      operand.index = vgprIndex(operand, mode);
}

} // namespace flyc::isa
