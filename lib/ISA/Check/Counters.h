// The wait counters: which instructions raise each, and which instructions wait for it.
#pragma once

#include "ISA/Check/Function.h"

namespace flyc::isa {

/// On gfx9, `Load` is vmcnt and takes stores too, and `Lds` is lgkmcnt and takes scalar loads too.
enum class Counter : uint8_t { Load, Store, Lds, Scalar, Sample, Bvh, Async, Tensor, Translation };
inline constexpr size_t counterCount = size_t(Counter::Translation) + 1;

/// Operations of one counter and one queue finish in the order of their issue. Those of no queue
/// finish at any time, so that only a wait for 0 covers them.
enum class Queue : uint8_t { None, Main, Stores };

struct Event {
  Counter counter;
  Queue queue;
  bool operator==(const Event &) const = default;
};

/// What one instruction does to the counters.
struct CounterEffect {
  static constexpr uint8_t noWait = 255;

  CounterEffect() { waits.fill(noWait); }
  uint8_t waitFor(Counter counter) const { return waits[size_t(counter)]; }

  /// The count that it waits for each counter to fall to, before it raises any.
  std::array<uint8_t, counterCount> waits;
  bool isWait = false;
  std::vector<Event> events;
};

CounterEffect counterEffect(const Step &step, Arch arch);

/// Whether a wait for `count` covers an operation that `younger` others of its queue followed.
constexpr bool covers(unsigned count, Queue queue, unsigned younger) {
  return count == 0 || (count != CounterEffect::noWait && queue != Queue::None && younger >= count);
}

/// The most operations that a counter can hold.
unsigned capacity(Counter counter, Arch arch);
/// "s_waitcnt vmcnt(2)" or "s_wait_loadcnt 2".
std::string spellWait(Counter counter, unsigned count, Arch arch);

} // namespace flyc::isa
