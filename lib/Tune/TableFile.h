// Records the tuner's results in a table on disk, which other processes may be writing too.
#pragma once

#include "Registry/Tuning.h"
#include "Tune/Sweep.h"

namespace flyc::tune {

/// Makes the table's folder, and throws now what `saveRow` would throw later.
void prepareTable(const std::string &path);
/// Throws if the sweep's result would replace a row that this release measured on a GPU.
void requireNoMeasuredRow(const std::string &path, const Sweep &sweep);
/// Keeps the table's other rows, also those that other processes add meanwhile.
void saveRow(const std::string &path, const TuningRow &row);

} // namespace flyc::tune
