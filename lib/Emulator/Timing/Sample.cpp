// Records a sample of a grid's workgroups, and probes what neighbours share in the caches.
#include "Emulator/Timing/Sample.h"

#include "Emulator/Core/Machine.h"
#include "Emulator/Timing/Lengths.h"
#include "Emulator/Timing/Recorder.h"

#include <algorithm>
#include <list>
#include <set>

namespace flyc::emu::timing {
namespace {

constexpr size_t firstSamples = 5;
constexpr size_t mostSamples = 96;
/// Workgroups whose lengths differ by less than this factor count as alike.
constexpr double alikeFactor = 1.05;

double lengthOf(std::span<const Path> paths) {
  double length = 0;
  for (const Path &path : paths)
    for (const Run &run : path)
      length += run.segment->spins ? 0 : double(run.segment->instructions * run.trips);
  return length;
}

/// Runs each cluster at most once. If one waits for others, they are started in the grid's order.
class Sampler {
public:
  Sampler(const Grid &grid, Code &code, bool skims) : grid(grid), code(code), skims(skims) {}

  void record(uint64_t cluster, Recorder::Mode mode) {
    if (!started.insert(cluster).second)
      return;
    mode.skims = skims;
    if (!spare)
      spare = std::make_unique<Recorder>(grid, code);
    spare->start(cluster, mode);
    spare->run();
    if (mode.isProbe) {
      spare->undoWrites();
      started.erase(cluster);
    } else if (spare->hasEnded()) {
      keep(cluster, *spare, mode.observes);
    } else {
      waiting.push_back({cluster, std::move(spare), mode.observes});
    }
  }

  void finishWaiting() {
    const Dispatch &dispatch = grid.dispatch;
    // A few rounds without progress may be only a sleep or a repeated load.
    constexpr unsigned patience = 64;
    for (unsigned idleRounds = 0; !waiting.empty();) {
      bool anyProgressed = false;
      std::erase_if(waiting, [&](Waiting &other) {
        other.recorder->run();
        anyProgressed |= other.recorder->takeProgress();
        if (other.recorder->hasEnded())
          keep(other.cluster, *other.recorder, other.isSample);
        return other.recorder->hasEnded();
      });
      if (anyProgressed || waiting.empty()) {
        idleRounds = 0;
        continue;
      }
      while (started.contains(nextHelper))
        ++nextHelper;
      if (nextHelper < dispatch.clusters().volume() && waiting.size() < mostWaiting)
        record(nextHelper, {.observes = false});
      else if (++idleRounds == patience)
        throw waiting.front().recorder->describeDeadlock();
    }
  }

  std::vector<Sample::Workgroup> workgroups;

private:
  struct Waiting {
    uint64_t cluster;
    std::unique_ptr<Recorder> recorder;
    bool isSample;
  };

  void keep(uint64_t cluster, const Recorder &recorder, bool isSample) {
    std::span<const Path> paths = recorder.paths();
    if (isSample)
      workgroups.push_back({cluster, {paths.begin(), paths.end()}, lengthOf(paths)});
  }

  static constexpr size_t mostWaiting = 4096;

