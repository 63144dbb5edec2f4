// Whether someone else is using the GPU.
#pragma once

#include "flyc/Runtime.h"

#include <chrono>

namespace flyc::tune {

struct Activity {
  enum class State { Idle, Busy, Unknown };

  State state = State::Unknown;
  /// What was seen, or why nothing could be.
  std::string detail;
};

/// Gives how busy each GPU is, in percent; or throws why it cannot.
using LoadProbe = std::function<std::vector<int>()>;

/// Reads the amdgpu driver's files under `root`.
LoadProbe sysfsProbe(const std::string &root = "/sys/class/drm");
LoadProbe nvmlProbe(const std::string &library = "libnvidia-ml.so.1");

/// A GPU is idle once it has been quiet for several samples in a row, for which this waits a
/// while: the drivers' figures lag. They number GPUs differently from HIP and CUDA, so with some
/// idle and some busy the state is unknown.
Activity watch(const LoadProbe &probe,
               std::chrono::milliseconds interval = std::chrono::milliseconds(100));

/// Call it before giving the device any work.
Activity checkIdle(Device device);

} // namespace flyc::tune
