// The kernels that make a stage's rows ready for quantised weights.
#pragma once

#include "flyc/Builder.h"

namespace flyc {

/// Rows, and either f32 scales [rows, 1] or e8m0 ones [rows, blocks].
struct ScaledRows {
  View values;
  std::optional<View> scales;
};

/// What the next two kernels read.
struct RowSource {
  View values;
  /// Its width, and how many of those columns are not padding.
  int width;
  int columns;
  /// If given, only as many rows as its first element says hold anything.
  std::optional<View> rowsInUse;
};

/// As `quantizeRows` and as `quantizeMx`. The results are workspaces whose names begin with `name`.
ScaledRows quantizeByRow(Kernel &k, const std::string &name, const RowSource &source, DType type);
ScaledRows quantizeByBlock(Kernel &k, const std::string &name, const RowSource &source, DType type);

} // namespace flyc
