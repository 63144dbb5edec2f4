#include "Tune/Goldens.h"

#include "Registry/Records.h"
#include "Support/Fail.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace flyc::tune {
namespace {

constexpr RecordFormat goldenFormat{"flyc-goldens", 1,
                                    "kernel | target | workload | figures | method"};

void compareFigures(const Settings &golden, const Settings &current, GateResult &result) {
  for (const auto &[name, value] : golden) {
    if (!current.contains(name)) {
      result.failures.push_back(fmt::format("{} was not evaluated", name));
      continue;
    }
    const double before = golden.real(name), now = current.real(name);
    if (now == before)
      continue;
    std::string change = fmt::format("{} {} -> {}", name, value, current.text(name));
    if (before > 0)
      change += fmt::format(" ({:+.1f}%)", 100 * (now / before - 1));
    // Written so that a NaN fails, and so that rounding cannot let exactly +5% through.
    if (!(now < before * (1 + gateMargin - 1e-9)))
      result.failures.push_back(change);
    else if (now <= before * (1 - gateMargin))
      result.gains.push_back(change);
  }
  for (const auto &[name, value] : current)
    if (!golden.contains(name))
      result.failures.push_back(fmt::format("{} has no golden", name));
}

} // namespace

std::string GateCase::title() const {
  return fmt::format("{} {} on {}", kernel, workload.str(), arch);
}

std::vector<GateCase> parseGoldens(std::string_view text, const std::string &fileName) {
  std::vector<GateCase> cases;
  std::set<std::string> titles;
  goldenFormat.read(text, fileName, [&](const Record &fields, const std::string &) {
    GateCase golden{fields[0], fields[1], parseSettings(fields[2]), parseSettings(fields[3]),
                    fields[4]};
    for (const auto &[name, value] : golden.figures)
      if (const double figure = golden.figures.real(name); !std::isfinite(figure) || figure < 0)
        fail("{}={}: a golden must be finite, and not negative", name, value);
    if (!titles.insert(golden.title()).second)
      fail("{} has a second golden here; keep one", golden.title());
    cases.push_back(std::move(golden));
  });
  return cases;
}

std::string formatGoldens(const std::vector<GateCase> &cases) {
  std::vector<Record> records;
  records.reserve(cases.size());
  for (const GateCase &c : cases)
    records.push_back({c.kernel, c.arch, c.workload.str(), c.figures.str(), c.note});
  return goldenFormat.write(records);
}

std::vector<GateResult> compareWithGoldens(const std::vector<GateCase> &goldens,
                                           const std::vector<GateCase> &current) {
  std::vector<GateResult> results;
  std::vector<GateCase> unmatched = goldens;
  for (const GateCase &now : current) {
    GateResult &result = results.emplace_back(GateResult{.current = now});
    const auto golden = std::ranges::find(unmatched, now.title(), &GateCase::title);
    if (golden != unmatched.end()) {
      result.golden = *golden;
      unmatched.erase(golden);
    }
    if (now.figures.empty())
      result.failures.push_back("it was not evaluated: " + now.note);
    else if (!result.golden)
      result.failures.emplace_back("it has no golden");
    else
      compareFigures(result.golden->figures, now.figures, result);
  }
  for (const GateCase &golden : unmatched)
    results.push_back({.golden = golden,
                       .failures = {"it was not evaluated: no kernel given has this workload"}});
  return results;
}

} // namespace flyc::tune
