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

/// Work of one device in which no workgroup claims its role, sampled once.
class Recording {
public:
  /// Executes what later commands may depend on. Throws a Fault.
  Recording(const Commands &commands, const Product &product, bool skims);

  /// `product` may differ from that of the recording in its parameters.
  double microseconds(const Product &product) const;
  Estimate explain(const Product &product, const EstimateOptions &options) const;

private:
  struct Entry {
    std::optional<Sample> sample;
    uint64_t bytes = 0;
  };

  std::vector<Entry> entries;
};

/// Executes every workgroup of every rank in the order of simulated time. Throws a Fault.
Estimate simulateWhole(std::span<const Commands> ranks, const Product &product,
                       const EstimateOptions &options);

/// Chooses between the two.
Estimate estimate(std::span<const Commands> ranks, Arch arch, const EstimateOptions &options);

LaunchEstimate estimateFill(uint64_t bytes, const Product &product);
/// Fills of this size and more hold data, not counters or tables, and are not carried out.
constexpr uint64_t bulkFillBytes = 32 << 20;

} // namespace flyc::emu::timing
