// Groups routes by expert into blocks of rows. It is a stable counting sort, so an expert's rows
// are in the order of their tokens. Ids that name no expert are dropped, and repeated ids count
// each time.
#pragma once

#include "flyc/kernels/Moe.h"
#include "moe/Job.h"

namespace flyc {

struct SortViews {
  /// [at least `tokens`, topk], of any integer and any float type.
  View ids;
  View weights;
  Value tokens;
  /// With `SortConfig::masked`: i32 [E].
  std::optional<View> mask;
  /// The id of expert 0, if that is not 0.
  std::optional<Value> firstExpert;

  /// i32 and f32 for each row, i32 for each block, and i32 [2].
  View sortedIds;
  View sortedWeights;
  View blockExperts;
  View numValid;
  /// If wanted: the row of each route, or -1. i32 [at least `tokens`, topk].
  std::optional<View> routeRows;
  /// With more than one chunk: scratch memory, i32 [chunks, E].
  std::optional<View> chunkCounts;
};

/// The rows that the outputs need room for.
Value sortCapacity(const Value &tokens, const SortConfig &config);

/// Of each of its workgroups: a power of two.
int sortWaves(const Target &target, const SortConfig &config);

/// Adds the sort's one or two kernels, and calls `views` inside each. The sort leaves most of the
/// GPU idle, so further workgroups of its last kernel do the jobs `beside`.
void sortRoutes(Kernel &k, const SortConfig &config, const std::function<SortViews()> &views,
                const std::vector<Job> &beside = {});

} // namespace flyc
