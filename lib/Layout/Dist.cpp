#include "flyc/Dist.h"

#include "Layout/Modes.h"
#include "Support/Fail.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace flyc {
namespace {

using Mode = Dist::Mode;
using Modes = Dist::Modes;

constexpr int maxThreads = 1024;

/// Drops and merges modes, so that equal distributions have equal lists.
Modes canonical(const Modes &modes, int rank, std::string_view what, int limit) {
  Modes result;
  int64_t total = 1;
  for (Mode mode : modes) {
    if (mode.size < 1 || mode.stride < 0 || mode.stride > INT32_MAX || mode.axis < 0 ||
        mode.axis >= rank)
      fail("a distribution of rank {} cannot take {} steps of {} along axis {}", rank, mode.size,
           mode.stride, mode.axis);
    if (mode.size > limit / total)
      fail("a distribution may have at most {} {}", limit, what);
    total *= mode.size;
    if (mode.size == 1)
      continue;
    if (mode.stride == 0)
      mode.axis = 0;
    if (!result.empty() && result.back().axis == mode.axis &&
        result.back().stride * result.back().size == mode.stride)
      result.back().size *= mode.size;
    else
      result.push_back(mode);
  }
  return result;
}

Modes replicatedAlong(Modes modes, int axis) {
  for (Mode &mode : modes)
    if (mode.axis == axis)
      mode.stride = 0;
  return modes;
}

std::string modesText(const Modes &modes, int rank) {
  std::vector<std::string> parts;
  for (const Mode &mode : modes) {
    Shape step(rank, 0);
    step[mode.axis] = mode.stride;
    parts.push_back(fmt::format("{}:({})", mode.size, fmt::join(step, ",")));
  }
  return fmt::format("[{}]", fmt::join(parts, ", "));
}

} // namespace

std::string shapeText(const Shape &shape) { return fmt::format("{}", fmt::join(shape, "x")); }

Dist::Dist(int rank, const Modes &registers, const Modes &lanes, const Modes &waves) {
  if (rank < 1 || rank > maxRank)
    fail("a distribution's rank must be 1 to {}, not {}", maxRank, rank);
  registerModes = canonical(registers, rank, "elements per thread", maxRegisters);
  laneModes = canonical(lanes, rank, "lanes", maxThreads);
  waveModes = canonical(waves, rank, "waves", maxThreads);
  if (std::ranges::any_of(registerModes, [](const Mode &mode) { return mode.stride == 0; }))
    fail("a distribution's registers cannot have stride 0");

  Modes all = registerModes;
  all.insert(all.end(), laneModes.begin(), laneModes.end());
  all.insert(all.end(), waveModes.begin(), waveModes.end());
  std::ranges::sort(all, {}, &Mode::stride);
  extents.assign(rank, 1);
  for (const Mode &mode : all) {
    if (mode.stride == 0)
      continue;
    if (mode.stride != extents[mode.axis])
      fail("the distribution {} along axis {}: after {} elements comes a step of {}",
           mode.stride < extents[mode.axis] ? "overlaps itself" : "leaves a gap", mode.axis,
           extents[mode.axis], mode.stride);
    extents[mode.axis] *= mode.size;
  }
}

Dist Dist::blocked(const Shape &shape, int vector, int lanes, int waves, std::vector<int> order) {
  const int rank = static_cast<int>(shape.size());
  if (rank == 0 || std::ranges::min(shape) < 1 || std::min({vector, lanes, waves}) < 1)
    fail("cannot distribute a tile of shape [{}] in runs of {}", shapeText(shape), vector);
  std::vector<int> lastFirst(rank);
  std::iota(lastFirst.rbegin(), lastFirst.rend(), 0);
  if (order.empty())
    order = lastFirst;
  if (!std::ranges::is_permutation(order, lastFirst))
    fail("the order [{}] does not list each of {} axes once", fmt::join(order, ", "), rank);

  Shape covered(rank, 1);
  auto take = [&](int axis, int64_t wanted) {
    const Mode mode{std::gcd(wanted, shape[axis] / covered[axis]), axis, covered[axis]};
    covered[axis] *= mode.size;
    return mode;
  };
  auto spread = [&](int64_t threads) {
    Modes modes;
    for (int axis : order) {
      modes.push_back(take(axis, threads));
      threads /= modes.back().size;
    }
    modes.push_back({threads, 0, 0});
    return modes;
  };

  Modes registers{take(order.front(), vector)};
  const Modes laneModes = spread(lanes);
  const Modes waveModes = spread(waves);
  for (int axis : order)
    registers.push_back(take(axis, shape[axis]));
  return Dist(rank, registers, laneModes, waveModes);
}

int Dist::count(const Modes &modes) {
  int64_t total = 1;
  for (const Mode &mode : modes)
    total *= mode.size;
  return static_cast<int>(total);
}

Shape Dist::at(int wave, int lane, int reg) const {
  Shape coordinate(rank(), 0);
  advance(coordinate, waveModes, wave);
  advance(coordinate, laneModes, lane);
  advance(coordinate, registerModes, reg);
  return coordinate;
}

Dist Dist::reduced(int axis) const {
  if (axis < 0 || axis >= rank())
    fail("a tile of rank {} has no axis {}", rank(), axis);
  Modes kept = registerModes;
  std::erase_if(kept, [&](const Mode &mode) { return mode.axis == axis; });
  return Dist(rank(), kept, replicatedAlong(laneModes, axis), replicatedAlong(waveModes, axis));
}

Dist Dist::transposed() const {
  if (rank() != 2)
    fail("only a matrix can be transposed, not a tile of shape {}", shapeText(extents));
  auto exchange = [](Modes modes) {
    for (Mode &mode : modes)
      mode.axis = 1 - mode.axis;
    return modes;
  };
  return Dist(2, exchange(registerModes), exchange(laneModes), exchange(waveModes));
}

Dist Dist::cropped(const Shape &shape) const {
  if (shape.size() == extents.size()) {
    Modes kept = registerModes;
    for (Mode &mode : kept)
      mode.size = std::clamp<int64_t>(shape[mode.axis] / mode.stride, 1, mode.size);
    auto isInside = [&](const Mode &mode) { return mode.stride * mode.size <= shape[mode.axis]; };
    if (std::ranges::all_of(laneModes, isInside) && std::ranges::all_of(waveModes, isInside))
      if (Dist result(rank(), kept, laneModes, waveModes); result.shape() == shape)
        return result;
  }
  fail("a part of shape {} does not keep the threads of this {} tile: {}", shapeText(shape),
       shapeText(extents), str());
}

std::string Dist::str() const {
  return fmt::format("registers {}, lanes {}, waves {}", modesText(registerModes, rank()),
                     modesText(laneModes, rank()), modesText(waveModes, rank()));
}

} // namespace flyc
