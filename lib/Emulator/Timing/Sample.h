// What is recorded of one launch: enough to time it again and again with other parameters.
#pragma once

#include "Emulator/Core/Grid.h"
#include "Emulator/Timing/Hardware.h"
#include "Emulator/Timing/Timeline.h"

namespace flyc::emu::timing {

struct Sample {
  /// A recorded workgroup. Its length is the number of instructions that its waves ran.
  struct Workgroup {
    uint64_t id = 0;
    std::vector<Path> paths;
    double length = 0;
    /// How many of the grid's workgroups it stands for.
    double weight = 0;
  };

  std::unique_ptr<Code> code;
  uint64_t workgroups = 0;
  uint64_t recorded = 0;
  unsigned workgroupsPerUnit = 1;
  /// A few, the shortest first.
  std::vector<Workgroup> typical;
  /// For each workgroup of the grid. Empty if all are alike.
  std::vector<float> lengths;
  /// Those that do not end almost at once.
  uint64_t busyWorkgroups = 0;
};

/// Records a few workgroups; or, if `runsAll`, also executes the rest for what they write.
Sample takeSample(const Grid &grid, std::unique_ptr<Code> code, const Product &product, bool skims,
                  bool runsAll);

struct ReplayOptions {
  unsigned peers = 0;
  bool skipsTrips = true;
  /// If not, only the time and the clock are filled in.
  bool explains = true;
  Timeline *timeline = nullptr;
};

LaunchEstimate replay(const Sample &sample, const Product &product, const ReplayOptions &options);

} // namespace flyc::emu::timing
