// Data-parallel primitives: a source that is read from another lane.
#pragma once

#include "Emulator/Core/Op.h"

namespace flyc::emu {

class Dpp {
public:
  enum class Pattern : uint8_t {
    None,
    QuadPermute,
    EightPermute,
    RowShiftLeft,
    RowShiftRight,
    RowRotateRight,
    RowMirror,
    HalfRowMirror,
    RowShare,
    RowXor,
    RowBroadcast,
    WaveShiftLeft,
    WaveShiftRight,
    WaveRotateLeft,
    WaveRotateRight,
  };

  Dpp() = default;
  explicit Dpp(const isa::Instruction &instruction);

  explicit operator bool() const { return pattern != Pattern::None; }

  /// Gives each lane its source lane's value, or zero if it has none. Returns the lanes that may
  /// write a result.
  LaneMask gather(const Wave &wave, const uint32_t *source, Lanes &result) const;

private:
  /// Negative if there is none.
  int sourceLane(int lane) const;

  uint32_t argument = 0;
  Pattern pattern = Pattern::None;
  uint8_t rows = 0xf;
  uint8_t banks = 0xf;
  /// `bound_ctrl`: a lane with no source computes with zero, where it would otherwise not write.
  bool readsZero : 1 = false;
  /// `fi`: a lane that EXEC disables is a source too.
  bool readsInactive : 1 = false;
};

} // namespace flyc::emu
