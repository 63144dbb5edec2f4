// Words findings and faults.
#include "Emulator/Core/Report.h"

#include "Emulator/Core/Cluster.h"

#include <fmt/core.h>

namespace flyc::emu {
namespace {

std::string word(const Site &site, std::string_view severity, Finding finding,
                 std::string_view message) {
  static constexpr std::string_view ids[] = {" [unwaited-result]",
                                             " [illegal-instruction]",
                                             " [data-race]",
                                             " [out-of-bounds]",
                                             " [uninitialized-read]",
                                             " [deadlock]",
                                             ""};
  return fmt::format("{}{}: {}{}\n  {}", sourcePrefix(*site.grid->dispatch.program, site.pc),
                     severity, message, ids[size_t(finding)], describe(site));
}

} // namespace

Site siteOf(const ResidentWave &wave, std::optional<unsigned> lane) {
  return {wave.grid, wave.cluster->index(), wave.indexInCluster, wave.current->pc, lane};
}

std::string describe(const Site &site) {
  const Dispatch &dispatch = site.grid->dispatch;
  unsigned waves = dispatch.wavesPerWorkgroup();
  Dim3 id = dispatch.workgroupId(site.cluster, site.waveInCluster / waves);
  std::string device = site.grid->device ? fmt::format(" on device {}", site.grid->device) : "";
  std::string lane = site.lane ? fmt::format(", lane {}", *site.lane) : "";
  return fmt::format("workgroup ({},{},{}), wave {}{} in {}{} at {:#x}: {}", id.x, id.y, id.z,
                     site.waveInCluster % waves, lane, dispatch.program->kernel().name, device,
                     site.pc, dispatch.program->at(site.pc).instruction->text);
}

std::string sourcePrefix(const Program &program, uint32_t pc) {
  std::optional<isa::SourceLine> source = program.codeObject().sourceLine(pc);
  return source ? fmt::format("{}:{}: ", source->file, source->line) : "";
}

std::string note(const Site &site, std::string_view message) {
  return fmt::format("\n  {}note: {} {}", sourcePrefix(*site.grid->dispatch.program, site.pc),
                     message, describe(site));
}

Fault makeFault(const Site &site, Finding finding, std::string_view message) {
  return {finding, word(site, "error", finding, message)};
}

std::string makeWarning(const Site &site, Finding finding, std::string_view message) {
  return word(site, "warning", finding, message);
}

void throwFinding(const ResidentWave &wave, Finding finding, std::string_view message,
                  std::optional<unsigned> lane) {
  throw makeFault(siteOf(wave, lane), finding, message);
}

} // namespace flyc::emu
