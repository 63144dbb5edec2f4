// Address arithmetic and buffer range checks.
#include "Emulator/Memory/Addressing.h"

#include "Emulator/Core/Cluster.h"
#include "Emulator/Core/Operands.h"
#include "Support/Fail.h"

namespace flyc::emu {

BufferDescriptor::BufferDescriptor(const Wave &wave, const Operand &operand) {
  uint64_t low = readScalar64(wave, operand);
  uint32_t word2 = readScalar(wave, operand, 2);
  uint32_t word3 = readScalar(wave, operand, 3);
  if (wave.arch == Arch::Gfx1250) {
    constexpr uint32_t multipliers[] = {1, 4, 8, 32};
    base = low << 7 >> 7;
    records = low >> 57 | uint64_t(word2) << 7 | uint64_t(word3 & 63) << 39;
    unscaledStride = word3 >> 12 & 0x3fff;
    stride = unscaledStride * multipliers[word3 >> 26 & 3];
    isSwizzled = word3 >> 28 & 1;
    check = word3 >> 29 & 1 ? RangeCheck::BytesAndStride : RangeCheck::Bytes;
    isBound = word3 >> 30 == 0;
    return;
  }
  base = low << 16 >> 16;
  records = word2;
  stride = unscaledStride = low >> 48 & 0x3fff;
  addsLaneId = word3 >> 23 & 1;
  if (isa::isGfx9(wave.arch)) {
    isSwizzled = low >> 63 && addsLaneId;
    isBound = addsLaneId || (word3 >> 15 & 15) != 0;
    // The format field extends the stride instead.
    if (addsLaneId)
      stride |= (word3 >> 15 & 15) << 14;
  } else {
    isSwizzled = low >> 62 != 0;
    isBound = (word3 >> 12 & 63) != 0;
    check = RangeCheck(word3 >> 28 & 3);
  }
}

namespace {

using RangeCheck = BufferDescriptor::RangeCheck;

/// One lane's place in a buffer.
struct BufferPlace {
  uint64_t index;
  uint64_t offset;
};

uint64_t saturatingSubtract(uint64_t a, uint64_t b) { return a - std::min(a, b); }

/// How many bytes from the lane's address on are in range.
uint64_t roomAt(Arch arch, const BufferDescriptor &buffer, bool hasIndex, BufferPlace place,
                uint64_t soffset) {
  constexpr uint64_t unlimited = UINT32_MAX;
  uint64_t byIndex = place.index < buffer.records ? unlimited : 0;
  uint64_t byBytes = saturatingSubtract(buffer.records, place.offset + soffset);
  if (isa::isGfx9(arch)) {
    if (buffer.addsLaneId && !hasIndex)
      return unlimited;
    return hasIndex && buffer.stride != 0 ? byIndex : byBytes;
  }
  if (arch == Arch::Gfx1250)
    byBytes = saturatingSubtract(byBytes, place.index * buffer.stride);
  switch (buffer.check) {
  case RangeCheck::IndexAndStride:
    return std::min(byIndex, saturatingSubtract(buffer.stride, place.offset));
  case RangeCheck::Index:
    return byIndex;
  case RangeCheck::Bound:
    return buffer.records != 0 ? unlimited : 0;
  case RangeCheck::Bytes:
    return byBytes;
  case RangeCheck::BytesAndStride:
    return std::min(byBytes, saturatingSubtract(buffer.stride, place.offset + soffset));
  }
  return 0;
}

/// Wide accesses are judged dword by dword.
unsigned bytesInRange(uint64_t room, unsigned bytes, bool isAtomic, bool losesLastDword) {
  if (room >= bytes)
    return bytes;
  if (isAtomic)
    return 0;
  return saturatingSubtract(room / 4, losesLastDword) * 4;
}

void noteDisputedAccess(ResidentWave &wave, unsigned lane) {
  Statistics::DisputedAccesses &disputed = wave.cluster->statistics.disputed[wave.current->pc];
  if (disputed.count++ == 0)
    disputed.first = siteOf(wave, lane);
}

void computeBufferAddresses(ResidentWave &wave, const Op &op, const Addressing &addressing,
                            LaneAccess &access, bool isAtomic) {
  BufferDescriptor buffer(wave, op.src[addressing.scalarOperand]);
  if (!buffer.isBound) {
    access.lanes = 0;
    return;
  }
  if (buffer.isSwizzled && (addressing.hasIndex || buffer.addsLaneId || wave.arch == Arch::Gfx1250))
    fail("the emulator does not implement swizzled buffers");

  static constexpr Lanes zeros{};
  const Operand &vector = op.src[addressing.vectorOperand];
  const uint32_t *indices = addressing.hasIndex ? wave.vgpr(vector.index) : zeros.data();
  const uint32_t *offsets =
      addressing.hasOffset ? wave.vgpr(vector.index + addressing.hasIndex) : zeros.data();
  uint64_t soffset = readScalar(wave, op.src[addressing.scalarOperand + 1]);
  uint64_t offsetMask = wave.arch == Arch::Gfx1250 ? UINT64_MAX : UINT32_MAX;
  uint64_t immediate = uint32_t(addressing.immediate);
  uint64_t base = buffer.base + soffset;

  // Most accesses are raw and wholly in range.
  if (!addressing.hasIndex && !buffer.addsLaneId) {
    for (size_t lane = 0, lanes = wave.size; lane < lanes; ++lane)
      access.address[lane] = base + ((offsets[lane] + immediate) & offsetMask);
    if (access.liesWithin(base, roomAt(wave.arch, buffer, false, {0, 0}, soffset)))
      return;
  }

  bool losesLastDword = wave.arch == Arch::Gfx1250 && !addressing.hasIndex;
  forEachLane(access.lanes, [&](unsigned lane) {
    BufferPlace place = {addressing.hasIndex ? indices[lane] : lane * buffer.addsLaneId,
                         (offsets[lane] + immediate) & offsetMask};
    auto bytesWith = [&](uint64_t counted) {
      uint64_t room = roomAt(wave.arch, buffer, addressing.hasIndex, place, counted);
      return bytesInRange(room, access.bytes, isAtomic, losesLastDword);
    };
    unsigned bytes = bytesWith(soffset);
    access.address[lane] = base + place.index * buffer.stride + place.offset;
    access.clippedBytes[lane] = bytes;
    if (bytes == 0)
      access.lanes &= ~(LaneMask(1) << lane);
    else if (bytes < access.bytes)
      access.clipped |= LaneMask(1) << lane;
    if (wave.sanitize && bytes < access.bytes && bytes != bytesWith(0))
      noteDisputedAccess(wave, lane);
  });
}

} // namespace

void computeAddresses(ResidentWave &wave, const Op &op, const Addressing &addressing,
                      LaneAccess &access, bool isAtomic) {
  if (addressing.segment == Segment::Buffer)
    return computeBufferAddresses(wave, op, addressing, access, isAtomic);

  static constexpr Operand off;
  auto operandAt = [&](uint8_t place) -> const Operand & {
    return place == Addressing::absent ? off : op.src[place];
  };
  const Operand &vector = operandAt(addressing.vectorOperand);
  const Operand &scalar = operandAt(addressing.scalarOperand);
  bool isScratch = addressing.segment == Segment::Scratch;
  uint64_t base = (isScratch ? readScalar(wave, scalar) : readScalar64(wave, scalar)) +
                  uint64_t(int64_t(addressing.immediate));

  if (vector.dwords == 2) {
    readLaneValues(wave, vector.index, 8, access.address);
    for (size_t lane = 0, lanes = wave.size; lane < lanes; ++lane)
      access.address[lane] += base;
    return;
  }
  Lanes spare;
  const uint32_t *offsets = readLanes(wave, vector, spare);
  uint64_t scale = addressing.scalesOffset ? access.bytes : 1;
  bool isSigned = wave.arch == Arch::Gfx1250;
  uint64_t mask = isScratch ? UINT32_MAX : UINT64_MAX;
  for (size_t lane = 0, lanes = wave.size; lane < lanes; ++lane) {
    uint64_t offset = isSigned ? uint64_t(int64_t(int32_t(offsets[lane]))) : offsets[lane];
    access.address[lane] = (base + offset * scale) & mask;
  }
}

} // namespace flyc::emu
