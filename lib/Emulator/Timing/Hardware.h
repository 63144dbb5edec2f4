// The products that the timing model knows, and the few numbers that describe each.
#pragma once

#include "ISA/Arch.h"

#include <span>
#include <string_view>

namespace flyc::emu::timing {

/// What calibration may change. docs/estimate.md says which of them it does.
struct Parameters {
  double gigahertz;
  /// With every matrix pipe always busy, the power limit makes a cycle longer by this share.
  double throttle;
  /// From the start of a launch to its first wave, and from its last wave to its end.
  double launchMicroseconds;
  /// Sustained by the whole device, in TB/s.
  double memoryBandwidth;
  /// Between the dies' L2 caches and the cache in front of memory.
  double fabricBandwidth;
  double atomicBandwidth;
  /// What a miss in L2 adds.
  double missNanoseconds;

  // Of one compute unit.
  double l2LatencyCycles;
  double l2BytesPerCycle;
  double bytesInFlight;
  /// A line that n workgroups want keeps each waiting for n^-x of a miss, as some come late.
  double sharedMissExponent;
  double ldsLatencyCycles;
  /// The work that may queue for the LDS or the L1 cache before a wave has to wait.
  double queueCycles;
  double memoryIssueCycles;
  /// For how long a matrix instruction keeps other vector instructions out.
  double matrixIssueCycles;
  double barrierCycles;
  double workgroupStartCycles;
  double fillMicroseconds = 2, throttleExponent = 2, writeBackShare = 0.5, addressCycles = 4, lineCycles = 1, loadedMissNanoseconds = 200;
};

struct NamedParameter {
  const char *name;
  double Parameters::*member;
};

std::span<const NamedParameter> namedParameters();

struct Product {
  const char *name;
  isa::Arch arch;
  /// CUs on gfx9, and WGPs on gfx12. Each has four SIMDs.
  unsigned units;
  unsigned dies;
  double l2BytesPerDie;
  double lastCacheBytes;
  /// To one peer, in one direction, in TB/s.
  double linkBandwidth;
  bool isCalibrated;
  Parameters parameters;
};

/// An empty name gives the target's usual product.
const Product &productOf(isa::Arch arch, std::string_view name);

constexpr unsigned simdsPerUnit = 4;
constexpr unsigned lineBytes = 128;
/// The least that a store or an atomic moves.
constexpr unsigned sectorBytes = 64;
constexpr unsigned l1Lines = 256;
/// What a round trip to a peer adds. Assumed: no calibration row has peers.
constexpr double linkNanoseconds = 1000;

} // namespace flyc::emu::timing
