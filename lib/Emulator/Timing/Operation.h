// Estimates the work of one or several devices: launches and fills, in order on each.
#pragma once

#include "Emulator/Timing/Sample.h"

#include <functional>

namespace flyc::emu::timing {

/// A launch, or with no grid a fill or copy.
struct Command {
  std::shared_ptr<Grid> grid;
  std::function<void()> action;
  uint64_t bytes = 0;
};

using Commands = std::vector<Command>;

/// Throws a Fault.
Estimate estimate(std::span<const Commands> ranks, Arch arch, const EstimateOptions &options);

/// The samples that `estimate` would take of one device's work, kept for calibration.
class Recording {
public:
  /// Fails if a launch cannot be sampled. Throws a Fault.
  Recording(const Commands &commands, const Product &product);

  /// `product` may differ from that of the recording in its parameters.
  double microseconds(const Product &product) const;

private:
  std::vector<Sample> samples;
  std::vector<uint64_t> filledBytes;
};

} // namespace flyc::emu::timing
