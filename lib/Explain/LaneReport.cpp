// Describes distributions and matrix instructions: which lane holds which element.
#include "Explain/Report.h"

#include "Support/Fail.h"

#include <fmt/format.h>

#include <algorithm>

namespace flyc::explain {
namespace {

constexpr int64_t mostHeldElements = 1 << 20;

int64_t heldElements(const Dist &dist) {
  return int64_t{dist.waveCount()} * dist.laneCount() * dist.registerCount();
}

/// The last axis across, and all the others down.
Grid laneMap(std::string caption, const Dist &dist) {
  if (heldElements(dist) > mostHeldElements)
    fail("the distribution holds {} elements, which is too many to show", heldElements(dist));
  const Layout indices = Layout::rowMajor(IntTuple::fromValues(dist.shape()));
  const int64_t columns = dist.shape().back();
  if (const int64_t copies = heldElements(dist) / indices.size(); copies > 1)
    caption += fmt::format("; {} threads hold each element, and the first is shown", copies);

  Grid grid = clippedGrid(std::move(caption), indices.size() / columns, columns);
  for (int thread = 0; thread < dist.waveCount() * dist.laneCount(); ++thread) {
    const int wave = thread / dist.laneCount();
    const int lane = thread % dist.laneCount();
    const std::string prefix = dist.waveCount() > 1 ? fmt::format("{}:", wave) : "";
    for (int reg = 0; reg < dist.registerCount(); ++reg) {
      const int64_t index = indices(IntTuple::fromValues(dist.at(wave, lane, reg)));
      if (index / columns >= tableLimit || index % columns >= tableLimit)
        continue;
      // Lanes 16 apart are often side by side, so they must differ in colour too.
      if (Cell &cell = grid.at(index / columns, index % columns); cell.text.empty())
        cell = {fmt::format("{}{}.{}", prefix, lane, reg), thread + thread / 16 * 3};
    }
  }
  return grid;
}

Json toJson(const Dist &dist) {
  std::vector<std::vector<Shape>> threads;
  for (int wave = 0; wave < dist.waveCount(); ++wave) {
    for (int lane = 0; lane < dist.laneCount(); ++lane) {
      std::vector<Shape> &held = threads.emplace_back();
      for (int reg = 0; reg < dist.registerCount(); ++reg)
        held.push_back(dist.at(wave, lane, reg));
    }
  }
  return {{"kind", "dist"},
          {"text", fmt::format("dist({})", dist.str())},
          {"shape", dist.shape()},
          {"threads", threads}};
}

std::vector<std::string_view> targetsWith(const MmaAtom &atom) {
  std::vector<std::string_view> names;
  for (const Target &target : Target::all())
    for (const MmaAtom &other : target.mmaAtoms)
      if (other.instruction == atom.instruction && other.a == atom.a && other.b == atom.b)
        names.push_back(target.name);
  return names;
}

Json factsOf(const MmaAtom &atom) {
  return {{"kind", "atom"},
          {"instruction", atom.instruction},
          {"targets", targetsWith(atom)},
          {"m", atom.m},
          {"n", atom.n},
          {"k", atom.k},
          {"a_type", name(atom.a)},
          {"b_type", name(atom.b)},
          {"c_type", name(atom.c)}};
}

std::string summaryOf(const MmaAtom &atom) {
  return fmt::format("{} += {} * {}, on {}", name(atom.c), name(atom.a), name(atom.b),
                     fmt::join(targetsWith(atom), " and "));
}

} // namespace

Report report(const Dist &dist) {
  const std::string caption = fmt::format("{}, as {}lane.element", shapeText(dist.shape()),
                                          dist.waveCount() > 1 ? "wave:" : "");
  return {{fmt::format("dist({})", dist.str()), {}, {laneMap(caption, dist)}}, toJson(dist)};
}

Report report(const MmaAtom &atom) {
  Report result{{std::string(atom.instruction),
                 {summaryOf(atom), "each cell is lane.element, counting a lane's elements from 0"}},
                factsOf(atom)};
  auto add = [&](const char *key, std::string_view what, const Dist &dist) {
    result.figure.grids.push_back(laneMap(fmt::format("{}: {}", what, dist.str()), dist));
    result.facts[key] = toJson(dist);
  };
  add("a", "A, M x K", atom.distA);
  add("b", "B, N x K", atom.distB);
  add("c", "C, M x N", atom.distC);
  if (atom.distScale) {
    add("scale", "Scales of A or B, rows x K/32", *atom.distScale);
    result.figure.notes.push_back(
        fmt::format("for other types, write atom({}, TYPE, TYPE_B)", atom.instruction));
  }
  return result;
}

Report report(const AtomList &list) {
  Report result{{"Matrix instructions"}, {{"kind", "atoms"}, {"atoms", Json::array()}}};
  std::vector<std::string> &lines = result.figure.notes;
  for (const Target &target : Target::all()) {
    if (list.target && list.target != &target)
      continue;
    for (const MmaAtom &atom : target.mmaAtoms) {
      std::string line = fmt::format("{:<35} {}", atom.instruction, summaryOf(atom));
      if (std::ranges::count(lines, line) > 0)
        continue;
      lines.push_back(std::move(line));
      result.facts["atoms"].push_back(factsOf(atom));
    }
  }
  return result;
}

} // namespace flyc::explain
