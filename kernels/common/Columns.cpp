#include "common/Columns.h"

#include <algorithm>

namespace flyc {
namespace {

using Modes = Dist::Modes;

template <typename Change>
Dist withModes(const Dist &dist, int rank, Change change) {
  return Dist(rank, change(dist.registers()), change(dist.lanes()), change(dist.waves()));
}

} // namespace

Dist inRunsOfColumns(const Dist &dist, int64_t run) {
  return withModes(dist, 3, [&](const Modes &modes) {
    Modes result;
    for (const Dist::Mode &mode : modes) {
      if (mode.axis == 0) {
        result.push_back(mode);
        continue;
      }
      const int64_t inside = std::clamp<int64_t>(run / mode.stride, 1, mode.size);
      const int64_t reach = mode.stride * inside;
      require(mode.size % inside == 0 && (inside == mode.size || reach % run == 0),
              "the distribution {} cuts across runs of {} columns", dist.str(), run);
      result.push_back({inside, 2, mode.stride});
      result.push_back({mode.size / inside, 1, reach / run});
    }
    return result;
  });
}

Dist withoutLastAxis(const Dist &dist) {
  return Dist(2, dist.registers(), dist.lanes(), dist.waves());
}

Value alternateColumns(const Value &tile, int64_t run, int which) {
  // The first step from one run to the next goes, and every longer step is halved.
  const Dist half = withModes(inRunsOfColumns(tile.dist(), run), 2, [&](Modes modes) {
    for (Dist::Mode &mode : modes) {
      if (mode.axis == 2)
        mode.axis = 1;
      else if (mode.axis == 1 && mode.stride == 1)
        mode = {mode.size / 2, 1, run};
      else if (mode.axis == 1)
        mode.stride = mode.stride * run / 2;
    }
    return modes;
  });
  require(half.registerCount() * 2 == tile.length(),
          "no thread of {} holds both of two neighbouring runs of {} columns", tile.dist().str(),
          run);
  const Value registers = tile.registers();
  Operands kept;
  for (int reg = 0; reg < tile.length(); ++reg)
    if (tile.dist().at(0, 0, reg)[1] / run % 2 == which)
      kept.emplace_back(registers[reg]);
  return fromRegisters(half, concat(kept));
}

} // namespace flyc
