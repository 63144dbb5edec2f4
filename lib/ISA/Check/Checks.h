// The checks, and where they put what they find.
#pragma once

#include "ISA/Check/Bounds.h"
#include "ISA/Check/Loops.h"
#include "flyc/Check.h"

#include <map>

namespace flyc::isa {

/// Collects the findings of one function.
class Reporter {
public:
  Reporter(const CodeObject &object, const Function &function, CheckReport &report)
      : object(object), function(function), report(report) {}

  /// `step` may be null. One slip can upset hundreds of instructions, so only the first few
  /// findings of an id are kept.
  void add(std::string_view id, const Step *step, std::string message,
           std::vector<std::string> notes = {});
  /// A warning, whatever the id: `doubt` says why the rule that is broken may not matter here.
  void addDoubtful(std::string_view id, const Step &step, std::string message,
                   std::vector<std::string> notes, std::string_view doubt);
  /// Says once for each reason that something was not analysed.
  void addGap(const Step &step, const std::string &reason);
  /// "'ds_read_b32 v2, v0' at 0x1644 (gemm.cpp:30)".
  std::string describe(const Step &step) const;
  /// Writes the counts of what was left out.
  void finish();

private:
  void add(std::string_view id, Severity severity, const Step *step, std::string message,
           std::vector<std::string> notes);

  struct Tally {
    unsigned count = 0;
    size_t place = 0; ///< In the report, of the last one kept.
  };

  const CodeObject &object;
  const Function &function;
  CheckReport &report;
  std::map<std::pair<std::string_view, Severity>, Tally> findings;
  std::map<std::string, Tally> gaps;
};

inline constexpr std::string_view doubtfulPath =
    "only a warning, since the branches on the way may rule each other out";

/// unwaited-result
void checkWaits(const Function &function, const Bounds &bounds, Reporter &reporter);
/// missing-wait-states
void checkWaitStates(const Function &function, const Bounds &bounds, Reporter &reporter);
/// prefetch-drain
void checkPrefetches(const Function &function, const std::vector<Loop> &loops,
                     const LdsAccesses &lds, Reporter &reporter);
/// illegal-instruction. False if the code cannot be decoded, so that the other checks would
/// mislead.
bool checkLegality(const Function &function, Reporter &reporter);
/// lds-overflow
void checkLdsSize(const Function &function, const LdsAccesses &lds, Reporter &reporter);
/// spill
void checkSpills(const Function &function, Reporter &reporter);
/// waterfall
void checkWaterfalls(const Function &function, const std::vector<Loop> &loops, Reporter &reporter);

} // namespace flyc::isa
