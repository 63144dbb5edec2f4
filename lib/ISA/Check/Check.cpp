// Runs every check on every function, and words the findings.
#include "ISA/Check/Checks.h"
#include "Support/Fail.h"
#include "Support/Spelling.h"

namespace flyc {
namespace {

/// The errors, then the warnings.
constexpr std::string_view ids[] = {
    "unwaited-result", "missing-wait-states", "undeclared-clobber", "illegal-instruction",
    "lds-overflow",    "data-race",           "out-of-bounds",      "uninitialized-read",
    "deadlock",        "waterfall",           "prefetch-drain",     "spill",
    "bank-conflict"};

Severity severityOf(std::string_view id) {
  return std::ranges::find(ids, id) < std::ranges::find(ids, "waterfall") ? Severity::Error
                                                                          : Severity::Warning;
}

constexpr unsigned maxFindingsPerId = 10;

} // namespace

namespace isa {

void Reporter::add(std::string_view id, const Step *step, std::string message,
                   std::vector<std::string> notes) {
  add(id, severityOf(id), step, std::move(message), std::move(notes));
}

void Reporter::addDoubtful(std::string_view id, const Step &step, std::string message,
                           std::vector<std::string> notes, std::string_view doubt) {
  notes.emplace_back(doubt);
  add(id, Severity::Warning, &step, std::move(message), std::move(notes));
}

void Reporter::add(std::string_view id, Severity severity, const Step *step, std::string message,
                   std::vector<std::string> notes) {
  Tally &tally = findings[{id, severity}];
  if (++tally.count > maxFindingsPerId)
    return;
  Finding finding{.id = std::string(id),
                  .severity = severity,
                  .kernel = function.name,
                  .message = std::move(message),
                  .notes = std::move(notes)};
  if (step) {
    finding.address = step->address;
    finding.instruction = step->text;
  }
  // Waits and copies that the back end adds have no line; the next instruction's is the nearest.
  for (unsigned i = step ? function.indexOf(*step) : 0; i < function.steps.size(); ++i)
    if (std::optional<SourceLine> line = object.sourceLine(function.steps[i].address)) {
      finding.file = line->file;
      finding.line = line->line;
      break;
    }
  tally.place = report.findings.size();
  report.findings.push_back(std::move(finding));
}

void Reporter::addGap(const Step &step, const std::string &reason) {
  Tally &tally = gaps[reason];
  if (tally.count++)
    return;
  tally.place = report.unanalysed.size();
  report.unanalysed.push_back(fmt::format("in {}, {}: {}", function.name, describe(step), reason));
}

std::string Reporter::describe(const Step &step) const {
  std::string text = fmt::format("'{}' at {:#x}", step.text, step.address);
  if (std::optional<SourceLine> line = object.sourceLine(step.address))
    text += fmt::format(" ({}:{})", line->file.substr(line->file.rfind('/') + 1), line->line);
  return text;
}

void Reporter::finish() {
  for (const auto &[id, tally] : findings)
    if (tally.count > maxFindingsPerId)
      report.findings[tally.place].notes.push_back(
          fmt::format("{} more of this kind are not shown", tally.count - maxFindingsPerId));
  for (const auto &[reason, tally] : gaps)
    if (tally.count > 1)
      report.unanalysed[tally.place] += fmt::format(" (and {} more)", tally.count - 1);
}

} // namespace isa

std::string Finding::str() const {
  std::string text = file.empty() ? "" : line ? fmt::format("{}:{}: ", file, line) : file + ": ";
  text +=
      fmt::format("{}: {} [{}]", severity == Severity::Error ? "error" : "warning", message, id);
  if (!kernel.empty())
    text += "\n  in " + kernel;
  if (address)
    text += fmt::format(" at {:#x}", *address);
  if (!instruction.empty())
    text += ": " + instruction;
  for (const std::string &note : notes)
    text += "\n  note: " + note;
  return text;
}

bool CheckReport::hasErrors() const {
  return std::ranges::count(findings, Severity::Error, &Finding::severity) != 0;
}

void CheckReport::applyPolicy(std::span<const std::string> allowed, bool strict) {
  for (const std::string &id : allowed)
    if (!std::ranges::count(ids, id))
      fail("{}", unknownName("finding id", id, {std::begin(ids), std::end(ids)}));
  std::erase_if(findings, [&](const Finding &f) { return std::ranges::count(allowed, f.id) != 0; });
  if (strict)
    for (Finding &finding : findings)
      finding.severity = Severity::Error;
}

std::span<const std::string_view> findingIds() { return ids; }

CheckReport check(std::span<const std::byte> codeObject) {
  using namespace isa;
  CodeObject object = CodeObject::load(codeObject);
  CheckReport report{.arch = std::string(archName(object.arch()))};
  for (const Function &function : decodeFunctions(object)) {
    if (function.kernel)
      report.kernels.push_back(function.name);
    Reporter reporter(object, function, report);
    if (checkLegality(function, reporter)) {
      for (const auto &[step, reason] : function.gaps)
        reporter.addGap(function.steps[step], reason);
      Bounds bounds = findBounds(function);
      std::vector<Loop> loops = findLoops(function);
      checkLdsSize(function, bounds.lds, reporter);
      checkWaits(function, bounds, reporter);
      checkWaitStates(function, bounds, reporter);
      checkWaterfalls(function, loops, reporter);
      checkPrefetches(function, loops, bounds.lds, reporter);
      checkSpills(function, reporter);
    }
    reporter.finish();
  }
  if (object.functions().empty())
    report.unanalysed.emplace_back("the code object has no kernel or function symbol");
  return report;
}

} // namespace flyc
