// Finds the fastest correct candidate of a sweep, and records it in a tuning table.
#pragma once

#include "Registry/Tuning.h"
#include "Tune/Meter.h"
#include "Tune/Sweep.h"

namespace flyc::tune {

/// Compiles or loads a candidate, or throws why it is to be dropped.
using Supplier = std::function<Contender(const Settings &candidate)>;

struct Attempt {
  Settings candidate;
  double microseconds = 0;
  /// Why it was dropped; empty if it was timed.
  std::string problem;
  /// Whether an interrupted run had already found this.
  bool isResumed = false;
};

/// A search gives up once it has tried this many candidates for each that it was to time.
inline constexpr int triesPerTimed = 4;

struct SearchOptions {
  /// How many candidates to time.
  int64_t limit = 64;
  /// Where progress is kept until the search ends; empty for nowhere.
  std::string journal;
  std::function<void(const Attempt &)> progress;
};

struct Outcome {
  /// In the order in which they were tried.
  std::vector<Attempt> attempts;
  TuningRow row;
  /// Nothing if the incumbent was dropped.
  std::optional<double> incumbentMicroseconds;
};

/// Throws if every candidate is dropped.
Outcome search(const Sweep &sweep, const Supplier &supply, Meter &meter,
               const SearchOptions &options);

/// Makes the table's folder, and throws now what `saveRow` would throw later.
void prepareTable(const std::string &path);
/// Keeps the table's other rows, also those that other processes add meanwhile.
void saveRow(const std::string &path, const TuningRow &row);

/// The first line of an error, which says what is wrong.
std::string summaryOf(const std::exception &error);

} // namespace flyc::tune
