// unwaited-result: a register or LDS is used while the load that fills it may still be under way.
#include "ISA/Check/Checks.h"
#include "ISA/Check/InFlight.h"
#include "ISA/Check/Paths.h"

#include <fmt/core.h>

namespace flyc::isa {
namespace {

class WaitChecker {
public:
  WaitChecker(const Function &function, const Bounds &bounds, Reporter &reporter)
      : function(function), lds(bounds.lds), reporter(reporter), analysis(function),
        paths(function, bounds) {}

  void run() {
    forEachStep([&](const Step &step, InFlight &state) {
      if (step.is(InstructionClass::Barrier))
        othersMayWriteLds |= state.ldsWritten;
    });
    forEachStep([&](const Step &step, InFlight &state) { checkStep(step, state); });
  }

private:
  struct Fault {
    Pending pending;
    std::string problem;
    Feasible feasible;
  };

  template <typename Visit>
  void forEachStep(Visit visit) {
    for (unsigned block = 0; block < function.blocks.size(); ++block) {
      if (!analysis.onEntry(block))
        continue;
      InFlight state = *analysis.onEntry(block);
      for (const Step &step : function.stepsOf(block)) {
        visit(step, state);
        analysis.advance(state, step);
      }
    }
  }

  void checkStep(const Step &step, InFlight &state) {
    if (step.is(InstructionClass::Vmem) && isLoadToLds(step))
      reporter.addGap(step, "which reads of LDS depend on it is known only in simple cases; the "
                            "emulator checks them all");
    std::optional<Fault> fault = worstFault(step, state);
    if (!fault)
      return;
    const Pending &pending = fault->pending;
    Counter counter = pending.event.counter;
    if (reported.emplace(pending.step, fault->feasible).second)
      report(step, *fault);
    // Carry on as if the wait were there, so that one slip makes one finding.
    if (fault->feasible == Feasible::Yes)
      analysis.wait(state, counter, pending.younger);
  }

  void report(const Step &step, const Fault &fault) {
    const Pending &pending = fault.pending;
    std::string note =
        fmt::format("{} needs {}", reporter.describe(function.steps[pending.step]),
                    spellWait(pending.event.counter, pending.younger, function.arch));
    if (pending.event.counter == Counter::Translation)
      reporter.addDoubtful("unwaited-result", step, fault.problem, {note},
                           "only a warning, since it matters only if a page fault is retried");
    else if (fault.feasible == Feasible::Perhaps)
      reporter.addDoubtful("unwaited-result", step, fault.problem, {note}, doubtfulPath);
    else
      reporter.add("unwaited-result", &step, fault.problem, {note});
  }

  /// The surest, and of those the youngest, since it sets the count to wait for.
  std::optional<Fault> worstFault(const Step &step, const InFlight &state) {
    auto rank = [](const Fault &fault) {
      return std::tuple(fault.pending.event.counter != Counter::Translation, fault.feasible,
                        -fault.pending.younger);
    };
    bool readsLds = step.is(InstructionClass::Lds) && isLdsRead(step);
    std::optional<Fault> worst;
    for (const Pending &pending : state.operations) {
      std::string problem = pending.event.counter == Counter::Translation
                                ? sourceProblem(step, pending)
                                : resultProblem(step, pending);
      if (problem.empty() && readsLds)
        problem = ldsProblem(step, pending, state);
      if (problem.empty())
        continue;
      function.spend(64);
      Fault fault{pending, std::move(problem), stillPendingAt(step, pending)};
      if (fault.feasible != Feasible::No && (!worst || rank(fault) > rank(*worst)))
        worst = std::move(fault);
    }
    return worst;
  }

  Feasible stillPendingAt(const Step &step, Pending pending) {
    auto [reached, isNew] = explored.try_emplace({pending.step, pending.event.counter});
    if (isNew)
      reached->second =
          paths.explore(function.steps[pending.step], [&](const Step &next, unsigned younger) {
            pending.younger = younger;
            return analysis.follow(pending, next);
          });
    return reached->second[function.indexOf(step)];
  }

