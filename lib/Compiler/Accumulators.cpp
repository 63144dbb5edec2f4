// Left alone, LLVM gives an MFMA's result any free register and prefers VGPRs. With most registers
// full, a loop then spends more instructions moving its accumulators about than multiplying. These
// passes give each accumulator one home for the whole loop. Where one product feeds another, as in
// attention, the first stays in VGPRs, which arithmetic can read, and the second goes to AGPRs.
#include "Compiler/MachinePasses.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/CodeGen/MachineInstrBuilder.h>
#include <llvm/CodeGen/MachineRegisterInfo.h>
#include <llvm/IR/Function.h>

#include <map>

namespace flyc {
namespace {

using namespace llvm;

constexpr unsigned addend = 3;
constexpr StringLiteral vgprForm = "_vgprcd";
constexpr StringLiteral encoding = "_e64";
/// Fewer fit among the VGPRs, where the epilogue needs no copy to read them.
constexpr unsigned leastPinnedDwords = 128;

enum class Home { Agprs, Vgprs };

bool isMfma(const MachineInstr &instruction) {
  return opcodeName(instruction).starts_with("V_MFMA");
}

/// The first of a chain may add to a constant instead.
bool accumulates(const MachineInstr &instruction) {
  return isMfma(instruction) && instruction.getOperand(addend).isReg();
}

/// The MFMAs whose results become factors of others without passing through memory.
DenseSet<MachineInstr *> feedingProducts(ArrayRef<MachineInstr *> mfmas,
                                         const MachineRegisterInfo &registers) {
  SetVector<MachineInstr *> sources;
  auto follow = [&](const MachineOperand &operand) {
    if (operand.isReg() && operand.isUse() && operand.getReg().isVirtual())
      if (MachineInstr *source = registers.getVRegDef(operand.getReg());
          source && !source->mayLoad())
        sources.insert(source);
  };
  for (const MachineInstr *mfma : mfmas)
    for (unsigned factor = 1; factor < addend; ++factor)
      follow(mfma->getOperand(factor));
  DenseSet<MachineInstr *> products;
  for (size_t next = 0; next < sources.size(); ++next) {
    for_each(sources[next]->operands(), follow);
    if (isMfma(*sources[next]))
      products.insert(sources[next]);
  }
  return products;
}

class Pinner {
public:
  explicit Pinner(MachineFunction &function)
      : function(function), registers(function.getRegInfo()),
        info(*function.getSubtarget().getInstrInfo()) {}

  void run() {
    if (!collectChainedProducts() && !collectLargeAccumulator())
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

  bool collectChainedProducts() {
    SmallVector<MachineInstr *> mfmas;
    for (MachineBasicBlock &block : function)
      for (MachineInstr &instruction : block)
        if (isMfma(instruction))
          mfmas.push_back(&instruction);
    const DenseSet<MachineInstr *> feeding = feedingProducts(mfmas, registers);
    if (feeding.empty())
      return false;
    for (MachineInstr *mfma : mfmas)
      add(*mfma, feeding.contains(mfma) ? Home::Vgprs : Home::Agprs);
    // A branch that scales the sums must hand them back in the same registers.
    for (MachineInstr *mfma : mfmas)
      if (MachineInstr *start = accumulates(*mfma) ? sourceOf(mfma->getOperand(addend)) : nullptr;
          start && start->isPHI() && members.contains(mfma) && members.insert(start))
        classOf[start] = classOf.lookup(mfma);
    return true;
  }

  bool collectLargeAccumulator() {
    unsigned dwords = 0;
    for (MachineBasicBlock &block : function)
      for (MachineInstr &phi : block.phis())
        dwords += collectChains(phi);
    return dwords >= leastPinnedDwords;
  }

  /// False if the instruction has no such form.
  bool add(MachineInstr &mfma, Home home) {
    const MCInstrDesc *form = formFor(mfma, home);
    if (!form)
      return false;
    members.insert(&mfma);
    formOf[&mfma] = form;
    classOf[&mfma] = info.getRegClass(*form, 0);
    return true;
  }

  /// Adds the MFMAs that accumulate into `phi`. Returns its size if they also start from it.
  unsigned collectChains(MachineInstr &phi) {
    unsigned dwords = 0;
    for (unsigned index = 1; index < phi.getNumOperands(); index += 2) {
      MachineInstr *link = sourceOf(phi.getOperand(index));
      const TargetRegisterClass *agprs = nullptr;
      for (; link && accumulates(*link) && add(*link, Home::Agprs);
           link = sourceOf(link->getOperand(addend))) {
        agprs = classOf.lookup(link);
        classOf[&phi] = agprs;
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

  const MCInstrDesc *formFor(const MachineInstr &mfma, Home home) {
    const auto [known, isNew] = forms.try_emplace({mfma.getOpcode(), home});
    if (isNew) {
      StringRef stem = opcodeName(mfma);
      stem.consume_back(encoding);
      stem.consume_back(vgprForm);
      const StringRef form = home == Home::Vgprs ? StringRef(vgprForm) : StringRef();
      known->second = findOpcode(function, (stem + form + encoding).str());
    }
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
      member.setDesc(*formOf[&member]);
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
    if (accumulates(member))
      moveInput(member, member.getOperand(addend), *member.getParent(), member);
    for (unsigned index = 1; member.isPHI() && index < member.getNumOperands(); index += 2) {
      MachineBasicBlock &from = *member.getOperand(index + 1).getMBB();
      moveInput(member, member.getOperand(index), from, from.getFirstTerminator());
    }
  }

  void moveInput(MachineInstr &member, MachineOperand &input, MachineBasicBlock &block,
                 MachineBasicBlock::iterator place) {
    MachineInstr *source = sourceOf(input);
    Register pinned;
    if (members.contains(source) && classOf.lookup(source) == classOf.lookup(&member)) {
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
  DenseMap<MachineInstr *, const MCInstrDesc *> formOf;
  std::map<std::pair<unsigned, Home>, const MCInstrDesc *> forms;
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
      if (!accumulates(instruction))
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
