// flyc diff: the statistics of two builds, side by side.
#include "Command.h"
#include "Json.h"
#include "Statistics.h"
#include "Terminal.h"

#include <fmt/core.h>

#include <algorithm>

namespace flyc::cli {
namespace {

struct Change {
  std::string key;
  std::string label;
  unsigned before = 0;
  unsigned after = 0;

  int64_t delta() const { return int64_t(after) - before; }
};

struct Section {
  const char *key;
  const char *title;
  std::vector<Change> changes;
  bool showsUnchanged = true;
};

std::vector<Change> pairUp(const std::vector<Figure> &before, const std::vector<Figure> &after) {
  std::vector<Change> changes;
  changes.reserve(before.size());
  for (const Figure &figure : before)
    changes.push_back({figure.key, figure.label, figure.value});
  for (const Figure &figure : after) {
    auto found = std::ranges::find(changes, figure.key, &Change::key);
    if (found == changes.end())
      changes.push_back({figure.key, figure.label, 0, figure.value});
    else
      found->after = figure.value;
  }
  return changes;
}

std::vector<Section> compare(const KernelStats &before, const KernelStats &after) {
  auto hotLoop = [](const KernelStats &kernel) {
    return classFigures(kernel.hotLoop ? kernel.hotLoop->steadyPath : InstructionMix());
  };
  std::vector<Change> opcodes =
      pairUp(opcodeFigures(before.instructions), opcodeFigures(after.instructions));
  std::ranges::sort(opcodes, {}, [](const Change &change) {
    return std::pair(-std::abs(change.delta()), std::string_view(change.key));
  });
  return {{"resources", "resources", pairUp(resourceFigures(before), resourceFigures(after))},
          {"instructions", "whole kernel",
           pairUp(classFigures(before.instructions), classFigures(after.instructions))},
          {"hot_loop", "hot loop, steady path", pairUp(hotLoop(before), hotLoop(after))},
          {"opcodes", "opcodes that changed", opcodes, false}};
}

std::string describe(const Change &change) {
  if (change.delta() == 0)
    return "";
  if (change.before == 0)
    return fmt::format("{:+}", change.delta());
  return fmt::format("{:+} ({:+.1f}%)", change.delta(), 100.0 * change.delta() / change.before);
}

void print(const std::vector<Section> &sections) {
  std::vector<std::vector<std::string>> table = {{"", "before", "after", "change"}};
  for (const Section &section : sections) {
    bool hasTitle = false;
    for (const Change &change : section.changes) {
      if (change.delta() == 0 && (!section.showsUnchanged || change.before == 0))
        continue;
      if (!std::exchange(hasTitle, true))
        table.push_back({section.title, "", "", ""});
      table.push_back({"  " + change.label, std::to_string(change.before),
                       std::to_string(change.after), describe(change)});
    }
  }
  printTable(table, 2);
}

Json toJson(const KernelStats &before, const KernelStats &after) {
  Json object = {{"before", before.name}, {"after", after.name}};
  for (const Section &section : compare(before, after))
    for (const Change &change : section.changes)
      object[section.key][change.key] = {{"before", change.before}, {"after", change.after}};
  return object;
}

/// The kernel of the same name; where each file has one kernel, that one.
const KernelStats *partnerOf(const KernelStats &kernel, const CodeObjectStats &own,
                             const CodeObjectStats &other) {
  if (own.kernels.size() == 1 && other.kernels.size() == 1)
    return &other.kernels.front();
  auto found = std::ranges::find(other.kernels, kernel.name, &KernelStats::name);
  return found == other.kernels.end() ? nullptr : &*found;
}

std::vector<std::string> unpaired(const CodeObjectStats &own, const CodeObjectStats &other) {
  std::vector<std::string> names;
  for (const KernelStats &kernel : own.kernels)
    if (!partnerOf(kernel, own, other))
      names.push_back(kernel.name);
  return names;
}

class DiffCommand : public Command {
public:
  void declare(Arguments &arguments) override {
    arguments.positional("BEFORE", beforePath, "A code object");
    arguments.positional("AFTER", afterPath, "Another");
    arguments.option("--kernel", "TEXT", filter, "Only the kernels whose name contains this");
    arguments.flag("--json", json, "Print the report as JSON");
  }

  int run() override {
    CodeObjectStats before = readStats(beforePath, filter);
    CodeObjectStats after = readStats(afterPath, filter);
    Json kernels = Json::array();
    for (const KernelStats &old : before.kernels) {
      const KernelStats *current = partnerOf(old, before, after);
      if (!current)
        continue;
      if (json) {
        kernels.push_back(toJson(old, *current));
        continue;
      }
      fmt::print("{} for {} -> {} for {}\n", styled(old.name, Style::Bold), before.arch,
                 styled(current->name, Style::Bold), after.arch);
      print(compare(old, *current));
    }
    if (json) {
      printJson({{"kernels", kernels},
                 {"only_before", unpaired(before, after)},
                 {"only_after", unpaired(after, before)}});
      return success;
    }
    for (const std::string &name : unpaired(before, after))
      fmt::print("{} is only in {}\n", name, beforePath);
    for (const std::string &name : unpaired(after, before))
      fmt::print("{} is only in {}\n", name, afterPath);
    return success;
  }

private:
  std::string beforePath;
  std::string afterPath;
  std::string filter;
  bool json = false;
};

} // namespace

std::unique_ptr<Command> makeDiffCommand() { return std::make_unique<DiffCommand>(); }

} // namespace flyc::cli
