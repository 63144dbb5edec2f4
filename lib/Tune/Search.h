// Finds the fastest correct candidate of a sweep.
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

/// The first line of an error, which says what is wrong.
std::string summaryOf(const std::exception &error);

} // namespace flyc::tune
