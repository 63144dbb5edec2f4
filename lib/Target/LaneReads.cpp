#include "Target/LaneReads.h"

#include "Layout/Modes.h"

#include <algorithm>

namespace flyc {
namespace {

using Modes = Dist::Modes;

Modes join(std::initializer_list<Modes> lists) {
  Modes modes;
  for (const Modes &list : lists)
    modes.insert(modes.end(), list.begin(), list.end());
  return modes;
}

bool holdsCopies(const Modes &modes) {
  return std::ranges::any_of(modes, [](const Dist::Mode &mode) { return mode.stride == 0; });
}

/// The first n lanes of a group receive what the first lane's address points at, and the lanes that
/// then supply addresses stand for the registers.
std::optional<Dist> addressesOfTransposed(const Dist &dist, const Target::TransposingRead &read) {
  const int length = read.bytes * 8 / read.elementBits;
  const auto registers = splitModes(dist.registers(), length);
  const auto group = splitModes(dist.lanes(), read.lanes);
  const auto run = group ? splitModes(group->first, length) : std::nullopt;
  if (!registers || !run || holdsCopies(run->first))
    return std::nullopt;
  return Dist(dist.rank(), join({run->first, registers->second}),
              join({run->second, registers->first, group->second}), dist.waves());
}

/// ldmatrix reads four blocks of eight 16-byte rows, and eight lanes address each block. A lane
/// gets a dword of each: four lanes share a row or, transposed, a column of 16-bit elements.
std::optional<Dist> addressesOfBlocks(const Dist &dist, int elementBits, bool transposes) {
  if (elementBits > 32)
    return std::nullopt;
  const auto dword = splitModes(dist.registers(), 32 / elementBits);
  const auto blocks = dword ? splitModes(dword->second, 4) : std::nullopt;
  const auto lanes = splitModes(dist.lanes(), 4);
  if (!blocks || !lanes)
    return std::nullopt;
  const Modes amongFour = join({dword->first, lanes->first});
  const Modes &inRow = transposes ? lanes->second : amongFour;
  const Modes &rows = transposes ? amongFour : lanes->second;
  if (holdsCopies(inRow))
    return std::nullopt;
  return Dist(dist.rank(), join({inRow, blocks->second}), join({rows, blocks->first}),
              dist.waves());
}

} // namespace

std::optional<Dist> addressesOfRead(const Target &target, int elementBits, const Dist &reader,
                                    bool transposes) {
  const Target::TransposingRead *read = target.transposingRead(elementBits);
  if (transposes && !read)
    return std::nullopt;
  if (!target.isAmd())
    return addressesOfBlocks(reader, elementBits, transposes);
  return transposes ? addressesOfTransposed(reader, *read) : std::nullopt;
}

} // namespace flyc
