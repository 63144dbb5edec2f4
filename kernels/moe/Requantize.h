// The jobs that make a stage's rows ready for quantised weights.
#pragma once

#include "moe/Job.h"

namespace flyc {

/// Rows, and either f32 scales [rows, 1] or e8m0 ones [rows, blocks].
struct ScaledRows {
  View values;
  std::optional<View> scales;
};

/// What a quantiser reads.
struct RowSource {
  View values;
  /// Its width, and how many of those columns are not padding.
  int width;
  int columns;
  /// If given, only as many rows as its first element says hold anything.
  std::optional<View> rowsInUse;
};

/// The rows that `job` will have written.
struct Quantizer {
  ScaledRows rows;
  Job job;
};

/// As `quantizeRows` and as `quantizeMx`, for workgroups of `waves`, a power of two. The results
/// are workspaces whose names begin with `name`.
Quantizer quantizeByRow(Kernel &k, const std::string &name, const RowSource &source, DType type,
                        int waves);
Quantizer quantizeByBlock(Kernel &k, const std::string &name, const RowSource &source, DType type,
                          int waves);

} // namespace flyc
