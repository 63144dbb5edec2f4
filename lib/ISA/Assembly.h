// What a piece of inline assembly does beyond its operands, found by assembling it.
#pragma once

#include "ISA/Arch.h"

#include <optional>
#include <string>
#include <vector>

namespace flyc::isa {

struct AssemblyEffects {
  /// Registers written implicitly or by name, as LLVM spells them inside "~{...}": "scc", "vcc",
  /// "exec", "m0", "s4", "v7", "a0". Sorted. EXEC is left out if it is saved and restored.
  std::vector<std::string> clobbers;
  /// The operands that it writes, by number. An input among them is destroyed.
  std::vector<unsigned> writtenOperands;
  /// Pairs of a written operand and an operand of the same register file that a later instruction
  /// reads. Unless the first is an early clobber ("=&v"), LLVM may give the two one register.
  std::vector<std::pair<unsigned, unsigned>> writtenBeforeRead;
  bool readsMemory = false;
  bool writesMemory = false;
  /// It waits, branches, synchronises or sets a mode, so it must stay though its results are
  /// unused.
  bool hasSideEffects = false;

  bool touchesMemory() const { return readsMemory || writesMemory; }
};

/// What stands for `$N`: a constraint letter ('v', 's', 'a'; 'i' or 'n' for a constant) and a size.
struct AssemblyOperand {
  char constraint = 'v';
  unsigned dwords = 1;
  int64_t value = 0;              ///< Of a constant.
  std::string fixedRegister;      ///< "v[0:1]" or "m0", where the constraint names one.
  std::optional<unsigned> tiedTo; ///< The earlier operand whose register this one shares.
};

/// `text` is in LLVM's inline syntax (`$0`, `${0}`, `$$`, `${:uid}`), and `operands` lists outputs,
/// then inputs. Fails with the assembler's message and the offending line if it does not assemble.
AssemblyEffects analyseAssembly(std::string_view text, const std::vector<AssemblyOperand> &operands,
                                Arch arch, unsigned waveSize = 0);

} // namespace flyc::isa
