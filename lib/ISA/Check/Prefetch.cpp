// prefetch-drain: a wait stalls on a load that was only just issued and is not needed yet.
#include "ISA/Check/Checks.h"
#include "ISA/Check/Counters.h"

#include <fmt/core.h>

namespace flyc::isa {
namespace {

/// A wait in a trace, and the youngest vector-memory load that it covers.
struct Stall {
  size_t load;
  size_t wait;
};

std::vector<Stall> findStalls(const Trace &trace, Arch arch) {
  std::vector<Stall> stalls;
  std::array<std::vector<size_t>, counterCount> queues;
  for (size_t at = 0; at < trace.size(); ++at) {
    if (!trace[at]->is(InstructionClass::Wait) && !trace[at]->is(InstructionClass::Vmem))
      continue;
    CounterEffect effect = counterEffect(*trace[at], arch);
    for (Counter counter : {Counter::Load, Counter::Async, Counter::Tensor}) {
      std::vector<size_t> &queue = queues[size_t(counter)];
      if (size_t count = effect.waitFor(counter);
          count != CounterEffect::noWait && queue.size() > count) {
        size_t youngest = queue[queue.size() - count - 1];
        if (mentions(*trace[youngest], "_load"))
          stalls.push_back({youngest, at});
        queue.erase(queue.begin(), queue.end() - count);
      }
      if (std::ranges::count(effect.events, Event{counter, Queue::Main}))
        queue.push_back(at);
    }
  }
  return stalls;
}

bool isMatrix(const Step &step) { return step.is(InstructionClass::Matrix); }
bool isBarrier(const Step &step) { return step.is(InstructionClass::Barrier); }

template <typename Predicate>
size_t findNext(const Trace &trace, size_t after, Predicate predicate) {
  size_t at = after + 1;
  while (at < trace.size() && !predicate(*trace[at]))
    ++at;
  return at;
}

unsigned matrixCountBetween(const Trace &trace, size_t begin, size_t end) {
  return std::count_if(trace.begin() + begin, trace.begin() + end,
                       [](const Step *step) { return isMatrix(*step); });
}

/// Whether a load to LDS has been issued, with no read of LDS since.
struct Primed {
  bool onEveryPath = false;

  bool merge(Primed other) {
    bool changed = onEveryPath && !other.onEveryPath;
    onEveryPath &= other.onEveryPath;
    return changed;
  }
};

class PrefetchChecker {
public:
  PrefetchChecker(const Function &function, const LdsAccesses &lds, Reporter &reporter)
      : function(function), lds(lds), reporter(reporter) {}

  /// Where addresses are known: the reads that the wait guards do not touch what it waits for.
  void checkBlock(unsigned block) {
    Trace trace;
    for (const Step &step : function.stepsOf(block))
      trace.push_back(&step);
    for (Stall stall : findStalls(trace, function.arch)) {
      const LdsAccess *target = accessOf(*trace[stall.load]);
      size_t end = findNext(trace, stall.wait, [](const Step &step) {
        return step.is(InstructionClass::Wait) || isBarrier(step);
      });
      function.spend(end - stall.load);
      if (!target || matrixCountBetween(trace, stall.load, stall.wait) ||
          (end < trace.size() && isBarrier(*trace[end])))
        continue;
      bool anyRead = false;
      bool needed = false;
      for (size_t at = stall.wait; at < end; ++at)
        if (trace[at]->is(InstructionClass::Lds)) {
          const LdsAccess *access = accessOf(*trace[at]);
          anyRead |= isLdsRead(*trace[at]);
          needed |= !access || access->overlaps(*target);
        }
      if (anyRead && !needed)
        report(
            trace, stall,
            fmt::format("it fills LDS bytes {} to {}, which the reads after the wait do not touch",
                        target->begin, target->end - 1));
    }
  }

  /// In a loop, addresses change from trip to trip; the order of events has to tell.
  void checkLoop(const Loop &loop) {
    Trace trip = steadyPath(function, loop);
    unsigned matrix = countClass(trip, InstructionClass::Matrix);
    if (matrix == 0)
      return;
    Trace trace; // The middle trip has the steady state behind it and its uses ahead.
    for (int i = 0; i < 3; ++i)
      trace.insert(trace.end(), trip.begin(), trip.end());
    for (Stall stall : findStalls(trace, function.arch)) {
      function.spend(stall.wait - stall.load);
      if (stall.wait / trip.size() != 1 || matrixCountBetween(trace, stall.load, stall.wait))
        continue;
      const Step &load = *trace[stall.load];
      if (!isLoadToLds(load)) {
        size_t use = findNext(trace, stall.wait, [&](const Step &step) {
          return step.reads.overlap(load.writes) || step.writes.overlap(load.writes);
        });
        function.spend(use - stall.wait);
        if (unsigned before = matrixCountBetween(trace, stall.wait, use); 2 * before > matrix)
          report(trace, stall,
                 fmt::format("{} matrix instructions run before its first use", before));
        continue;
      }
      size_t read = findNext(trace, stall.wait, isLdsRead);
      size_t barrier = findNext(trace, stall.wait, isBarrier);
      function.spend(std::max(read, barrier) - stall.wait);
      if (read < barrier && barrier < trace.size())
        report(trace, stall, "LDS is read after the wait and before the barrier that publishes it");
      else if (read < trace.size() && isPrimed(loop))
        report(trace, stall,
               "the loop starts with a stage loaded ahead, yet no matrix instruction overlaps it");
    }
  }

private:
  const LdsAccess *accessOf(const Step &step) const {
    auto found = lds.find(function.indexOf(step));
    return found == lds.end() ? nullptr : &found->second;
  }

  /// A loop with one stage waits for each load at once, and has no prefetch to lose.
  bool isPrimed(const Loop &loop) const {
    auto entries = solveForward(function, Primed{}, [&](unsigned block, Primed &state) {
      if (loop.contains(block))
        return;
      for (const Step &step : function.stepsOf(block))
        state.onEveryPath = isLoadToLds(step) || (state.onEveryPath && !isLdsRead(step));
    });
    return entries[loop.header]->onEveryPath;
  }

  void report(const Trace &trace, Stall stall, const std::string &evidence) {
    if (reported.insert(trace[stall.wait]).second)
      reporter.add(
          "prefetch-drain", trace[stall.wait],
          "this wait stalls on a prefetch that has only just been issued",
          {fmt::format("the prefetch is {}", reporter.describe(*trace[stall.load])), evidence});
  }

  const Function &function;
  const LdsAccesses &lds;
  Reporter &reporter;
  std::set<const Step *> reported;
};

} // namespace

void checkPrefetches(const Function &function, const std::vector<Loop> &loops,
                     const LdsAccesses &lds, Reporter &reporter) {
  PrefetchChecker checker(function, lds, reporter);
  for (unsigned block = 0; block < function.blocks.size() && !lds.empty(); ++block)
    checker.checkBlock(block);
  for (const Loop &loop : workLoops(function, loops))
    checker.checkLoop(loop);
}

} // namespace flyc::isa
