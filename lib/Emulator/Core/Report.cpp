// Words findings and faults.
#include "Emulator/Core/Report.h"

#include "Emulator/Core/Cluster.h"

#include <fmt/core.h>

namespace flyc::emu {
namespace {

std::string prefixOf(const Site &site) {
  return site.grid->isFill() ? "" : sourcePrefix(*site.grid->dispatch.program, site.pc);
}

std::string word(const Site &site, std::string_view severity, Finding finding,
                 std::string_view message) {
  static constexpr std::string_view ids[] = {" [unwaited-result]",
                                             " [illegal-instruction]",
                                             " [data-race]",
                                             " [out-of-bounds]",
                                             " [uninitialized-read]",
                                             " [deadlock]",
                                             ""};
  return fmt::format("{}{}: {}{}\n  {}", prefixOf(site), severity, message, ids[size_t(finding)],
                     describe(site));
}

} // namespace

Site siteOf(const ResidentWave &wave, std::optional<unsigned> lane) {
  return {wave.grid, wave.cluster->index(), wave.indexInCluster, wave.current->pc, lane};
}

std::string describe(const Site &site) {
  if (site.grid->isFill())
    return fmt::format("a fill (hipMemset) on device {}", site.grid->device);
  const Dispatch &dispatch = site.grid->dispatch;
  unsigned waves = dispatch.wavesPerWorkgroup();
  Dim3 id = dispatch.workgroupId(site.cluster, site.waveInCluster / waves);
  bool namesDevice = site.grid->device != 0 || site.grid->peers != 0;
  std::string device = namesDevice ? fmt::format(" on device {}", site.grid->device) : "";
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
  return fmt::format("\n  {}note: {} {}", prefixOf(site), message, describe(site));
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
