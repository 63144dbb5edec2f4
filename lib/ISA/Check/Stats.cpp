// Counts a kernel's registers, occupancy and instructions.
#include "ISA/Check/Loops.h"
#include "Support/Rounding.h"
#include "flyc/Check.h"

namespace flyc::isa {
namespace {

unsigned &countOf(InstructionMix &mix, InstructionClass kind) {
  constexpr unsigned InstructionMix::*inClassOrder[] = {
      &InstructionMix::matrix,  &InstructionMix::valu, &InstructionMix::salu,
      &InstructionMix::smem,    &InstructionMix::lds,  &InstructionMix::vmem,
      &InstructionMix::waitcnt, &InstructionMix::nop,  &InstructionMix::barrier,
      &InstructionMix::branch,  &InstructionMix::other};
  static_assert(std::size(inClassOrder) == size_t(InstructionClass::Other) + 1);
  return mix.*inClassOrder[size_t(kind)];
}

void addTo(InstructionMix &mix, const Step &step) {
  ++mix.total;
  ++countOf(mix, step.kind);
  mix.transcendental += isTranscendental(step);
  mix.agprMoves += step.mnemonic.starts_with("v_accvgpr");
  mix.loadsToLds += isLoadToLds(step);
  mix.scratchAccesses += step.mnemonic.starts_with("scratch_");
  if (step.mnemonic == "s_nop")
    mix.nopWaitStates += (step.words[0] & 0xffff) + 1;
  forEachOperation(step, [&](const Operation &operation) { ++mix.opcodes[operation.mnemonic]; });
}

InstructionMix mixOf(const Trace &trace) {
  InstructionMix mix;
  for (const Step *step : trace)
    addTo(mix, *step);
  return mix;
}

void addTo(RegisterCounts &counts, const Operation &operation) {
  for (const Operand &operand : operation.operands) {
    unsigned end = operand.index + operand.dwords;
    if (operand.kind == OperandKind::Vgpr)
      counts.vgprs = std::max(counts.vgprs, end);
    else if (operand.kind == OperandKind::Agpr)
      counts.agprs = std::max(counts.agprs, end);
    else if (operand.kind == OperandKind::Sgpr)
      counts.sgprs = std::max(counts.sgprs, end);
  }
}

/// What the four SIMDs of one compute unit (gfx12: workgroup processor) have to share out.
struct Resources {
  unsigned wavesPerSimd;
  unsigned vgprsPerSimd; ///< At the default wave size.
  unsigned vgprGranule;
  unsigned ldsKiB;
  unsigned ldsGranule;
};

constexpr Resources resourcesByArch[] = {
    {8, 512, 8, 64, 512},      // gfx942
    {8, 512, 8, 160, 1280},    // gfx950
    {16, 1536, 24, 128, 512},  // gfx1201
    {16, 1024, 16, 320, 2048}, // gfx1250
};

void findOccupancy(const Kernel &kernel, Arch arch, KernelStats &stats) {
  const Resources &unit = resourcesByArch[size_t(arch)];
  stats.occupancy = unit.wavesPerSimd;
  stats.occupancyLimit = "hardware";
  auto limit = [&](uint64_t waves, const char *name) {
    if (waves < stats.occupancy) {
      stats.occupancy = waves;
      stats.occupancyLimit = name;
    }
  };
  unsigned vgprs = kernel.descriptor.allocatedVgprs * stats.waveSize / defaultWaveSize(arch);
  limit(unit.vgprsPerSimd / unit.vgprGranule / divideUp(vgprs, unit.vgprGranule), "vgprs");
  if (isGfx9(arch) && kernel.metadata.sgprs > 100)
    limit(7, "sgprs");
  if (stats.ldsBytes) {
    uint64_t groups =
        unit.ldsKiB * 1024 / unit.ldsGranule / divideUp(stats.ldsBytes, unit.ldsGranule);
    unsigned threads = kernel.metadata.maxWorkgroupSize ? kernel.metadata.maxWorkgroupSize : 1024;
    limit(divideUp(groups * divideUp(threads, stats.waveSize), 4), "lds");
  }
}

void describeLoops(const Function &function, KernelStats &stats) {
  std::vector<Loop> loops = findLoops(function);
  stats.loops = loops.size();
  for (const Loop &loop : innermost(function, loops))
    stats.waterfallLoops += isWaterfall(function, bodyOf(function, loop));
  auto weight = [](const LoopStats &loop) {
    return loop.body.matrix ? loop.steadyPath.matrix : loop.steadyPath.total;
  };
  for (const Loop &loop : workLoops(function, loops)) {
    LoopStats candidate{function.stepsOf(loop.header).front().address,
                        mixOf(steadyPath(function, loop)), mixOf(bodyOf(function, loop))};
    if (!stats.hotLoop || weight(candidate) > weight(*stats.hotLoop))
      stats.hotLoop = std::move(candidate);
  }
}

KernelStats statsOf(const Function &function) {
  const Kernel &kernel = *function.kernel;
  KernelStats stats;
  stats.name = kernel.name;
  stats.waveSize = kernel.descriptor.waveSize;
  stats.declared = {kernel.metadata.vgprs, kernel.metadata.agprs, kernel.metadata.sgprs};
  stats.vgprSpills = kernel.metadata.vgprSpills;
  stats.sgprSpills = kernel.metadata.sgprSpills;
  stats.ldsBytes = kernel.descriptor.ldsBytes;
  stats.scratchBytes = kernel.descriptor.scratchBytes;
  for (const Step &step : function.steps) {
    stats.codeBytes += step.size;
    stats.undecodedWords += !step.valid;
    addTo(stats.instructions, step);
    forEachOperation(step, [&](const Operation &operation) { addTo(stats.used, operation); });
  }
  findOccupancy(kernel, function.arch, stats);
  describeLoops(function, stats);
  return stats;
}

} // namespace
} // namespace flyc::isa

flyc::CodeObjectStats flyc::stats(std::span<const std::byte> codeObject) {
  isa::CodeObject object = isa::CodeObject::load(codeObject);
  CodeObjectStats result{std::string(archName(object.arch()))};
  for (const isa::Function &function : decodeFunctions(object))
    if (function.kernel)
      result.kernels.push_back(isa::statsOf(function));
  return result;
}
