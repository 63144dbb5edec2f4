// The figures of a kernel, in the order in which they are shown.
#include "Statistics.h"

#include "Support/Fail.h"
#include "Support/Files.h"
#include "Support/Spelling.h"

namespace flyc::cli {

CodeObjectStats readStats(const std::string &path, const std::string &filter) {
  std::string bytes = readFile(path);
  CodeObjectStats result;
  try {
    result = stats(std::as_bytes(std::span(bytes)));
  } catch (const Error &error) {
    fail("{}: {}", path, error.what());
  }
  if (result.kernels.empty())
    fail("{}: the code object has no kernel", path);
  std::vector<std::string> names;
  names.reserve(result.kernels.size());
  for (const KernelStats &kernel : result.kernels)
    names.push_back(kernel.name);
  std::erase_if(result.kernels, [&](const KernelStats &kernel) {
    return kernel.name.find(filter) == std::string::npos;
  });
  if (result.kernels.empty())
    fail("{}: {}", path, unknownName("kernel", filter, names));
  return result;
}

std::vector<Figure> resourceFigures(const KernelStats &kernel) {
  return {{"vgprs", "VGPRs", kernel.used.vgprs},
          {"agprs", "AGPRs", kernel.used.agprs},
          {"sgprs", "SGPRs", kernel.used.sgprs},
          {"declared_vgprs", "VGPRs declared", kernel.declared.vgprs},
          {"declared_agprs", "AGPRs declared", kernel.declared.agprs},
          {"declared_sgprs", "SGPRs declared", kernel.declared.sgprs},
          {"vgpr_spills", "VGPRs spilled", kernel.vgprSpills},
          {"sgpr_spills", "SGPRs spilled", kernel.sgprSpills},
          {"lds_bytes", "LDS bytes", kernel.ldsBytes},
          {"scratch_bytes", "scratch bytes", kernel.scratchBytes},
          {"code_bytes", "code bytes", kernel.codeBytes},
          {"wave_size", "wave size", kernel.waveSize},
          {"occupancy", "waves per SIMD", kernel.occupancy},
          {"loops", "loops", kernel.loops},
          {"waterfall_loops", "waterfall loops", kernel.waterfallLoops},
          {"undecoded_words", "undecoded words", kernel.undecodedWords}};
}

std::vector<Figure> classFigures(const InstructionMix &mix) {
  return {{"total", "instructions", mix.total},
          {"matrix", "  matrix", mix.matrix},
          {"valu", "  VALU", mix.valu},
          {"transcendental", "    transcendental", mix.transcendental},
          {"agpr_moves", "    AGPR moves", mix.agprMoves},
          {"salu", "  SALU", mix.salu},
          {"smem", "  SMEM", mix.smem},
          {"lds", "  LDS", mix.lds},
          {"vmem", "  VMEM", mix.vmem},
          {"loads_to_lds", "    to LDS", mix.loadsToLds},
          {"scratch_accesses", "    scratch", mix.scratchAccesses},
          {"waitcnt", "  waits", mix.waitcnt},
          {"nop", "  nops", mix.nop},
          {"nop_wait_states", "    as wait states", mix.nopWaitStates},
          {"barrier", "  barriers", mix.barrier},
          {"branch", "  branches", mix.branch},
          {"other", "  other", mix.other}};
}

std::vector<Figure> opcodeFigures(const InstructionMix &mix) {
  std::vector<Figure> figures;
  figures.reserve(mix.opcodes.size());
  for (const auto &[mnemonic, count] : mix.opcodes)
    figures.push_back({mnemonic, mnemonic, count});
  return figures;
}

} // namespace flyc::cli
