// Chooses which workgroups of a grid to record, and infers from them how long the others are.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace flyc::emu::timing {

/// Up to `count` distinct indices below `total`: the first, the last, and then others such that
/// every prefix of the list is evenly spread.
std::vector<uint64_t> spreadIndices(uint64_t total, size_t count);

struct KnownLength {
  uint64_t index;
  double length;
};

/// A length for each of `total` workgroups. Where lengths vary, they usually follow one digit of
/// the index, as a causal query tile's does, so it looks for the digit that explains them best.
std::vector<float> inferLengths(uint64_t total, std::span<const KnownLength> known);

} // namespace flyc::emu::timing
