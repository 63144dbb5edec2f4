// Times a sample: one unit runs its share of the grid, with its share of the bandwidth.
#include "Emulator/Timing/Caches.h"
#include "Emulator/Timing/Sample.h"
#include "Emulator/Timing/Unit.h"
#include "Support/Rounding.h"

#include <algorithm>
#include <queue>

namespace flyc::emu::timing {
namespace {

/// The cycles that a unit takes for `count` such workgroups, `together` at a time.
double timeCopies(const Sample::Workgroup &workgroup, uint64_t count, unsigned together,
                  Unit::Setup setup) {
  // Workgroups that run alone repeat each other. Those that overlap need a few rounds to drift
  // apart.
  constexpr uint64_t mostRounds = 4;
  uint64_t simulated = together == 1 ? 1 : std::min(count, mostRounds * together);
  uint64_t admitted = 0;
  std::vector<double> ends;
  auto admit = [&](Unit &unit, double time) {
    if (admitted < simulated)
      unit.admit({workgroup.id + admitted++, workgroup.paths}, time);
  };
  setup.onEnd = [&](Unit &unit, const Job &, double time) {
    ends.push_back(time + unit.skippedCycles());
    admit(unit, time);
  };
  Unit unit(std::move(setup));
  for (unsigned i = 0; i < together; ++i)
    admit(unit, 0);
  unit.runUntil(INFINITY);
  std::ranges::sort(ends);
  if (count == simulated || simulated == 1)
    return ends.back() * count / simulated;
  // The first round also fills the pipelines, so the later ones set the pace.
  double pace = (ends.back() - ends[together - 1]) / (simulated - together);
  return ends.back() + pace * (count - simulated);
}

/// Deals workgroups of unequal length to the units. `cycles` is what each typical one adds to a
/// unit's time when `together` run at once.
double timeUnequalGrid(const Sample &sample, const Product &product, std::span<const double> cycles,
                       unsigned together) {
  const std::vector<Sample::Workgroup> &typical = sample.typical;
  using Units = std::priority_queue<double, std::vector<double>, std::greater<>>;
  std::vector<Units> dies(product.dies,
                          Units({}, std::vector<double>(product.units / product.dies)));
  double end = 0;
  for (size_t i = 0; i < sample.lengths.size(); ++i) {
    double length = sample.lengths[i];
    size_t above = 1;
    while (above + 1 < typical.size() && typical[above].length < length)
      ++above;
    double shorter = typical[above - 1].length;
    double added = std::lerp(cycles[above - 1], cycles[above],
                             (length - shorter) / (typical[above].length - shorter));
    Units &units = dies[i % product.dies];
    double free = units.top() + added;
    units.pop();
    units.push(free);
    end = std::max(end, free);
  }
  // The longest cannot go faster than its neighbours on the unit let it, or not by much.
  return std::max(end, cycles.back() * std::sqrt(together));
}

} // namespace

LaunchEstimate replay(const Sample &sample, const Product &product, const ReplayOptions &options) {
  const Parameters &parameters = product.parameters;
  for (Site *site : sample.code->memorySites())
    price(*site, parameters);

  // With a last round that is not full, fewer units compete on average.
  uint64_t perUnit = divideUp(sample.busyWorkgroups, product.units);
  double busyUnits = double(sample.busyWorkgroups) / perUnit;
  unsigned together = std::min<uint64_t>(perUnit, sample.workgroupsPerUnit);

  // In every round but the last, stores partly drain behind the work that follows.
  double rounds = double(perUnit) / together;
  double storeShare = 1 - std::min(parameters.writeBackShare, 1.0) * (1 - 1 / rounds);

  Load load;
  Tally tally;
  std::vector<double> cycles;
  for (const Sample::Workgroup &workgroup : sample.typical) {
    MemorySystem memory(product, busyUnits, options.peers, 0);
    memory.storeShare = storeShare;
    Tally own;
    bool isLongest = &workgroup == &sample.typical.back();
    cycles.push_back(timeCopies(workgroup, perUnit, together,
                                {.product = &product,
                                 .memory = &memory,
                                 .tally = options.explains ? &own : nullptr,
                                 .timeline = isLongest ? options.timeline : nullptr,
                                 .skipsTrips = options.skipsTrips}) /
                     perUnit);
    for (const Path &path : workgroup.paths)
      for (const Run &run : path)
        load.add(*run.segment, workgroup.weight * run.trips);
    tally.add(own, workgroup.weight);
  }

  double gridCycles = sample.lengths.empty() ? cycles[0] * perUnit
                                             : timeUnequalGrid(sample, product, cycles, together);
  // Whatever was extrapolated, no resource is busy for more than all of the time.
  MemorySystem device(product, 1, options.peers, 0);
  gridCycles = std::max({gridCycles, load.matrixCycles / product.units,
                         load.memoryBytes * device.memory.cyclesPerByte,
                         load.fabricBytes * device.fabric.cyclesPerByte});
  LaunchEstimate launch = clockLaunch(product, load, gridCycles);
  if (!options.explains)
    return launch;
  launch.workgroups = sample.workgroups;
  launch.sampledWorkgroups = sample.recorded;
  launch.workgroupsPerUnit = sample.workgroupsPerUnit;
  explain(launch, *sample.code, product, load, tally,
          std::min<uint64_t>(sample.busyWorkgroups, product.units), options.peers);
  return launch;
}

} // namespace flyc::emu::timing
