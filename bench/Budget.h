// Holds benchmarks to the times that they are meant to keep.
#pragma once

#include <benchmark/benchmark.h>

#include <ostream>

namespace flyc::bench {

inline constexpr const char *budgetCounter = "budget_us";

/// The most CPU time that one iteration may take.
inline void setBudget(benchmark::State &state, double microseconds) {
  state.counters[budgetCounter] = microseconds;
}

/// Runs the benchmarks, and gives the program's status: 1 if any went over its budget.
inline int runWithinBudgets() {
  struct Reporter : benchmark::ConsoleReporter {
    Reporter() : ConsoleReporter(OO_None) {}

    void ReportRuns(const std::vector<Run> &runs) override {
      ConsoleReporter::ReportRuns(runs);
      for (const Run &run : runs) {
        const auto budget = run.counters.find(budgetCounter);
        if (run.run_type != Run::RT_Iteration || budget == run.counters.end() ||
            1e6 * run.cpu_accumulated_time <= budget->second * static_cast<double>(run.iterations))
          continue;
        GetErrorStream() << run.benchmark_name() << " is over its budget\n";
        status = 1;
      }
    }

    int status = 0;
  } reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter);
  return reporter.status;
}

} // namespace flyc::bench
