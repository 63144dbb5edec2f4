// A kernel or device function, decoded and split into basic blocks.
#pragma once

#include "ISA/Classify.h"
#include "ISA/CodeObject.h"

#include <algorithm>
#include <set>

namespace flyc::isa {

/// Consecutive registers in one numbering: scalars as Operand::scalarIndex has them, then SCC, then
/// the vector file, in which AGPRs follow VGPRs.
struct Registers {
  static constexpr uint16_t scc = 128;
  static constexpr uint16_t firstVector = 129;

  uint16_t first = 0;
  uint16_t count = 0;

  static constexpr Registers of(Special which, uint16_t count) { return {uint16_t(which), count}; }
  unsigned end() const { return first + count; }
  bool isVector() const { return first >= firstVector; }
  bool overlaps(Registers other) const {
    return std::max(first, other.first) < std::min(end(), other.end());
  }
  bool contains(Registers other) const { return first <= other.first && other.end() <= end(); }
  bool operator==(const Registers &) const = default;
};

/// The registers that one instruction reads, or writes.
class RegisterList {
public:
  void add(Registers registers) {
    if (registers.count)
      items.at(size++) = registers;
  }
  const Registers *begin() const { return items.data(); }
  const Registers *end() const { return items.data() + size; }
  bool empty() const { return size == 0; }

  bool overlaps(Registers other) const {
    return std::any_of(begin(), end(), [&](Registers own) { return own.overlaps(other); });
  }
  /// The first of these that overlaps any of `other`.
  std::optional<Registers> overlap(const RegisterList &other) const {
    for (Registers own : *this)
      if (other.overlaps(own))
        return own;
    return std::nullopt;
  }

private:
  std::array<Registers, 14> items;
  uint8_t size = 0;
};

/// An instruction in its place. Its VGPR numbers include what `s_set_vgpr_msb` adds.
struct Step : Instruction {
  InstructionClass kind = InstructionClass::Other;
  unsigned block = 0;
  RegisterList reads; ///< With the implicit ones, apart from a vector instruction's EXEC.
  RegisterList writes;

  bool is(InstructionClass which) const { return kind == which; }
  bool isCall() const { return startsWithAny(mnemonic, {"s_swappc", "s_swap_pc", "s_call"}); }
};

struct Block {
  unsigned begin = 0; ///< Steps, as a half-open range.
  unsigned end = 0;
  std::vector<unsigned> successors; ///< The fall-through first, if there is one.
  bool reachable = false;
};

struct Function {
  std::string name;
  Arch arch = Arch::Gfx942;
  const Kernel *kernel = nullptr; ///< Null for a device function.
  std::vector<Step> steps;        ///< Without the padding at the end.
  std::vector<Block> blocks;      ///< In address order; the first is the entry.
  /// What could not be followed, as a step and the reason.
  std::vector<std::pair<unsigned, std::string>> gaps;

  /// The work that analyses may still do, which the functions of one code object share.
  std::shared_ptr<int64_t> budget;

  /// Some analyses are quadratic or worse in the worst case, so each counts what it does, in units
  /// of a few nanoseconds or bytes. This fails once they have done too much.
  void spend(size_t work) const;
  std::span<const Step> stepsOf(unsigned block) const {
    return std::span(steps).subspan(blocks[block].begin, blocks[block].end - blocks[block].begin);
  }
  unsigned indexOf(const Step &step) const { return &step - steps.data(); }
  std::optional<unsigned> stepAt(uint64_t address) const;
  /// Empty for a constant, `off` or `null`.
  Registers registersOf(const Operand &operand) const;
  /// As `step` spells them: "v[2:3]", "a0", "vcc".
  std::string nameOf(Registers registers, const Step &step) const;
};

/// `object` must outlive the result.
std::vector<Function> decodeFunctions(const CodeObject &object);

/// Runs a forward analysis to its fixed point, and returns the state on entry to each reachable
/// block. `transfer(block, state)` steps over a block; `state.merge(other)` says whether it
/// changed.
template <typename State, typename Transfer>
std::vector<std::optional<State>> solveForward(const Function &function, State initial,
                                               Transfer transfer) {
  std::vector<std::optional<State>> entries(function.blocks.size());
  function.spend(entries.size());
  entries[0] = std::move(initial);
  for (std::set<unsigned> work = {0}; !work.empty();) {
    unsigned block = work.extract(work.begin()).value();
    function.spend(sizeof(State) / 16 + 4 * function.stepsOf(block).size());
    State state = *entries[block];
    transfer(block, state);
    for (unsigned next : function.blocks[block].successors) {
      if (!entries[next])
        entries[next] = state;
      else if (!entries[next]->merge(state))
        continue;
      work.insert(next);
    }
  }
  return entries;
}

} // namespace flyc::isa
