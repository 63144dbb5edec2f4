// Where each lane of a buffer, global, flat or scratch instruction goes.
#pragma once

#include "Emulator/Memory/Access.h"

namespace flyc::emu {

enum class Segment : uint8_t { Buffer, Global, Flat, Scratch };

/// An instruction's way of addressing. Operands are named by their place in Op::src.
struct Addressing {
  static constexpr uint8_t absent = 0xff;

  Segment segment = Segment::Global;
  uint8_t vectorOperand = absent;
  /// The base or offset; for a buffer, the descriptor, with soffset after it.
  uint8_t scalarOperand = absent;
  bool hasIndex = false;
  bool hasOffset = false;
  /// gfx1250's `scale_offset`: the vector offset counts whole accesses.
  bool scalesOffset = false;
  int32_t immediate = 0;
};

/// Fills in the addresses of `access.lanes`, and drops or clips those that a descriptor refuses.
/// `access.bytes` is already set. An atomic is never clipped.
void computeAddresses(ResidentWave &wave, const Op &op, const Addressing &addressing,
                      LaneAccess &access, bool isAtomic = false);

/// A buffer descriptor's fields.
struct BufferDescriptor {
  enum class RangeCheck : uint8_t { IndexAndStride, Index, Bound, Bytes, BytesAndStride };

  uint64_t base = 0;
  uint64_t records = 0;
  uint32_t stride = 0;
  /// Scalar loads ignore gfx1250's multiplier.
  uint32_t unscaledStride = 0;
  bool isBound = true;
  bool isSwizzled = false;
  bool addsLaneId = false;
  RangeCheck check = RangeCheck::Bytes;

  BufferDescriptor(const Wave &wave, const Operand &operand);
};

} // namespace flyc::emu
