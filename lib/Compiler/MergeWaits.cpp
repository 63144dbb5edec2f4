// LLVM waits for each load just before its first use, so a software pipeline gets a wait for every
// fragment, nearly all of them for data that arrived long ago. One earlier wait does as well, and
// frees their issue slots.
#include "Compiler/MachinePasses.h"

#include <llvm/ADT/StringSwitch.h>

namespace flyc {
namespace {

using namespace llvm;

/// Where an instruction keeps one counter's limit, as up to two runs of bits.
struct Field {
  unsigned shift;
  unsigned width;
  unsigned highShift = 0;
  unsigned highWidth = 0;

  unsigned none() const { return (1U << (width + highWidth)) - 1; }
  unsigned read(int64_t bits) const {
    return (bits >> shift & maskTrailingOnes<unsigned>(width)) |
           (bits >> highShift & maskTrailingOnes<unsigned>(highWidth)) << width;
  }
  int64_t write(int64_t bits, unsigned count) const {
    return (bits & ~place(none())) | place(count);
  }

private:
  int64_t place(unsigned count) const {
    return (count & maskTrailingOnes<unsigned>(width)) << shift | (count >> width) << highShift;
  }
};

struct Counter {
  bool isShared;
  /// After this many matrix instructions, of 16 cycles or so, a load is taken to have landed. It
  /// errs on the long side: a wait that moves too early shortens the prefetch.
  unsigned latency;

  std::optional<Field> fieldIn(StringRef opcode) const {
    using Result = StringSwitch<std::optional<Field>>;
    if (isShared)
      return Result(opcode)
          .Case("S_WAITCNT", Field{8, 4})
          .Cases({"S_WAIT_DSCNT", "S_WAIT_LOADCNT_DSCNT"}, Field{0, 6})
          .Default(std::nullopt);
    return Result(opcode)
        .Case("S_WAITCNT", Field{0, 4, 14, 2})
        .Case("S_WAIT_LOADCNT", Field{0, 6})
        .Case("S_WAIT_LOADCNT_DSCNT", Field{8, 6})
        .Default(std::nullopt);
  }

  bool counts(StringRef opcode) const {
    return opcode.starts_with(isShared ? "DS_" : "BUFFER_LOAD");
  }
};

constexpr Counter counters[] = {{true, 6}, {false, 96}};

bool isMatrix(StringRef opcode) {
  return opcode.starts_with("V_MFMA") || opcode.starts_with("V_WMMA");
}

/// Whether each of its memory instructions retires in order on a known counter.
bool isPlain(const MachineBasicBlock &block) {
  return all_of(block.instrs(), [](const MachineInstr &instruction) {
    const StringRef opcode = opcodeName(instruction);
    const bool isCounted =
        any_of(counters, [&](const Counter &counter) { return counter.counts(opcode); });
    return !instruction.isInlineAsm() &&
           (isCounted || instruction.isBundle() || opcode.starts_with("S_WAIT") ||
            opcode.starts_with("TENSOR_") ||
            !instruction.mayLoadOrStore(MachineInstr::IgnoreBundle));
  });
}

void merge(MachineBasicBlock &block, const Counter &counter) {
  // When each counted instruction is issued. In a loop of one block, the previous trip counts too.
  SmallVector<unsigned> issuedAt;
  unsigned now = 0;
  struct Kept {
    MachineInstr *wait;
    Field field;
    size_t issued;
    unsigned time;
  };
  std::optional<Kept> kept;
  for (const bool isPreviousTrip : {true, false}) {
    if (isPreviousTrip && !block.isSuccessor(&block))
      continue;
    for (MachineInstr &instruction : block.instrs()) {
      const StringRef opcode = opcodeName(instruction);
      now += isMatrix(opcode) ? 1 : 0;
      if (counter.counts(opcode))
        issuedAt.push_back(now);
      const std::optional<Field> field = counter.fieldIn(opcode);
      if (isPreviousTrip || !field)
        continue;
      MachineOperand &bits = instruction.getOperand(0);
      const unsigned count = field->read(bits.getImm());
      if (count == field->none())
        continue;
      // It waits for the first `needed` instructions. Any from before the previous trip are old,
      // but another block's may have been issued at its very end.
      const size_t needed = issuedAt.size() - std::min<size_t>(count, issuedAt.size());
      const unsigned landed = needed != 0                 ? issuedAt[needed - 1] + counter.latency
                              : block.isSuccessor(&block) ? 0
                                                          : counter.latency;
      if (!kept || needed > kept->issued || landed > kept->time) {
        kept = {&instruction, *field, issuedAt.size(), now};
        continue;
      }
      MachineOperand &earlier = kept->wait->getOperand(0);
      const auto sameEffect = static_cast<unsigned>(count - (issuedAt.size() - kept->issued));
      earlier.setImm(kept->field.write(earlier.getImm(),
                                       std::min(kept->field.read(earlier.getImm()), sameEffect)));
      bits.setImm(field->write(bits.getImm(), field->none()));
    }
  }
}

bool waitsForNothing(const MachineInstr &instruction) {
  const StringRef opcode = opcodeName(instruction);
  bool isWait = false;
  for (const Counter &counter : counters) {
    if (const std::optional<Field> field = counter.fieldIn(opcode)) {
      if (field->read(instruction.getOperand(0).getImm()) != field->none())
        return false;
      isWait = true;
    }
  }
  return isWait;
}

} // namespace

void mergeWaits(MachineFunction &function) {
  for (MachineBasicBlock &block : function) {
    if (!isPlain(block))
      continue;
    for (const Counter &counter : counters)
      merge(block, counter);
    for (MachineInstr &instruction : make_early_inc_range(block.instrs()))
      if (waitsForNothing(instruction))
        instruction.eraseFromBundle();
  }
}

} // namespace flyc
