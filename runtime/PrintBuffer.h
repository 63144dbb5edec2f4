// The memory into which one function's kernels print. Plan.h gives its layout.
#pragma once

#include "State.h"

namespace flyc {

class PrintBuffer {
public:
  /// Both must outlive it.
  PrintBuffer(const Device::State &device, const Plan &plan);

  void *address() const { return memory.get(); }
  /// Writes the records to standard output and empties the buffer.
  void drain();

private:
  /// Reads `count` words from word `first` on.
  std::vector<uint64_t> read(int64_t first, int64_t count) const;
  void clear(int64_t recordWords) const;

  const Device::State &device;
  const Plan &plan;
  Owned memory;
};

} // namespace flyc
