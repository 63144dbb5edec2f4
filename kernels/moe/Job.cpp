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

Job clearing(Kernel &k, const View &matrix, int waves) {
  constexpr int rowsPerWave = 4;
  const int vector = 128 / bitWidth(matrix.type());
  const Shape shape{rowsPerWave * waves, vector * k.target().waveSize};
  const Value columns = ceilDiv(matrix.extent(1), shape[1]);
  auto clear = [=, &k](const Value &index) {
    store(matrix.tile(shape, {index / columns, index % columns}),
          zeros(k.blocked(shape, {.vector = vector}), matrix.type()));
  };
  return {ceilDiv(matrix.extent(0), shape[0]) * columns, clear};
}

} // namespace flyc
