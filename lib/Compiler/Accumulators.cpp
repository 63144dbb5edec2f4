// Left alone, LLVM gives an MFMA's result any free register and prefers VGPRs. With most registers
// full, a loop then spends more instructions moving its accumulators about than multiplying. These
// passes give each accumulator one home for the whole loop.
#include "Compiler/MachinePasses.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/CodeGen/MachineInstrBuilder.h>
#include <llvm/CodeGen/MachineRegisterInfo.h>
#include <llvm/IR/Function.h>

namespace flyc {
namespace {

using namespace llvm;

constexpr unsigned addend = 3;
constexpr StringLiteral vgprForm = "_vgprcd";
/// Fewer fit among the VGPRs, where the epilogue needs no copy to read them.
constexpr unsigned leastPinnedDwords = 128;

bool isMfma(const MachineInstr &instruction) {
  return opcodeName(instruction).starts_with("V_MFMA") && instruction.getOperand(addend).isReg();
}

class Pinner {
public:
  explicit Pinner(MachineFunction &function)
      : function(function), registers(function.getRegInfo()),
        info(*function.getSubtarget().getInstrInfo()) {}

  void run() {
    unsigned dwords = 0;
    for (MachineBasicBlock &block : function)
      for (MachineInstr &phi : block.phis())
        dwords += collectChains(phi);
    if (dwords < leastPinnedDwords)
      return;
    collectJoins();
    for (MachineInstr *member : members)
      moveResult(*member);
    for (MachineInstr *member : members)
      moveInputs(*member);
    for (MachineInstr *readBack : readBacks)
      sinkToUses(*readBack);
  }

private:
  /// The definition of a value, through whole copies.
  MachineInstr *sourceOf(const MachineOperand &operand) const {
    MachineInstr *source =
        operand.getSubReg() == 0 ? registers.getVRegDef(operand.getReg()) : nullptr;
    return source && source->isFullCopy() && source->getOperand(1).getReg().isVirtual()
               ? sourceOf(source->getOperand(1))
               : source;
  }

  /// Adds the MFMAs that accumulate into `phi`. Returns its size if they also start from it.
  unsigned collectChains(MachineInstr &phi) {
    unsigned dwords = 0;
    for (unsigned index = 1; index < phi.getNumOperands(); index += 2) {
      MachineInstr *link = sourceOf(phi.getOperand(index));
      const TargetRegisterClass *agprs = nullptr;
      for (; link && isMfma(*link) && agprForm(*link); link = sourceOf(link->getOperand(addend))) {
        agprs = info.getRegClass(*agprForm(*link), 0);
        members.insert(link);
        classOf[link] = classOf[&phi] = agprs;
        members.insert(&phi);
      }
      if (agprs && link == &phi)
        dwords = function.getSubtarget().getRegisterInfo()->getRegSizeInBits(*agprs) / 32;
    }
    return dwords;
  }

  /// Adds the phis that pass an accumulator on, as where a loop meets the path that skips it.
  void collectJoins() {
    for (size_t before = 0; std::exchange(before, members.size()) != members.size();)
      for (MachineBasicBlock &block : function)
        for (MachineInstr &phi : block.phis())
          for (unsigned index = 1; index < phi.getNumOperands(); index += 2)
            if (MachineInstr *source = sourceOf(phi.getOperand(index));
                members.contains(source) && members.insert(&phi))
              classOf[&phi] = classOf.lookup(source);
  }

  const MCInstrDesc *agprForm(const MachineInstr &mfma) {
    const auto [known, isNew] = agprForms.try_emplace(mfma.getOpcode());
    if (const auto [before, after] = opcodeName(mfma).split(vgprForm); isNew)
      known->second = findOpcode(function, (before + after).str());
    return known->second;
  }

  MachineInstr *copy(MachineBasicBlock &block, MachineBasicBlock::iterator place,
                     const DebugLoc &loc, Register to, Register from, unsigned part = 0) const {
    return BuildMI(block, place, loc, info.get(TargetOpcode::COPY), to).addReg(from, {}, part);
  }

  /// The old register becomes a copy of the new one, and dies unless something else reads it.
  void moveResult(MachineInstr &member) {
    MachineBasicBlock &block = *member.getParent();
    MachineOperand &result = member.getOperand(0);
    const Register old = result.getReg();
    result.setReg(registers.createVirtualRegister(classOf[&member]));
    if (!member.isPHI())
      member.setDesc(*agprForm(member));
    readBacks.push_back(copy(block,
                             member.isPHI() ? block.getFirstNonPHI()
                                            : std::next(MachineBasicBlock::iterator(member)),
                             member.getDebugLoc(), old, result.getReg()));
  }

  /// Read back all at once, a full set of accumulators would leave no VGPR for anything else.
  void sinkToUses(MachineInstr &readBack) {
    const Register old = readBack.getOperand(0).getReg();
    const Register pinned = readBack.getOperand(1).getReg();
    for (MachineOperand &use : make_early_inc_range(registers.use_nodbg_operands(old))) {
      MachineInstr &user = *use.getParent();
      if (user.isPHI())
        continue;
      if (user.isCopy()) {
        use.setReg(pinned);
        continue;
      }
      const Register near = registers.cloneVirtualRegister(old);
      copy(*user.getParent(), user, user.getDebugLoc(), near, pinned);
      use.setReg(near);
    }
  }

  void moveInputs(MachineInstr &member) {
    if (!member.isPHI())
      return moveInput(member, member.getOperand(addend), *member.getParent(), member);
    for (unsigned index = 1; index < member.getNumOperands(); index += 2) {
      MachineBasicBlock &from = *member.getOperand(index + 1).getMBB();
      moveInput(member, member.getOperand(index), from, from.getFirstTerminator());
    }
  }

  void moveInput(MachineInstr &member, MachineOperand &input, MachineBasicBlock &block,
                 MachineBasicBlock::iterator place) {
    MachineInstr *source = sourceOf(input);
    Register pinned;
    if (members.contains(source)) {
      pinned = source->getOperand(0).getReg();
    } else {
      pinned = registers.createVirtualRegister(classOf[&member]);
      copy(block, place, member.getDebugLoc(), pinned, input.getReg(), input.getSubReg());
    }
    input.setReg(pinned);
    input.setSubReg(0);
    input.setIsKill(false);
  }

  MachineFunction &function;
  MachineRegisterInfo &registers;
  const TargetInstrInfo &info;
  SetVector<MachineInstr *> members;
  SmallVector<MachineInstr *> readBacks;
  DenseMap<MachineInstr *, const TargetRegisterClass *> classOf;
  DenseMap<unsigned, const MCInstrDesc *> agprForms;
};

} // namespace

void pinAccumulators(MachineFunction &function) {
  if (function.getFunction().getFnAttribute("amdgpu-agpr-alloc").getValueAsString() != "0")
    Pinner(function).run();
}

void tieAccumulators(MachineFunction &function) {
  const MachineRegisterInfo &registers = function.getRegInfo();
  for (MachineBasicBlock &block : function) {
    for (MachineInstr &instruction : block) {
      if (!isMfma(instruction))
        continue;
      const MachineOperand &result = instruction.getOperand(0);
      const MachineOperand &input = instruction.getOperand(addend);
      if (!result.isTied() && !result.isEarlyClobber() && !input.isUndef() &&
          input.getSubReg() == 0 && registers.hasOneNonDBGUse(input.getReg()))
        instruction.tieOperands(0, addend);
    }
  }
}

} // namespace flyc
