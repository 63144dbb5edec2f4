// Which memory operations may still be under way at each point of a function.
#pragma once

#include "ISA/Check/Counters.h"

namespace flyc::isa {

struct Pending {
  unsigned step;
  Event event;
  /// The fewest operations of its queue that any path has issued since.
  uint8_t younger = 0;
};

struct InFlight {
  /// Sorted by step and counter.
  std::vector<Pending> operations;
  /// Whether on some path this wave has written LDS, or seen a load to LDS finish.
  bool ldsWritten = false;

  bool merge(const InFlight &other);
};

class InFlightAnalysis {
public:
  explicit InFlightAnalysis(const Function &function);

  /// Absent for a block that cannot be reached.
  const std::optional<InFlight> &onEntry(unsigned block) const { return entries[block]; }
  const CounterEffect &effectOf(const Step &step) const { return effects[function.indexOf(step)]; }
  void advance(InFlight &state, const Step &step) const;
  /// Follows one operation along one path: its `younger` after `step`, or nothing if it is done.
  std::optional<unsigned> follow(Pending pending, const Step &step) const;
  void wait(InFlight &state, Counter counter, unsigned count) const;

private:
  template <typename Predicate>
  void retire(InFlight &state, Predicate isDone) const;
  void finishTranslationsBefore(InFlight &state, const Step &load) const;
  void issue(InFlight &state, unsigned step, Event event) const;

  const Function &function;
  std::vector<CounterEffect> effects;
  std::vector<std::optional<InFlight>> entries;
};

} // namespace flyc::isa
