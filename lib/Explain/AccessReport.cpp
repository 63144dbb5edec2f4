// Describes an LDS access, and draws which lane meets which bank in its worst instruction.
#include "Explain/Report.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace flyc::explain {
namespace {

/// A row for each pass over the banks: a phase takes as many as its busiest bank has addresses.
Grid bankTable(const LdsAccess &access, const BankModel &model) {
  const LdsInstruction &worst = access.worst();
  // Accesses are aligned, so the banks of a wide one always go together.
  const int banksPerColumn = std::max(1, access.bytes / 4);
  const int columns = model.banks / banksPerColumn;
  Grid grid{fmt::format("Lanes by bank, in wave {}'s instruction at ({})", worst.wave,
                        fmt::join(worst.origin, ","))};
  for (int column = 0; column < columns; ++column)
    grid.columnNames.push_back(std::to_string(column * banksPerColumn));

  for (int phase = 0; phase < std::ssize(model.phases); ++phase) {
    std::map<int64_t, std::vector<int>> lanesAt;
    for (int lane : model.phases[phase])
      lanesAt[worst.addresses[lane] / 4 / banksPerColumn].push_back(lane);
    std::vector<std::vector<std::string>> queues(columns);
    size_t passes = 0;
    for (const auto &[place, lanes] : lanesAt) {
      std::vector<std::string> &queue = queues[place % columns];
      queue.push_back(fmt::format("{}{}", lanes.front(), lanes.size() > 1 ? "+" : ""));
      passes = std::max(passes, queue.size());
    }
    for (size_t pass = 0; pass < passes; ++pass) {
      grid.rowNames.push_back(pass == 0 ? fmt::format("phase {}", phase) : "");
      for (const std::vector<std::string> &queue : queues)
        grid.cells.push_back(pass < queue.size() ? Cell{queue[pass], phase, pass > 0} : Cell());
    }
  }
  return grid;
}

/// The layout that the compiler would pick for these reads, if it has fewer conflicts.
std::optional<LdsAccess> betterLayout(const LdsAccess &access) {
  TileAccess tile = access.tile;
  const Layout given = tile.shared.layout;
  if (tile.isWrite || given.rank() != 2 || access.worst().ways == 1)
    return std::nullopt;
  tile.shared =
      tile.target->sharedLayout(tile.type, {given.mode(0).size(), given.mode(1).size()}, tile.dist);
  if (byteSize(tile.type, tile.shared.layout.cosize()) > tile.target->sharedBytes)
    return std::nullopt;
  LdsAccess other = analyse(tile);
  if (other.bytes < access.bytes || other.worst().ways >= access.worst().ways)
    return std::nullopt;
  return other;
}

std::string verdictOn(const LdsAccess &access) {
  const int ways = access.worst().ways;
  return ways == 1 ? "no bank conflicts" : fmt::format("{}-way bank conflicts", ways);
}

} // namespace

Report report(const LdsAccess &access) {
  const TileAccess &tile = access.tile;
  const BankModel model = bankModel(*tile.target, access.bytes, tile.isWrite);
  const char *kind = tile.isWrite ? "write" : "read";
  const auto conflicted = std::ranges::count_if(
      access.instructions, [](const LdsInstruction &instruction) { return instruction.ways > 1; });

  Report result;
  result.figure.title =
      fmt::format("{} of {} {} on {}: {}", kind, name(tile.type), expressionFor(tile.shared),
                  tile.target->name, verdictOn(access));
  result.figure.notes = {
      fmt::format("instructions: {}, of {} bytes a lane; with conflicts: {}",
                  access.instructions.size(), access.bytes, conflicted),
      fmt::format("banks: {}; phases: {}, of {} lanes (counted from a model of the target)",
                  model.banks, model.phases.size(), model.phases.front().size())};
  result.figure.grids = {bankTable(access, model)};
  result.facts = {{"kind", kind},
                  {"arch", tile.target->name},
                  {"type", name(tile.type)},
                  {"layout", expressionFor(tile.shared)},
                  {"bytes", access.bytes},
                  {"ways", access.worst().ways},
                  {"instructions", access.instructions.size()},
                  {"conflicted_instructions", conflicted},
                  {"banks", model.banks},
                  {"phases", model.phases},
                  {"worst_addresses", access.worst().addresses},
                  {"better_layout", nullptr}};
  if (const std::optional<LdsAccess> better = betterLayout(access)) {
    const std::string expression = expressionFor(better->tile.shared);
    result.figure.notes.push_back(fmt::format("{} has {}", expression, verdictOn(*better)));
    result.facts["better_layout"] = expression;
  }
  return result;
}

} // namespace flyc::explain
