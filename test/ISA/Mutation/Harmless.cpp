// Both arguments walk every path of the graph, feasible or not. They take it that a kernel never
// reads global memory that it writes, which holds for a GEMM with no split of K.
#include "ISA/Mutation/Harmless.h"

#include "ISA/Check/InFlight.h"

namespace flyc::isa::test {
namespace {

std::vector<unsigned> successorsOf(const Function &function, unsigned step) {
  const Block &block = function.blocks[function.steps[step].block];
  if (step + 1 < block.end)
    return {step + 1};
  std::vector<unsigned> next;
  next.reserve(block.successors.size());
  for (unsigned successor : block.successors)
    next.push_back(function.blocks[successor].begin);
  return next;
}

bool copiesLds(const Step &step) {
  return step.is(InstructionClass::Vmem) && (mentions(step, "_lds") || step.has("lds"));
}

bool touchesLds(const Step &step) {
  return copiesLds(step) || (step.is(InstructionClass::Lds) && (step.mayLoad || step.mayStore));
}

bool writesLds(const Step &step) {
  return copiesLds(step) ? isLoadToLds(step) : touchesLds(step) && step.mayStore;
}

/// Whether `step` could act differently, were `operation` still under way.
bool couldTell(const Step &step, const Step &operation, Counter counter) {
  if (counter == Counter::Translation) {
    RegisterList operands = operation.reads;
    operands.add(Registers::of(Special::ExecLo, 1));
    return step.writes.overlap(operands).has_value();
  }
  if (step.reads.overlap(operation.writes) || step.writes.overlap(operation.writes))
    return true;
  if (!touchesLds(operation))
    return false;
  // A wave's own LDS instructions keep their order; copies keep none.
  bool isUnordered = touchesLds(step) && (copiesLds(step) || copiesLds(operation));
  return step.is(InstructionClass::Barrier) ||
         (isUnordered && (writesLds(step) || writesLds(operation)));
}

bool staysUnseen(const Function &function, const InFlightAnalysis &analysis, const Step &wait,
                 Pending operation) {
  using State = std::tuple<unsigned, unsigned, bool>; // A step, the younger ones, past the wait.
  std::set<State> seen;
  std::vector<State> work;
  auto goOn = [&](unsigned step, unsigned younger, bool isOverdue) {
    for (unsigned next : successorsOf(function, step))
      if (seen.emplace(next, younger, isOverdue).second)
        work.emplace_back(next, younger, isOverdue);
  };
  for (goOn(operation.step, 0, false); !work.empty();) {
    auto [index, younger, isOverdue] = work.back();
    work.pop_back();
    const Step &step = function.steps[index];
    operation.younger = younger;
    std::optional<unsigned> after = analysis.follow(operation, step);
    if (&step == &wait)
      goOn(index, younger, isOverdue || !after);
    else if (isOverdue && couldTell(step, function.steps[operation.step], operation.event.counter))
      return false;
    else if (after)
      goOn(index, *after, isOverdue);
  }
  return true;
}

struct LdsUse {
  bool any = false;
  bool writes = false;

  void add(const Step &step) {
    any |= touchesLds(step);
    writes |= writesLds(step);
  }
  bool merge(LdsUse other) {
    LdsUse before = *this;
    any |= other.any;
    writes |= other.writes;
    return any != before.any || writes != before.writes;
  }
};

bool arrives(const Step &step) {
  return step.mnemonic == "s_barrier" || step.mnemonic == "s_barrier_signal";
}
bool leaves(const Step &step) {
  return step.mnemonic == "s_barrier" || step.mnemonic == "s_barrier_wait";
}

/// What may have been under way at any time between the last arrival at a barrier and `barrier`.
LdsUse useBefore(const Function &function, const Step &barrier) {
  InFlightAnalysis analysis(function);
  LdsUse result;
  solveForward(function, LdsUse{}, [&](unsigned block, LdsUse &use) {
    InFlight inFlight = *analysis.onEntry(block);
    for (const Step &step : function.stepsOf(block)) {
      analysis.advance(inFlight, step);
      use.add(step);
      if (&step == &barrier) {
        result.merge(use);
      } else if (arrives(step)) {
        use = {};
        for (const Pending &pending : inFlight.operations)
          use.add(function.steps[pending.step]);
      }
    }
  });
  return result;
}

LdsUse useAfter(const Function &function, const Step &barrier) {
  LdsUse use;
  std::set<unsigned> seen;
  for (std::vector<unsigned> work = {function.indexOf(barrier)}; !work.empty();) {
    unsigned index = work.back();
    work.pop_back();
    const Step &step = function.steps[index];
    use.add(step);
    if (&step == &barrier || !leaves(step))
      for (unsigned next : successorsOf(function, index))
        if (seen.insert(next).second)
          work.push_back(next);
  }
  return use;
}

} // namespace

bool isCoveredByLaterWaits(const Function &function, const Step &wait) {
  InFlightAnalysis analysis(function);
  for (const Step &step : function.steps)
    for (Event event : analysis.effectOf(step).events)
      if (!staysUnseen(function, analysis, wait, {function.indexOf(step), event}))
        return false;
  return true;
}

bool separatesNoConflict(const Function &function, const Step &barrier) {
  if (barrier.mnemonic != "s_barrier")
    return false; // Half of a split barrier is never harmless.
  LdsUse before = useBefore(function, barrier);
  LdsUse after = useAfter(function, barrier);
  return !before.any || !after.any || (!before.writes && !after.writes);
}

} // namespace flyc::isa::test
