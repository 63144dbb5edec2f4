// Reads findings from the emulator's text, which is all that crosses HIP's interface.
#include "RunFindings.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <tuple>

namespace flyc::cli {
namespace {

constexpr size_t none = std::string_view::npos;

/// Removes and returns what comes before `separator`, or everything if there is none.
std::string_view takeUntil(std::string_view &text, std::string_view separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), head.size() + separator.size()));
  return head;
}

/// `prefix` is "FILE:LINE: " or empty.
void readSource(std::string_view prefix, Finding &finding) {
  prefix = prefix.substr(0, prefix.rfind(": "));
  const size_t colon = prefix.rfind(':');
  if (colon == none)
    return;
  finding.file = prefix.substr(0, colon);
  std::from_chars(prefix.data() + colon + 1, prefix.data() + prefix.size(), finding.line);
}

/// Reads "... KERNEL at 0xADDRESS: INSTRUCTION", and returns what comes before the kernel's name.
std::string_view readSite(std::string_view site, Finding &finding) {
  constexpr std::string_view marker = " at 0x";
  const size_t at = site.rfind(marker);
  if (at == none)
    return site;
  const size_t kernel = site.substr(0, at).rfind(' ') + 1;
  finding.kernel = site.substr(kernel, at - kernel);
  std::string_view rest = site.substr(at + marker.size());
  const std::string_view digits = takeUntil(rest, ": ");
  std::from_chars(digits.data(), digits.data() + digits.size(), finding.address.emplace(), 16);
  finding.instruction = rest;
  return site.substr(0, kernel);
}

std::string_view unindented(std::string_view line) {
  return line.substr(std::min(line.size(), line.find_first_not_of(' ')));
}

} // namespace

std::optional<Finding> findingIn(std::string_view errorText) {
  takeUntil(errorText, " failed with hipError");
  takeUntil(errorText, ": ");
  std::string_view headline = takeUntil(errorText, "\n");
  if (headline.find("error: ") == none)
    return std::nullopt;

  Finding finding;
  readSource(takeUntil(headline, "error: "), finding);
  if (const size_t id = headline.rfind(" ["); id != none && headline.ends_with(']')) {
    finding.id = headline.substr(id + 2, headline.size() - id - 3);
    headline = headline.substr(0, id);
  }
  finding.message = headline;

  const std::string_view site = unindented(takeUntil(errorText, "\n"));
  readSite(site, finding);
  finding.notes.emplace_back(site); // It also names the workgroup, wave and lane.
  while (!errorText.empty())
    finding.notes.emplace_back(unindented(takeUntil(errorText, "\n")));
  return finding;
}

std::vector<Finding> bankConflictsIn(const std::map<std::string, int64_t> &counters) {
  constexpr std::string_view prefix = "bank_conflicts/";
  struct Line {
    Finding first;
    int64_t cycles = 0;
    int instructions = 0;
  };
  // One tile access is many instructions. With no line table, each stands alone.
  std::map<std::tuple<std::string, std::string, unsigned, uint64_t>, Line> lines;
  for (const auto &[name, cycles] : counters) {
    if (!name.starts_with(prefix))
      continue;
    Finding site{.id = "bank-conflict", .severity = Severity::Warning};
    readSource(readSite(std::string_view(name).substr(prefix.size()), site), site);
    Line &line =
        lines[{site.kernel, site.file, site.line, site.line ? 0 : site.address.value_or(0)}];
    if (line.instructions++ == 0 || site.address < line.first.address)
      line.first = site;
    line.cycles += cycles;
  }

  std::vector<Finding> findings;
  for (const auto &[key, line] : lines) {
    Finding &finding = findings.emplace_back(line.first);
    finding.message = fmt::format("LDS bank conflicts add {} cycles over all waves", line.cycles);
    if (line.instructions > 1)
      finding.notes.push_back(fmt::format("it is the first of {} on this line", line.instructions));
  }
  std::ranges::stable_sort(findings, {}, &Finding::address);
  return findings;
}

} // namespace flyc::cli
