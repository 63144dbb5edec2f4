// Sums and names a launch's counts.
#include "Emulator/Core/Statistics.h"

#include <fmt/core.h>

namespace flyc::emu {

void Statistics::add(const Statistics &other) {
  waves += other.waves;
  instructions += other.instructions;
  traffic.insert(traffic.end(), other.traffic.begin(), other.traffic.end());
  for (auto [pc, cycles] : other.bankConflicts)
    bankConflicts[pc] += cycles;
  for (const auto &[pc, theirs] : other.disputed) {
    DisputedAccesses &ours = disputed[pc];
    if (ours.count == 0 || theirs.first.cluster < ours.first.cluster)
      ours.first = theirs.first;
    ours.count += theirs.count;
  }
}

void Statistics::addTo(Counters &counters, const Grid &grid) const {
  Program &program = *grid.dispatch.program;
  auto add = [&](const std::string &total, const std::string &part, uint64_t amount) {
    if (amount == 0)
      return;
    counters[total] += int64_t(amount);
    counters[total + "/" + part] += int64_t(amount);
  };
  auto instructionAt = [&](uint32_t pc) {
    return fmt::format("{}{} at {:#x}: {}", sourcePrefix(program, pc), program.kernel().name, pc,
                       program.at(pc).instruction->text);
  };

  counters["launches"] += 1;
  counters["waves"] += int64_t(waves);
  counters["instructions"] += int64_t(instructions);
  for (const Traffic &entry : traffic) {
    std::string address = fmt::format("{:#x}", entry.allocation->begin);
    add("bytes_read", address, entry.bytesRead);
    add("bytes_written", address, entry.bytesWritten);
    add("vector_loads", address, entry.vectorLoads);
    add("lines_read", address, entry.linesRead);
  }
  for (auto [pc, cycles] : bankConflicts)
    add("bank_conflicts", instructionAt(pc), cycles);
  for (const auto &[pc, accesses] : disputed)
    add("soffset_dependent", instructionAt(pc), accesses.count);
}

} // namespace flyc::emu
