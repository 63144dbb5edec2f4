// A launch on a rank is a process of the trace, and each workgroup and each wave a thread.
#include "Emulator/Timing/Timeline.h"

#include <fmt/core.h>

#include <algorithm>

namespace flyc::emu::timing {
namespace {

/// Beyond this many in a launch, only spin waits are kept, so that a viewer can still open it.
constexpr size_t mostStalls = 50000;
constexpr double shortestStallCycles = 32;

/// File names and symbols may hold any byte.
std::string quoted(std::string_view text) {
  std::string result = "\"";
  for (unsigned char c : text)
    if (c < ' ' || c > '~' || c == '"' || c == '\\')
      result += fmt::format("\\u{:04x}", c);
    else
      result += char(c);
  return result + '"';
}

} // namespace

void Timeline::addLife(Track track, unsigned unit, double begin, double end) {
  std::string name = track.wave == wholeWorkgroup ? fmt::format("on unit {}", unit) : "running";
  std::vector<Slice> &slices = tracks[track];
  slices.insert(slices.begin(), {begin, end, name, "life"});
}

void Timeline::addStall(Track track, const Site &site, Reason reason, double begin, double end) {
  if (reason != Reason::Spin && (end - begin < shortestStallCycles || stallCount >= mostStalls))
    return;
  std::vector<Slice> &slices = tracks[track];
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
  std::vector<Slice> &slices = tracks[track];
  if (!slices.empty() && slices.back().name == role)
    slices.back().end = end;
  else
    slices.push_back({begin, end, role, "role", segment.stretches[0].begin});
}

void Timeline::addSkippedTrips(Track track, uint64_t trips, double begin, double end) {
  tracks[track].push_back({begin, end, fmt::format("{} more trips", trips), "extrapolated"});
}

void Timeline::write(std::string &events, unsigned process, std::string_view title,
                     double startMicroseconds, double microsecondsPerCycle) const {
  auto out = std::back_inserter(events);
  auto describe = [&](const char *what, unsigned thread, const char *key,
                      const std::string &value) {
    fmt::format_to(out,
                   R"({{"ph":"M","name":"{}","pid":{},"tid":{},"args":{{"{}":{}}}}},)"
                   "\n",
                   what, process, thread, key, value);
  };
  // Whole nanoseconds, so that slices that touch do not overlap once the viewer has rounded them.
  auto nanoseconds = [&](double cycles) {
    return int64_t(1e3 * (startMicroseconds + cycles * microsecondsPerCycle));
  };

  describe("process_name", 0, "name", quoted(title));
  describe("process_sort_index", 0, "sort_index", std::to_string(process));
  unsigned thread = process << 20;
  for (const auto &[track, slices] : tracks) {
    std::string name = fmt::format("workgroup {}", track.workgroup);
    if (track.wave != wholeWorkgroup)
      name += fmt::format(" wave {}", track.wave);
    describe("thread_name", ++thread, "name", quoted(name));
    for (const Slice &slice : slices) {
      int64_t begin = nanoseconds(slice.begin);
      fmt::format_to(out,
                     R"({{"ph":"X","name":{},"cat":"{}","pid":{},"tid":{},"ts":{:.3f},)"
                     R"("dur":{:.3f})",
                     quoted(slice.name), slice.category, process, thread, begin / 1e3,
                     (nanoseconds(slice.end) - begin) / 1e3);
      if (slice.site)
        fmt::format_to(out, R"(,"args":{{"at":{},"instruction":{}}})",
                       quoted(placeOf(code.program(), *slice.site)),
                       quoted(slice.site->step->instruction->text));
      events += "},\n";
    }
  }
}

std::string finishTrace(std::string events, std::string_view description) {
  if (!events.empty())
    events.erase(events.rfind(','));
  return fmt::format(R"({{"displayTimeUnit":"ns","otherData":{{"description":{}}},"traceEvents":[)"
                     "\n{}\n]}}\n",
                     quoted(description), events);
}

} // namespace flyc::emu::timing
