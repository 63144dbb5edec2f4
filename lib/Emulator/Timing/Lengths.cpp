// A digit is `index / stride % period`, for divisors of the grid's size.
#include "Emulator/Timing/Lengths.h"

#include <algorithm>
#include <cmath>

namespace flyc::emu::timing {
namespace {

struct Digit {
  uint64_t stride;
  uint64_t period;

  uint64_t of(uint64_t index) const { return index / stride % period; }
};

std::vector<uint64_t> divisorsOf(uint64_t number) {
  std::vector<uint64_t> divisors;
  for (uint64_t i = 1; i * i <= number; ++i)
    if (number % i == 0) {
      divisors.push_back(i);
      divisors.push_back(number / i);
    }
  return divisors;
}

std::vector<KnownLength> sortedBy(Digit digit, std::span<const KnownLength> known) {
  std::vector<KnownLength> sorted;
  for (const KnownLength &point : known)
    sorted.push_back({digit.of(point.index), point.length});
  std::ranges::stable_sort(sorted, {}, &KnownLength::index);
  return sorted;
}

/// How much the length jumps about, in the order of the digit.
double roughness(std::span<const KnownLength> sorted) {
  double sum = 0;
  for (size_t i = 1; i < sorted.size(); ++i)
    sum += std::abs(sorted[i].length - sorted[i - 1].length);
  return sum;
}

} // namespace

std::vector<uint64_t> spreadIndices(uint64_t total, size_t count) {
  std::vector<uint64_t> indices;
  auto add = [&](uint64_t index) {
    while (std::ranges::count(indices, index))
      index = (index + 1) % total;
    indices.push_back(index);
  };
  // Multiples of the golden ratio fall into step with no period.
  constexpr double step = 0.6180339887498949;
  for (size_t i = 0; i < std::min<uint64_t>(count, total); ++i)
    add(i == 0 ? 0 : i == 1 ? total - 1 : uint64_t(std::fmod((i - 1) * step, 1) * total));
  return indices;
}

std::vector<float> inferLengths(uint64_t total, std::span<const KnownLength> known) {
  Digit best{1, total};
  std::vector<KnownLength> curve = sortedBy(best, known);
  // Some digit always does a little better by chance.
  double toBeat = roughness(curve) / 2;
  for (uint64_t stride : divisorsOf(total))
    for (uint64_t period : divisorsOf(total / stride)) {
      std::vector<KnownLength> sorted = sortedBy({stride, period}, known);
      if (roughness(sorted) < toBeat) {
        toBeat = roughness(sorted);
        best = {stride, period};
        curve = std::move(sorted);
      }
    }

  std::vector<float> lengths(total);
  for (uint64_t i = 0; i < total; ++i) {
    uint64_t digit = best.of(i);
    auto [first, after] = std::ranges::equal_range(curve, digit, {}, &KnownLength::index);
    if (first != after) {
      lengths[i] = first[i % (after - first)].length;
    } else if (after == curve.begin() || after == curve.end()) {
      lengths[i] = (after == curve.end() ? curve.back() : curve.front()).length;
    } else {
      const KnownLength &before = after[-1];
      bool isNearerBefore = digit - before.index < after->index - digit;
      lengths[i] = isNearerBefore ? before.length : after->length;
    }
  }
  for (const KnownLength &point : known)
    lengths[point.index] = point.length;
  return lengths;
}

} // namespace flyc::emu::timing
