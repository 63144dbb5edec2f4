// What the runtime needs from a vendor's driver. Each vendor has one file that provides it.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>

namespace flyc {

class PeerDriver;

struct DeviceInfo {
  std::string name;
  std::string arch;
  int computeUnits = 0;
  /// For one workgroup.
  int64_t sharedBytes = 0;
  /// In workgroups.
  std::array<int64_t, 3> maxGrid{};
  /// The most that the grid's x extent times the workgroup's threads may be.
  int64_t maxThreadsAlongX = 0;
};

struct KernelInfo {
  void *handle = nullptr;
  int maxThreads = 0;
  int staticSharedBytes = 0;
};

struct KernelLaunch {
  void *kernel;
  std::array<uint32_t, 3> grid;
  uint32_t threads;
  uint32_t dynamicSharedBytes;
  /// Copied during the call.
  std::span<std::byte> arguments;
  /// Where each argument starts among those bytes.
  std::span<const int> offsets;
  /// The kernel before it on the stream is of the same operation, and this one waits for it itself.
  bool mayStartEarly = false;
};

/// One device. Every call makes it current and then restores the caller's current device. Failures
/// are thrown, except by `destroy`.
class Driver {
public:
  /// An Import is another process's memory, as PeerDriver maps it.
  enum class Resource { Memory, Import, Stream, Event, Graph, Module };
  enum class Direction { ToDevice, ToHost };

  virtual ~Driver() = default;

  virtual DeviceInfo describe() = 0;
  virtual void synchronize() = 0;
  virtual void destroy(Resource resource, void *handle) noexcept = 0;

  virtual void *allocate(size_t bytes) = 0;
  virtual void copy(void *stream, void *to, const void *from, size_t bytes, Direction) = 0;
  virtual void fill(void *stream, void *data, uint8_t byte, size_t bytes) = 0;

  /// It does not synchronise with the null stream.
  virtual void *createStream() = 0;
  virtual void synchronizeStream(void *stream) = 0;

  virtual void *createEvent() = 0;
  virtual void recordEvent(void *event, void *stream) = 0;
  virtual void waitForEvent(void *event, void *stream) = 0;
  virtual void synchronizeEvent(void *event) = 0;
  virtual double microsecondsBetween(void *start, void *end) = 0;

  /// The capture restricts only the calling thread.
  virtual void beginCapture(void *stream) = 0;
  virtual bool isCapturing(void *stream) = 0;
  /// Returns a graph that is ready to launch.
  virtual void *endCapture(void *stream) = 0;
  virtual void launchGraph(void *graph, void *stream) = 0;

  /// `image` must outlive the module.
  virtual void *loadModule(std::span<const std::byte> image) = 0;
  virtual KernelInfo findKernel(void *module, const std::string &symbol) = 0;
  virtual void launch(void *stream, const KernelLaunch &launch) = 0;

  /// Null if the driver has no arenas.
  virtual PeerDriver *peers() { return nullptr; }
};

/// What an emulated device offers besides.
class Emulation {
public:
  virtual ~Emulation() = default;

  virtual std::map<std::string, int64_t> counters() = 0;
  virtual void resetCounters() = 0;
  virtual void setOption(const std::string &name, int64_t value) = 0;
  /// From this point of the stream on, the sanitizers take the range to be unwritten.
  virtual void discard(void *stream, void *data, size_t bytes) = 0;
  virtual void lendHostMemory(void *data, size_t bytes) = 0;
  virtual void reclaimHostMemory(void *data, size_t bytes) noexcept = 0;
};

} // namespace flyc
