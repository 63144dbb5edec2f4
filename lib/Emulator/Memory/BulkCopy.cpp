// Copies between global memory and LDS that complete at a later `s_wait_tensorcnt`.
#include "Emulator/Memory/BulkCopy.h"

#include "Emulator/Core/Cluster.h"
#include "Emulator/Memory/Access.h"
#include "Emulator/Sanitizer/Checks.h"

namespace flyc::emu {

// A multicast only saves bandwidth: each workgroup asks for, and receives, its own copy.
void startBulkCopy(Wave &issuer, const BulkCopy &copy) {
  ResidentWave &wave = resident(issuer);
  InFlight &transfer = wave.issue(Queue::Tensor);
  if (copy.barrier && admitLdsRange(wave, *copy.barrier, sizeof(uint64_t), std::nullopt))
    transfer.barrier = copy.barrier;
  (copy.toLds ? wave.turn.worked : wave.turn.changedMemory) = true;
  if (copy.toLds)
    transfer.effect = InFlight::Effect::WriteLds;

  std::vector<Run> ldsRuns;
  std::vector<Run> globalRuns;
  uint32_t offset = 0;
  for (const CopyRun &run : copy.runs) {
    if (run.bytes == 0 || !admitLdsRange(wave, run.lds, run.bytes, std::nullopt))
      continue;
    if (!run.zeroFill)
      admitGlobalRange(wave, run.global, run.bytes, !copy.toLds, std::nullopt);
    std::byte *data = transfer.reserve(size_t(offset) + run.bytes) + offset;
    if (!copy.toLds) {
      std::memcpy(data, &wave.workgroup->lds[run.lds], run.bytes);
      std::memcpy(pointerTo(run.global), data, run.bytes);
    } else {
      if (run.zeroFill)
        std::memset(data, 0, run.bytes);
      else
        std::memcpy(data, pointerTo(run.global), run.bytes);
      transfer.pieces.push_back({run.lds, offset, run.bytes});
    }
    if (wave.sanitize) {
      ldsRuns.push_back({run.lds, run.bytes, offset, 0});
      if (!run.zeroFill)
        globalRuns.push_back({run.global, run.bytes, offset, 0});
    }
    offset += run.bytes;
  }

  if (!wave.sanitize)
    return;
  checkRuns(wave, Space::Global, copy.toLds ? AccessKind::Read : AccessKind::Write, Queue::Tensor,
            globalRuns, transfer.bytes());
  checkRuns(wave, Space::Lds, copy.toLds ? AccessKind::Write : AccessKind::Read, Queue::Tensor,
            ldsRuns, transfer.bytes());
}

} // namespace flyc::emu
