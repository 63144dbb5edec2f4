#include "Tune/Rounds.h"

#include "Support/Fail.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

namespace flyc::tune {
namespace {

/// Past this many rounds the exact test gets slow, and the normal approximation is close.
constexpr size_t mostExactRounds = 30;

/// Doubled, so that the mean rank of equal times is whole too.
std::vector<int64_t> doubledRanks(const std::vector<double> &times) {
  std::vector<int64_t> ranks;
  ranks.reserve(times.size());
  for (const double time : times) {
    const int64_t below = std::ranges::count_if(times, [&](double other) { return other < time; });
    ranks.push_back(2 * below + std::ranges::count(times, time) + 1);
  }
  return ranks;
}

/// The share of the ways to deal half of `ranks` to A whose sum lies `offset` or more from `mean`.
double exactP(const std::vector<int64_t> &ranks, int64_t mean, int64_t offset) {
  const size_t half = ranks.size() / 2;
  std::vector ways(half + 1, std::vector<double>(2 * mean + 1)); // by count, then by sum
  ways[0][0] = 1;
  for (const int64_t rank : ranks)
    for (size_t count = half; count > 0; --count)
      for (int64_t sum = rank; sum <= 2 * mean; ++sum)
        ways[count][sum] += ways[count - 1][sum - rank];
  double all = 0, extreme = 0;
  for (int64_t sum = 0; sum <= 2 * mean; ++sum) {
    all += ways[half][sum];
    extreme += std::abs(sum - mean) >= offset ? ways[half][sum] : 0;
  }
  return extreme / all;
}

double approximateP(const std::vector<int64_t> &ranks, int64_t offset) {
  const auto count = static_cast<double>(ranks.size());
  double squares = 0;
  for (const int64_t rank : ranks)
    squares += std::pow(static_cast<double>(rank) - (count + 1), 2);
  const double deviation = std::sqrt(squares * count / (4 * (count - 1)));
  return offset == 0 ? 1 : std::erfc(static_cast<double>(offset) / deviation / std::numbers::sqrt2);
}

} // namespace

double Rounds::median() const {
  std::vector<double> sorted = times;
  std::ranges::sort(sorted);
  return (sorted.at((sorted.size() - 1) / 2) + sorted.at(sorted.size() / 2)) / 2;
}

double Rounds::spread() const {
  const double middle = median();
  const auto [least, most] = std::ranges::minmax(times);
  return most == least ? 0 : (most - least) / middle;
}

std::vector<Rounds> interleave(const std::vector<std::function<double()>> &sides, int rounds) {
  std::vector<Rounds> results(sides.size());
  for (int round = 0; round < rounds; ++round) {
    for (size_t turn = 0; turn < sides.size(); ++turn) {
      const size_t side = round % 2 == 0 ? turn : sides.size() - 1 - turn;
      results[side].times.push_back(sides[side]());
    }
  }
  return results;
}

Verdict judge(const Rounds &a, const Rounds &b) {
  const size_t rounds = a.times.size();
  if (rounds == 0 || b.times.size() != rounds)
    fail("cannot compare {} rounds with {}", rounds, b.times.size());
  Verdict verdict{.change = b.median() / a.median() - 1};
  for (size_t round = 0; round < rounds; ++round) {
    verdict.wonByA += a.times[round] < b.times[round] ? 1 : 0;
    verdict.wonByB += b.times[round] < a.times[round] ? 1 : 0;
  }

  std::vector<double> all = a.times;
  all.insert(all.end(), b.times.begin(), b.times.end());
  const std::vector<int64_t> ranks = doubledRanks(all);
  const auto mean = static_cast<int64_t>(rounds * (all.size() + 1));
  const int64_t offset =
      std::abs(std::accumulate(ranks.begin(), ranks.begin() + rounds, int64_t{0}) - mean);
  verdict.p = rounds <= mostExactRounds ? exactP(ranks, mean, offset) : approximateP(ranks, offset);
  return verdict;
}

} // namespace flyc::tune
