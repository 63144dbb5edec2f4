// Sorts instructions by the unit that runs them and by what they do.
#pragma once

#include "ISA/Instruction.h"

#include <initializer_list>

namespace flyc::isa {

enum class InstructionClass : uint8_t {
  Matrix,
  Valu,
  Salu,
  Smem,
  Lds,
  Vmem,
  Wait,
  Nop,
  Barrier,
  Branch,
  Other,
};

InstructionClass classify(std::string_view mnemonic);

bool startsWithAny(std::string_view text, std::initializer_list<std::string_view> prefixes);

inline bool mentions(const Operation &operation, std::string_view part) {
  return operation.mnemonic.find(part) != std::string::npos;
}

bool isTranscendental(const Operation &operation);
/// A copy from memory straight into LDS: `buffer_load ... lds`, an asynchronous or a tensor load.
bool isLoadToLds(const Instruction &instruction);
bool isLdsRead(const Operation &operation);

/// Calls `visit` with the instruction, and with the other half of a dual-issue pair.
template <typename InstructionType, typename Visit>
void forEachOperation(InstructionType &instruction, Visit visit) {
  visit(instruction);
  if (instruction.dual)
    visit(*instruction.dual);
}

} // namespace flyc::isa
