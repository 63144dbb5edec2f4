// The table from mnemonics to handlers. Each file of instructions adds its own rows:
//
//   static void moveScalar(Wave &wave, const Op &op) {
//     writeScalar(wave, op.dst[0], readScalar(wave, op.src[0]));
//   }
//   set.add("s_mov_b32", moveScalar);
//   set.bind("v_add_f32", [](Op &op) {            // runs once, when the instruction is decoded
//     op.setParameters(Clamp{op.instruction->has("clamp")});
//     op.run = vectorized<addF32>();
//   });
//
// A handler only computes. Waits, sanitizers, register numbering and the pairing of `v_dual_*`
// halves are the core's, which works from the decoded operands.
#pragma once

#include "Emulator/Core/Op.h"

#include <functional>
#include <string>
#include <unordered_map>

namespace flyc::emu {

/// Sets `op.run`, and perhaps parameters. It throws (`fail(...)`) to refuse a form that is not
/// emulated: that becomes a named error if a wave ever reaches the instruction.
using Binder = std::function<void(Op &)>;

class InstructionSet {
public:
  /// Every instruction of every target. The decoder has already refused those that a target lacks.
  static const InstructionSet &get();

  /// Mnemonics have no encoding suffix, and each is added once.
  void add(std::string mnemonic, Handler handler);
  void bind(std::string mnemonic, Binder binder);

  /// Null if there is none. `v_dual_NAME` falls back on `v_NAME`.
  const Binder *find(const std::string &mnemonic) const;

private:
  std::unordered_map<std::string, Binder> binders;
};

/// Scalar and vector arithmetic, lane exchange, WMMA and tensor copies.
void addAluInstructions(InstructionSet &set);
/// Branches, calls, waits, barriers, hardware registers, messages and hints.
void addControlInstructions(InstructionSet &set);
/// Scalar, buffer, global, flat and scratch memory, and LDS.
void addMemoryInstructions(InstructionSet &set);
void addMfmaInstructions(InstructionSet &set);

} // namespace flyc::emu
