// A bounded search over paths, each with the conditions that it has assumed.
#include "ISA/Check/Paths.h"

#include <deque>

namespace flyc::isa {
namespace {

/// How many paths with the same count and certainty are followed through one block.
constexpr unsigned pathsPerBlock = 6;

struct Dominators {
  std::vector<unsigned> blocks;

  bool merge(Dominators other) {
    std::ranges::sort(other.blocks);
    return std::erase_if(blocks, [&](unsigned block) {
             return !std::ranges::binary_search(other.blocks, block);
           }) != 0;
  }
};

/// The blocks that can run after `from` and before `to`, without `from` running again.
std::set<unsigned> blocksBetween(const std::vector<std::vector<unsigned>> &predecessors,
                                 std::optional<unsigned> from, unsigned to) {
  std::set<unsigned> between;
  for (std::vector<unsigned> work = {to}; !work.empty();) {
    unsigned block = work.back();
    work.pop_back();
    for (unsigned before : predecessors[block])
      if (before != from && between.insert(before).second)
        work.push_back(before);
  }
  return between;
}

struct Path {
  unsigned step;
  unsigned count;
  Feasible feasible;
  /// Absent once the search has given up on them, and only asks where the graph leads.
  std::optional<Conditions> conditions;
};

} // namespace

void PathFinder::findDominators() {
  predecessors.resize(function.blocks.size());
  dominators.resize(function.blocks.size());
  auto entries = solveForward(function, Dominators{}, [&](unsigned block, Dominators &state) {
    function.spend(4 * state.blocks.size());
    state.blocks.push_back(block);
  });
  for (unsigned block = 0; block < entries.size(); ++block) {
    if (!entries[block])
      continue;
    dominators[block] = std::move(entries[block]->blocks);
    dominators[block].push_back(block);
    for (unsigned next : function.blocks[block].successors)
      predecessors[next].push_back(block);
  }
}

Conditions PathFinder::conditionsAfter(const Step &start, Unknowns &unknowns) {
  if (dominators.empty())
    findDominators();
  Conditions conditions(function, bounds, unknowns);
  std::optional<unsigned> previous;
  for (unsigned block : dominators[start.block]) {
    std::set<unsigned> between = blocksBetween(predecessors, previous, block);
    if (previous && function.blocks[*previous].successors.size() == 2) {
      auto leadsHere = [&](unsigned way) {
        unsigned next = function.blocks[*previous].successors[way];
        return next == block || between.contains(next);
      };
      if (leadsHere(0) != leadsHere(1))
        conditions.assume(function.steps[function.blocks[*previous].end - 1], leadsHere(1));
    }
    RegisterSet changed;
    for (unsigned other : between) {
      function.spend(16 + function.stepsOf(other).size());
      for (const Step &step : function.stepsOf(other))
        changed |= scalarsWrittenBy(step);
    }
    function.spend(128 + 16 * function.stepsOf(block).size());
    conditions.forget(changed);
    for (const Step &step : function.stepsOf(block))
      if (block != start.block || step.address <= start.address)
        conditions.step(step);
    previous = block;
  }
  return conditions;
}

std::vector<Feasible> PathFinder::explore(const Step &start, const Advance &advance) {
  function.spend(function.steps.size());
  Unknowns unknowns;
  std::vector<Feasible> reached(function.steps.size(), Feasible::No);
  std::map<std::tuple<unsigned, unsigned, Feasible>, unsigned> visits;
  std::deque<Path> work;

  auto leaveBlock = [&](const Path &path, const Step &last) {
    const std::vector<unsigned> &successors = function.blocks[last.block].successors;
    for (unsigned way = 0; way < successors.size(); ++way) {
      function.spend(path.conditions ? 128 + function.blocks.size() : 16);
      Path next = path;
      next.step = function.blocks[successors[way]].begin;
      if (successors.size() == 2 && next.conditions)
        next.feasible = std::min(next.feasible, next.conditions->assume(last, way == 1));
      if (next.feasible == Feasible::No)
        continue;
      if (!next.conditions || ++visits[{next.step, next.count, next.feasible}] > pathsPerBlock) {
        next.conditions.reset();
        next.feasible = Feasible::Perhaps;
        if (visits[{next.step, next.count, Feasible::No}]++)
          continue;
      }
      work.push_back(std::move(next));
    }
  };

  Path first{function.indexOf(start) + 1, 0, Feasible::Yes, conditionsAfter(start, unknowns)};
  if (first.step == function.blocks[start.block].end)
    leaveBlock(first, start);
  else
    work.push_back(std::move(first));

  for (; !work.empty(); work.pop_front()) {
    Path &path = work.front();
    for (unsigned end = function.blocks[function.steps[path.step].block].end;; ++path.step) {
      const Step &step = function.steps[path.step];
      function.spend(path.conditions ? 16 : 2);
      reached[path.step] = std::max(reached[path.step], path.feasible);
      std::optional<unsigned> count = advance(step, path.count);
      if (!count)
        break;
      path.count = *count;
      if (path.conditions)
        path.conditions->step(step);
      if (path.step + 1 == end) {
        leaveBlock(path, step);
        break;
      }
    }
  }
  return reached;
}

} // namespace flyc::isa
