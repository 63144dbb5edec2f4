// Events are written as text at once, since a trace of several ranks has a million of them.
#include "Emulator/Timing/Trace.h"

#include <fmt/core.h>
#include <llvm/Support/JSON.h>

namespace flyc::emu::timing {
namespace {

/// File names and symbols may hold any byte.
std::string jsonString(std::string_view text) {
  std::string result;
  llvm::raw_string_ostream stream(result);
  stream << llvm::json::Value(llvm::json::isUTF8(text) ? std::string(text)
                                                       : llvm::json::fixUTF8(text));
  return result;
}

const char *labelOf(const Product &product) {
  return product.isCalibrated ? "estimated" : "estimated, uncalibrated";
}

} // namespace

void Trace::add(const LaunchEstimate &launch, double startMicroseconds, const Timeline *timeline,
                std::string_view note) {
  constexpr unsigned mostLaunches = 1 << 16;
  process = ++thread;
  describe("process_name", "name",
           jsonString(fmt::format("rank {}: {}{}", launch.rank, launch.name, note)));
  describe("process_sort_index", "sort_index",
           std::to_string(uint64_t(launch.rank) * mostLaunches + launchCount++));
  startThread("launch");
  addSlice(fmt::format("{} ({})", launch.name, labelOf(product)), "launch", startMicroseconds,
           startMicroseconds + launch.microseconds,
           fmt::format(R"("bound":{})", jsonString(launch.bound)));
  if (!timeline)
    return;

  auto microsecondsOf = [&](double cycles) {
    return startMicroseconds + product.parameters.launchMicroseconds +
           (cycles - timeline->origin) / launch.gigahertz / 1e3;
  };
  std::map<const Site *, std::string> arguments = {{nullptr, ""}};
  for (const auto &[track, slices] : timeline->tracks()) {
    std::string name = fmt::format("workgroup {}", track.workgroup);
    if (track.wave != Timeline::wholeWorkgroup)
      name += fmt::format(" wave {}", track.wave);
    startThread(name);
    for (const Timeline::Slice &slice : slices) {
      auto [known, isNew] = arguments.try_emplace(slice.site);
      if (isNew)
        known->second = fmt::format(R"("at":{},"instruction":{})",
                                    jsonString(placeOf(timeline->code.program(), *slice.site)),
                                    jsonString(slice.site->step->instruction->text));
      addSlice(slice.name, slice.category, microsecondsOf(slice.begin), microsecondsOf(slice.end),
               known->second);
    }
  }
}

void Trace::describe(const char *what, const char *key, const std::string &value) {
  fmt::format_to(std::back_inserter(events),
                 ",\n"
                 R"({{"ph":"M","name":"{}","pid":{},"tid":{},"args":{{"{}":{}}}}})",
                 what, process, thread, key, value);
}

void Trace::startThread(std::string_view name) {
  ++thread;
  describe("thread_name", "name", jsonString(name));
}

void Trace::addSlice(std::string_view name, const char *category, double begin, double end,
                     const std::string &arguments) {
  // Whole nanoseconds, so that slices that touch do not overlap once the viewer has rounded them.
  auto first = int64_t(1e3 * begin), last = int64_t(1e3 * end);
  fmt::format_to(std::back_inserter(events),
                 ",\n"
                 R"({{"ph":"X","name":{},"cat":"{}","pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f},)"
                 R"("args":{{{}}}}})",
                 jsonString(name), category, process, thread, first / 1e3, (last - first) / 1e3,
                 arguments);
}

std::string Trace::finish() const {
  return fmt::format(R"({{"displayTimeUnit":"ns","otherData":{{"product":"{}","times":"{}"}},)"
                     R"("traceEvents":[{}]}})"
                     "\n",
                     product.name, labelOf(product),
                     std::string_view(events).substr(events.empty() ? 0 : 1));
}

} // namespace flyc::emu::timing
