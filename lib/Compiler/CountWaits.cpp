// Memory instructions retire in order, so a copy has landed once no more of them are outstanding
// than were issued after it. For each allocation this follows the least such number over all paths.
#include "Compiler/MachinePasses.h"
#include "Conversion/Markers.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/CodeGen/MachineInstrBuilder.h>
#include <llvm/IR/InlineAsm.h>

#include <map>

namespace flyc {
namespace {

using namespace llvm;

/// A count of 63 means no wait at all.
constexpr unsigned largestCount = 62;

/// For each allocation with a copy in flight, how many instructions have been issued since.
using InFlight = std::map<StringRef, unsigned>;

/// What follows `marker`, if the instruction is assembly that has it.
std::optional<StringRef> textAfter(const MachineInstr &instruction, StringRef marker) {
  if (!instruction.isInlineAsm())
    return std::nullopt;
  const StringRef text = instruction.getOperand(InlineAsm::MIOp_AsmString).getSymbolName();
  return text.contains(marker) ? std::optional(text.split(marker).second.trim()) : std::nullopt;
}

/// The allocation that a DMA writes, by its alias scope. Empty if it has none: that may be any.
std::optional<StringRef> allocationWritten(const MachineInstr &instruction, StringRef opcode) {
  if (!opcode.starts_with("BUFFER_LOAD") || !opcode.contains("_LDS_"))
    return std::nullopt;
  for (const MachineMemOperand *access : instruction.memoperands())
    if (const MDNode *scopes = access->getAAInfo().Scope; scopes && scopes->getNumOperands() == 1)
      if (const auto *name =
              dyn_cast<MDString>(cast<MDNode>(scopes->getOperand(0))->operands().back()))
        return name->getString();
  return StringRef();
}

bool countsInVmcnt(StringRef opcode) {
  return (opcode.consume_front("BUFFER_") || opcode.consume_front("GLOBAL_") ||
          opcode.consume_front("SCRATCH_")) &&
         (opcode.starts_with("LOAD") || opcode.starts_with("STORE") ||
          opcode.starts_with("ATOMIC"));
}

class Counter {
public:
  explicit Counter(MachineFunction &function)
      : function(function), info(*function.getSubtarget().getInstrInfo()) {
    for (MachineBasicBlock &block : function) {
      for (MachineInstr &instruction : block.instrs()) {
        hasWaits |= textAfter(instruction, fly::waitMarker).has_value();
        if (textAfter(instruction, fly::copyMarker))
          copyMarkers.push_back(&instruction);
      }
    }
    countsTensors = !copyMarkers.empty();
  }

  void run() {
    if (!hasWaits)
      return;
    const ReversePostOrderTraversal<MachineFunction *> blocks(&function);
    for (bool changed = true; changed;) {
      changed = false;
      for (MachineBasicBlock *block : blocks)
        changed |= follow(*block);
    }
    const MCInstrDesc &wait =
        *findOpcode(function, countsTensors ? "S_WAIT_TENSORCNT" : "S_WAITCNT");
    for (auto [marker, count] : counts)
      replace(*marker, wait, count);
    for (MachineInstr *marker : copyMarkers)
      marker->eraseFromParent();
  }

private:
  static bool merge(InFlight &into, const InFlight &from) {
    const InFlight before = into;
    for (auto [allocation, since] : from) {
      unsigned &least = into.try_emplace(allocation, since).first->second;
      least = std::min(least, since);
    }
    return into != before;
  }

  bool follow(MachineBasicBlock &block) {
    InFlight state = atEntry[&block];
    for (MachineInstr &instruction : block.instrs()) {
      const StringRef opcode = info.getName(instruction.getOpcode());
      const std::optional<StringRef> copied = countsTensors
                                                  ? textAfter(instruction, fly::copyMarker)
                                                  : allocationWritten(instruction, opcode);
      if (countsTensors ? copied.has_value() : countsInVmcnt(opcode))
        for (auto &[allocation, since] : state)
          since = std::min(since + 1, largestCount);
      if (copied)
        state[*copied] = 0;
      if (const std::optional<StringRef> names = textAfter(instruction, fly::waitMarker))
        counts[&instruction] = wait(state, *names);
    }
    bool changed = false;
    for (MachineBasicBlock *next : block.successors())
      changed |= merge(atEntry[next], state);
    return changed;
  }

  static std::optional<unsigned> wait(InFlight &state, StringRef names) {
    std::optional<unsigned> count;
    for (auto [allocation, since] : state)
      if (allocation.empty() || is_contained(split(names, ' '), allocation))
        count = std::min(count.value_or(since), since);
    for (const StringRef name : split(names, ' '))
      state.erase(name);
    return count;
  }

  void replace(MachineInstr &marker, const MCInstrDesc &wait, std::optional<unsigned> count) const {
    // s_waitcnt keeps vmcnt in bits 3:0 and 15:14; the bits between leave the other counters alone.
    if (count)
      BuildMI(*marker.getParent(), marker, marker.getDebugLoc(), wait)
          .addImm(countsTensors ? *count : (*count & 0xf) | (*count >> 4) << 14 | 0x0f70);
    marker.eraseFromParent();
  }

  MachineFunction &function;
  const TargetInstrInfo &info;
  bool hasWaits = false;
  SmallVector<MachineInstr *> copyMarkers;
  bool countsTensors = false;
  std::map<const MachineBasicBlock *, InFlight> atEntry;
  MapVector<MachineInstr *, std::optional<unsigned>> counts;
};

} // namespace

void countWaits(MachineFunction &function) { Counter(function).run(); }

} // namespace flyc
