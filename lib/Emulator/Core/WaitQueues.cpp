// Issues and finishes a wave's memory operations.
#include "Emulator/Core/WaitQueues.h"

#include "Emulator/Core/Cluster.h"
#include "Emulator/Core/Simd.h"
#include "Emulator/Memory/Access.h"
#include "Emulator/Sanitizer/Ordering.h"

#include <fmt/core.h>

namespace flyc::emu {
namespace {

/// A wave stalls rather than overflow a counter.
unsigned mostInFlight(Arch arch, Queue queue) {
  return isa::isGfx9(arch) && queue == Queue::Lds ? 15 : 63;
}

/// Turns lane-major data into registers. With both sizes constant, it compiles to shuffles.
template <unsigned laneDwords>
[[gnu::always_inline]] inline void spread(uint32_t *__restrict registers,
                                          const uint32_t *__restrict data, unsigned waveSize) {
  for (unsigned first = 0; first < waveSize; first += 32)
    for (unsigned dword = 0; dword < laneDwords; ++dword) {
      uint32_t *target = registers + size_t(dword) * waveSize + first;
      const uint32_t *source = data + size_t(first) * laneDwords + dword;
      for (size_t lane = 0; lane < 32; ++lane)
        target[lane] = source[lane * laneDwords];
    }
}

void writeVgprs(Wave &wave, const InFlight &load) {
  uint32_t *registers = wave.vgpr(load.firstRegister);
  const uint32_t *data = load.data.data();
  if (load.lanes == wave.allLanes() && load.bits == ~0U && load.registerCount == load.laneDwords) {
    switch (load.laneDwords) {
    case 1:
      return spread<1>(registers, data, wave.size);
    case 2:
      return spread<2>(registers, data, wave.size);
    case 4:
      return spread<4>(registers, data, wave.size);
    default:
      break;
    }
  }
  for (unsigned dword = 0; dword < load.registerCount; ++dword) {
    uint32_t *target = wave.vgpr(load.firstRegister + dword);
    forEachLane(load.lanes, [&](unsigned lane) {
      target[lane] =
          (target[lane] & ~load.bits) | (data[lane * load.laneDwords + dword] & load.bits);
    });
  }
}

FLYC_AVX2 void writeVgprsWithAvx2(Wave &wave, const InFlight &load) { writeVgprs(wave, load); }

} // namespace

std::string waitInstruction(Arch arch, Queue queue, unsigned count) {
  if (queue == Queue::Scalar)
    count = 0;
  if (isa::isGfx9(arch))
    return fmt::format("s_waitcnt {}({})", queue == Queue::Vector ? "vmcnt" : "lgkmcnt", count);
  static constexpr std::array<const char *, queueCount> counters = {"load",  "store", "ds",    "km",
                                                                    "async", "async", "tensor"};
  return fmt::format("s_wait_{}cnt {}", counters[size_t(queue)], count);
}

InFlight &ResidentWave::issue(Queue which) {
  waitFor(which, mostInFlight(arch, which) - 1);
  WaitQueue &line = queue(which);
  std::unique_ptr<InFlight> &slot = line.ring[line.issued++ % WaitQueue::capacity];
  if (spareOperations.empty()) {
    slot = std::make_unique<InFlight>();
  } else {
    slot = std::move(spareOperations.back());
    spareOperations.pop_back();
  }
  slot->effect = InFlight::Effect::None;
  slot->pc = current->pc;
  slot->bits = ~0U;
  slot->pieces.clear();
  slot->barrier.reset();
  return *slot;
}

void ResidentWave::expect(InFlight &load, const Operand &result, LaneMask lanes) {
  if (lanes == 0)
    return;
  load.effect = result.isVector() ? InFlight::Effect::WriteVgprs : InFlight::Effect::WriteSgprs;
  load.firstRegister = result.index;
  load.registerCount = result.dwords;
  load.lanes = lanes;
  uint8_t *counts = pendingWrites(result.isVector()) + result.index;
  for (unsigned i = 0; i < result.dwords; ++i)
    ++counts[i];
  ++pendingLoads;
}

void ResidentWave::retireOldest(Queue which) {
  WaitQueue &line = queue(which);
  spareOperations.push_back(std::move(line.ring[line.retired++ % WaitQueue::capacity]));
  InFlight &done = *spareOperations.back();

  auto release = [&](bool isVector) {
    uint8_t *counts = pendingWrites(isVector) + done.firstRegister;
    for (unsigned i = 0; i < done.registerCount; ++i)
      --counts[i];
    --pendingLoads;
  };
  switch (done.effect) {
  case InFlight::Effect::None:
    break;
  case InFlight::Effect::WriteVgprs:
    (hostSimd() == Simd::Portable ? writeVgprs : writeVgprsWithAvx2)(*this, done);
    release(true);
    break;
  case InFlight::Effect::WriteSgprs:
    std::copy_n(done.data.data(), done.registerCount, &sgprs[done.firstRegister]);
    release(false);
    break;
  case InFlight::Effect::WriteLds:
    for (const InFlight::Piece &piece : done.pieces)
      std::memcpy(&workgroup->lds[piece.ldsAddress], done.bytes() + piece.dataOffset, piece.bytes);
    break;
  case InFlight::Effect::WriteBack:
    if (sanitize)
      noteWriteBack(*this, done.writeBackScope);
    break;
  }
  for (const std::shared_ptr<const Knowledge> &knowledge : done.acquired)
    learn(*this, *knowledge);
  done.acquired.clear();
  if (done.barrier)
    arriveOnLdsBarrier(*this, *done.barrier);
}

void ResidentWave::waitForAll() {
  for (unsigned which = 0; which < queueCount; ++which)
    waitFor(Queue(which), 0);
}

void ResidentWave::finishSignallingCopies() {
  for (Queue which : {Queue::AsyncLoad, Queue::AsyncStore, Queue::Tensor}) {
    WaitQueue &line = queue(which);
    for (unsigned age = 0; age < line.size(); ++age)
      if (line[age].barrier) {
        waitFor(which, line.size() - age - 1);
        break;
      }
  }
}

} // namespace flyc::emu
