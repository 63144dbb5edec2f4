// The instructions of an LDS access.
#include "Explain/LdsAccess.h"

#include "Support/Fail.h"

#include <algorithm>
#include <bit>

namespace flyc::explain {
namespace {

constexpr int widestAccess = 16;
constexpr int64_t mostElementsMoved = 1 << 21;

void check(const TileAccess &tile) {
  const auto &[layout, swizzle] = tile.shared;
  const Shape &part = tile.dist.shape();
  if (tile.dist.laneCount() != tile.target->waveSize)
    fail("the distribution has {} lanes, but a wave of {} has {}", tile.dist.laneCount(),
         tile.target->name, tile.target->waveSize);
  bool divides = layout.rank() == tile.dist.rank();
  for (int axis = 0; divides && axis < layout.rank(); ++axis)
    divides = layout.mode(axis).size() % part[axis] == 0;
  if (!divides)
    fail("the shape {} is not a whole number of the distribution's {} tiles", layout.shape().str(),
         shapeText(part));
  if (layout.cosize() > int64_t{tile.target->sharedBytes} * 8 / bitWidth(tile.type))
    fail("the layout spans {} elements of {}, but {} has {} bytes of LDS", layout.cosize(),
         name(tile.type), tile.target->name, tile.target->sharedBytes);
  const int64_t parts = layout.size() / IntTuple::fromValues(part).product();
  const int64_t perPart =
      int64_t{tile.dist.waveCount()} * tile.dist.laneCount() * tile.dist.registerCount();
  if (parts > mostElementsMoved / perPart)
    fail("this access moves more than {} elements, which is too many to count", mostElementsMoved);
}

/// The offset of each element that one wave moves of one part, by lane and then by register.
struct WaveOffsets {
  int wave;
  Shape partOrigin;
  std::vector<int64_t> offsets;
};

Shape shifted(Shape coordinate, const Shape &origin) {
  for (size_t axis = 0; axis < origin.size(); ++axis)
    coordinate[axis] += origin[axis];
  return coordinate;
}

std::vector<WaveOffsets> offsetsOf(const TileAccess &tile) {
  const Dist &dist = tile.dist;
  const std::vector<Layout> axes = tile.shared.layout.modes();
  auto offsetAt = [&](const Shape &coordinate) {
    int64_t offset = 0;
    for (size_t axis = 0; axis < axes.size(); ++axis)
      offset += axes[axis](coordinate[axis]);
    return tile.shared.swizzle(offset);
  };

  Shape partCounts;
  for (int axis = 0; axis < dist.rank(); ++axis)
    partCounts.push_back(axes[axis].size() / dist.shape()[axis]);
  const IntTuple parts = IntTuple::fromValues(partCounts);

  std::vector<WaveOffsets> result;
  for (int64_t part = 0; part < parts.product(); ++part) {
    Shape origin = idx2crd(part, parts).flat();
    for (int axis = 0; axis < dist.rank(); ++axis)
      origin[axis] *= dist.shape()[axis];
    for (int wave = 0; wave < dist.waveCount(); ++wave) {
      WaveOffsets &moved = result.emplace_back(WaveOffsets{wave, origin});
      for (int lane = 0; lane < dist.laneCount(); ++lane)
        for (int reg = 0; reg < dist.registerCount(); ++reg)
          moved.offsets.push_back(offsetAt(shifted(dist.at(wave, lane, reg), origin)));
    }
  }
  return result;
}

/// Whether each lane's registers fall into aligned, contiguous runs of `length`.
bool formsVectors(const std::vector<WaveOffsets> &waves, int registers, int length) {
  if (registers % length != 0)
    return false;
  for (const WaveOffsets &wave : waves) {
    for (int64_t i = 0; i < std::ssize(wave.offsets); ++i) {
      const int64_t first = wave.offsets[i - i % length];
      if (first % length != 0 || wave.offsets[i] != first + i % length)
        return false;
    }
  }
  return true;
}

} // namespace

const LdsInstruction &LdsAccess::worst() const {
  return *std::ranges::max_element(instructions, {}, &LdsInstruction::ways);
}

LdsAccess analyse(const TileAccess &tile, std::optional<int> bytes) {
  check(tile);
  const int bits = bitWidth(tile.type);
  const int registers = tile.dist.registerCount();
  const std::vector<WaveOffsets> waves = offsetsOf(tile);

  int length = widestAccess * 8 / bits;
  while (!formsVectors(waves, registers, length))
    length /= 2;
  const auto widest = static_cast<int>(byteSize(tile.type, length));
  if (bytes) {
    const auto narrowest = static_cast<int>(byteSize(tile.type, 1));
    if (*bytes < narrowest || *bytes > widest ||
        !std::has_single_bit(static_cast<unsigned>(*bytes)))
      fail("a lane cannot move {} bytes at once here: it takes a power of two from {} to {}",
           *bytes, narrowest, widest);
    length = std::min(length, *bytes * 8 / bits);
  }

  LdsAccess access{tile, bytes.value_or(widest)};
  for (const WaveOffsets &wave : waves) {
    for (int reg = 0; reg < registers; reg += length) {
      LdsInstruction instruction{wave.wave,
                                 shifted(tile.dist.at(wave.wave, 0, reg), wave.partOrigin)};
      for (int lane = 0; lane < tile.dist.laneCount(); ++lane)
        instruction.addresses.push_back(wave.offsets[lane * registers + reg] * bits / 8);
      instruction.ways =
          tile.target->bankConflicts(instruction.addresses, access.bytes, tile.isWrite);
      access.instructions.push_back(std::move(instruction));
    }
  }
  return access;
}

BankModel bankModel(const Target &target, int bytes, bool isWrite) {
  // Two lanes go `banks` dwords apart, and all the others out of their way.
  auto conflict = [&](int first, int second, int banks) {
    std::vector<int64_t> addresses(target.waveSize, widestAccess);
    addresses[first] = 0;
    addresses[second] = 4 * banks;
    return target.bankConflicts(addresses, bytes, isWrite) > 1;
  };

  BankModel model{.banks = target.sharedBanks};
  while (model.banks > widestAccess && conflict(0, 1, model.banks / 2))
    model.banks /= 2;
  for (int lane = 0; lane < target.waveSize; ++lane) {
    const auto phase = std::ranges::find_if(model.phases, [&](const std::vector<int> &lanes) {
      return conflict(lanes.front(), lane, model.banks);
    });
    if (phase == model.phases.end())
      model.phases.push_back({lane});
    else
      phase->push_back(lane);
  }
  return model;
}

} // namespace flyc::explain
