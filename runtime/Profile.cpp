#include "flyc/Profile.h"

#include "State.h"
#include "Support/Fail.h"

#include <algorithm>

namespace flyc {

struct Profile::State {
  struct Call {
    Launch launch;
    Event start, end;
  };

  explicit State(Device device) : device(device) {}

  Device device;
  std::mutex mutex;
  std::vector<Call> calls;
};

namespace {

/// The profiles that have not been stopped.
class Running {
public:
  /// Never destroyed, since a profile may be a static too.
  static Running &all() {
    static auto *const only = new Running;
    return *only;
  }

  bool isEmpty() const { return count.load(std::memory_order_relaxed) == 0; }

  void add(const std::shared_ptr<Profile::State> &profile) {
    const std::lock_guard lock(mutex);
    if (std::ranges::count(profiles, profile->device, &Profile::State::device) != 0)
      fail("{} is already being profiled", describe(profile->device));
    profiles.push_back(profile);
    ++count;
  }

  void remove(const std::shared_ptr<Profile::State> &profile) {
    const std::lock_guard lock(mutex);
    count -= std::erase(profiles, profile);
  }

  std::shared_ptr<Profile::State> on(Device device) {
    const std::lock_guard lock(mutex);
    const auto found = std::ranges::find(profiles, device, &Profile::State::device);
    return found == profiles.end() ? nullptr : *found;
  }

private:
  std::mutex mutex;
  std::vector<std::shared_ptr<Profile::State>> profiles;
  std::atomic<size_t> count = 0;
};

} // namespace

Profile::Profile(Device device) : state(std::make_shared<State>(device)) {
  Running::all().add(state);
}

Profile::~Profile() { stop(); }

void Profile::stop() { Running::all().remove(state); }

bool isAnyProfileOn() { return !Running::all().isEmpty(); }

void Profile::record(const Stream &stream, const Launch &launch,
                     const std::function<void()> &queue) {
  const std::shared_ptr<State> profile = Running::all().on(stream.device());
  if (!profile || stream.isCapturing())
    return queue();
  State::Call call{launch, Event(profile->device), Event(profile->device)};
  call.start.record(stream);
  queue();
  call.end.record(stream);
  const std::lock_guard lock(profile->mutex);
  profile->calls.push_back(std::move(call));
}

std::vector<Profile::Row> Profile::rows() const {
  // Other threads must be free to launch while this one waits.
  std::unique_lock lock(state->mutex);
  const std::vector<State::Call> calls = state->calls;
  lock.unlock();

  std::vector<Row> table;
  for (const State::Call &call : calls) {
    auto row = std::ranges::find(table, call.launch, &Row::launch);
    if (row == table.end())
      row = table.insert(row, {call.launch});
    ++row->calls;
    row->microseconds += call.end.microsecondsSince(call.start);
  }
  return table;
}

std::string Profile::str() const {
  const std::vector<Row> table = rows();
  size_t width = std::string_view("kernel").size();
  double total = 0;
  for (const Row &row : table) {
    width = std::max(width, row.launch.name.size());
    total += row.microseconds;
  }

  std::string text;
  auto addLine = [&](std::string_view name, const auto &...columns) {
    text += fmt::format("{:{}}  {:>14}  {:>9}  {:>5}  {:>9}  {:>5}\n", name, width, columns...);
  };
  addLine("kernel", "blocks x waves", "LDS bytes", "calls", "us a call", "share");
  for (const auto &[launch, calls, microseconds] : table)
    addLine(launch.name,
            launch.blocks == 0 ? "" : fmt::format("{} x {}", launch.blocks, launch.waves),
            launch.sharedBytes, calls, fmt::format("{:.1f}", microseconds / calls),
            fmt::format("{:.0f}%", total > 0 ? 100 * microseconds / total : 0));
  if (state->device.isEmulated())
    text += "These times are the emulator's on this host, and not a GPU's.\n";
  return text;
}

} // namespace flyc
