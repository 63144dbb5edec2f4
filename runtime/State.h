// What lies behind the runtime's handles.
#pragma once

#include "Driver.h"
#include "flyc/Runtime.h"

#include <atomic>
#include <mutex>
#include <unordered_map>

namespace flyc {

class PrintBuffer;

/// A driver's handle, destroyed with its last copy.
using Owned = std::shared_ptr<void>;

struct Device::State {
  std::unique_ptr<Driver> driver;
  /// Null on a real GPU.
  std::unique_ptr<Emulation> emulation;
  int ordinal = 0;
  DeviceInfo info;
  std::optional<Stream> stream;
  /// Carries uploads and downloads, so that they never land in a capture.
  Owned transferStream;
  /// An arena has given up on a kernel that still runs, so whatever waits for it would hang.
  std::atomic<bool> isStuck = false;

  std::mutex mutex;
  /// By the bytes of their artifacts.
  std::unordered_map<std::string_view, std::shared_ptr<const Function::State>> functions;

  /// Held while the buffers are emptied, and while work that may print is queued.
  std::mutex printMutex;
  std::vector<PrintBuffer *> printBuffers;
  std::atomic<bool> hasPrintBuffers = false;

  /// Takes ownership. Destruction waits for the end of a capture on the same thread, which it
  /// would spoil, and is left out on a stuck device.
  Owned own(Driver::Resource resource, void *handle) const;
  Owned allocate(size_t bytes) const;
  Array arrayOver(Owned memory, DType type, std::vector<int64_t> shape);
  /// Copies, and waits for the copy alone.
  void transfer(void *to, const void *from, size_t bytes, Driver::Direction direction) const;
  /// Runs `wait`, then writes what kernels have printed, even if they failed.
  void waitAndPrint(const std::function<void()> &wait);
};

struct Stream::State {
  Device device;
  void *handle = nullptr;
  /// Null if the handle is borrowed.
  Owned owner;

  /// Held through a launch that uses the scratch memory, and through a replay, so that no other's
  /// steps come between.
  std::mutex scratchMutex;
  /// The last block is in use. Earlier ones stay, since queued work and graphs may refer to them.
  std::vector<Owned> scratch;
  int64_t scratchBytes = 0;
};

/// Whether this thread has a Capture open.
bool isThreadCapturing();
/// Throws if so, before the driver can spoil the capture.
void refuseDuringCapture(std::string_view action);
/// Also if another thread or library captures `stream`.
void refuseDuringCapture(std::string_view action, const Stream &stream);

/// Whether any device has a profile. It is cheap enough to ask before every launch.
bool isAnyProfileOn();

/// "gfx950 device 0", for messages.
std::string describe(Device device);

} // namespace flyc
