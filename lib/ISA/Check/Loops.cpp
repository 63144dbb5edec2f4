// Finds loops by taking strongly connected components apart, header by header.
#include "ISA/Check/Loops.h"

#include <map>

namespace flyc::isa {
namespace {

using Blocks = std::vector<unsigned>;
using Edges = std::vector<Blocks>;

/// Appends what `root` reaches to `order`, in postorder, and clears its mark in `unvisited`.
void visit(unsigned root, const Edges &edges, std::vector<bool> &unvisited, Blocks &order) {
  if (!unvisited[root])
    return;
  unvisited[root] = false;
  std::vector<std::pair<unsigned, size_t>> stack = {{root, 0}};
  while (!stack.empty()) {
    auto &[block, taken] = stack.back();
    if (taken == edges[block].size()) {
      order.push_back(block);
      stack.pop_back();
    } else if (unsigned next = edges[block][taken++]; unvisited[next]) {
      unvisited[next] = false;
      stack.emplace_back(next, 0);
    }
  }
}

std::vector<bool> marksFor(const Blocks &blocks, size_t size) {
  std::vector<bool> marks(size);
  for (unsigned block : blocks)
    marks[block] = true;
  return marks;
}

class LoopFinder {
public:
  explicit LoopFinder(const Function &function)
      : function(function), forward(function.blocks.size()), backward(function.blocks.size()) {
    for (unsigned block = 0; block < function.blocks.size(); ++block) {
      forward[block] = function.blocks[block].successors;
      for (unsigned next : forward[block])
        backward[next].push_back(block);
      if (function.blocks[block].reachable)
        regions.front().push_back(block);
    }
  }

  std::vector<Loop> run() {
    while (!regions.empty()) {
      Blocks region = std::move(regions.back());
      regions.pop_back();
      for (Blocks &cycle : cyclesIn(region))
        takeApart(std::move(cycle));
    }
    std::vector<Loop> loops;
    loops.reserve(headers.size());
    for (const auto &[blocks, header] : headers)
      loops.push_back({header, blocks});
    std::ranges::sort(loops, [](const Loop &a, const Loop &b) {
      return std::tie(a.header, a.blocks) < std::tie(b.header, b.blocks);
    });
    return loops;
  }

private:
  /// Kosaraju's algorithm, on the part of the graph in `region`.
  std::vector<Blocks> cyclesIn(const Blocks &region) const {
    function.spend(16 * region.size() + forward.size() / 64);
    Blocks order;
    std::vector<bool> unvisited = marksFor(region, forward.size());
    for (unsigned block : region)
      visit(block, forward, unvisited, order);
    unvisited = marksFor(region, forward.size());
    std::vector<Blocks> cycles;
    for (auto root = order.rbegin(); root != order.rend(); ++root) {
      Blocks component;
      visit(*root, backward, unvisited, component);
      std::ranges::sort(component);
      if (component.size() > 1 || (!component.empty() && std::ranges::count(forward[*root], *root)))
        cycles.push_back(std::move(component));
    }
    return cycles;
  }

  void takeApart(Blocks cycle) {
    auto isOutside = [&](unsigned block) { return !std::ranges::binary_search(cycle, block); };
    Blocks entries;
    for (unsigned block : cycle)
      if (std::ranges::any_of(backward[block], isOutside))
        entries.push_back(block);
    unsigned header =
        headers.try_emplace(cycle, entries.empty() ? cycle[0] : entries[0]).first->second;
    if (entries.size() > 1)
      addBackwardBranchLoops(cycle);
    std::erase(cycle, header);
    regions.push_back(std::move(cycle));
  }

  /// With several entries there is no true header, and taking one out may cut an inner loop. The
  /// span of each backward branch finds those.
  void addBackwardBranchLoops(const Blocks &cycle) {
    std::map<unsigned, unsigned> bottoms;
    for (unsigned block : cycle)
      for (unsigned next : forward[block])
        if (next <= block)
          bottoms[next] = block;
    for (auto [top, bottom] : bottoms) {
      Blocks span(std::ranges::lower_bound(cycle, top), std::ranges::upper_bound(cycle, bottom));
      for (Blocks &inner : cyclesIn(span))
        if (inner.front() == top)
          headers.try_emplace(std::move(inner), top);
    }
  }

