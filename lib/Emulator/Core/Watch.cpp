// Tells when a polling cluster has nothing to do.
#include "Emulator/Core/Watch.h"

#include <algorithm>

namespace flyc::emu {
namespace {

/// A wave yields at its load and again at `s_sleep`, so it takes a few turns to act on a value.
constexpr unsigned quietTurnsBeforeSleep = 4;
constexpr unsigned mostSkippedTurns = 31;
constexpr size_t mostEntries = 256;

} // namespace

void Watch::add(const std::byte *place, std::span<const std::byte> seen) {
  Entry entry = {place, seen.size(), {}};
  if (seen.size() > entry.seen.size())
    return disturb();
  std::ranges::copy(seen, entry.seen.begin());
  auto known = std::ranges::find(entries, place, &Entry::place);
  if (known != entries.end() && known->seen == entry.seen)
    return;
  disturb();
  if (known != entries.end())
    *known = entry;
  else if (entries.size() < mostEntries)
    entries.push_back(entry);
}

bool Watch::isAsleep() const { return quietTurns >= quietTurnsBeforeSleep && !entries.empty(); }

bool Watch::skipsTurn() {
  if (!isAsleep())
    return false;
  auto hasChanged = [](const Entry &entry) {
    return !std::equal(entry.place, entry.place + entry.bytes, entry.seen.begin());
  };
  if (std::ranges::any_of(entries, hasChanged)) {
    *this = {};
    return false;
  }
  skippedTurns = skippedTurns < mostSkippedTurns ? skippedTurns + 1 : 0;
  return skippedTurns != 0;
}

bool Watch::endTurn(bool wasIdle) {
  quietTurns = wasIdle ? std::min(quietTurns + 1, quietTurnsBeforeSleep) : 0;
  if (!wasIdle)
    entries.clear();
  return isAsleep();
}

} // namespace flyc::emu
