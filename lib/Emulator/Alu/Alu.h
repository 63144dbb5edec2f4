// The families of arithmetic instructions, a file each.
#pragma once

#include "Emulator/Core/InstructionSet.h"

#include <string_view>
#include <vector>

namespace flyc::emu {

void addScalarInstructions(InstructionSet &set);
void addIntegerInstructions(InstructionSet &set);
void addFloatInstructions(InstructionSet &set);
void addDivisionInstructions(InstructionSet &set);
void addCompareInstructions(InstructionSet &set);
void addCastInstructions(InstructionSet &set);
void addDotInstructions(InstructionSet &set);
void addMinifloatInstructions(InstructionSet &set);
void addRegisterMoveInstructions(InstructionSet &set);
void addWmmaInstructions(InstructionSet &set);
void addTensorCopyInstructions(InstructionSet &set);

std::vector<std::string_view> split(std::string_view text, char separator);

/// Binds each of `mnemonics`, a list with spaces between, with `suffix` in place of a final '*'.
void bindEach(InstructionSet &set, std::string_view mnemonics, const Binder &binder,
              std::string_view suffix = {});

/// A 32-bit literal is sign-extended when it stands for a signed 64-bit integer.
void signExtendLiteral(Op &op, unsigned source);

} // namespace flyc::emu
