// A launch's machine code as the timing model sees it: what each instruction occupies, what it was
// seen to move, and the paths that waves took through it.
#pragma once

#include "Emulator/Core/Program.h"
#include "Emulator/Memory/AddressSpace.h"

namespace flyc::emu::timing {

/// Those before Vector concern only their own wave, and those before Lds only its SIMD.
enum class Kind : uint8_t {
  Scalar,
  Idle,
  SetPriority,
  Wait,
  ScalarLoad,
  Vector,
  /// It cannot overlap a matrix instruction.
  ExclusiveVector,
  Matrix,
  Lds,
  Load,
  Store,
  Atomic,
  Fence,
  Barrier,
  BarrierSignal,
  BarrierWait,
  End,
};

enum class Counter : uint8_t { Vector, Store, Lds, Scalar, Async, Tensor };
constexpr unsigned counterCount = 6;

/// Sums over the executions of one instruction that were observed.
struct Traffic {
  double executions = 0;
  double ldsCycles = 0;
  double conflictCycles = 0;
  double bytes = 0;
  double lines = 0;
  /// What passes L1.
  double l2Bytes = 0;
  double remoteBytes = 0;
  /// Over workgroups that share an L2 cache: what they asked of it, what it had to fetch, and
  /// what the last cache had to.
  double askedBytes = 0;
  double fetchedBytes = 0;
  double missedBytes = 0;
  /// The share of the fetched bytes that the last cache lacks too.
  double memoryShare = 1;
  const Allocation *allocation = nullptr;

  double mean(double sum) const { return executions == 0 ? 0 : sum / executions; }
  double missShare() const { return askedBytes == 0 ? 1 : fetchedBytes / askedBytes; }
};

/// The mean demands of one execution of a memory instruction. Times are in cycles.
struct Cost {
  float ldsCycles = 0;
  float conflictCycles = 0;
  float l1Cycles = 0;
  float l2Bytes = 0;
  float fabricBytes = 0;
  float memoryBytes = 0;
  float atomicBytes = 0;
  float linkBytes = 0;
  float latency = 0;
  /// How much of a miss in L2 that includes.
  float missed = 0;
  bool isStore = false;
};

/// One instruction. Those of a function follow each other in memory, as its steps do.
struct Site {
  static constexpr uint8_t noWait = 0xff;

  Kind kind = Kind::Scalar;
  Counter counter = Counter::Vector;
  /// For how long it holds its pipe; for SetPriority, the priority.
  uint16_t cycles = 0;
  std::array<uint8_t, counterCount> waits{noWait, noWait, noWait, noWait, noWait, noWait};
  /// It reads or writes a flag or a counter, so other workgroups can tell when it runs.
  bool synchronizes = false;
  /// It is in a loop that only waits for another wave.
  bool spins = false;
  /// It can be left out where a loop's data does not matter.
  bool handlesData = false;
  bool usesLds = false;
  uint32_t flops = 0;
  /// Among the sites of its Code.
  uint32_t index = 0;
  Cost cost;
  const Step *step = nullptr;
  /// Null unless it accesses memory or LDS.
  Traffic *traffic = nullptr;
};

/// Instructions that ran one after another, `end` excluded.
struct Stretch {
  const Site *begin;
  const Site *end;

  auto operator<=>(const Stretch &) const = default;
};

/// A piece of a wave's path, usually up to a branch backwards: so, one trip of a loop.
struct Segment {
  std::vector<Stretch> stretches;
  /// Among the segments of its Code.
  unsigned index = 0;
  uint64_t instructions = 0;
  unsigned barriers = 0;
  bool hasMatrix = false;
  bool spins = false;
  bool synchronizes = false;
  /// It does more than wait, or update flags and counters.
  bool works = false;
  /// Whether a trip takes the same course without the instructions that handle data.
  bool isSkimmable = false;

  template <typename Visit>
  void forEachSite(Visit visit) const {
    for (const Stretch &stretch : stretches)
      for (const Site *site = stretch.begin; site != stretch.end; ++site)
        visit(*site);
  }
};

struct Run {
  const Segment *segment;
  uint64_t trips;
};

using Path = std::vector<Run>;

class Code {
public:
  explicit Code(std::shared_ptr<Program> program);

  Program &program() const { return *machineCode; }
  Site &siteOf(const Step &step);
  /// The one segment with these stretches.
  const Segment &segmentOf(const std::vector<Stretch> &stretches);

  /// From 1, in the order of first use.
  uint64_t numberOf(const Allocation &allocation);

  /// Those of every function that has been reached.
  const std::vector<Site *> &sites() const { return allSites; }
  const std::vector<Site *> &memorySites() const { return accessingSites; }

  bool hasMatrix() const;
  bool hasSpins() const;
  bool synchronizes() const;
  /// Whether its workgroups take roles or work from atomic counters, so that none is typical.
  bool claimsWork() const;

private:
  void addFunction(const Step &first);

  std::shared_ptr<Program> machineCode;
  std::map<const Step *, std::vector<Site>> functions;
  std::vector<Site *> allSites;
  std::vector<Site *> accessingSites;
  std::deque<Traffic> traffic;
  std::vector<const Allocation *> allocations;
  std::map<std::vector<Stretch>, Segment> segments;
};

} // namespace flyc::emu::timing
