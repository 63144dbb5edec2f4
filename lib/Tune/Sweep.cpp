#include "Tune/Sweep.h"

#include "Registry/Tuning.h"
#include "Support/Fail.h"
#include "Tune/Contender.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <sstream>

namespace flyc::tune {
namespace {

constexpr size_t mostCombinations = 200'000;
// Both as shares of the best time.
constexpr double costOfAStep = 0.05;
constexpr double costOfADrop = 0.1;

std::vector<std::string> valuesOf(const RegisteredKernel &kernel,
                                  const RegisteredKernel::Param &param, const Settings &given) {
  if (!given.contains(param.name))
    return param.candidates;
  std::vector<std::string> values;
  std::istringstream list(given.text(param.name));
  for (std::string value; std::getline(list, value, ',');) {
    fixedParams(kernel, {{param.name, value}}); // A mistyped value is an error, and is not dropped.
    values.push_back(value);
  }
  return values;
}

std::vector<Settings> combinations(const RegisteredKernel &kernel, const Settings &given) {
  std::vector<Settings> all(1);
  for (const RegisteredKernel::Param &param : kernel.params) {
    if (param.candidates.empty())
      continue;
    const std::vector<std::string> values = valuesOf(kernel, param, given);
    if (all.size() * values.size() > mostCombinations)
      fail("{} has more than {} combinations of parameters; fix some, as in {}={}", kernel.name,
           mostCombinations, param.name, values.front());
    std::vector<Settings> longer;
    for (const Settings &start : all)
      for (const std::string &value : values)
        longer.emplace_back(start).set(param.name, value);
    all = std::move(longer);
  }
  return all;
}

/// Numbers in their order, and words in some order.
bool comesBefore(const std::string &a, const std::string &b) {
  return a.size() != b.size() ? a.size() < b.size() : a < b;
}

} // namespace

Settings Sweep::settingsFor(const Settings &candidate) const {
  Settings all = problem;
  all.update(inputs);
  all.update(candidate);
  return all;
}

std::string Sweep::title() const { return fmt::format("{} {} on {}", kernel, problem.str(), arch); }

Settings withoutTuned(const RegisteredKernel &kernel, const Settings &given) {
  const std::vector<std::string> tuned = kernel.tunedNames();
  Settings rest;
  for (const auto &[name, value] : given)
    if (!std::ranges::count(tuned, name))
      rest.set(name, value);
  return rest;
}

Sweep makeSweep(const std::shared_ptr<const RegisteredKernel> &kernel, const Plan &signature,
                const Settings &given) {
  const std::string &arch = signature.arch;
  const std::vector<std::string> tuned = kernel->tunedNames(), known = kernel->settingNames();
  if (tuned.empty())
    fail("{} has nothing to tune: none of its parameters lists candidates", kernel->name);
  Sweep sweep{.kernel = kernel->name, .arch = arch, .inputs = inputsOf(*kernel, given)};
  Settings stated = withoutTuned(*kernel, given);
  for (const Dimension &dimension : signature.dimensions)
    if (sweep.inputs.contains(dimension.name))
      stated.set(dimension.name, sweep.inputs.text(dimension.name));
  sweep.problem = problemOf(*kernel, stated);

  std::set<std::string> seen;
  auto add = [&](const Variant &variant) {
    Settings candidate = variant.params().only(tuned);
    if (seen.insert(candidate.str()).second)
      sweep.candidates.push_back(std::move(candidate));
  };
  add(Variant(kernel, arch, sweep.settingsFor({}).only(known)));
  for (const Settings &combination : combinations(*kernel, given)) {
    const Request request{arch, sweep.settingsFor(combination).only(known)};
    std::optional<Variant> variant;
    try {
      variant.emplace(kernel, arch, request.given);
    } catch (const Error &) {
      continue; // Its selection refuses it.
    }
    if (!kernel->prune || !kernel->prune(variant->config(), request))
      add(*variant);
  }
  return sweep;
}

Explorer::Explorer(const std::vector<Settings> &candidates)
    : places(candidates.size()), isGiven(candidates.size()) {
  for (const Settings::Entry &param : candidates.at(0)) {
    std::set<std::string, decltype(&comesBefore)> values(comesBefore);
    for (const Settings &candidate : candidates)
      values.insert(candidate.text(param.name));
    for (size_t i = 0; i < candidates.size(); ++i)
      places[i].push_back(static_cast<int>(
          std::distance(values.begin(), values.find(candidates[i].text(param.name)))));
  }
}

double Explorer::cost(size_t candidate) const {
  double total = 0;
  for (size_t param = 0; param < places[candidate].size(); ++param) {
    const int place = places[candidate][param];
    total += costOfAStep * std::abs(place - places[best][param]);
    const auto found = history.find({param, place});
    if (found == history.end())
      continue;
    const History &tried = found->second;
    total += tried.least ? *tried.least / *least - 1 : tried.drops * costOfADrop;
  }
  return total;
}

std::optional<size_t> Explorer::next() {
  std::optional<size_t> cheapest;
  double leastCost = 0;
  for (size_t candidate = 0; candidate < places.size(); ++candidate) {
    if (isGiven[candidate])
      continue;
    if (const double here = cost(candidate); !cheapest || here < leastCost) {
      cheapest = candidate;
      leastCost = here;
    }
  }
  if (cheapest)
    isGiven[*cheapest] = true;
  return cheapest;
}

void Explorer::report(size_t candidate, std::optional<double> microseconds) {
  for (size_t param = 0; param < places[candidate].size(); ++param) {
    History &tried = history[{param, places[candidate][param]}];
    if (microseconds)
      tried.least = std::min(tried.least.value_or(INFINITY), *microseconds);
    else
      ++tried.drops;
  }
  if (microseconds && (!least || *microseconds < *least)) {
    least = microseconds;
    best = candidate;
  }
}

} // namespace flyc::tune
