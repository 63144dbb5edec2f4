// Runs the work that streams hold.
#include "Emulator/Hip/Scheduler.h"

#include "Emulator/Core/Interrupt.h"

#include <algorithm>
#include <cstdio>
#include <thread>
#include <utility>

namespace flyc::emu {
namespace {

using Clock = std::chrono::steady_clock;

/// Polling for this many instructions, while no wave anywhere does anything else, is a deadlock.
constexpr uint64_t deadlockSteps = 1 << 23;
/// A query stops sooner, as it decides nothing.
constexpr uint64_t querySteps = 1 << 12;
/// After a fault, those that sleep most likely wait for the kernel that failed.
constexpr uint64_t stepsAfterAFault = 1 << 14;
constexpr uint64_t leastStepsPerRound = 32;
constexpr auto patienceWithOtherThreads = std::chrono::seconds(10);
/// In between, a nap is a sixteenth of the wait so far.
constexpr Clock::duration shortestNap = std::chrono::microseconds(100);
constexpr Clock::duration longestNap = std::chrono::milliseconds(10);
/// A longer queue runs unasked, to bound its memory.
constexpr size_t longestQueue = 4096;
/// The race detector starts afresh after this many launches, to bound its memory.
constexpr size_t mostRememberedLaunches = 4096;

void print(const std::string &text) { std::fprintf(stderr, "%s\n", text.c_str()); }

Refusal refusalOf(const Fault &fault) {
  return {fault.finding == Finding::OutOfBounds ? HipError::IllegalAddress
                                                : HipError::LaunchFailure,
          fault.text};
}

History historyOf(const Stream &stream) {
  return stream.lastDone ? stream.lastDone->history : History();
}

/// What is known so far to precede the stream's next task.
History historyOfFront(const Stream &stream) {
  const Task &task = *stream.tasks.front();
  History history = historyOf(stream);
  history.join(task.history);
  for (const std::shared_ptr<Task> &dependency : task.dependencies)
    history.join(dependency->history);
  return history;
}

} // namespace

struct Scheduler::Wait {
  enum class Kind : uint8_t { Blocking, Query, Unasked };