  /// Whether `step`'s own result is sure to arrive after that of `pending`.
  bool arrivesAfter(const Step &step, const Pending &pending) const {
    const std::vector<Event> &events = analysis.effectOf(step).events;
    // What a flat load gets from memory keeps its place among the other vector loads.
    bool isOrdered = pending.event.queue != Queue::None || pending.event.counter == Counter::Load;
    return isOrdered && !step.mnemonic.starts_with("flat_") &&
           std::ranges::count(events, Event{pending.event.counter, Queue::Main});
  }

  /// A scalar load of the same address as one just before it: either may land last.
  bool repeats(const Step &step, const Step &load) const {
    auto changesAddress = [&](const Step &between) {
      return between.writes.overlap(load.reads).has_value();
    };
    return step.is(InstructionClass::Smem) && step.block == load.block && &load < &step &&
           step.words == load.words && std::none_of(&load, &step, changesAddress);
  }

  std::string resultProblem(const Step &step, const Pending &pending) const {
    const Step &load = function.steps[pending.step];
    const RegisterList &results = load.writes;
    std::optional<Registers> read = step.reads.overlap(results);
    std::optional<Registers> written = step.writes.overlap(results);
    if (written && (arrivesAfter(step, pending) || repeats(step, load))) {
      written.reset();
      if (mentions(step, "_d16")) // It reads its result only to keep the other half.
        read = operandOverlap(step.uses(), results);
    }
    if (read)
      return fmt::format("{} is {} before its load has been waited for",
                         function.nameOf(*read, step),
                         step.mnemonic.starts_with("v_accvgpr") ? "copied" : "read");
    if (written)
      return fmt::format("{} is overwritten while a load into it is under way",
                         function.nameOf(*written, step));
    return {};
  }

  std::optional<Registers> operandOverlap(std::span<const Operand> operands,
                                          const RegisterList &list) const {
    for (const Operand &operand : operands)
      if (list.overlaps(function.registersOf(operand)))
        return function.registersOf(operand);
    return std::nullopt;
  }

  /// gfx1250 runs a memory instruction again after a page fault, and needs its operands for that.
  std::string sourceProblem(const Step &step, const Pending &pending) const {
    if (!analysis.effectOf(step).events.empty() && !step.is(InstructionClass::Lds))
      return {}; // Its own translation comes later.
    if (analysis.effectOf(step).waitFor(Counter::Translation) == 0)
      return {};
    RegisterList sources = function.steps[pending.step].reads;
    if (pending.event.queue == Queue::Main)
      sources.add(Registers::of(Special::ExecLo, 1));
    std::optional<Registers> written = step.writes.overlap(sources);
    if (!written)
      return {};
    return fmt::format(
        "{} is overwritten while a memory instruction may still need it for a replay",
        function.nameOf(*written, step));
  }

  std::string ldsProblem(const Step &read, const Pending &pending, const InFlight &state) const {
    const Step &load = function.steps[pending.step];
    if (load.defCount || !load.is(InstructionClass::Vmem) ||
        pending.event.counter == Counter::Translation || !isLoadToLds(load))
      return {};
    if (!state.ldsWritten && !othersMayWriteLds)
      return "LDS is read before any load into it has been waited for";
    auto source = lds.find(function.indexOf(read));
    auto target = lds.find(pending.step);
    if (source == lds.end() || target == lds.end() || !target->second.isExact ||
        !target->second.contains(source->second))
      return {};
    return fmt::format("LDS bytes {} to {} are read before their load has been waited for",
                       source->second.begin, source->second.end - 1);
  }

  const Function &function;
  const LdsAccesses &lds;
  Reporter &reporter;
  InFlightAnalysis analysis;
  bool othersMayWriteLds = false;
  PathFinder paths;
  std::map<std::pair<unsigned, Counter>, std::vector<Feasible>> explored;
  std::set<std::pair<unsigned, Feasible>> reported;
};

} // namespace

void checkWaits(const Function &function, const Bounds &bounds, Reporter &reporter) {
  WaitChecker(function, bounds, reporter).run();
}

} // namespace flyc::isa
