// Holds global accesses back until their cluster's turn.
#include "Emulator/Sanitizer/GlobalLog.h"

#include "Emulator/Core/CommitOrder.h"

#include <utility>

namespace flyc::emu {

void GlobalLog::Backlog::add(const ResidentWave &wave, const Access &access) {
  size_t dataBytes = access.data ? access.runs.back().dataOffset + access.runs.back().bytes : 0;
  grid = wave.grid;
  entries.push_back({access.stamp, wave.view, access.runs.size(), dataBytes});
  runs.insert(runs.end(), access.runs.begin(), access.runs.end());
  data.insert(data.end(), access.data, access.data + dataBytes);
}

void GlobalLog::Backlog::check(GlobalShadow &shadow) const {
  const Run *nextRuns = runs.data();
  const std::byte *nextData = data.data();
  for (const Entry &entry : entries) {
    shadow.check(*grid, *entry.view,
                 {entry.stamp, {nextRuns, entry.runCount}, entry.dataBytes ? nextData : nullptr});
    nextRuns += entry.runCount;
    nextData += entry.dataBytes;
  }
}

void GlobalLog::deferTo(CommitOrder &commitOrder, uint64_t index) {
  order = &commitOrder;
  cluster = index;
}

GlobalLog::Backlog GlobalLog::takeBacklog() {
  order = nullptr;
  return std::exchange(backlog, {});
}

void GlobalLog::record(const ResidentWave &wave, const Access &access) {
  constexpr size_t mostBacklogBytes = size_t(16) << 20;
  if (access.runs.empty())
    return;
  if (order) {
    if (!order->isTurnOf(cluster) && backlog.bytes() < mostBacklogBytes)
      return backlog.add(wave, access);
    // If an earlier cluster has failed, its fault is the one reported.
    if (!order->awaitTurn(cluster))
      throw Fault();
    takeBacklog().check(shadow);
  }
  shadow.check(*wave.grid, *wave.view, access);
}

} // namespace flyc::emu
