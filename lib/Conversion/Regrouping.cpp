#include "Conversion/Regrouping.h"

namespace fly {
namespace {

/// The axis of a matrix whose neighbours lie side by side, and for how long they do.
struct Run {
  int axis;
  int64_t length;
};

std::optional<Run> runOf(const Geometry &matrix, int64_t longest) {
  for (const int index : {1, 0}) {
    const Geometry::Axis &axis = matrix.axes[index];
    if (axis.size > 1 && constantOf(axis.leaves.front().stride) == 1)
      return Run{index,
                 std::gcd(longest, axis.leaves.size() > 1 ? axis.leaves[0].size : axis.size)};
  }
  return std::nullopt;
}

/// Blocks of `loaded` by `stored` elements, with neighbouring lanes along `laneAxis`.
std::optional<Regrouping> inBlocks(Emitter &emit, Shape shape, Run loaded, Run stored,
                                   int laneAxis) {
  Shape block(2);
  for (const Run &run : {loaded, stored}) {
    if (shape[run.axis] % run.length != 0)
      return std::nullopt;
    block[run.axis] = run.length;
    shape[run.axis] /= run.length;
  }
  const int lanes = emit.target.waveSize, waves = static_cast<int>(emit.launch.getWaves());
  const Dist blocks = Dist::blocked(shape, 1, lanes, waves, {laneAxis, 1 - laneAxis});
  if (blocks.registerCount() * lanes * waves != shape[0] * shape[1])
    return std::nullopt;

  auto scaled = [&](Dist::Modes modes) {
    for (Dist::Mode &mode : modes)
      mode.stride *= block[mode.axis];
    return modes;
  };
  auto startingWith = [&](Run first, Run second) {
    Dist::Modes registers{{first.length, first.axis, 1}, {second.length, second.axis, 1}};
    llvm::append_range(registers, scaled(blocks.registers()));
    return Dist(2, registers, scaled(blocks.lanes()), scaled(blocks.waves()));
  };
  return Regrouping{startingWith(loaded, stored), startingWith(stored, loaded)};
}

} // namespace

std::optional<Regrouping> regroup(Emitter &emit, const Geometry &from, const Geometry &to,
                                  int bytes) {
  if (from.axes.size() != 2 || from.bits() < 8 || from.bits() > 8 * bytes)
    return std::nullopt;
  const Shape shape{from.axes[0].size, from.axes[1].size};
  const int64_t longest = 8 * bytes / from.bits(), dword = std::max(32 / from.bits(), 1);
  const std::optional<Run> source = runOf(from, longest), destination = runOf(to, longest);
  if (!source || !destination)
    return std::nullopt;
  const int across = 1 - source->axis;

  if (source->axis == destination->axis) {
    // Where the source's next run is in the next row, so is the next lane.
    if (constantOf(from.axes[across].leaves.front().stride) != source->length)
      return std::nullopt;
    const std::optional<Regrouping> runs = inBlocks(emit, shape, *source, {across, 1}, across);
    return runs ? std::optional(Regrouping{runs->loaded, runs->loaded}) : std::nullopt;
  }
  for (int64_t stored = destination->length; stored >= dword; stored /= 2)
    for (int64_t loaded = source->length; loaded >= dword; loaded /= 2)
      if (auto found =
              inBlocks(emit, shape, {source->axis, loaded}, {across, stored}, source->axis))
        return found;
  return std::nullopt;
}

} // namespace fly
