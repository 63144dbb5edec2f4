// Which earlier LDS accesses precede one that a wave is making.
#pragma once

#include "Emulator/Sanitizer/Granule.h"
#include "Emulator/Sanitizer/Ordering.h"

namespace flyc::emu {

class LdsOrder {
public:
  LdsOrder(const ResidentWave &wave, const Stamp &next)
      : others(wave.view->local.data()), self(next.wave), isAtomic(next.scope != Scope::None) {
    for (unsigned slot = 0; slot < queueCount; ++slot)
      own[slot] = wave.queue(Queue(slot)).retired;
    // A queue works in order, and LDS serves a wave's DS instructions before its later copies.
    own[next.slot] = own[size_t(Queue::Lds)] = UINT32_MAX;
  }

  bool precedes(const Stamp &earlier) const {
    const uint32_t *slots =
        earlier.wave == self ? own.data() : others + size_t(earlier.wave) * slotsPerWave;
    return earlier.time <= slots[earlier.slot];
  }

  bool isAtomicWith(const Stamp &earlier) const { return isAtomic && earlier.scope != Scope::None; }

private:
  const uint32_t *others;
  std::array<uint32_t, queueCount> own{};
  unsigned self;
  bool isAtomic;
};

} // namespace flyc::emu
