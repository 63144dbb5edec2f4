// Runs the work that streams hold. Nothing runs until the host waits or asks, so a missing
// synchronisation shows as stale data, and every run takes the same course.
#pragma once

#include "Emulator/Core/Launch.h"
#include "Emulator/Hip/HipError.h"
#include "Emulator/Hip/Processes.h"
#include "Emulator/Sanitizer/GlobalShadow.h"

#include <atomic>
#include <chrono>
#include <deque>
#include <functional>
#include <set>

namespace flyc::emu {

struct Capture;
struct Stream;

/// A stream's first fault since it was last synchronised.
struct Failure {
  Refusal reason;
  /// The null stream waits for a blocking stream, and so hears of its fault too.
  bool isOfBlockingStream = true;
};

struct Device {
  int ordinal = 0;
  Arch arch = Arch::Gfx950;
  Options options;
  uint64_t peers = 0;
  uint64_t allocatedBytes = 0;
  std::shared_ptr<Stream> nullStream;
  Counters counters;
  /// Those not yet reported, oldest first. Streams and tasks refer to them only weakly.
  std::vector<std::shared_ptr<Failure>> failures;
  std::set<std::string> printedWarnings;
  /// Whether peer access has ever been enabled, from it or to it.
  bool hasHadPeers = false;
  /// After all its finished work, and after that of its blocking streams.
  History history;
  History blockingHistory;
};

/// A launch, a copy or fill, or with neither a marker.
struct Work {
  Device *device = nullptr;
  std::shared_ptr<const Dispatch> dispatch;
  std::function<void()> action;
  /// What a fill writes, for the race detector.
  std::span<const std::byte> filled;
};

struct Task {
  Work work;
  /// The device's, as they were when the work was queued.
  Options options;
  /// Beyond the task before it in its stream.
  std::vector<std::shared_ptr<Task>> dependencies;
  std::unique_ptr<Launch> launch;
  bool isDone = false;
  std::chrono::steady_clock::time_point endTime;
  /// That of its stream when it ended.
  std::weak_ptr<Failure> failure;
  /// What is known to precede it; once it is done, what is known after it.
  History history;
  /// Null once it is done.
  const Stream *stream = nullptr;
};

/// Within a capture: how many nodes of each stream come before some point.
using CapturePosition = std::map<const Stream *, size_t>;

struct Stream {
  Device *device = nullptr;
  /// Whether it and the null stream wait for each other.
  bool isBlocking = true;
  std::deque<std::shared_ptr<Task>> tasks;
  std::shared_ptr<Capture> capture;
  CapturePosition capturePosition;
  std::weak_ptr<Failure> failure;
  std::shared_ptr<Task> lastDone;
};

class Scheduler {
public:
  /// `mutex` is held during every call. It is let go while kernels only poll.
  Scheduler(const AddressSpace &memory, std::mutex &mutex) : memory(memory), mutex(mutex) {}

  std::shared_ptr<Task> enqueue(const std::shared_ptr<Stream> &stream, Work work,
                                std::shared_ptr<Task> dependency = nullptr);

  /// Runs until `task`, which may be null, is done. Kernels that only poll end in a deadlock.
  void finish(const std::shared_ptr<Task> &task);
  /// Of every device, if `device` is null.
  void finishAll(const Device *device = nullptr);
  /// Runs as `finish` does, but gives up when kernels only poll. Returns whether the task is done.
  bool tryToFinish(const std::shared_ptr<Task> &task);
  /// Runs as `finish` does, but kernels that only poll end at once, in a deadlock with this remark.
  void finishOrGiveUp(const std::shared_ptr<Task> &task, std::string_view remark);

  /// Precedes giving up memory of `owner`. Other devices run only as far as they can, since their
  /// kernels may be waiting for the caller's next launch.
  void settle(const Device &owner);
  /// Takes an allocation that has left the address space, and that launches may still remember.
  void retire(std::unique_ptr<Allocation> allocation);

  /// Runs what can be run, for the sake of another process that waits.
  void runForOthers();

  /// The live threads that have called HIP. Another may yet launch the kernel that one waits for.
  std::atomic<unsigned> hostThreads = 0;
  Processes processes;

private:
  struct Wait;
  struct Stall;

  bool await(const std::shared_ptr<Task> &task, bool mayGiveUp);
  bool runUntil(const Wait &wait);
  Progress runRound(const Wait &wait);
  void runAhead(const Wait &wait);
  bool endure(Stall &stall, const Progress &round, const Wait &wait);
  void letOthersRun(std::chrono::steady_clock::duration nap);

  Progress advance(Stream &stream, const Wait &wait);
  Progress advanceFront(Stream &stream, const Wait &wait);
  void complete(Stream &stream);
  void abandon(Stream &stream, const Refusal &reason);
  void reportDeadlock(std::string_view remark);
  void dropIdleStreams();

  void learnOnHost(const History &history);
  void forgetIfOrdered(bool hostWillKnow);

  const AddressSpace &memory;
  std::mutex &mutex;
  GlobalShadow shadow;
  /// What the host has waited for. It is one for all threads, whose own ordering is out of sight.
  History hostHistory;
  /// Those with tasks, in the order in which they got them.
  std::vector<std::shared_ptr<Stream>> busy;
  /// Emptied, and kept until no stream is busy.
  std::vector<std::unique_ptr<Allocation>> retired;
  /// Counts the turns in which any thread got something done.
  uint64_t productiveTurns = 0;
  /// The first fault among the work in hand, which may be why other kernels wait for ever.
  std::optional<Refusal> firstFault;
  std::weak_ptr<Failure> unreportedFirstFault;
  /// Set while the work in hand has a seed.
  std::optional<std::minstd_rand> random;
};

} // namespace flyc::emu
