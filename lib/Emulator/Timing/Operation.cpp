// Launches do not overlap: each starts when the one before it has ended.
#include "Emulator/Timing/Operation.h"

#include "Emulator/Core/Report.h"

#include <fmt/core.h>

#include <algorithm>

namespace flyc::emu::timing {

LaunchEstimate estimateFill(uint64_t bytes, const Product &product) {
  const Parameters &parameters = product.parameters;
  double moving = bytes / (parameters.memoryBandwidth * 1e6);
  double microseconds = parameters.launchMicroseconds + moving;
  return {.name = "memset",
          .microseconds = microseconds,
          .bound = moving > parameters.launchMicroseconds ? "memory" : "launch",
          .utilization = {{"memory", moving / microseconds}},
          .gigahertz = parameters.gigahertz,
          .memoryBytes = double(bytes)};
}

Recording::Recording(const Commands &commands, const Product &product, bool skims) {
  for (auto command = commands.begin(); command != commands.end(); ++command) {
    if (!command->grid) {
      if (command->bytes < bulkFillBytes)
        command->action();
      entries.push_back({.bytes = command->bytes});
      continue;
    }
    // A launch with no matrix instruction may be building tables that steer a later one.
    auto code = std::make_unique<Code>(command->grid->dispatch.program);
    bool isFollowed =
        std::any_of(command + 1, commands.end(), [](auto &next) { return !!next.grid; });
    bool runsAll = isFollowed && !code->hasMatrix();
    entries.push_back({takeSample(*command->grid, std::move(code), product, skims, runsAll)});
  }
}

double Recording::microseconds(const Product &product) const {
  double sum = 0;
  for (const Entry &entry : entries)
    sum += entry.sample ? replay(*entry.sample, product, true, false, nullptr).microseconds
                        : estimateFill(entry.bytes, product).microseconds;
  return sum;
}

Estimate Recording::explain(const Product &product, const EstimateOptions &options) const {
  Estimate result;
  for (const Entry &entry : entries) {
    std::optional<Timeline> timeline;
    if (entry.sample && options.trace)
      timeline.emplace(*entry.sample->code);
    const LaunchEstimate &launch = result.launches.emplace_back(
        entry.sample ? replay(*entry.sample, product, !options.everyTrip, true,
                              timeline ? &*timeline : nullptr)
                     : estimateFill(entry.bytes, product));
    if (timeline)
      timeline->write(result.trace, result.launches.size(),
                      launch.name + ": copies of its longest workgroup on one unit",
                      result.microseconds + product.parameters.launchMicroseconds,
                      1e-3 / launch.gigahertz);
    result.microseconds += launch.microseconds;
  }
  return result;
}

/// Skimming leaves vector registers stale, which may be the cause of a fault.
static Recording record(const Commands &commands, const Product &product, bool skims) {
  try {
    return Recording(commands, product, skims);
  } catch (const Fault &) {
    if (!skims)
      throw;
  }
  return Recording(commands, product, false);
}

Estimate estimate(std::span<const Commands> ranks, Arch arch, const EstimateOptions &options) {
  const Product &product = productOf(arch, options.product);
  auto claimsWork = [](const Command &command) {
    return command.grid && command.grid->dispatch.program->communicates() &&
           Code(command.grid->dispatch.program).claimsWork();
  };
  bool isWhole = options.wholeGrid || ranks.size() > 1 || std::ranges::any_of(ranks[0], claimsWork);
  Estimate result = isWhole
                        ? simulateWhole(ranks, product, options)
                        : record(ranks[0], product, !options.everyTrip).explain(product, options);
  result.arch = isa::archName(arch);
  result.product = product.name;
  result.calibrated = product.isCalibrated;
  if (options.trace)
    result.trace = finishTrace(std::move(result.trace),
                               fmt::format("Estimated by flyc's {} timing model of an {}",
                                           product.isCalibrated ? "calibrated" : "uncalibrated",
                                           product.name));
  return result;
}

} // namespace flyc::emu::timing
