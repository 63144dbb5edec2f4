// missing-wait-states: follows every path from the start of a hazard for as long as it lasts.
#include "ISA/Check/Checks.h"
#include "ISA/Check/Hazards.h"

#include <fmt/core.h>

namespace flyc::isa {
namespace {

class WaitStateChecker {
public:
  WaitStateChecker(const Function &function, Reporter &reporter)
      : function(function), reporter(reporter) {}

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

    unsigned missing() const { return hazard.gap - gap; }
  };

  struct Position {
    unsigned step;
    unsigned gap;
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
      if (hazard.gap > position.gap) {
        record(position.step, {&first, hazard, position.gap});
        continue;
      }
      position.gap += gapFilledBy(second, function.arch);
      if (position.gap < horizon && !second.isCall())
        queueSuccessors(second, position);
    }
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
    if (!isNew && violation.missing() > place->second.missing())
      place->second = violation;
  }

  void report(const Step &second, const Violation &violation) {
    std::string_view unit = isGfx9(function.arch) ? "wait states" : "vector instructions";
    std::string remedy = isGfx9(function.arch) && violation.missing() <= 16
                             ? fmt::format("s_nop {}", violation.missing() - 1)
                             : fmt::format("{} x {}", violation.missing(),
                                           isGfx9(function.arch) ? "s_nop 0" : "v_nop");
    reporter.add("missing-wait-states", &second,
                 fmt::format("{} is {} too soon: {} {} are needed, and there are {}",
                             function.nameOf(violation.hazard.registers, second),
                             violation.hazard.isOverwrite ? "overwritten" : "read",
                             violation.hazard.gap, unit, violation.gap),
                 {fmt::format("the hazard starts with {}; insert {}",
                              reporter.describe(*violation.first), remedy)});
  }

  const Function &function;
  Reporter &reporter;
  std::map<unsigned, Violation> violations;
  std::vector<Position> work;
  std::set<Position> seen;
};

} // namespace

void checkWaitStates(const Function &function, Reporter &reporter) {
  if (std::ranges::count(function.steps, InstructionClass::Matrix, &Step::kind))
    WaitStateChecker(function, reporter).run();
}

} // namespace flyc::isa
