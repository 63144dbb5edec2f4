// Work for some workgroups, which can share a launch with other work.
#pragma once

#include "flyc/Builder.h"

namespace flyc {

struct Job {
  Value workgroups;
  /// Given the workgroup's number within the job.
  std::function<void(const Value &)> run;
};

/// One kernel, whose workgroups take the jobs in order. None may need another's results.
void launchTogether(Kernel &k, const std::vector<Job> &jobs, const GridOptions &options);

/// Fills a matrix with zeros, in workgroups of `waves`.
Job clearing(Kernel &k, const View &matrix, int waves);

} // namespace flyc
