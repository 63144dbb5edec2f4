#include "Conversion/LaneSwaps.h"

#include "Layout/Modes.h"

namespace fly {
namespace {

constexpr int dwordsPerRun = 2;

/// The modes of one bit of an index, and those below and above it.
struct Bit {
  Dist::Modes below;
  Dist::Mode mode;
  Dist::Modes above;

  Dist::Modes replacedBy(Dist::Mode other) const {
    Dist::Modes modes = below;
    modes.push_back(other);
    llvm::append_range(modes, above);
    return modes;
  }
};

std::optional<Bit> bitOf(const Dist::Modes &modes, int64_t weight) {
  const auto low = flyc::splitModes(modes, weight);
  const auto high = low ? flyc::splitModes(low->second, 2) : std::nullopt;
  if (!high)
    return std::nullopt;
  return Bit{low->first, high->first.front(), high->second};
}

/// Of each two runs, the upper lane's first and the lower lane's second change places.
Registers swapRuns(Emitter &emit, const Registers &values, int distance) {
  const Type i32 = emit.getI32Type();
  const Type pair = LLVM::LLVMStructType::getLiteral(emit.getContext(), {i32, i32});
  SmallVector<Value> dwords = values.split(emit, i32);
  for (size_t i = 0; i < dwords.size(); ++i) {
    if (i / dwordsPerRun % 2 != 0)
      continue;
    Value &first = dwords[i], &second = dwords[i + dwordsPerRun];
    const Value swapped = emit.intrinsic(fmt::format("permlane{}.swap", distance), pair,
                                         {first, second, emit.truth(false), emit.truth(false)});
    first = emit.make<LLVM::ExtractValueOp>(swapped, ArrayRef<int64_t>{0});
    second = emit.make<LLVM::ExtractValueOp>(swapped, ArrayRef<int64_t>{1});
  }
  return {values.element(), dwords};
}

} // namespace

std::optional<SwappedTile> swapIntoLongerRuns(const TileAccess &access, const Registers &values) {
  Emitter &emit = access.emit;
  const Dist &dist = access.dist;
  const int run = access.adjacentRegisters();
  if (!emit.target.hasLaneSwaps || run * access.geometry.bits() != 32 * dwordsPerRun)
    return std::nullopt;
  const std::optional<Bit> nextRun = bitOf(dist.registers(), run);
  // A layout of blocks might not survive being cut at another place.
  if (!nextRun || access.geometry.axes[nextRun->mode.axis].leaves.size() > 1)
    return std::nullopt;

  for (const int distance : {16, 32}) {
    const std::optional<Bit> partner = bitOf(dist.lanes(), distance);
    if (!partner || partner->mode != Dist::Mode{2, nextRun->mode.axis, run})
      continue;
    const TileAccess wide(emit, access.geometry,
                          Dist(dist.rank(), nextRun->replacedBy(partner->mode),
                               partner->replacedBy(nextRun->mode), dist.waves()));
    if (wide.vectorLength() == 2 * run && constantOf(wide.staysWithinBounds(2 * run)).value_or(0))
      return SwappedTile{wide, swapRuns(emit, values, distance)};
  }
  return std::nullopt;
}

} // namespace fly
