// Follows what vector instructions write to scalar registers, round the loop, to its branches.
#include "Emulator/Timing/Skimming.h"

#include "ISA/Classify.h"

#include <bitset>

namespace flyc::emu::timing {
namespace {

/// The places of Wave::sgprs, and then SCC.
constexpr unsigned sccIndex = std::tuple_size_v<decltype(Wave::sgprs)>;
using Registers = std::bitset<sccIndex + 1>;

Registers registersOf(std::span<const Operand> operands, const isa::ImplicitRegisters &implicit) {
  Registers registers;
  for (const Operand &operand : operands)
    for (unsigned i = 0; operand.file == File::Scalar && i < operand.dwords; ++i)
      registers.set(operand.index + i);
  if (implicit.scc)
    registers.set(sccIndex);
  if (implicit.vcc)
    registers.set(Wave::vccIndex).set(Wave::vccIndex + 1);
  if (implicit.exec)
    registers.set(Wave::execIndex).set(Wave::execIndex + 1);
  return registers;
}

bool comparesFloats(const isa::Instruction &instruction) {
  return instruction.mnemonic.starts_with("v_cmp") && isa::mentions(instruction, "_f");
}

} // namespace

bool isIndependentOfData(const Segment &trip) {
  Registers stale;
  bool isIndependent = true;
  auto follow = [&](const Site &site) {
    const Step &step = *site.step;
    const isa::Instruction &instruction = *step.instruction;
    Registers written =
        registersOf(std::span(step.dst).first(step.dstCount), instruction.implicitDefs);
    Registers read =
        registersOf(std::span(step.src).first(step.srcCount), instruction.implicitUses);
    if (instruction.readsDef)
      read |= written;
    bool isStale = site.handlesData ? !comparesFloats(instruction) : (read & stale).any();
    if (site.synchronizes || (isStale && instruction.branchTarget))
      isIndependent = false;
    stale = isStale ? stale | written : stale & ~written;
  };
  // A value may take a few trips to get from its source to a branch.
  for (int pass = 0; pass < 3; ++pass)
    trip.forEachSite(follow);
  return isIndependent;
}

} // namespace flyc::emu::timing
