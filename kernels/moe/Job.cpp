#include "moe/Job.h"

#include <span>

namespace flyc {
namespace {

void runOneOf(std::span<const Job> jobs, const Value &index) {
  const Job &first = jobs.front();
  if (jobs.size() == 1)
    return first.run(index);
  when(
      index < first.workgroups, [&] { first.run(index); },
      [&] { runOneOf(jobs.subspan(1), max(index - first.workgroups, 0)); });
}

} // namespace

void launchTogether(Kernel &k, const std::vector<Job> &jobs, const GridOptions &options) {
  Value workgroups = jobs.front().workgroups;
  for (const Job &job : std::span(jobs).subspan(1))
    workgroups = workgroups + job.workgroups;
  k.grid({workgroups}, options);
  runOneOf(jobs, blockId(0));
}

Job clearing(Kernel &k, const View &matrix) {
  constexpr int rows = 16;
  auto run = [&k, matrix](const Value &rowTile) {
    const int vector = 128 / bitWidth(matrix.type());
    const Dist dist = k.blocked({rows, vector * k.target().waveSize}, {.vector = vector});
    for (Value column : loop(0, ceilDiv(matrix.extent(1), dist.shape()[1])))
      store(matrix.tile(dist.shape(), {rowTile, column}), zeros(dist, matrix.type()));
  };
  return {ceilDiv(matrix.extent(0), rows), run};
}

} // namespace flyc
