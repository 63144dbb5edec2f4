// The registers of one wave: all the state that arithmetic instructions see.
#pragma once

#include "ISA/Arch.h"

#include <array>
#include <bit>
#include <cstdint>

namespace flyc::emu {

using isa::Arch;

constexpr unsigned maxLanes = 64;

/// One bit a lane. In a wave of 32 the upper half is clear.
using LaneMask = uint64_t;

/// One dword a lane, shaped like a vector register.
struct alignas(64) Lanes : std::array<uint32_t, maxLanes> {};

/// Calls `visit(lane)` for each lane of `mask`, lowest first.
template <typename Visit>
inline void forEachLane(LaneMask mask, Visit visit) {
  for (; mask != 0; mask &= mask - 1)
    visit(unsigned(std::countr_zero(mask)));
}

/// The MODE register.
struct Mode {
  uint32_t bits = 0;

  /// 0 nearest even, 1 up, 2 down, 3 toward zero.
  unsigned rounding32() const { return bits & 3; }
  unsigned rounding16And64() const { return bits >> 2 & 3; }
  /// Bit 0 keeps denormal inputs, and bit 1 denormal results.
  unsigned denormals32() const { return bits >> 4 & 3; }
  unsigned denormals16And64() const { return bits >> 6 & 3; }
  /// These two exist on gfx9 only.
  bool dx10Clamp() const { return bits >> 8 & 1; }
  bool ieee() const { return bits >> 9 & 1; }
  bool fp16Overflow() const { return bits >> 23 & 1; }
};

struct Wave {
  // Places in `sgprs`, as isa::Operand::scalarIndex numbers them.
  static constexpr unsigned vccIndex = 106;
  static constexpr unsigned ttmpIndex = 108;
  static constexpr unsigned m0Index = 124;
  static constexpr unsigned execIndex = 126;
  /// Results written to `null` land here and are never read.
  static constexpr unsigned discardIndex = 128;

  std::array<uint32_t, discardIndex + 16> sgprs{};
  bool scc = false;
  Arch arch = Arch::Gfx950;
  Mode mode;
  /// 32 or 64 lanes.
  unsigned size = 64;
  /// The registers that the kernel's descriptor allocates, AGPRs included. The core has checked
  /// every named operand against it; an instruction that computes a register number must too.
  unsigned vgprCount = 0;
  /// Register after register, each `size` dwords and aligned to 64 bytes. AGPRs follow the VGPRs.
  uint32_t *vgprs = nullptr;

  uint32_t *vgpr(unsigned index) { return vgprs + size_t(index) * size; }
  const uint32_t *vgpr(unsigned index) const { return vgprs + size_t(index) * size; }

  uint64_t sgprPair(unsigned index) const {
    return sgprs[index] | uint64_t(sgprs[index + 1]) << 32;
  }
  void setSgprPair(unsigned index, uint64_t value) {
    sgprs[index] = uint32_t(value);
    sgprs[index + 1] = uint32_t(value >> 32);
  }

  LaneMask allLanes() const { return size == 64 ? ~LaneMask(0) : 0xffffffffU; }
  /// A lane mask takes one SGPR in a wave of 32 and two in a wave of 64.
  LaneMask maskAt(unsigned index) const { return sgprPair(index) & allLanes(); }
  void setMaskAt(unsigned index, LaneMask mask) {
    sgprs[index] = uint32_t(mask);
    if (size == 64)
      sgprs[index + 1] = uint32_t(mask >> 32);
  }

  LaneMask exec() const { return maskAt(execIndex); }
  void setExec(LaneMask mask) { setMaskAt(execIndex, mask); }
  LaneMask vcc() const { return maskAt(vccIndex); }
  uint32_t m0() const { return sgprs[m0Index]; }
};

} // namespace flyc::emu
