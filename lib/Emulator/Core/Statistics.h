// What a launch counts as it runs.
#pragma once

#include "Emulator/Core/Report.h"

#include <map>

namespace flyc::emu {

/// Named totals, as flycEmuReadCounters reports them.
using Counters = std::map<std::string, int64_t>;

/// One host thread's share.
struct Statistics {
  /// The traffic to one allocation. The list doubles as a cache for looking addresses up.
  struct Traffic {
    Allocation *allocation = nullptr;
    uint64_t bytesRead = 0;
    uint64_t bytesWritten = 0;
    uint64_t vectorLoads = 0;
    uint64_t linesRead = 0;
  };

  /// Buffer accesses that are in range or not depending on whether soffset counts.
  struct DisputedAccesses {
    uint64_t count = 0;
    Site first;
  };

  uint64_t waves = 0;
  uint64_t instructions = 0;
  std::vector<Traffic> traffic;
  /// By instruction address: the extra LDS cycles that its conflicts cost.
  std::map<uint32_t, uint64_t> bankConflicts;
  std::map<uint32_t, DisputedAccesses> disputed;

  void add(const Statistics &other);
  void addTo(Counters &counters, const Grid &grid) const;
};

} // namespace flyc::emu
