// Runs the work that streams hold.
#include "Emulator/Hip/Scheduler.h"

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
constexpr uint64_t leastStepsPerRound = 32;
constexpr auto patienceWithOtherThreads = std::chrono::seconds(10);
/// A longer queue runs unasked, to bound its memory.
constexpr size_t longestQueue = 4096;

void print(const std::string &text) { std::fprintf(stderr, "%s\n", text.c_str()); }

Refusal refusalOf(const Fault &fault) {
  return {fault.finding == Finding::OutOfBounds ? HipError::IllegalAddress
                                                : HipError::LaunchFailure,
          fault.text};
}

} // namespace

std::shared_ptr<Task> Scheduler::enqueue(const std::shared_ptr<Stream> &stream, Work work,
                                         std::shared_ptr<Task> dependency) {
  auto task = std::make_shared<Task>();
  task->options = work.device->options;
  task->work = std::move(work);
  if (dependency)
    task->dependencies.push_back(std::move(dependency));
  const std::shared_ptr<Stream> &nullStream = stream->device->nullStream;
  for (const std::shared_ptr<Stream> &other : busy) {
    bool onlyOneIsNull = (stream == nullStream) != (other == nullStream);
    if (onlyOneIsNull && other->device == stream->device && other->isBlocking && stream->isBlocking)
      task->dependencies.push_back(other->tasks.back());
  }
  if (stream->tasks.empty())
    busy.push_back(stream);
  stream->tasks.push_back(task);
  if (stream->tasks.size() % longestQueue == 0)
    tryToFinish(task);
  return task;
}

void Scheduler::finish(const std::shared_ptr<Task> &task) {
  runUntil([task] { return !task || task->isDone; }, false);
}

bool Scheduler::tryToFinish(const std::shared_ptr<Task> &task) {
  return runUntil([task] { return !task || task->isDone; }, true);
}

void Scheduler::finishAll(const Device *device) {
  auto isInTheWay = [&](const std::shared_ptr<Stream> &stream) {
    return !device || stream->device == device;
  };
  runUntil([&] { return std::ranges::none_of(busy, isInTheWay); }, false);
}

bool Scheduler::runUntil(const std::function<bool()> &isOver, bool mayGiveUp) {
  uint64_t idleSteps = 0;
  uint64_t lastProductiveRound = productiveRounds;
  Clock::time_point idleSince = Clock::now();
  while (!isOver()) {
    bool anyFinished = false;
    // The newest first, so that work which lacks a dependency on older work runs too early.
    for (size_t i = busy.size(); i-- > 0;) {
      Progress progress = advance(*busy[i]);
      anyFinished |= progress.isFinished;
      productiveRounds += progress.idleSteps == 0;
      idleSteps += std::max(progress.idleSteps, leastStepsPerRound);
    }
    std::erase_if(busy,
                  [](const std::shared_ptr<Stream> &stream) { return stream->tasks.empty(); });

    if (std::exchange(lastProductiveRound, productiveRounds) != productiveRounds) {
      idleSteps = 0;
      idleSince = Clock::now();
    }
    if (mayGiveUp && idleSteps > querySteps)
      return false;
    bool looksStuck = idleSteps > deadlockSteps;
    if (looksStuck && (hostThreads <= 1 || Clock::now() > idleSince + patienceWithOtherThreads)) {
      reportDeadlock();
    } else if (!anyFinished && hostThreads > 1) {
      mutex.unlock();
      if (looksStuck)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      else
        std::this_thread::yield();
      mutex.lock();
    }
  }
  return true;
}

Progress Scheduler::advance(Stream &stream) {
  Task &task = *stream.tasks.front();
  if (!std::ranges::all_of(task.dependencies, &Task::isDone))
    return {.idleSteps = 1};
  try {
    Progress progress = advance(task);
    if (progress.isFinished)
      complete(stream);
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
  return {.isFinished = true};
}

Progress Scheduler::advance(Task &task) {
  const Work &work = task.work;
  if (work.action)
    work.action();
  if (!work.dispatch)
    return {.isFinished = true};
  if (!task.launch) {
    const Device &device = *work.device;
    auto grid = std::make_shared<Grid>(
        Grid{*work.dispatch, task.options, device.ordinal, device.peers, &memory});
    task.launch = std::make_unique<Launch>(std::move(grid), shadow);
  }
  return task.launch->advance();
}

void Scheduler::complete(Stream &stream) {
  Task &task = *stream.tasks.front();
  if (task.launch)
    for (const std::string &warning : task.launch->summarize(task.work.device->counters))
      if (task.work.device->printedWarnings.insert(warning).second)
        print(warning);
  task = {.isDone = true, .endTime = Clock::now(), .failure = stream.failure};
  stream.tasks.pop_front();
}

/// What follows a fault in its stream would only work on wrong data.
void Scheduler::abandon(Stream &stream, const Refusal &reason) {
  if (stream.failure.expired())
    stream.failure = stream.device->failures.emplace_back(
        std::make_shared<Failure>(Failure{reason, stream.isBlocking}));
  while (!stream.tasks.empty())
    complete(stream);
}

void Scheduler::reportDeadlock() {
  std::vector<Stream *> stuck;
  for (const std::shared_ptr<Stream> &stream : busy)
    if (stream->tasks.front()->launch)
      stuck.push_back(stream.get());
  Fault fault = stuck.front()->tasks.front()->launch->describeDeadlock();
  for (Stream *stream : stuck)
    fault.text += stream->tasks.front()->launch->describeWaves();
  print(fault.text);
  for (Stream *stream : stuck)
    abandon(*stream, refusalOf(fault));
  std::erase_if(busy, [](const std::shared_ptr<Stream> &stream) { return stream->tasks.empty(); });
  ++productiveRounds;
}

} // namespace flyc::emu
