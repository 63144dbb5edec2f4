// Times in rounds, and whether two sets of them differ by more than noise.
#pragma once

#include <functional>
#include <vector>

namespace flyc::tune {

/// One side's time in each round.
struct Rounds {
  std::vector<double> times;

  double median() const;
  /// (max - min) / median.
  double spread() const;
};

/// Takes one sample from each side in every round, and reverses their order from one round to the
/// next: ABBAABBA. A drift of the clock then costs both the same.
std::vector<Rounds> interleave(const std::vector<std::function<double()>> &sides, int rounds);

struct Verdict {
  /// A difference is real below this p.
  static constexpr double level = 0.01;
  /// With fewer rounds, not even a clean sweep reaches that level.
  static constexpr int leastRounds = 5;

  /// Of B's median against A's: -0.01 is 1% less time.
  double change = 0;
  int wonByA = 0;
  int wonByB = 0;
  /// The two-sided Mann-Whitney test, which assumes nothing about how times are distributed.
  double p = 1;

  bool isReal() const { return p < level; }
};

Verdict judge(const Rounds &a, const Rounds &b);

} // namespace flyc::tune
