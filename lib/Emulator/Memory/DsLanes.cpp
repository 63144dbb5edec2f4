// The DS instructions that move data between lanes and touch no memory.
#include "Emulator/Memory/Access.h"

namespace flyc::emu {
namespace {

/// `exchange(result)` fills a zeroed dword for each lane, which arrives as an LDS read's would.
template <typename Exchange>
void deliver(Wave &wave, const Op &op, Exchange exchange) {
  InFlight &load = resident(wave).issue(Queue::Lds);
  LaneAccess unused;
  prepareLoad(wave, load, {}, unused);
  exchange(load.data.data());
  resident(wave).expect(load, op.dst[0], wave.exec());
}

unsigned addressedLane(const Wave &wave, const Op &op, unsigned lane) {
  return (wave.vgpr(op.src[0].index)[lane] + op.parameters<uint32_t>()) / 4 % wave.size;
}

void push(Wave &wave, const Op &op) {
  deliver(wave, op, [&](uint32_t *result) {
    forEachLane(wave.exec(), [&](unsigned lane) {
      result[addressedLane(wave, op, lane)] = wave.vgpr(op.src[1].index)[lane];
    });
  });
}

template <bool readsInactiveLanes>
void pull(Wave &wave, const Op &op) {
  LaneMask readable = readsInactiveLanes ? wave.allLanes() : wave.exec();
  deliver(wave, op, [&](uint32_t *result) {
    for (unsigned lane = 0; lane < wave.size; ++lane)
      if (unsigned source = addressedLane(wave, op, lane); readable >> source & 1)
        result[lane] = wave.vgpr(op.src[1].index)[source];
  });
}

/// Within each 32 lanes, the one that `lane` reads.
unsigned swizzleSource(uint32_t pattern, unsigned lane) {
  unsigned low = pattern & 31;
  unsigned middle = pattern >> 5 & 31;
  if (pattern >= 0xe000) { // FFT
    unsigned reversed = 0;
    for (unsigned bit = 0; bit < 5; ++bit)
      reversed |= (lane >> bit & 1) << (4 - bit);
    return reversed >> std::popcount(low) | (lane & low);
  }
  if (pattern >= 0xc000) { // Rotation of the bits outside a mask
    unsigned rotated = pattern >> 10 & 1 ? lane - middle : lane + middle;
    return (lane & low) | (rotated & ~low & 31);
  }
  if (pattern >= 0x8000) // Permutation of each four
    return (lane & ~3U) | (pattern >> 2 * (lane & 3) & 3);
  return ((lane & low) | middle) ^ (pattern >> 10 & 31);
}

void swizzle(Wave &wave, const Op &op) {
  deliver(wave, op, [&](uint32_t *result) {
    for (unsigned lane = 0; lane < wave.size; ++lane) {
      unsigned source = (lane & 32) | swizzleSource(op.parameters<uint32_t>(), lane & 31);
      if (wave.exec() >> source & 1)
        result[lane] = wave.vgpr(op.src[0].index)[source];
    }
  });
}

} // namespace

void addDsLaneInstructions(InstructionSet &set) {
  auto add = [&](const char *name, Handler handler) {
    set.bind(name, [handler](Op &op) {
      op.setParameters(uint32_t(op.instruction->modifier("offset")));
      op.run = handler;
    });
  };
  add("ds_permute_b32", push);
  add("ds_bpermute_b32", pull<false>);
  add("ds_bpermute_fi_b32", pull<true>);
  add("ds_swizzle_b32", swizzle);
}

} // namespace flyc::emu
