// missing-wait-states: follows every path from the start of a hazard for as long as it lasts.
#include "ISA/Check/WaitStates.h"

#include "ISA/Check/Checks.h"
#include "ISA/Check/Paths.h"

#include <fmt/format.h>

namespace flyc::isa {
namespace {

class GapFinder {
public:
  GapFinder(const Function &function, const Bounds &bounds)
      : function(function), paths(function, bounds) {}

  std::map<unsigned, ShortGap> run() {
    for (const Step &step : function.steps)
      if (function.blocks[step.block].reachable)
        follow(step);
    return std::move(gaps);
  }

private:
  struct Position {
    unsigned step;
    unsigned gap;
    bool hasStalled;
    auto operator<=>(const Position &) const = default;
  };

  void follow(const Step &first) {
    unsigned horizon = longestHazardFrom(first, function.arch);
    if (horizon == 0)
      return;
    work.clear();
    seen.clear();
    queueSuccessors(first, {});
    while (!work.empty()) {
      Position position = work.back();
      work.pop_back();
      function.spend(4);
      const Step &second = function.steps[position.step];
      Hazard hazard = hazardBetween(function, first, second);
      if (hazard.gap > position.gap && judge(first, hazard, position))
        continue;
      position.gap += gapFilledBy(second, function.arch);
      position.hasStalled |= first.is(InstructionClass::Matrix) && stallsBehindMatrix(second);
      if (position.gap < horizon && !second.isCall())
        queueSuccessors(second, position);
    }
  }

  /// Records a gap that is too short, unless no path can run it. True if it is an error.
  bool judge(const Step &first, const Hazard &hazard, const Position &position) {
    auto whileTooShort = [&](const Step &step, unsigned gap) {
      gap += gapFilledBy(step, function.arch);
      return gap < hazard.gap ? std::optional(gap) : std::nullopt;
    };
    Feasible feasible = paths.explore(first, whileTooShort)[position.step];
    if (feasible == Feasible::No)
      return false;
    ShortGap found{&first, hazard, position.gap};
    if (position.hasStalled)
      found.doubt = "only a warning, since an instruction in the gap stalls for a time that "
                    "the manuals do not give";
    else if (feasible == Feasible::Perhaps)
      found.doubt = doubtfulPath;
    record(position.step, found);
    return found.doubt.empty();
  }

  void queueSuccessors(const Step &step, Position position) {
    const Block &block = function.blocks[step.block];
    position.step = function.indexOf(step) + 1;
    if (position.step < block.end)
      return work.push_back(position);
    for (unsigned next : block.successors) {
      position.step = function.blocks[next].begin;
      if (seen.insert(position).second)
        work.push_back(position);
    }
  }

  void record(unsigned step, const ShortGap &found) {
    auto rank = [](const ShortGap &gap) { return std::pair(gap.doubt.empty(), gap.missing()); };
    auto [place, isNew] = gaps.try_emplace(step, found);
    if (!isNew && rank(found) > rank(place->second))
      place->second = found;
  }

  const Function &function;
  PathFinder paths;
  std::map<unsigned, ShortGap> gaps;
  std::vector<Position> work;
  std::set<Position> seen;
};

void report(const Function &function, const Step &second, const ShortGap &found,
            Reporter &reporter) {
  std::string message =
      fmt::format("{} is {} too soon: {} {} are needed, and there are {}",
                  function.nameOf(found.hazard.registers, second),
                  found.hazard.isOverwrite ? "overwritten" : "read", found.hazard.gap,
                  isGfx9(function.arch) ? "wait states" : "vector instructions", found.gap);
  std::string note =
      fmt::format("the hazard starts with {}; insert {}", reporter.describe(*found.first),
                  fmt::join(padding(found.missing(), function.arch), ", "));
  if (found.doubt.empty())
    reporter.add("missing-wait-states", &second, message, {note});
  else
    reporter.addDoubtful("missing-wait-states", second, message, {note}, found.doubt);
}

} // namespace

std::map<unsigned, ShortGap> findShortGaps(const Function &function, const Bounds &bounds) {
  if (!std::ranges::count(function.steps, InstructionClass::Matrix, &Step::kind))
    return {};
  return GapFinder(function, bounds).run();
}

std::vector<std::string> padding(unsigned missing, Arch arch) {
  std::vector<std::string> nops;
  while (missing) {
    unsigned filled = isGfx9(arch) ? std::min(missing, 16U) : 1;
    nops.push_back(isGfx9(arch) ? fmt::format("s_nop {}", filled - 1) : "v_nop");
    missing -= filled;
  }
  return nops;
}

void checkWaitStates(const Function &function, const Bounds &bounds, Reporter &reporter) {
  for (const auto &[index, found] : findShortGaps(function, bounds))
    report(function, function.steps[index], found, reporter);
}

} // namespace flyc::isa
