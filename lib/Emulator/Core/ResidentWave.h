// A wave in full: where it is, what it waits for, and what the sanitizers know of it.
#pragma once

#include "Emulator/Core/Grid.h"
#include "Emulator/Core/WaitQueues.h"

namespace flyc::emu {

class AccessObserver;
class Cluster;
struct View;
struct Workgroup;

/// A wave tracks one barrier of each kind.
enum class BarrierKind : uint8_t { Workgroup, Named, Cluster };

/// Every Wave that a handler receives is one.
struct ResidentWave : Wave {
  enum class Status : uint8_t { Ready, Yielded, AtBarrier, Ended };

  /// A barrier's state as one of its members has it.
  struct BarrierLatch {
    bool isComplete = false;
    /// For the race detector: what the members knew when they signalled.
    std::shared_ptr<const View> view;
    bool hasSignalled = false;
  };

  /// What the wave did in its latest turn, from which the scheduler tells work from waiting.
  struct Turn {
    bool polled = false;
    bool worked = false;
    bool changedMemory = false;
  };

  const Grid *grid = nullptr;
  Cluster *cluster = nullptr;
  Workgroup *workgroup = nullptr;
  unsigned indexInCluster = 0;
  unsigned indexInWorkgroup = 0;
  bool sanitize = false;
  /// Null unless the timing model is recording.
  AccessObserver *observer = nullptr;

  Status status = Status::Ready;
  const Step *current = nullptr;
  const Step *next = nullptr;
  uint64_t steps = 0;
  Turn turn;

  BarrierKind awaitedBarrier = BarrierKind::Workgroup;
  std::array<BarrierLatch, 3> latches;
  /// The named barrier that it has joined, or 0.
  unsigned namedBarrier = 0;
  /// For the race detector: which accesses of other waves are known to precede its next one.
  std::shared_ptr<const View> view;

  /// Dword after dword, each for all lanes. It grows as it is touched.
  std::vector<uint32_t> scratch;
  uint32_t schedulingMode = 0;
  uint64_t sleptCycles = 0;

  Program &program() const { return *grid->dispatch.program; }

  /// Sets up the registers as the kernel's descriptor asks.
  void enter();
  /// Runs until the wave ends, blocks or has had its turn.
  void run();
  /// Runs the next instruction alone.
  void runOne();
  /// Continues at the target of the current branch, and now and then looks for an endless loop.
  void branch(const Step &target);
  /// Ends the turn, as the wave waits for something that another must do.
  void poll();
  /// Polls if the wave has lately made a coherent load of the same address.
  void noteCoherentLoad(uint64_t address);

  // Modes that change which registers an instruction names, or whether it runs.
  uint8_t vgprMsb = 0;
  bool indexesVgprs = false;
  bool skipsVectorInstructions = false;

  WaitQueue &queue(Queue which) { return queues[size_t(which)]; }
  const WaitQueue &queue(Queue which) const { return queues[size_t(which)]; }
  /// Starts an operation of the current instruction, with no effect as yet.
  InFlight &issue(Queue which);
  /// Makes `load` write `result` when it finishes.
  void expect(InFlight &load, const Operand &result, LaneMask lanes);
  /// Finishes the oldest operations until at most `count` are left.
  void waitFor(Queue which, unsigned count) {
    while (queue(which).size() > count)
      retireOldest(which);
  }
  void waitForAll();
  /// Finishes the oldest copies that arrive on an LDS barrier, whose only wait may be a poll.
  void finishSignallingCopies();

  /// For each register, how many loads in flight will write it.
  uint8_t *pendingWrites(bool isVector) {
    return isVector ? pendingVgprs.data() : pendingSgprs.data();
  }

private:
  void executeNext();
  void execute(const Step &step);
  void executeWithModes(const Step &step);
  void executePair(const Step &first, const Step &second);
  Step renumbered(const Step &step) const;
  void retireOldest(Queue which);
  bool repeatsItself();

  std::vector<Lanes> registerFile;
  std::array<WaitQueue, queueCount> queues;
  /// Reused last-in first-out, so that their buffers stay in the host's cache.
  std::vector<std::unique_ptr<InFlight>> spareOperations;
  unsigned pendingLoads = 0;
  std::array<uint8_t, 1024> pendingVgprs{};
  std::array<uint8_t, std::tuple_size_v<decltype(sgprs)>> pendingSgprs{};

  static constexpr uint64_t stepsBetweenLoopChecks = 1 << 14;
  uint64_t nextLoopCheck = 0;
  /// Enough for a loop that looks at a flag or two of each of eight ranks in turn.
  std::array<uint64_t, 16> coherentLoads{};
  bool isRepeating = false;
  uint64_t scalarFingerprint = 0;
  uint64_t vectorFingerprint = 0;
};

inline ResidentWave &resident(Wave &wave) { return static_cast<ResidentWave &>(wave); }

/// Fails if `op` names a vector register beyond the first `vgprCount`.
void checkRegisterRange(const Op &op, unsigned vgprCount);

} // namespace flyc::emu
