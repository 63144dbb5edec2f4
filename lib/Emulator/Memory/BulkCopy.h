// Copies between global memory and LDS that complete at a later `s_wait_tensorcnt`.
#pragma once

#include "Emulator/Core/Op.h"

#include <optional>
#include <span>

namespace flyc::emu {

/// Bytes that are contiguous on both sides.
struct CopyRun {
  uint64_t global = 0;
  uint32_t lds = 0;
  uint32_t bytes = 0;
  /// For a load: writes zeros and reads nothing.
  bool zeroFill = false;
};

struct BulkCopy {
  std::span<const CopyRun> runs;
  bool toLds = true;
  /// For a load: the workgroups of the cluster that request the same data together, or 0.
  uint32_t multicastMask = 0;
  /// The LDS address of a barrier object to arrive on when the copy completes.
  std::optional<uint32_t> barrier;
};

/// Checks bounds, informs the sanitizers, and takes one place in the tensor counter, even when
/// there are no runs.
void startBulkCopy(Wave &wave, const BulkCopy &copy);

} // namespace flyc::emu
