// Forward dataflow over the wait counters. Where paths join, the worst of them holds.
#include "ISA/Check/InFlight.h"

namespace flyc::isa {
namespace {

auto keyOf(const Pending &pending) { return std::pair(pending.step, pending.event.counter); }

/// True if `operations` changed.
bool insert(std::vector<Pending> &operations, const Pending &pending) {
  auto place = std::ranges::lower_bound(operations, keyOf(pending), {}, keyOf);
  if (place == operations.end() || keyOf(*place) != keyOf(pending))
    operations.insert(place, pending);
  else if (pending.younger < place->younger)
    *place = pending;
  else
    return false;
  return true;
}

/// Unless MODE.REPLAY_MODE is set, gfx1250 waits for address translation by itself.
bool setsReplayMode(const Step &step) {
  if (step.mnemonic != "s_setreg_imm32_b32" || (step.words[0] & 0x3f) != 1)
    return false;
  constexpr unsigned replayBit = 25;
  unsigned offset = step.words[0] >> 6 & 31;
  unsigned width = (step.words[0] >> 11 & 31) + 1;
  return offset <= replayBit && replayBit < offset + width &&
         (step.words[1] >> (replayBit - offset) & 1);
}

} // namespace

bool InFlight::merge(const InFlight &other) {
  bool changed = other.ldsWritten && !ldsWritten;
  ldsWritten |= other.ldsWritten;
  for (const Pending &pending : other.operations)
    changed |= insert(operations, pending);
  return changed;
}

InFlightAnalysis::InFlightAnalysis(const Function &function) : function(function) {
  bool replays = function.arch == Arch::Gfx1250 &&
                 (!function.kernel || std::ranges::any_of(function.steps, setsReplayMode));
  effects.reserve(function.steps.size());
  for (const Step &step : function.steps) {
    effects.push_back(counterEffect(step, function.arch));
    if (!replays)
      std::erase_if(effects.back().events,
                    [](Event event) { return event.counter == Counter::Translation; });
  }
  InFlight initial{.ldsWritten = !function.kernel};
  entries = solveForward(function, initial, [&](unsigned block, InFlight &state) {
    for (const Step &step : function.stepsOf(block))
      advance(state, step);
  });
}

template <typename Predicate>
void InFlightAnalysis::retire(InFlight &state, Predicate isDone) const {
  // An operation's address is translated before it finishes, and its translation sorts last.
  std::optional<unsigned> finished;

  std::erase_if(state.operations, [&](const Pending &pending) {
    if (pending.event.counter == Counter::Translation)
      return finished == pending.step || isDone(pending);
    if (!isDone(pending))
      return false;
    finished = pending.step;
    state.ldsWritten = state.ldsWritten || isLoadToLds(function.steps[pending.step]);
    return true;
  });
}

void InFlightAnalysis::wait(InFlight &state, Counter counter, unsigned count) const {
  retire(state, [&](const Pending &pending) {
    return pending.event.counter == counter && covers(count, pending.event.queue, pending.younger);
  });
}

/// Translations keep their order, so a load may overwrite an earlier instruction's operand. LLVM
/// then takes that instruction's translation to be over.
void InFlightAnalysis::finishTranslationsBefore(InFlight &state, const Step &load) const {
  unsigned count = CounterEffect::noWait;
  for (const Pending &pending : state.operations)
    if (pending.event.counter == Counter::Translation &&
        load.writes.overlap(function.steps[pending.step].reads))
      count = std::min<unsigned>(count, pending.younger);
  wait(state, Counter::Translation, count);
}

void InFlightAnalysis::issue(InFlight &state, unsigned step, Event event) const {
  for (Pending &pending : state.operations)
    if (pending.event == event && event.queue != Queue::None)
      ++pending.younger;
  unsigned full = capacity(event.counter, function.arch);
  retire(state, [&](const Pending &pending) {
    // A full counter holds back the next operation until the oldest is done. And gfx1250 finishes
    // scalar translations before it starts vector ones, and the other way round.
    return pending.event.counter == event.counter &&
           (pending.younger >= full ||
            (event.counter == Counter::Translation && pending.event.queue != event.queue));
  });
  insert(state.operations, {step, event});
}

std::optional<unsigned> InFlightAnalysis::follow(Pending pending, const Step &step) const {
  const CounterEffect &effect = effectOf(step);
  if (covers(effect.waitFor(pending.event.counter), pending.event.queue, pending.younger))
    return std::nullopt;
  if (pending.event.queue != Queue::None)
    pending.younger += std::ranges::count(effect.events, pending.event);
  if (pending.younger >= capacity(pending.event.counter, function.arch))
    return std::nullopt;
  return pending.younger;
}

void InFlightAnalysis::advance(InFlight &state, const Step &step) const {
  function.spend(2 * state.operations.size());
  const CounterEffect &effect = effectOf(step);
  if (effect.isWait)
    retire(state, [&](const Pending &pending) {
      return covers(effect.waitFor(pending.event.counter), pending.event.queue, pending.younger);
    });
  if (step.is(InstructionClass::Vmem) && function.arch == Arch::Gfx1250)
    finishTranslationsBefore(state, step);
  for (Event event : effect.events)
    issue(state, function.indexOf(step), event);
  if (!state.ldsWritten)
    state.ldsWritten = step.is(InstructionClass::Lds)
                           ? step.mayStore
                           : step.isCall() || (step.mayStore && step.mnemonic.starts_with("flat_"));
}

} // namespace flyc::isa
