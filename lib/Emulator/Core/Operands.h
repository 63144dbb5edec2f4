// Reads and writes an Op's operands as raw bits. Applying neg, abs and halves is the handler's job.
#pragma once

#include "Emulator/Core/Op.h"

#include <algorithm>

namespace flyc::emu {

/// Dword `dword` of an operand that is not a vector register.
inline uint32_t readScalar(const Wave &wave, const Operand &operand, unsigned dword = 0) {
  if (operand.file == File::Scalar)
    return wave.sgprs[operand.index + dword];
  if (operand.file != File::Condition)
    return dword < 2 ? uint32_t(operand.bits >> 32 * dword) : 0;
  if (dword != 0)
    return 0;
  switch (isa::Special(operand.index)) {
  case isa::Special::Vccz:
    return wave.vcc() == 0;
  case isa::Special::Execz:
    return wave.exec() == 0;
  default:
    return wave.scc;
  }
}

inline uint64_t readScalar64(const Wave &wave, const Operand &operand) {
  return readScalar(wave, operand) | uint64_t(readScalar(wave, operand, 1)) << 32;
}

inline LaneMask readMask(const Wave &wave, const Operand &operand) {
  return readScalar64(wave, operand) & wave.allLanes();
}

inline void writeScalar(Wave &wave, const Operand &operand, uint32_t value) {
  wave.sgprs[operand.index] = value;
}

inline void writeScalar64(Wave &wave, const Operand &operand, uint64_t value) {
  wave.setSgprPair(operand.index, value);
}

inline void writeMask(Wave &wave, const Operand &operand, LaneMask mask) {
  wave.setMaskAt(operand.index, mask);
}

/// Dword `dword` of any operand, in every lane: the register itself, or `spare` filled with the
/// scalar's value.
inline const uint32_t *readLanes(const Wave &wave, const Operand &operand, Lanes &spare,
                                 unsigned dword = 0) {
  if (operand.isVector())
    return wave.vgpr(operand.index + dword);
  spare.fill(readScalar(wave, operand, dword));
  return spare.data();
}

/// Copies the lanes of `mask` from `values` to `target`, a register of `wave`.
inline void blendLanes(const Wave &wave, uint32_t *target, const uint32_t *values, LaneMask mask) {
  if (mask == ~LaneMask(0))
    std::memmove(target, values, 64 * sizeof(uint32_t));
  else if (mask == wave.allLanes())
    std::memmove(target, values, 32 * sizeof(uint32_t));
  else
    forEachLane(mask, [&](unsigned lane) { target[lane] = values[lane]; });
}

/// Writes dword `dword` of a vector operand in the lanes that EXEC enables.
inline void writeLanes(Wave &wave, const Operand &operand, const uint32_t *values,
                       unsigned dword = 0) {
  blendLanes(wave, wave.vgpr(operand.index + dword), values, wave.exec());
}

} // namespace flyc::emu
