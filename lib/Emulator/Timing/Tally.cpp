// Names a launch's bound and its worst stalls.
#include "Emulator/Timing/Tally.h"

#include "Emulator/Timing/Hardware.h"

#include <fmt/core.h>

#include <algorithm>

namespace flyc::emu::timing {
namespace {

std::vector<Stall> worstStalls(const Code &code, const Tally &tally) {
  struct Line {
    double cycles = 0;
    double worstCycles = 0;
    const Site *worst = nullptr;
  };
  std::map<std::pair<std::string, Reason>, Line> lines;
  for (size_t i = 0; i < tally.stalls.size(); ++i)
    for (unsigned reason = 0; reason < reasonCount; ++reason) {
      double cycles = tally.stalls[i][reason];
      if (cycles == 0)
        continue;
      const Site *site = code.sites()[i];
      Line &line = lines[{placeOf(code.program(), *site), Reason(reason)}];
      line.cycles += cycles;
      if (cycles > line.worstCycles) {
        line.worstCycles = cycles;
        line.worst = site;
      }
    }

  std::vector<Stall> stalls;
  stalls.reserve(lines.size());
  for (const auto &[key, line] : lines)
    stalls.push_back({key.first, line.worst->step->instruction->text, nameOf(key.second),
                      line.cycles / tally.waveCycles});
  std::ranges::stable_sort(stalls, std::greater(), &Stall::share);
  constexpr size_t mostStalls = 20;
  stalls.resize(std::min(stalls.size(), mostStalls));
  return stalls;
}

} // namespace

const char *nameOf(Reason reason) {
  static constexpr const char *names[reasonCount] = {
      "memory wait", "LDS wait", "scalar load wait", "barrier",    "spin wait",
      "memory busy", "LDS busy", "matrix busy",      "issue busy", "wait states"};
  return names[size_t(reason)];
}

void Load::add(const Segment &segment, double times) {
  segment.forEachSite([&](const Site &site) {
    if (site.kind == Kind::Matrix) {
      matrixCycles += times * site.cycles / simdsPerUnit;
      flops += times * site.flops;
    } else if (site.kind == Kind::Vector || site.kind == Kind::ExclusiveVector) {
      vectorCycles += times * site.cycles / simdsPerUnit;
    } else if (site.traffic) {
      ldsCycles += times * site.cost.ldsCycles;
      conflictCycles += times * site.cost.conflictCycles;
      l1Cycles += site.kind == Kind::ScalarLoad ? 0 : times * site.cost.l1Cycles;
      fabricBytes += times * site.cost.fabricBytes;
      memoryBytes += times * site.cost.memoryBytes;
      atomicBytes += times * site.cost.atomicBytes;
      linkBytes += times * site.cost.linkBytes;
    }
  });
}

void Tally::add(const Site &site, Reason reason, double cycles) {
  if (site.index >= stalls.size())
    stalls.resize(site.index + 1);
  stalls[site.index][size_t(reason)] += cycles;
}

void Tally::add(const Tally &other, double times) {
  stalls.resize(std::max(stalls.size(), other.stalls.size()));
  for (size_t i = 0; i < other.stalls.size(); ++i)
    for (unsigned reason = 0; reason < reasonCount; ++reason)
      stalls[i][reason] += other.stalls[i][reason] * times;
  waveCycles += other.waveCycles * times;
}

std::string placeOf(const Program &program, const Site &site) {
  std::optional<isa::SourceLine> line = program.codeObject().sourceLine(site.step->pc);
  if (!line || line->line == 0)
    return fmt::format("{:#x}", site.step->pc);
  return fmt::format("{}:{}", line->file.substr(line->file.rfind('/') + 1), line->line);
}

LaunchEstimate clockLaunch(const Product &product, const Load &load, double cycles) {
  const Parameters &parameters = product.parameters;
  double launchCycles = parameters.launchMicroseconds * 1e3 * parameters.gigahertz;
  double busy = load.matrixCycles / ((launchCycles + cycles) * product.units);
  double gigahertz = parameters.gigahertz / (1 + parameters.throttle * busy);
  return {.microseconds = parameters.launchMicroseconds + cycles / gigahertz / 1e3,
          .gigahertz = gigahertz};
}

void explain(LaunchEstimate &launch, const Code &code, const Product &product, const Load &load,
             const Tally &tally, double busyUnits, unsigned peers) {
  const Parameters &parameters = product.parameters;
  double unitCycles = launch.microseconds * 1e3 * launch.gigahertz * busyUnits;
  auto shareOf = [&](double bytes, double bandwidth) {
    return bytes / (bandwidth * 1e6 * launch.microseconds);
  };
  launch.utilization = {
      {"matrix", load.matrixCycles / unitCycles},
      {"vector", load.vectorCycles / unitCycles},
      {"LDS", load.ldsCycles / unitCycles},
      {"L1", load.l1Cycles / unitCycles},
      {"fabric", shareOf(load.fabricBytes, parameters.fabricBandwidth)},
      {"memory", shareOf(load.memoryBytes, parameters.memoryBandwidth)},
      {"atomics", shareOf(load.atomicBytes, parameters.atomicBandwidth)},
      {"links", shareOf(load.linkBytes, product.linkBandwidth * std::max(peers, 1U))}};
  launch.name = code.program().kernel().name;
  launch.matrixFlops = load.flops;
  launch.memoryBytes = load.memoryBytes;
  launch.bankConflictShare = load.ldsCycles == 0 ? 0 : load.conflictCycles / load.ldsCycles;
  launch.stalls = worstStalls(code, tally);

  double spinning = 0;
  for (const auto &stalls : tally.stalls)
    spinning += stalls[size_t(Reason::Spin)] / tally.waveCycles;
  auto busiest = std::ranges::max_element(launch.utilization, {}, [](auto &e) { return e.second; });
  constexpr double busyEnough = 0.5;
  if (busiest->second >= busyEnough)
    launch.bound = busiest->first;
  else if (parameters.launchMicroseconds >= busyEnough * launch.microseconds)
    launch.bound = "launch";
  else
    launch.bound = spinning > busiest->second ? "spin wait" : "latency";
}

} // namespace flyc::emu::timing
