// Shared-memory bank conflicts, and layouts that avoid them.
#include "flyc/Target.h"

#include "Support/Fail.h"
#include "Target/LaneReads.h"

#include <algorithm>
#include <array>
#include <bit>

namespace flyc {
namespace {

constexpr int widestAccess = 16;

/// A wave is served in phases, and only lanes of one phase can conflict. The 16-byte reads of
/// gfx942 and gfx950 mix groups of four lanes; everything else takes consecutive lanes.
int phaseOf(const Target &target, int lane, int bytes, int banks, bool isWrite) {
  if (target.family == Target::Family::Gfx9 && bytes > 8 && !isWrite) {
    constexpr std::array<int, 8> with32Banks{0, 1, 2, 3, 1, 0, 3, 2};
    constexpr std::array<int, 8> with64Banks{0, 1, 1, 0, 1, 0, 0, 1};
    return lane / 32 * 4 + (banks == 32 ? with32Banks : with64Banks)[lane % 32 / 4];
  }
  const int dwords = static_cast<int>(std::bit_ceil(static_cast<unsigned>(bytes + 3) / 4));
  return lane / std::min(32, banks / dwords);
}

/// The elements that each lane reads at once: its first registers, as far as they are adjacent.
int vectorLength(const SharedLayout &shared, DType type, const Dist &reader) {
  const Dist::Modes &modes = reader.registers();
  if (modes.empty())
    return 1;
  int length = 1;
  auto offsetOf = [&](int reg) {
    const Shape at = reader.at(0, 0, reg);
    int64_t offset = 0;
    for (int axis = 0; axis < reader.rank(); ++axis)
      offset += shared.layout.mode(axis)(at[axis]);
    return shared.swizzle(offset);
  };
  while (modes.front().size % (2 * length) == 0 && byteSize(type, 2 * length) <= widestAccess &&
         offsetOf(length) == length)
    length *= 2;
  return length;
}

/// The distribution of the addresses that reach the banks, as the lowering will read `reader`.
Dist addressesOf(const Target &target, const SharedLayout &shared, DType type, const Dist &reader) {
  const bool transposes = vectorLength(shared, type, reader) == 1;
  const std::optional<Dist> addresses = addressesOfRead(target, bitWidth(type), reader, transposes);
  if (!addresses)
    return reader;
  const int bytes = transposes ? target.transposingRead(bitWidth(type))->bytes : widestAccess;
  return byteSize(type, vectorLength(shared, type, *addresses)) == bytes ? *addresses : reader;
}

/// The worst conflict of any read of `tile`, or the first that is `enough` or worse.
int conflictsUpTo(int enough, const Target &target, const SharedLayout &shared, DType type,
                  const Dist &tile) {
  const Dist reader = addressesOf(target, shared, type, tile);
  const std::vector<Layout> axes = shared.layout.modes();
  auto offsetOf = [&](const Shape &at) {
    int64_t offset = 0;
    for (size_t axis = 0; axis < axes.size(); ++axis)
      offset += axes[axis](at[axis]);
    return offset;
  };
  std::vector<int64_t> laneOffsets(reader.laneCount());
  for (int lane = 0; lane < reader.laneCount(); ++lane)
    laneOffsets[lane] = offsetOf(reader.at(0, lane, 0));

  const int length = vectorLength(shared, type, reader);
  std::vector<int64_t> addresses(laneOffsets.size());
  int worst = 1;
  for (int reg = 0; reg < reader.registerCount() && worst < enough; reg += length) {
    const int64_t start = offsetOf(reader.at(0, 0, reg));
    for (size_t lane = 0; lane < addresses.size(); ++lane)
      addresses[lane] = shared.swizzle(start + laneOffsets[lane]) * bitWidth(type) / 8;
    worst =
        std::max(worst, target.bankConflicts(addresses, static_cast<int>(byteSize(type, length))));
  }
  return worst;
}

} // namespace

int Target::bankConflicts(std::span<const int64_t> addresses, int bytes, bool isWrite) const {
  if (bytes < 1 || bytes > widestAccess)
    fail("a lane moves 1 to {} bytes of shared memory at once, not {}", widestAccess, bytes);
  // gfx950 uses its 64 banks only for reads of 8 and 16 bytes.
  const bool isNarrow = family == Family::Gfx9 && (isWrite || (bytes != 8 && bytes != 16));
  const int banks = isNarrow ? 32 : sharedBanks;

  std::vector<std::array<int64_t, 3>> touched; // phase, bank, dword
  for (int lane = 0; lane < static_cast<int>(addresses.size()); ++lane)
    for (int64_t dword = addresses[lane] / 4; dword * 4 < addresses[lane] + bytes; ++dword)
      touched.push_back({phaseOf(*this, lane, bytes, banks, isWrite), dword % banks, dword});
  std::ranges::sort(touched);
  touched.erase(std::unique(touched.begin(), touched.end()), touched.end());

  int worst = 1;
  for (size_t i = 1, sharing = 1; i < touched.size(); ++i) {
    const bool sameBank = touched[i][0] == touched[i - 1][0] && touched[i][1] == touched[i - 1][1];
    sharing = sameBank ? sharing + 1 : 1;
    worst = std::max(worst, static_cast<int>(sharing));
  }
  return worst;
}

int Target::bankConflicts(const SharedLayout &shared, DType type, const Dist &tile) const {
  if (static_cast<int>(shared.layout.rank()) != tile.rank())
    fail("the layout {} cannot hold a {} tile", shared.layout.str(), shapeText(tile.shape()));
  return conflictsUpTo(INT32_MAX, *this, shared, type, tile);
}

SharedLayout Target::sharedLayout(DType type, const Shape &shape, const Dist &reader) const {
  if (shape.size() != 2 || reader.rank() != 2 || reader.shape()[0] > shape[0] ||
      reader.shape()[1] > shape[1])
    fail("cannot lay out a {} matrix to be read in tiles of {}", shapeText(shape),
         shapeText(reader.shape()));
  const int64_t rows = shape[0];
  const int64_t columns = shape[1];
  const int chunk = widestAccess * 8 / bitWidth(type);
  const Layout dense({rows, columns}, {columns, 1});

  // The tensor data mover pads but cannot swizzle; other copies to shared memory swizzle for free.
  std::vector<SharedLayout> candidates{dense};
  if (!hasTensorDma) {
    const int length = vectorLength(dense, type, addressesOf(*this, dense, type, reader));
    // Whole 16-byte chunks suit DMA. Halves of them may be what narrower reads need.
    for (const int run : {chunk, std::max(chunk / 2, 1)})
      for (int bits = 1; bits <= 4; ++bits)
        for (int shift = bits; shift <= 6; ++shift)
          if (rows * columns % (int64_t{run} << bits) == 0 && run >= length)
            candidates.emplace_back(
                dense, Swizzle{bits, std::countr_zero(static_cast<unsigned>(run)), shift});
  }
  for (int padding : {chunk, 2 * chunk})
    candidates.emplace_back(Layout({rows, columns}, {columns + padding, 1}));

  const SharedLayout *best = nullptr;
  int fewest = INT32_MAX;
  for (const SharedLayout &candidate : candidates) {
    const int conflicts = conflictsUpTo(fewest, *this, candidate, type, reader);
    if (conflicts < fewest) {
      fewest = conflicts;
      best = &candidate;
    }
    if (fewest == 1)
      break;
  }
  return *best;
}

} // namespace flyc
