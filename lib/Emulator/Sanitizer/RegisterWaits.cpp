// Finds a register that is used while a load to it is still in flight.
#include "Emulator/Sanitizer/RegisterWaits.h"

#include "Emulator/Core/Report.h"

#include <fmt/core.h>

#include <algorithm>

namespace flyc::emu {
namespace {

bool anyPending(ResidentWave &wave, const Operand &operand) {
  if (operand.file != File::Scalar && operand.file != File::Vector)
    return false;
  const uint8_t *counts = wave.pendingWrites(operand.isVector()) + operand.index;
  unsigned any = 0;
  for (unsigned i = 0; i < operand.dwords; ++i)
    any |= counts[i];
  return any != 0;
}

/// Most vector instructions touch only the lanes that EXEC enables.
LaneMask lanesUsedBy(const ResidentWave &wave, const Step &step) {
  constexpr std::string_view crossLaneNames[] = {"mfma", "wmma",    "smfmac",  "swmmac",
                                                 "lane", "permute", "swizzle", "_tr"};
  const isa::Instruction &instruction = *step.instruction;
  bool crossesLanes = instruction.encoding == isa::Encoding::Dpp ||
                      instruction.encoding == isa::Encoding::E64Dpp ||
                      std::ranges::any_of(crossLaneNames, [&](std::string_view name) {
                        return instruction.mnemonic.find(name) != std::string::npos;
                      });
  return crossesLanes ? wave.allLanes() : wave.exec();
}

uint32_t bitsOf(isa::Half half) {
  return half == isa::Half::Whole ? ~0U : half == isa::Half::Low ? 0xffff : 0xffff0000;
}

/// gfx12's vector loads count in order, but may write their registers in any.
bool writesInOrder(Arch arch, Queue queue) { return queue == Queue::Lds || isa::isGfx9(arch); }

std::string nameOf(const ResidentWave &wave, const Operand &operand, unsigned index, bool isAgpr) {
  if (isAgpr)
    return fmt::format("a{}", index - wave.program().descriptor().accumOffset);
  if (!operand.isVector() && index / 2 == Wave::vccIndex / 2)
    return "vcc";
  return fmt::format("{}{}", operand.isVector() ? 'v' : 's', index);
}

[[gnu::noinline]] void checkOperand(ResidentWave &wave, const Step &step, const Operand &operand,
                                    bool isResult, bool isAgpr) {
  auto effect = operand.isVector() ? InFlight::Effect::WriteVgprs : InFlight::Effect::WriteSgprs;
  for (Queue queue : {Queue::Vector, Queue::Lds, Queue::Scalar}) {
    if (isResult && step.loadQueue == queue && writesInOrder(wave.arch, queue))
      continue;
    const WaitQueue &line = wave.queue(queue);
    // The newest comes first, as its wait is the one that is needed.
    for (unsigned age = line.size(); age-- > 0;) {
      const InFlight &load = line[age];
      unsigned first = std::max(load.firstRegister, operand.index);
      if (load.effect != effect || first >= unsigned(load.firstRegister + load.registerCount) ||
          first >= unsigned(operand.index + operand.dwords))
        continue;
      std::optional<unsigned> lane;
      if (operand.isVector()) {
        LaneMask lanes = load.lanes & lanesUsedBy(wave, step);
        bool fillsOtherHalf = isResult && step.loadQueue == queue && load.bits != ~0U;
        if (lanes == 0 || (load.bits & bitsOf(operand.half)) == 0 || fillsOtherHalf)
          continue;
        lane = std::countr_zero(lanes);
      }

      Fault fault = makeFault(siteOf(wave, lane), Finding::UnwaitedResult,
                              fmt::format("{} is {} before its load has been waited for",
                                          nameOf(wave, operand, first, isAgpr),
                                          isResult ? "written" : "read"));
      Site loadSite = siteOf(wave);
      loadSite.pc = load.pc;
      fault.text += note(loadSite, waitInstruction(wave.arch, queue, line.size() - 1 - age) +
                                       " is needed for");
      throw std::move(fault);
    }
  }
}

} // namespace

void checkRegisterWaits(ResidentWave &wave, const Step &step) {
  auto isAgpr = [&](unsigned place) {
    return step.operation->operands[place].kind == isa::OperandKind::Agpr;
  };
  for (unsigned i = 0; i < step.srcCount; ++i)
    if (anyPending(wave, step.src[i]))
      checkOperand(wave, step, step.src[i], false, isAgpr(step.dstCount + i));
  for (unsigned i = 0; i < step.dstCount; ++i)
    if (anyPending(wave, step.dst[i]))
      checkOperand(wave, step, step.dst[i], true, isAgpr(i));
  if (step.readsVcc) {
    Operand vcc = {
        .file = File::Scalar, .dwords = uint8_t(wave.size / 32), .index = Wave::vccIndex};
    if (anyPending(wave, vcc))
      checkOperand(wave, step, vcc, false, false);
  }
}

} // namespace flyc::emu
