// A lanewise instruction with its modifiers worked out: what the binder hands to the executor.
#pragma once

#include "Emulator/Alu/Dpp.h"
#include "Emulator/Alu/Field.h"
#include "Emulator/Alu/Lanewise.h"

namespace flyc::emu {

struct LaneSource {
  /// A value of `operand`: the result register.
  static constexpr uint8_t accumulator = 3;

  Type type = Type::None;
  Field field;
  uint8_t operand : 2 = 0;
  /// Reads the second register of a pair.
  bool upperDword : 1 = false;
  bool abs : 1 = false;
  bool neg : 1 = false;
  /// Negates the low one of two 16-bit floats that stay packed. `neg` does the high one.
  bool negLowHalf : 1 = false;
  bool crossesLanes : 1 = false;
};

struct LanePlan {
  Kernel kernel = nullptr;
  Dpp dpp;
  /// The second set is for the upper result of a packed instruction.
  std::array<std::array<LaneSource, maxLaneSources>, 2> sources{};
  Type result = Type::None;
  Field field;
  uint8_t sourceCount = 0;
  uint8_t control = 0;
  LaneOp::Denormals denormals = LaneOp::Denormals::ByMode;
  /// The result is multiplied by 2 to this power.
  int8_t omod = 0;
  bool clamp : 1 = false;
  bool packed : 1 = false;
  bool followsRounding : 1 = false;
  /// The mask is the last source, or VCC.
  bool maskIsNamed : 1 = false;
  bool writesCarry : 1 = false;
  /// For a Mask result.
  bool writesExec : 1 = false;
  bool writesScc : 1 = false;
};

/// Runs an Op whose parameters are `plan`.
Handler handlerFor(const Op &op, const LanePlan &plan);

} // namespace flyc::emu
