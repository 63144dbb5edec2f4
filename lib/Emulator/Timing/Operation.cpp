// On a rank, each launch starts when the one before it has ended. Ranks run side by side.
#include "Emulator/Timing/Operation.h"

#include "Emulator/Timing/LiveLaunch.h"
#include "Emulator/Timing/Trace.h"
#include "Support/Fail.h"

#include <algorithm>

namespace flyc::emu::timing {
namespace {

/// Fills of this size and more hold data, not counters or tables, and are not carried out.
constexpr uint64_t bulkFillBytes = 32 << 20;

void fill(const Command &command) {
  if (command.bytes < bulkFillBytes)
    command.action();
}

LaunchEstimate estimateFill(uint64_t bytes, const Product &product) {
  const Parameters &parameters = product.parameters;
  double moving = bytes / (parameters.memoryBandwidth * 1e6);
  double microseconds = parameters.fillMicroseconds + moving;
  return {.name = "memset",
          .microseconds = microseconds,
          .bound = moving > parameters.fillMicroseconds ? "memory" : "launch",
          .utilization = {{"memory", moving / microseconds}},
          .gigahertz = parameters.gigahertz,
          .memoryBytes = double(bytes)};
}

/// Samples the first of `commands`.
Sample sampleOf(std::span<const Command> commands, std::unique_ptr<Code> code,
                const Product &product, bool skims) {
  const Grid &grid = *commands[0].grid;
  // A launch with no matrix instruction may be building tables that steer a later one.
  bool isFollowed =
      std::ranges::any_of(commands.subspan(1), [](auto &next) { return !!next.grid; });
  bool hasMatrix = code->hasMatrix();
  try {
    return takeSample(grid, std::move(code), product, skims, isFollowed && !hasMatrix);
  } catch (const Fault &) {
    if (!skims || !hasMatrix)
      throw;
  }
  // Skimming leaves vector registers stale, which may have been the cause.
  return takeSample(grid, std::make_unique<Code>(grid.dispatch.program), product, false, false);
}

/// One device's way through its commands. Its times are in cycles of the full clock.
class Rank {
public:
  struct Setup {
    const Product &product;
    const EstimateOptions &options;
    unsigned peers;
    Trace &trace;
  };

  Rank(const Setup &setup, unsigned index, const Commands &commands)
      : setup(setup), index(index), remaining(commands) {}

  void runUntil(double limit) {
    while (!hasEnded() && time() < limit) {
      if (!live)
        startNext();
      if (!live)
        continue;
      live->runUntil(limit);
      if (!live->hasEnded())
        return;
      finish(live->report(), &live->timeline(), "");
      live.reset();
    }
  }

  bool hasEnded() const { return remaining.empty(); }
  /// When the last command that has ended did so.
  double time() const { return cyclesOf(microseconds); }

  std::unique_ptr<LiveLaunch> live;
  std::vector<LaunchEstimate> launches;
  double microseconds = 0;

private:
  double cyclesOf(double span) const { return span * 1e3 * setup.product.parameters.gigahertz; }

  void startNext() {
    const auto &[product, options, peers, trace] = setup;
    const Command &command = remaining[0];
    if (!command.grid) {
      fill(command);
      return finish(estimateFill(command.bytes, product), nullptr, "");
    }

    auto code = std::make_unique<Code>(command.grid->dispatch.program);
    if (options.wholeGrid || code->claimsWork() || (peers > 0 && code->synchronizes())) {
      double start = cyclesOf(microseconds + product.parameters.launchMicroseconds);
      live = std::make_unique<LiveLaunch>(*command.grid, std::move(code), product, peers, options,
                                          start);
      return;
    }
    Sample sample = sampleOf(remaining, std::move(code), product, !options.everyTrip);
    Timeline timeline(*sample.code, 0);
    finish(replay(sample, product,
                  {.peers = peers,
                   .skipsTrips = !options.everyTrip,
                   .timeline = options.trace ? &timeline : nullptr}),
           &timeline, " (copies of its longest workgroup, on one unit)");
  }

  void finish(LaunchEstimate launch, const Timeline *timeline, std::string_view note) {
    launch.rank = index;
    if (setup.options.trace)
      setup.trace.add(launch, microseconds, timeline, note);
    microseconds += launch.microseconds;
    launches.push_back(std::move(launch));
    remaining = remaining.subspan(1);
  }

  const Setup &setup;
  unsigned index;
  std::span<const Command> remaining;
};

void runToEnd(std::span<Rank> ranks) {
  constexpr double patienceCycles = 200000;
  for (double limit = turnCycles; !std::ranges::all_of(ranks, &Rank::hasEnded);) {
    double progressTime = 0;
    double nextStart = INFINITY;
    const LiveLaunch *stuck = nullptr;
    for (Rank &rank : ranks) {
      rank.runUntil(limit);
      progressTime =
          std::max(progressTime, rank.live ? rank.live->lastProgressTime() : rank.time());
      stuck = stuck ? stuck : rank.live.get();
      if (!rank.hasEnded())
        nextStart = std::min(nextStart, rank.time());
    }
    if (stuck && limit > progressTime + patienceCycles)
      throw stuck->describeDeadlock();
    limit = std::max(limit, nextStart) + turnCycles;
  }
}

} // namespace

Estimate estimate(std::span<const Commands> commands, Arch arch, const EstimateOptions &options) {
  const Product &product = productOf(arch, options.product);
  Trace trace(product);
  Rank::Setup setup{product, options, unsigned(commands.size() - 1), trace};
  std::vector<Rank> ranks;
  ranks.reserve(commands.size());
  for (const Commands &own : commands)
    ranks.emplace_back(setup, ranks.size(), own);
  runToEnd(ranks);

  Estimate result{.arch = std::string(isa::archName(arch)),
                  .product = product.name,
                  .calibrated = product.isCalibrated};
  for (const Rank &rank : ranks) {
    result.microseconds = std::max(result.microseconds, rank.microseconds);
    result.launches.insert(result.launches.end(), rank.launches.begin(), rank.launches.end());
  }
  if (options.trace)
    result.trace = trace.finish();
  return result;
}

Recording::Recording(const Commands &commands, const Product &product) {
  for (std::span rest = commands; !rest.empty(); rest = rest.subspan(1)) {
    if (!rest[0].grid) {
      fill(rest[0]);
      filledBytes.push_back(rest[0].bytes);
      continue;
    }
    auto code = std::make_unique<Code>(rest[0].grid->dispatch.program);
    if (code->claimsWork())
      fail("{} takes its work from counters, so no sample stands for it",
           code->program().kernel().name);
    samples.push_back(sampleOf(rest, std::move(code), product, true));
  }
}

double Recording::microseconds(const Product &product) const {
  double sum = 0;
  for (uint64_t bytes : filledBytes)
    sum += estimateFill(bytes, product).microseconds;
  for (const Sample &sample : samples)
    sum += replay(sample, product, {.explains = false}).microseconds;
  return sum;
}

} // namespace flyc::emu::timing