  const Grid &grid;
  Code &code;
  bool skims;
  std::set<uint64_t> started;
  uint64_t nextHelper = 0;
  std::list<Waiting> waiting;
  std::unique_ptr<Recorder> spare;
};

bool areAlike(std::span<const Sample::Workgroup> workgroups) {
  auto [least, most] = std::ranges::minmax_element(workgroups, {}, &Sample::Workgroup::length);
  return most->length <= least->length * alikeFactor;
}

/// Keeps the shortest and the longest, and a few between them.
std::vector<Sample::Workgroup> chooseTypical(std::vector<Sample::Workgroup> all) {
  std::ranges::sort(all, {}, [](const auto &one) { return std::pair(one.length, one.id); });
  if (areAlike(all))
    return {all[all.size() / 2]};
  constexpr double mostGaps = 4;
  double gap = (all.back().length - all.front().length) / mostGaps;
  std::vector<Sample::Workgroup> typical = {all.front()};
  for (const Sample::Workgroup &workgroup : all) {
    double last = typical.back().length;
    bool isFar = workgroup.length >= std::min(last + gap, 4 * last);
    if (isFar && workgroup.length * alikeFactor < all.back().length)
      typical.push_back(workgroup);
  }
  typical.push_back(all.back());
  return typical;
}

/// Shares each workgroup of the grid between the two typical ones nearest in length.
void weigh(Sample &sample) {
  std::vector<Sample::Workgroup> &typical = sample.typical;
  double sum = 0, squares = 0;
  for (double length : sample.lengths) {
    auto above = std::ranges::lower_bound(typical.begin() + 1, typical.end() - 1, length, {},
                                          &Sample::Workgroup::length);
    double share = (length - above[-1].length) / (above->length - above[-1].length);
    above->weight += share;
    above[-1].weight += 1 - share;
    sum += length;
    squares += length * length;
  }
  // The length of the workgroup that a random instruction belongs to.
  double usual = squares / sum;
  sample.busyWorkgroups =
      std::ranges::count_if(sample.lengths, [&](double length) { return length >= usual / 16; });
}

/// Memory must supply each byte of an allocation once. What is fetched again comes from a cache, if
/// the allocation fits in it, and otherwise dies that run side by side still share the last cache.
void shareOutFetches(Sample &sample, const Product &product) {
  std::map<const Allocation *, double> fetched;
  for (const Sample::Workgroup &workgroup : sample.typical)
    for (const Path &path : workgroup.paths)
      for (const Run &run : path)
        run.segment->forEachSite([&](const Site &site) {
          if (const Traffic *traffic = site.traffic)
            fetched[traffic->allocation] += workgroup.weight * run.trips *
                                            traffic->mean(traffic->l2Bytes) * traffic->missShare();
        });

  for (Site *site : sample.code->memorySites()) {
    Traffic &traffic = *site->traffic;
    double bytes = fetched[traffic.allocation];
    if (!traffic.allocation || bytes == 0)
      continue;
    double size = traffic.allocation->size;
    if (site->kind == Kind::Load && size <= product.l2BytesPerDie / 2 &&
        bytes > size * product.dies) {
      traffic.fetchedBytes = traffic.missShare() * size * product.dies / bytes;
      traffic.askedBytes = 1;
      bytes = size * product.dies;
    }
    double fromMemory =
        size <= product.lastCacheBytes / 2 ? size : std::max(size, bytes / product.dies);
    traffic.memoryShare = std::min(1.0, fromMemory / bytes);
  }
}

} // namespace

Sample takeSample(const Grid &grid, std::unique_ptr<Code> code, const Product &product, bool skims,
                  bool runsAll) {
  const Dispatch &dispatch = grid.dispatch;
  Sample sample{.code = std::move(code), .workgroups = dispatch.workgroups.volume()};
  sample.workgroupsPerUnit = workgroupsPerUnit(product.arch, dispatch.program->descriptor(),
                                               dispatch.wavesPerWorkgroup(), dispatch.ldsBytes());
  uint64_t clusters = dispatch.clusters().volume();
  uint64_t clusterSize = dispatch.cluster.volume();
  Sampler sampler(grid, *sample.code, skims);

  // Dies take workgroups in turn, so these start together on the first. A probe is abandoned half
  // way, which only a workgroup that tells nobody else anything can bear.
  constexpr uint64_t mostNeighbours = 96;
  uint64_t together = product.units / product.dies * sample.workgroupsPerUnit / clusterSize;
  together = std::clamp<uint64_t>(together, 1, mostNeighbours);
  bool mayProbe = !runsAll && !sample.code->hasSpins();
  SharedCaches caches(1, 17);
  for (uint64_t i = 0; i < together && i * product.dies < clusters; ++i)
    sampler.record(i * product.dies, {.caches = &caches, .isProbe = mayProbe});

  std::vector<uint64_t> indices = spreadIndices(clusters, mostSamples);
  for (size_t i = 0; i < indices.size(); ++i) {
    sampler.record(indices[i], {});
    if (i + 1 != firstSamples)
      continue;
    sampler.finishWaiting();
    if (areAlike(sampler.workgroups))
      break;
  }
  sampler.finishWaiting();
  for (uint64_t i = 0; runsAll && i < clusters; ++i) {
    sampler.record(i, {.observes = false});
    sampler.finishWaiting();
  }

  sample.recorded = sampler.workgroups.size() * clusterSize;
  sample.typical = chooseTypical(sampler.workgroups);
  if (sample.typical.size() == 1) {
    sample.typical[0].weight = sample.busyWorkgroups = sample.workgroups;
  } else {
    std::vector<KnownLength> known;
    known.reserve(sampler.workgroups.size());
    for (const Sample::Workgroup &workgroup : sampler.workgroups)
      known.push_back({workgroup.id, workgroup.length});
    for (float length : inferLengths(clusters, known))
      sample.lengths.insert(sample.lengths.end(), clusterSize, length);
    weigh(sample);
  }
  shareOutFetches(sample, product);
  return sample;
}

} // namespace flyc::emu::timing