  const Function &function;
  Edges forward;
  Edges backward;
  std::vector<Blocks> regions = {{}};
  std::map<Blocks, unsigned> headers;
};

Edges edgesWithin(const Function &function, const Loop &loop, bool assumeExec) {
  function.spend(function.blocks.size());
  Edges edges(function.blocks.size());
  for (unsigned block : loop.blocks) {
    Blocks &out = edges[block];
    out = function.blocks[block].successors;
    std::erase_if(out, [&](unsigned next) { return !loop.contains(next); });
    if (!assumeExec || out.size() != 2 || out[1] <= block)
      continue;
    const std::string &branch = function.steps[function.blocks[block].end - 1].mnemonic;
    if (branch == "s_cbranch_execz")
      out.pop_back();
    else if (branch == "s_cbranch_execnz")
      out.erase(out.begin());
  }
  return edges;
}

/// Empty if `edges` leave no way round.
Trace bestTrip(const Function &function, const Loop &loop, const Edges &edges) {
  struct Way {
    int matrix = 0;
    int negatedLength = 0;
    unsigned next = 0;
    auto operator<=>(const Way &) const = default;
  };
  Blocks order;
  std::vector<bool> unvisited = marksFor(loop.blocks, edges.size());
  visit(loop.header, edges, unvisited, order);
  std::map<unsigned, Way> best; // From a block to the back edge.
  for (unsigned block : order) {
    std::optional<Way> choice;
    for (unsigned next : edges[block]) {
      if (next != loop.header && !best.contains(next))
        continue;
      Way way = next == loop.header ? Way{} : best[next];
      way.next = next;
      choice = std::max(choice.value_or(way), way);
    }
    if (!choice)
      continue;
    std::span<const Step> steps = function.stepsOf(block);
    choice->matrix += std::ranges::count(steps, InstructionClass::Matrix, &Step::kind);
    choice->negatedLength -= steps.size();
    best[block] = *choice;
  }
  Trace trip;
  if (!best.contains(loop.header))
    return trip;
  unsigned block = loop.header;
  do {
    for (const Step &step : function.stepsOf(block))
      trip.push_back(&step);
    block = best[block].next;
  } while (block != loop.header);
  return trip;
}

} // namespace

std::vector<Loop> findLoops(const Function &function) { return LoopFinder(function).run(); }

std::vector<Loop> innermost(const Function &function, const std::vector<Loop> &loops) {
  std::vector<Loop> result;
  for (const Loop &loop : loops) {
    auto isInside = [&](const Loop &other) {
      bool mayBe = other.blocks.size() < loop.blocks.size() && loop.contains(other.header);
      function.spend(mayBe ? loop.blocks.size() : 1);
      return mayBe && std::ranges::includes(loop.blocks, other.blocks);
    };
    if (std::ranges::none_of(loops, isInside))
      result.push_back(loop);
  }
  return result;
}

std::vector<Loop> workLoops(const Function &function, const std::vector<Loop> &loops) {
  std::vector<Loop> withMatrix;
  for (const Loop &loop : loops)
    if (countClass(bodyOf(function, loop), InstructionClass::Matrix))
      withMatrix.push_back(loop);
  return innermost(function, withMatrix.empty() ? loops : withMatrix);
}

Trace bodyOf(const Function &function, const Loop &loop) {
  Trace body;
  for (unsigned block : loop.blocks)
    for (const Step &step : function.stepsOf(block))
      body.push_back(&step);
  function.spend(4 * body.size());
  return body;
}

Trace steadyPath(const Function &function, const Loop &loop) {
  Trace trip = bestTrip(function, loop, edgesWithin(function, loop, true));
  return trip.empty() ? bestTrip(function, loop, edgesWithin(function, loop, false)) : trip;
}

unsigned countClass(const Trace &trace, InstructionClass kind) {
  return std::ranges::count(trace, kind, &Step::kind);
}

bool isWaterfall(const Function &function, const Trace &body) {
  auto any = [&](auto predicate) {
    function.spend(body.size());
    return std::ranges::any_of(body, predicate);
  };
  // A loop that merely diverges also reads lanes and narrows EXEC. The mark of a waterfall is that
  // it compares a VGPR with its own first lane.
  auto isComparedWithItsSource = [&](const Step *read) {
    return read->mnemonic == "v_readfirstlane_b32" && any([&](const Step *compare) {
             return startsWithAny(compare->mnemonic, {"v_cmp_eq_", "v_cmpx_eq_"}) &&
                    compare->reads.overlap(read->writes) && compare->reads.overlap(read->reads);
           });
  };
  return any([](const Step *step) { return step->mnemonic.starts_with("s_cbranch_exec"); }) &&
         any(isComparedWithItsSource);
}

} // namespace flyc::isa