  Kind kind;
  std::function<bool()> isOver;
  /// Whether it lasts until the stream's next task is done.
  std::function<bool(const Stream &)> covers;
};

/// A stretch in which kernels have only polled.
struct Scheduler::Stall {
  uint64_t steps = 0;
  uint64_t stepsAtLastNap = 0;
  Clock::time_point start = Clock::now();
};

std::shared_ptr<Task> Scheduler::enqueue(const std::shared_ptr<Stream> &stream, Work work,
                                         std::shared_ptr<Task> dependency) {
  auto task = std::make_shared<Task>();
  task->options = work.device->options;
  task->work = std::move(work);
  task->history = hostHistory;
  task->stream = stream.get();
  if (dependency)
    task->dependencies.push_back(std::move(dependency));
  const std::shared_ptr<Stream> &nullStream = stream->device->nullStream;
  if (stream->isBlocking)
    task->history.join(stream == nullStream ? stream->device->blockingHistory
                                            : historyOf(*nullStream));
  for (const std::shared_ptr<Stream> &other : busy) {
    bool onlyOneIsNull = (stream == nullStream) != (other == nullStream);
    if (onlyOneIsNull && other->device == stream->device && other->isBlocking && stream->isBlocking)
      task->dependencies.push_back(other->tasks.back());
  }

  if (busy.empty()) {
    random.reset();
    retired.clear();
    if (unreportedFirstFault.expired())
      firstFault.reset();
  }
  if (!random && task->options.seed != 0)
    random.emplace(task->options.seed * 0x9e3779b97f4a7c15 >> 32);
  if (stream->tasks.empty())
    busy.push_back(stream);
  stream->tasks.push_back(task);
  if (stream->tasks.size() % longestQueue == 0)
    runUntil({Wait::Kind::Unasked, [&] { return task->isDone; },
              [&](const Stream &other) { return &other == stream.get(); }});
  return task;
}

void Scheduler::finish(const std::shared_ptr<Task> &task) { await(task, false); }

bool Scheduler::tryToFinish(const std::shared_ptr<Task> &task) { return await(task, true); }

void Scheduler::finishOrGiveUp(const std::shared_ptr<Task> &task, std::string_view remark) {
  while (!tryToFinish(task))
    reportDeadlock(remark);
}

bool Scheduler::await(const std::shared_ptr<Task> &awaited, bool mayGiveUp) {
  if (!awaited)
    return true;
  // Another thread may change the caller's pointer while this one waits.
  const std::shared_ptr<Task> task = awaited; // NOLINT(performance-unnecessary-copy-initialization)
  if (!runUntil({mayGiveUp ? Wait::Kind::Query : Wait::Kind::Blocking, [&] { return task->isDone; },
                 [&](const Stream &stream) { return &stream == task->stream; }}))
    return false;
  learnOnHost(task->history);
  return true;
}

void Scheduler::finishAll(const Device *device) {
  auto covers = [&](const Stream &stream) { return !device || stream.device == device; };
  auto isInTheWay = [&](const std::shared_ptr<Stream> &stream) { return covers(*stream); };
  runUntil({Wait::Kind::Blocking, [&] { return std::ranges::none_of(busy, isInTheWay); }, covers});
  learnOnHost(device ? device->history : shadow.present());
}

void Scheduler::settle(const Device &owner) {
  finishAll(&owner);
  if (runUntil(
          {Wait::Kind::Query, [&] { return busy.empty(); }, [](const Stream &) { return false; }}))
    learnOnHost(shadow.present());
}

void Scheduler::retire(std::unique_ptr<Allocation> allocation) {
  if (busy.empty())
    return;
  *allocation = {.begin = allocation->begin};
  retired.push_back(std::move(allocation));
  for (const std::shared_ptr<Stream> &stream : busy)
    if (Launch *launch = stream->tasks.front()->launch.get())
      launch->wake();
}

void Scheduler::runForOthers() {
  // In slices, so that the host's own calls get their turn.
  Clock::time_point end = Clock::now() + std::chrono::milliseconds(50);
  runUntil({Wait::Kind::Unasked, [&] { return busy.empty() || Clock::now() > end; },
            [](const Stream &) { return false; }});
}

bool Scheduler::runUntil(const Wait &wait) {
  Stall stall;
  uint64_t lastProductiveTurn = productiveTurns;
  while (!wait.isOver()) {
    Progress round = runRound(wait);
    if (std::exchange(lastProductiveTurn, productiveTurns) != productiveTurns) {
      stall = {};
      processes.noteProgress();
      if (!round.isFinished)
        letOthersRun({});
    } else if (!endure(stall, round, wait)) {
      return false;
    }
  }
  return true;
}

/// Gives every stream a turn. The result is finished if any task is.
Progress Scheduler::runRound(const Wait &wait) {
  if (random && busy.size() > 1) {
    runAhead(wait);
    dropIdleStreams();
  }
  Progress round = {.isAsleep = true};
  // The newest first, so that work which lacks a dependency on older work runs too early.
  for (size_t i = busy.size(); i-- > 0;) {
    Progress progress = advance(*busy[i], wait);
    round.isFinished |= progress.isFinished;
    round.isAsleep &= progress.isAsleep;
    round.idleSteps += std::max(progress.idleSteps, progress.isAsleep ? 0 : leastStepsPerRound);
  }
  dropIdleStreams();
  return round;
}

/// Lets one stream get ahead of the others, by anything from one turn to as far as it can.
void Scheduler::runAhead(const Wait &wait) {
  Stream &stream = *busy[(*random)() % busy.size()];
  for (unsigned turns = 1U << (*random)() % 9; turns > 0 && !stream.tasks.empty(); --turns)
    if (advance(stream, wait).idleSteps != 0)
      break;
}

/// Follows a round in which kernels only polled. Returns whether to go on.
bool Scheduler::endure(Stall &stall, const Progress &round, const Wait &wait) {
  stall.steps += round.idleSteps;
  if (processes.sharesMemory() && wait.kind != Wait::Kind::Unasked) {
    if (std::optional<std::string> obstacle = processes.noteIdleRound()) {
      reportDeadlock(*obstacle);
      return true;
    }
  }
  bool isTired = round.isAsleep || stall.steps - stall.stepsAtLastNap > querySteps;
  if (wait.kind != Wait::Kind::Blocking)
    return !isTired;

  if (processes.sharesMemory() ||
      (hostThreads > 1 && Clock::now() < stall.start + patienceWithOtherThreads)) {
    if (isTired) {
      stall.stepsAtLastNap = stall.steps;
      letOthersRun(std::clamp((Clock::now() - stall.start) / 16, shortestNap, longestNap));
    }
  } else if (stall.steps > (firstFault && round.isAsleep ? stepsAfterAFault : deadlockSteps)) {
    reportDeadlock("");
  }
  return true;
}

void Scheduler::letOthersRun(Clock::duration nap) {
  if (hostThreads <= 1 && nap.count() == 0)
    return;
  mutex.unlock();
  if (nap.count() == 0)
    std::this_thread::yield();
  else
    std::this_thread::sleep_for(nap);
  mutex.lock();
}

Progress Scheduler::advance(Stream &stream, const Wait &wait) {
  if (!std::ranges::all_of(stream.tasks.front()->dependencies, &Task::isDone))
    return {.idleSteps = 1, .isAsleep = true};
  try {
    if (isInterrupted())
      throw Interruption();
    Progress progress = advanceFront(stream, wait);
    if (progress.isFinished)
      complete(stream);
    productiveTurns += progress.idleSteps == 0;
    return progress;
  } catch (const Fault &fault) {
    print(fault.text);
    abandon(stream, refusalOf(fault));
  } catch (const Refusal &refusal) {
    abandon(stream, refusal);
  } catch (const std::bad_alloc &) {
    abandon(stream, {HipError::OutOfMemory, "the host ran out of memory during a launch"});
  } catch (const std::exception &error) {
    abandon(stream, {HipError::LaunchFailure, error.what()});
  }
  if (!firstFault) {
    firstFault = stream.failure.lock()->reason;
    unreportedFirstFault = stream.failure;
  }
  return {.isFinished = true};
}

Progress Scheduler::advanceFront(Stream &stream, const Wait &wait) {
  Task &task = *stream.tasks.front();
  if (task.launch)
    return task.launch->advance();

  const Work &work = task.work;
  if (work.action)
    work.action();
  if (!work.dispatch && (work.filled.empty() || !task.options.sanitize))
    return {.isFinished = true};

  const Device &device = *work.device;
  // A peer's launch may come from another thread, or before the host has waited.
  forgetIfOrdered(wait.covers(stream) && !device.hasHadPeers);
  auto grid = std::make_shared<Grid>(Grid{work.dispatch ? *work.dispatch : Dispatch(), task.options,
                                          device.ordinal, device.peers, &memory});
  if (grid->isFill()) {
    task.history = shadow.checkFill(grid, historyOfFront(stream), addressOf(work.filled.data()),
                                    work.filled.size());
    return {.isFinished = true};
  }
  processes.noteLaunch();
  task.launch = std::make_unique<Launch>(std::move(grid), shadow, historyOfFront(stream));
  return task.launch->advance();
}

void Scheduler::complete(Stream &stream) {
  Task &task = *stream.tasks.front();
  History history = historyOfFront(stream);
  if (task.launch) {
    history.join(task.launch->end());
    for (const std::string &warning : task.launch->summarize(task.work.device->counters))
      if (task.work.device->printedWarnings.insert(warning).second)
        print(warning);
  }
  stream.device->history.join(history);
  if (stream.isBlocking)
    stream.device->blockingHistory.join(history);
  task = {.isDone = true,
          .endTime = Clock::now(),
          .failure = stream.failure,
          .history = std::move(history)};
  stream.lastDone = std::move(stream.tasks.front());
  stream.tasks.pop_front();
}

/// What follows a fault in its stream would only work on wrong data.
void Scheduler::abandon(Stream &stream, const Refusal &reason) {
  if (stream.failure.expired())
    stream.failure = stream.device->failures.emplace_back(
        std::make_shared<Failure>(Failure{reason, stream.isBlocking}));
  // The dropped work might have ordered it after anything.
  stream.tasks.front()->history.join(shadow.present());
  while (!stream.tasks.empty())
    complete(stream);
  processes.noteFailure();
  ++productiveTurns;
}

void Scheduler::reportDeadlock(std::string_view remark) {
  std::vector<Stream *> stuck;
  for (const std::shared_ptr<Stream> &stream : busy)
    if (stream->tasks.front()->launch)
      stuck.push_back(stream.get());

  Refusal refusal;
  if (firstFault) {
    refusal = {firstFault->code, firstFault->reason + "\n  note: this fault is another stream's, "
                                                      "whose work a kernel here was waiting for"};
  } else {
    Fault fault = stuck.front()->tasks.front()->launch->describeDeadlock();
    if (!remark.empty())
      fault.text += fmt::format("\n  note: {}", remark);
    for (Stream *stream : stuck)
      fault.text += stream->tasks.front()->launch->describeWaves();
    print(fault.text);
    refusal = refusalOf(fault);
  }
  for (Stream *stream : stuck)
    abandon(*stream, refusal);
  dropIdleStreams();
}

void Scheduler::dropIdleStreams() {
  std::erase_if(busy, [](const std::shared_ptr<Stream> &stream) { return stream->tasks.empty(); });
}

void Scheduler::learnOnHost(const History &history) {
  hostHistory.join(history);
  forgetIfOrdered(false);
}

/// Empties the shadow if all that is queued, or can still be, comes after all that it holds. So the
/// launches of one stream are each checked alone, at no cost for the others.
void Scheduler::forgetIfOrdered(bool hostWillKnow) {
  if (shadow.launchCount() == 0 || !shadow.isIdle())
    return;
  auto comesAfter = [&](const std::shared_ptr<Stream> &stream) {
    return stream->tasks.empty() || shadow.isBehind(historyOfFront(*stream));
  };
  if (shadow.launchCount() >= mostRememberedLaunches ||
      ((hostWillKnow || shadow.isBehind(hostHistory)) && std::ranges::all_of(busy, comesAfter)))
    shadow.forget();
}

} // namespace flyc::emu
