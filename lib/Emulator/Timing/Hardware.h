// The products that the timing model knows, and the few numbers that describe each.
#pragma once

#include "ISA/Arch.h"

#include <span>
#include <string_view>

namespace flyc::emu::timing {

/// What calibration may change. docs/estimate.md says which of them it does.
struct Parameters {
  // Of the whole device.
  double gigahertz;
  /// With every matrix pipe always busy, the power limit makes a cycle longer by this share.
  double throttle;
  /// Sustained, in TB/s.
  double memoryBandwidth;
  /// Between the dies' L2 caches and the cache in front of memory.
  double fabricBandwidth;
  double atomicBandwidth;

  // The rest are the same for all products.
  /// From the start of a launch to its first wave, and from its last wave to its end.
  double launchMicroseconds;
  /// What a fill takes, besides moving its bytes.
  double fillMicroseconds;
  /// What a miss in L2 adds on an idle device, and what full load adds to that.
  double missNanoseconds;
  double loadedMissNanoseconds;
  /// A line that n workgroups want keeps each waiting for n^-x of a miss, as some come late.
  double sharedMissExponent;
  /// The share of a workgroup's stores that drains while the next one runs.
  double writeBackShare;

  // Of one compute unit.
  double l2LatencyCycles;
  double l2BytesPerCycle;
  double bytesInFlight;
  double ldsLatencyCycles;
  /// The work that may queue for the LDS or the L1 cache before a wave has to wait.
  double queueCycles;
  double memoryIssueCycles;
  double barrierCycles;
  double workgroupStartCycles;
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
