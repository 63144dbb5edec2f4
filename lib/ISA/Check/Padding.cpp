// Labels each line to learn its address, finds the short gaps, and inserts nops at those lines.
#include "ISA/Check/Padding.h"

#include "ISA/Assembler.h"
#include "ISA/Check/WaitStates.h"

#include <fmt/core.h>

namespace flyc::isa {
namespace {

constexpr std::string_view labelPrefix = "__flyc_line_";

std::vector<std::string> splitLines(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    size_t length = std::min(text.find('\n'), text.size() - 1) + 1;
    lines.emplace_back(text.substr(0, length));
    text.remove_prefix(length);
  }
  return lines;
}

/// Puts a symbol before each of the compiler's own instructions, which holds its line number.
std::string withLabels(const std::vector<std::string> &lines) {
  std::string text;
  bool isInline = false;
  for (size_t number = 0; number < lines.size(); ++number) {
    const std::string &line = lines[number];
    if (line.find(";#ASM") != std::string::npos)
      isInline = line.find(";#ASMSTART") != std::string::npos;
    if (!isInline && line.size() > 1 && line[0] == '\t' && line[1] >= 'a' && line[1] <= 'z')
      text += fmt::format(".type {0}{1},@object\n{0}{1}:\n", labelPrefix, number);
    text += line;
  }
  return text;
}

/// False if there was no short gap to pad.
bool padOnce(std::vector<std::string> &lines, Arch arch, unsigned waveSize) {
  CodeObject object = CodeObject::load(assemble(withLabels(lines), arch, waveSize));
  std::map<uint64_t, size_t> lineAt;
  for (const Symbol &label : object.variables())
    if (label.name.starts_with(labelPrefix))
      lineAt[label.address] = std::stoul(label.name.substr(labelPrefix.size()));

  std::map<size_t, unsigned, std::greater<>> missingBefore;
  for (const Function &function : decodeFunctions(object)) {
    std::map<unsigned, unsigned> added; // Before each step.
    for (const auto &[index, gap] : findShortGaps(function, findBounds(function))) {
      const Step &second = function.steps[index];
      if (!lineAt.contains(gap.first->address) || !lineAt.contains(second.address))
        continue;
      // Nops that are already planned for the gap's last block count towards it.
      unsigned start = function.blocks[second.block].begin;
      if (gap.first < &second)
        start = std::max(start, function.indexOf(*gap.first) + 1);
      unsigned missing = gap.missing();
      for (auto planned = added.lower_bound(start); planned != added.end(); ++planned)
        missing -= std::min(missing, planned->second);
      missingBefore[lineAt[second.address]] = added[index] = missing;
    }
  }
  for (auto [line, missing] : missingBefore)
    for (const std::string &nop : padding(missing, arch))
      lines.insert(lines.begin() + line, "\t" + nop + "\n");
  return !missingBefore.empty();
}

} // namespace

std::string padHazards(std::string_view assembly, Arch arch, unsigned waveSize) {
  std::vector<std::string> lines = splitLines(assembly);
  while (padOnce(lines, arch, waveSize)) {
  }
  std::string text;
  for (const std::string &line : lines)
    text += line;
  return text;
}

} // namespace flyc::isa
