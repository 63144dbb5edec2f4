#include "Tune/Idle.h"

#include "Support/Fail.h"
#include "Support/Files.h"
#include "flyc/Runtime.h"
#include "flyc/Settings.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <thread>

namespace flyc::tune {
namespace {

namespace fs = std::filesystem;

constexpr int quietPercent = 2;
constexpr int quietSamples = 5;
constexpr int mostSamples = 30;

class Nvml {
public:
  explicit Nvml(const std::string &name) : library(dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (!library)
      fail("{}", dlerror());
    call("nvmlInit_v2");
  }

  std::vector<int> loads() const {
    unsigned count = 0;
    call("nvmlDeviceGetCount_v2", &count);
    std::vector<int> percents;
    for (unsigned index = 0; index < count; ++index) {
      struct {
        unsigned gpu, memory;
      } utilization{};
      void *device = nullptr;
      call("nvmlDeviceGetHandleByIndex_v2", index, &device);
      call("nvmlDeviceGetUtilizationRates", device, static_cast<void *>(&utilization));
      percents.push_back(static_cast<int>(utilization.gpu));
    }
    return percents;
  }

private:
  template <typename... Args>
  void call(const char *name, Args... args) const {
    const auto function = reinterpret_cast<int (*)(Args...)>(dlsym(library, name));
    if (!function)
      fail("NVML has no {}", name);
    if (const int status = function(args...); status != 0)
      fail("{} failed with status {}", name, status);
  }

  /// Never closed: the CUDA driver may share it.
  void *library;
};

} // namespace

LoadProbe sysfsProbe(const std::string &root) {
  return [root] {
    // A GPU has several nodes, which all lead to one device.
    std::set<fs::path> files;
    std::error_code error;
    for (const fs::directory_entry &node : fs::directory_iterator(root, error))
      if (const auto file = fs::canonical(node.path() / "device/gpu_busy_percent", error); !error)
        files.insert(file);
    if (files.empty())
      fail("no GPU under {} has a gpu_busy_percent", root);
    std::vector<int> percents;
    for (const fs::path &file : files) {
      const std::string text = readFile(file);
      const Settings load{{file, text.substr(0, text.find('\n'))}};
      percents.push_back(static_cast<int>(load.integer(file.string(), 0, 100)));
    }
    return percents;
  };
}

LoadProbe nvmlProbe(const std::string &library) {
  return [library, nvml = std::optional<Nvml>()]() mutable {
    if (!nvml)
      nvml.emplace(library);
    return nvml->loads();
  };
}

Activity watch(const LoadProbe &probe, std::chrono::milliseconds interval) {
  using State = Activity::State;
  std::vector<int> quietFor, peaks;
  auto isQuiet = [](int samples) { return samples >= quietSamples; };
  for (int sample = 0; sample < mostSamples; ++sample) {
    std::vector<int> percents;
    try {
      percents = probe();
    } catch (const Error &error) {
      return {State::Unknown, error.what()};
    }
    if (percents.empty())
      return {State::Unknown, "the driver lists no GPU"};
    quietFor.resize(percents.size());
    peaks.resize(percents.size());
    for (size_t gpu = 0; gpu < percents.size(); ++gpu) {
      quietFor[gpu] = percents[gpu] <= quietPercent ? quietFor[gpu] + 1 : 0;
      peaks[gpu] = std::max(peaks[gpu], percents[gpu]);
    }
    if (std::ranges::all_of(quietFor, isQuiet))
      return {State::Idle, fmt::format("no GPU was more than {}% busy", quietPercent)};
    std::this_thread::sleep_for(interval);
  }
  const size_t busy = quietFor.size() - std::ranges::count_if(quietFor, isQuiet);
  if (busy == quietFor.size())
    return {State::Busy, fmt::format("its load reached {}%", std::ranges::max(peaks))};
  return {State::Unknown,
          fmt::format("{} of {} GPUs are busy, and it may be one of them", busy, quietFor.size())};
}

Activity checkIdle(Device device) {
  if (device.isEmulated())
    return {Activity::State::Unknown, "it is emulated"};
  return watch(isNvidia(device.arch()) ? nvmlProbe() : sysfsProbe());
}

} // namespace flyc::tune
