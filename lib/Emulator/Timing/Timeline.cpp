// A wave's track shows its stalls, and a workgroup's the roles of its first wave.
#include "Emulator/Timing/Timeline.h"

#include <fmt/core.h>

#include <algorithm>

namespace flyc::emu::timing {
namespace {

/// Beyond this many in a launch, only spin waits are kept, so that a viewer can still open it.
constexpr size_t mostStalls = 50000;
constexpr double shortestStallCycles = 32;

} // namespace

void Timeline::addLife(Track track, unsigned unit, double begin, double end) {
  std::string name = track.wave == wholeWorkgroup ? fmt::format("on unit {}", unit) : "running";
  std::vector<Slice> &slices = slicesOf[track];
  slices.insert(slices.begin(), {begin, end, name, "life"});
}

void Timeline::addStall(Track track, const Site &site, Reason reason, double begin, double end) {
  if (reason != Reason::Spin && (end - begin < shortestStallCycles || stallCount >= mostStalls))
    return;
  std::vector<Slice> &slices = slicesOf[track];
  if (reason == Reason::Spin && !slices.empty() && slices.back().name == nameOf(reason) &&
      begin - slices.back().end < shortestStallCycles) {
    slices.back().end = end;
    return;
  }
  ++stallCount;
  slices.push_back({begin, end, nameOf(reason), "stall", &site});
}

const std::string &Timeline::roleOf(const Segment &segment) {
  auto [known, isNew] = roles.try_emplace(&segment, "running");
  if (!isNew)
    return known->second;
  if (segment.spins)
    return known->second = nameOf(Reason::Spin);
  std::map<std::string, unsigned> counts;
  segment.forEachSite([&](const Site &site) {
    std::string place = placeOf(code.program(), site);
    if (size_t dot = place.rfind('.'); dot != std::string::npos)
      ++counts[place.substr(0, dot)];
  });
  if (!counts.empty())
    known->second = std::ranges::max_element(counts, {}, [](auto &e) { return e.second; })->first;
  return known->second;
}

void Timeline::addRole(Track track, const Segment &segment, double begin, double end) {
  const std::string &role = roleOf(segment);
  std::vector<Slice> &slices = slicesOf[track];
  if (!slices.empty() && slices.back().name == role)
    slices.back().end = end;
  else
    slices.push_back({begin, end, role, "role", segment.stretches[0].begin});
}

void Timeline::addSkippedTrips(Track track, uint64_t trips, double begin, double end) {
  slicesOf[track].push_back({begin, end, fmt::format("{} more trips", trips), "extrapolated"});
}

} // namespace flyc::emu::timing
