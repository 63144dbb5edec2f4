// unwaited-result: a register or LDS is used while the load that fills it may still be under way.
#include "ISA/Check/Checks.h"
#include "ISA/Check/InFlight.h"

#include <fmt/core.h>

namespace flyc::isa {
namespace {

class WaitChecker {
public:
  WaitChecker(const Function &function, const LdsAccesses &lds, Reporter &reporter)
      : function(function), lds(lds), reporter(reporter), analysis(function) {}

  void run() {
    forEachStep([&](const Step &step, InFlight &state) {
      if (step.is(InstructionClass::Barrier))
        othersMayWriteLds |= state.ldsWritten;
    });
    forEachStep([&](const Step &step, InFlight &state) { checkStep(step, state); });
  }

private:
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
    bool readsLds = step.is(InstructionClass::Lds) && isLdsRead(step);
    // The youngest operation at fault is the one that sets the count to wait for.
    const Pending *worst = nullptr;
    std::string problem;
    for (const Pending &pending : state.operations) {
      if (worst && worst->younger <= pending.younger)
        continue;
      std::string found = pending.event.counter == Counter::Translation
                              ? sourceProblem(step, pending)
                              : resultProblem(step, pending);
      if (found.empty() && readsLds)
        found = ldsProblem(step, pending, state);
      if (!found.empty()) {
        worst = &pending;
        problem = std::move(found);
      }
    }
    if (!worst)
      return;
    Counter counter = worst->event.counter;
    unsigned count = worst->event.queue == Queue::None ? 0 : worst->younger;
    if (reported.insert(worst->step).second)
      reporter.add("unwaited-result", &step, problem,
                   {fmt::format("{} needs {}", reporter.describe(function.steps[worst->step]),
                                spellWait(counter, count, function.arch))});
    // Carry on as if the wait were there, so that one slip makes one finding.
    analysis.wait(state, counter, count);
  }

  /// Whether `step`'s own result is sure to arrive after that of `pending`.
  bool arrivesAfter(const Step &step, const Pending &pending) const {
    const std::vector<Event> &events = analysis.effectOf(step).events;
    return pending.event.queue != Queue::None && !events.empty() && events[0] == pending.event;
  }

  std::string resultProblem(const Step &step, const Pending &pending) const {
    const RegisterList &results = function.steps[pending.step].writes;
    std::optional<Registers> read = step.reads.overlap(results);
    std::optional<Registers> written = step.writes.overlap(results);
    if (written && arrivesAfter(step, pending)) {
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
  std::set<unsigned> reported;
};

} // namespace

void checkWaits(const Function &function, const LdsAccesses &lds, Reporter &reporter) {
  WaitChecker(function, lds, reporter).run();
}

} // namespace flyc::isa
