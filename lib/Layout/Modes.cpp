#include "Layout/Modes.h"

#include <algorithm>

namespace flyc {
namespace {

using Mode = Dist::Mode;
using Modes = Dist::Modes;

/// The index from which `advance` reaches `coordinate`, if there is one. It uses the coordinate up.
std::optional<int> indexOf(Shape &coordinate, const Modes &modes) {
  int64_t index = 0;
  int64_t weight = 1;
  for (const Mode &mode : modes) {
    const int64_t digit = coordinate[mode.axis] / mode.stride % mode.size;
    coordinate[mode.axis] -= digit * mode.stride;
    index += digit * weight;
    weight *= mode.size;
  }
  const bool isReached = std::ranges::all_of(coordinate, [](int64_t rest) { return rest == 0; });
  return isReached ? std::optional(static_cast<int>(index)) : std::nullopt;
}

} // namespace

void advance(Shape &coordinate, const Modes &modes, int64_t index) {
  for (const Mode &mode : modes) {
    coordinate[mode.axis] += index % mode.size * mode.stride;
    index /= mode.size;
  }
}

std::optional<std::pair<Modes, Modes>> splitModes(const Modes &modes, int64_t size) {
  Modes first;
  Modes rest;
  for (const Mode &mode : modes) {
    const int64_t taken = std::min(size, mode.size);
    if (taken < 1 || size % taken != 0 || mode.size % taken != 0)
      return std::nullopt;
    if (taken > 1)
      first.push_back({taken, mode.axis, mode.stride});
    if (taken < mode.size)
      rest.push_back({mode.size / taken, mode.axis, mode.stride * taken});
    size /= taken;
  }
  if (size != 1)
    return std::nullopt;
  return std::pair{first, rest};
}

std::optional<std::vector<int>> registersFrom(const Dist &dist, const Dist &source,
                                              const Shape &origin) {
  if (source.rank() != dist.rank() || (!origin.empty() && origin.size() != dist.shape().size()))
    return std::nullopt;
  Dist projected = dist;
  for (int axis = 0; axis < dist.rank(); ++axis)
    if (source.shape()[axis] == 1)
      projected = projected.reduced(axis);
  if (projected.lanes() != source.lanes() || projected.waves() != source.waves())
    return std::nullopt;

  std::vector<int> result(dist.registerCount());
  Shape wanted;
  for (int reg = 0; reg < std::ssize(result); ++reg) {
    wanted.assign(dist.rank(), 0);
    advance(wanted, dist.registers(), reg);
    for (int axis = 0; axis < dist.rank(); ++axis) {
      if (source.shape()[axis] == 1)
        wanted[axis] = 0;
      if (!origin.empty())
        wanted[axis] += origin[axis];
      if (wanted[axis] < 0)
        return std::nullopt;
    }
    const std::optional<int> found = indexOf(wanted, source.registers());
    if (!found)
      return std::nullopt;
    result[reg] = *found;
  }
  return result;
}

} // namespace flyc
