// Where the simulated time went, and the report that is made of it.
#pragma once

#include "Emulator/Timing/Code.h"
#include "flyc/Estimate.h"

namespace flyc::emu::timing {

/// Why a wave did not issue.
enum class Reason : uint8_t {
  MemoryWait,
  LdsWait,
  ScalarWait,
  Barrier,
  Spin,
  MemoryBusy,
  LdsBusy,
  MatrixBusy,
  IssueBusy,
  WaitStates,
};
constexpr unsigned reasonCount = 10;

const char *nameOf(Reason reason);

/// The work that was done, in cycles of one unit's resource or in bytes.
struct Load {
  double matrixCycles = 0;
  double vectorCycles = 0;
  double ldsCycles = 0;
  double conflictCycles = 0;
  double l1Cycles = 0;
  double fabricBytes = 0;
  double memoryBytes = 0;
  double atomicBytes = 0;
  double linkBytes = 0;
  double flops = 0;

  /// Adds `times` passes through the segment.
  void add(const Segment &segment, double times);
};

struct Tally {
  /// By site.
  std::vector<std::array<double, reasonCount>> stalls;
  double waveCycles = 0;

  void add(const Site &site, Reason reason, double cycles);
  void add(const Tally &other, double times);
};

/// "Gemm.cpp:31", or the instruction's address.
std::string placeOf(const Program &program, const Site &site);

struct Product;

/// The clock and the time of a launch whose waves do this work in `cycles`.
LaunchEstimate clockLaunch(const Product &product, const Load &load, double cycles);

/// Fills in what follows from a launch's `microseconds`, its whole `load` and its stalls.
void explain(LaunchEstimate &launch, const Code &code, const Product &product, const Load &load,
             const Tally &tally, double busyUnits, unsigned peers);

} // namespace flyc::emu::timing
