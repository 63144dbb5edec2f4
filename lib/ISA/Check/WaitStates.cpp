// missing-wait-states: follows every path from the start of a hazard for as long as it lasts.
#include "ISA/Check/Checks.h"
#include "ISA/Check/Hazards.h"
#include "ISA/Check/Paths.h"

#include <fmt/core.h>

namespace flyc::isa {
namespace {

class WaitStateChecker {
public:
  WaitStateChecker(const Function &function, const Bounds &bounds, Reporter &reporter)
      : function(function), reporter(reporter), paths(function, bounds) {}

  void run() {
    for (const Step &step : function.steps)
      if (function.blocks[step.block].reachable)
        follow(step);
    for (const auto &[index, violation] : violations)
      report(function.steps[index], violation);
  }

private:
  struct Violation {
    const Step *first;
    Hazard hazard;
    unsigned gap;
    std::string_view doubt; ///< Empty if there is none.

    unsigned missing() const { return hazard.gap - gap; }
    auto rank() const { return std::pair(doubt.empty(), missing()); }
  };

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
    Violation violation{&first, hazard, position.gap};
    if (position.hasStalled)
      violation.doubt = "only a warning, since an instruction in the gap stalls for a time that "
                        "the manuals do not give";
    else if (feasible == Feasible::Perhaps)
      violation.doubt = doubtfulPath;
    record(position.step, violation);
    return violation.doubt.empty();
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

  void record(unsigned step, const Violation &violation) {
    auto [place, isNew] = violations.try_emplace(step, violation);
    if (!isNew && violation.rank() > place->second.rank())
      place->second = violation;
  }

  void report(const Step &second, const Violation &violation) {
    std::string_view unit = isGfx9(function.arch) ? "wait states" : "vector instructions";
    std::string remedy = isGfx9(function.arch) && violation.missing() <= 16
                             ? fmt::format("s_nop {}", violation.missing() - 1)
                             : fmt::format("{} x {}", violation.missing(),
                                           isGfx9(function.arch) ? "s_nop 0" : "v_nop");
    std::string message = fmt::format("{} is {} too soon: {} {} are needed, and there are {}",
                                      function.nameOf(violation.hazard.registers, second),
                                      violation.hazard.isOverwrite ? "overwritten" : "read",
                                      violation.hazard.gap, unit, violation.gap);
    std::string note = fmt::format("the hazard starts with {}; insert {}",
                                   reporter.describe(*violation.first), remedy);
    if (violation.doubt.empty())
      reporter.add("missing-wait-states", &second, message, {note});
    else
      reporter.addDoubtful("missing-wait-states", second, message, {note}, violation.doubt);
  }

  const Function &function;
  Reporter &reporter;
  PathFinder paths;
  std::map<unsigned, Violation> violations;
  std::vector<Position> work;
  std::set<Position> seen;
};

} // namespace

void checkWaitStates(const Function &function, const Bounds &bounds, Reporter &reporter) {
  if (std::ranges::count(function.steps, InstructionClass::Matrix, &Step::kind))
    WaitStateChecker(function, bounds, reporter).run();
}

} // namespace flyc::isa
