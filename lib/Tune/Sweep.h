// The configurations to try for one problem.
#pragma once

#include "flyc/Plan.h"
#include "flyc/Registry.h"

namespace flyc::tune {

struct Sweep {
  std::string kernel;
  std::string arch;
  /// As a tuning table has it.
  Settings problem;
  /// The sizes and scalars.
  Settings inputs;
  /// Each sets every tuned parameter. The first is the incumbent: what would be selected today.
  std::vector<Settings> candidates;

  /// All that selects the code of a candidate.
  Settings settingsFor(const Settings &candidate) const;
  /// Such as "gemm M=16 N=4096 K=4096 on gfx950".
  std::string title() const;
};

/// Every combination of the kernel's candidates that its selection accepts and does not prune. A
/// tuned parameter in `given`, as in "tile_m=64,128", takes those values instead.
Sweep makeSweep(const std::shared_ptr<const RegisteredKernel> &kernel, const Plan &signature,
                const Settings &given);

/// `given` without the tuned parameters.
Settings withoutTuned(const RegisteredKernel &kernel, const Settings &given);

/// Picks the candidate to try next: one that is few steps from the best so far, by way of values
/// that have not done badly. So a sweep that is cut short has climbed as far as it could.
class Explorer {
public:
  explicit Explorer(const std::vector<Settings> &candidates);

  /// The incumbent comes first. Nothing once all have been given.
  std::optional<size_t> next();
  /// Nothing stands for a candidate that was dropped.
  void report(size_t candidate, std::optional<double> microseconds);

private:
  struct History {
    std::optional<double> least;
    int drops = 0;
  };

  double cost(size_t candidate) const;

  /// For each candidate and parameter, the place of its value among that parameter's.
  std::vector<std::vector<int>> places;
  std::vector<bool> isGiven;
  /// For each parameter and place that has been tried.
  std::map<std::pair<size_t, int>, History> history;
  size_t best = 0;
  std::optional<double> least;
};

} // namespace flyc::tune
