// What `flyc stats` and `flyc diff` share: reading a file's statistics, and naming its figures.
#pragma once

#include "flyc/Check.h"

namespace flyc::cli {

struct Figure {
  std::string key;   ///< In JSON.
  std::string label; ///< In a table.
  unsigned value = 0;
};

/// Keeps the kernels whose name contains `filter`; it is an error if none does.
CodeObjectStats readStats(const std::string &path, const std::string &filter);

std::vector<Figure> resourceFigures(const KernelStats &kernel);
std::vector<Figure> classFigures(const InstructionMix &mix);
std::vector<Figure> opcodeFigures(const InstructionMix &mix);

} // namespace flyc::cli
