// What an arena needs from a driver: memory that other devices and processes can map.
#pragma once

#include <array>
#include <cstddef>
#include <string>

namespace flyc {

/// Stands for an allocation in another process of the same machine.
using MemoryHandle = std::array<std::byte, 64>;

/// One device, as in Driver.
class PeerDriver {
public:
  virtual ~PeerDriver() = default;

  /// It is freed as any other memory.
  virtual void *allocateUncached(size_t bytes) = 0;
  /// Lets this device's kernels use the memory of another in this process.
  virtual void reach(int peerOrdinal) = 0;

  /// `data` is the start of an allocation.
  virtual MemoryHandle exportMemory(void *data) = 0;
  virtual void *importMemory(const MemoryHandle &handle) = 0;

  /// Whether the stream's work is done. It never blocks, and throws what went wrong in the work.
  virtual bool isIdle(void *stream) = 0;
  /// Makes the stream's waiting kernel fail. Returns false if the driver cannot, as on a real GPU.
  virtual bool giveUp(void *stream, const std::string &reason) = 0;
};

} // namespace flyc
