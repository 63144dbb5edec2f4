// gfx1250's tensor data mover: copies a tile of up to five dimensions between memory and LDS.
#include "Emulator/Alu/Alu.h"
#include "Emulator/Alu/PackedElements.h"
#include "Emulator/Memory/BulkCopy.h"
#include "Support/Fail.h"

namespace flyc::emu {
namespace {

constexpr unsigned maxRank = 5;
using PerDimension = std::array<uint64_t, maxRank>;

/// Sizes and strides count elements. Dimension 0 is innermost.
struct Descriptor {
  bool isActive = false;
  uint64_t global = 0;
  uint32_t lds = 0;
  uint32_t elementBytes = 1;
  /// What is left of the tensor from the tile's own address on.
  PerDimension extent{};
  PerDimension stride{};
  PerDimension tile{};
  unsigned rank = 0;
  /// After every `padInterval` bytes, a load skips `padBytes` of LDS.
  uint32_t padInterval = 0;
  uint32_t padBytes = 0;
  /// The tile is copied this many times, each a step further on both sides.
  uint32_t iterations = 1;
  uint64_t ldsStep = 0;
  uint64_t globalStep = 0;
  /// When gathering, these stand for the coordinates of dimension 1.
  std::optional<std::array<uint32_t, 16>> rows;
  uint32_t multicastMask = 0;
  std::optional<uint32_t> barrier;
};

/// One of the descriptor's four groups of SGPRs. An absent one reads as zeros.
class Group {
public:
  Group(const Wave &wave, const Operand &operand) { bits.load(wave, operand, 0, operand.dwords); }

  /// Bits `high` down to `low`, as the manual writes them.
  uint64_t operator()(unsigned high, unsigned low) const {
    const uint64_t window = bits.bitsAt(low, 32) | uint64_t(bits.bitsAt(low + 32, 32)) << 32;
    return window & lowBits<uint64_t>(high - low + 1);
  }
  bool operator()(unsigned bit) const { return bits.bitsAt(bit, 1) != 0; }

private:
  PackedElements bits;
};

void readGatherRows(Descriptor &d, unsigned indexBits, const Group &g2, const Group &g3) {
  const unsigned perGroup = 128 / indexBits;
  if (d.tile[1] > 2 * perGroup)
    fail("a tensor descriptor holds {} {}-bit row indices, but this one asks for {}", 2 * perGroup,
         indexBits, d.tile[1]);
  d.rank = 2;
  d.rows.emplace();
  for (unsigned i = 0; i < d.tile[1]; ++i) {
    const unsigned low = i % perGroup * indexBits;
    (*d.rows)[i] = uint32_t((i < perGroup ? g2 : g3)(low + indexBits - 1, low));
  }
}

Descriptor readDescriptor(const Wave &wave, const Op &op) {
  const Group g0(wave, op.src[0]);
  const Group g1(wave, op.src[1]);
  const Group g2(wave, op.src[2]);
  const Group g3(wave, op.src[3]);
  Descriptor d;
  // AMD's attention kernels cancel a prefetch by clearing the type, and leave its address wild.
  constexpr uint64_t imageType = 2;
  d.isActive = g0(1, 0) != 0 && g0(127, 126) == imageType;
  if (!d.isActive)
    return d;
  if (g0(1, 0) > 1)
    fail("a tensor descriptor's count is {}; only 0 and 1 are defined", g0(1, 0));
  d.lds = g0(63, 32);
  d.global = g0(120, 64);
  d.multicastMask = g1(15, 0);
  d.elementBytes = 1U << g1(17, 16);
  if (g1(18))
    d.barrier = g1(47, 32) * 8;
  if (g1(20)) {
    d.padInterval = 8U << g1(24, 22);
    d.padBytes = 4 * (g1(31, 25) + 1);
  }
  d.extent = {g1(79, 48), g1(111, 80), g2(31, 0), g2(63, 32), g3(79, 48)};
  d.stride = {1, g1(207, 160), g1(255, 208), g2(111, 64), g3(47, 0)};
  d.tile = {g1(127, 112), g1(143, 128), g1(159, 144), g2(127, 112), g3(95, 80)};
  if (g0(31)) {
    readGatherRows(d, g0(30) ? 32 : 16, g2, g3);
    return d;
  }
  if (g1(19)) { // Iteration takes over the fields of dimension 3.
    d.ldsStep = d.extent[3];
    d.globalStep = d.stride[3];
    d.iterations = d.tile[3] + 1;
    d.tile[3] = d.tile[4] = 0;
  }
  // A tile size of zero marks the unused dimensions.
  for (unsigned dimension = 0; dimension < maxRank; ++dimension)
    d.rank = d.tile[dimension] != 0 ? dimension + 1 : d.rank;
  return d;
}

/// The coordinates of the element `offset` elements into the tensor, for its bounds.
PerDimension coordinatesOf(const Descriptor &d, uint64_t offset) {
  PerDimension coordinates{};
  for (uint64_t limit = UINT64_MAX; offset != 0;) {
    unsigned widest = 0;
    for (unsigned i = 1; i < d.rank; ++i)
      if (d.extent[i] > 1 && d.stride[i] < limit && d.stride[i] > d.stride[widest])
        widest = i;
    limit = d.stride[widest];
    coordinates[widest] = offset / limit;
    offset %= limit;
  }
  return coordinates;
}

/// Collects the runs of a copy, row by row.
class RunBuilder {
public:
  RunBuilder(const Descriptor &descriptor, bool toLds) : d(descriptor), toLds(toLds) {}

  void addTile(uint64_t globalOffset, uint64_t ldsOffset, uint64_t rowCount) {
    const PerDimension origin = coordinatesOf(d, globalOffset);
    const uint64_t columns = std::min(d.tile[0], d.extent[0] - std::min(origin[0], d.extent[0]));
    for (uint64_t row = 0; row < rowCount; ++row) {
      uint64_t offset = globalOffset;
      bool inside = true;
      uint64_t rest = row;
      for (unsigned i = 1; i < d.rank; rest /= d.tile[i++]) {
        const uint64_t coordinate = d.rows ? (*d.rows)[rest] : rest % d.tile[i];
        inside = inside && origin[i] + coordinate < d.extent[i];
        offset += coordinate * d.stride[i];
      }
      const uint64_t position = ldsOffset + row * d.tile[0];
      const uint64_t copied = inside ? columns : 0;
      add(d.global + offset * d.elementBytes, position, copied, false);
      // Outside the tensor a load writes zeros, and a store nothing.
      if (toLds)
        add(0, position + copied, d.tile[0] - copied, true);
    }
  }

  std::vector<CopyRun> runs;

private:
  /// `position` counts the elements before it in LDS, without padding.
  void add(uint64_t global, uint64_t position, uint64_t count, bool zeroFill) {
    // Stores ignore the padding fields.
    const uint64_t interval = toLds && d.padInterval != 0 ? d.padInterval : UINT64_MAX;
    const uint64_t end = (position + count) * d.elementBytes;
    for (uint64_t at = position * d.elementBytes; at < end;) {
      const uint64_t bytes = std::min(end - at, interval - at % interval);
      const uint64_t lds = d.lds + at + at / interval * d.padBytes;
      append({global, saturate<uint32_t>(int64_t(lds)), uint32_t(bytes), zeroFill});
      at += bytes;
      global += bytes;
    }
  }

  void append(const CopyRun &run) {
    CopyRun *last = runs.empty() ? nullptr : &runs.back();
    if (last && last->zeroFill == run.zeroFill && uint64_t(last->lds) + last->bytes == run.lds &&
        (run.zeroFill || last->global + last->bytes == run.global))
      last->bytes += run.bytes;
    else
      runs.push_back(run);
  }

  const Descriptor &d;
  bool toLds;
};

template <bool toLds>
void copyTensor(Wave &wave, const Op &op) {
  const Descriptor d = readDescriptor(wave, op);
  double rowCount = d.rank == 0 || d.tile[0] == 0 ? 0 : 1;
  for (unsigned i = 1; i < d.rank; ++i)
    rowCount *= double(d.tile[i]);
  // Iterations may overlap in LDS, so they get some slack.
  const double bytes = rowCount * double(d.tile[0] * d.elementBytes);
  const double capacity = isa::maxLdsBytes(wave.arch);
  if (bytes > capacity || bytes * d.iterations > 64 * capacity)
    fail("the tensor descriptor asks for {} tiles of {} bytes, but LDS holds {} bytes",
         d.iterations, bytes, capacity);

  RunBuilder builder(d, toLds);
  for (uint64_t i = 0; i < d.iterations && rowCount != 0; ++i)
    builder.addTile(i * d.globalStep, i * d.ldsStep, uint64_t(rowCount));
  startBulkCopy(wave, {builder.runs, toLds, toLds ? d.multicastMask : 0, d.barrier});
}

} // namespace

void addTensorCopyInstructions(InstructionSet &set) {
  set.add("tensor_load_to_lds", copyTensor<true>);
  set.add("tensor_store_from_lds", copyTensor<false>);
}

} // namespace flyc::emu
