#include "Tune/Verify.h"

#include "Registry/Arguments.h"
#include "Support/Fail.h"
#include "Support/Rounding.h"
#include "flyc/Trial.h"

#include <algorithm>
#include <numeric>

namespace flyc::tune {
namespace {

constexpr Work smallWork{.flops = 1e8, .bytes = 1 << 20};
/// More would keep the emulator busy for minutes with each candidate.
constexpr double mostEmulatedBytes = 256 << 20;

/// Changes one size of them all, unless any would refuse it.
bool tryResize(std::vector<Contender> &contenders, const std::string &name, int64_t size) {
  std::vector<Contender> resized = contenders;
  for (Contender &contender : resized) {
    contender.inputs.set(name, size);
    if (size < 1 || !contender.refusal().empty())
      return false;
  }
  contenders = std::move(resized);
  return true;
}

int64_t commonMultiple(const std::vector<Contender> &contenders, const std::string &name) {
  int64_t multiple = 1;
  for (const Contender &contender : contenders)
    for (const Dimension &dimension : contender.plan().dimensions)
      if (dimension.name == name)
        multiple = std::lcm(multiple, dimension.multipleOf);
  return multiple;
}

/// Halves the largest size that can be halved.
bool shrinkOnce(std::vector<Contender> &contenders) {
  const Settings inputs = contenders.front().inputs;
  std::vector<Dimension> dimensions = contenders.front().plan().dimensions;
  std::ranges::sort(dimensions, std::greater(),
                    [&](const Dimension &d) { return inputs.integer(d.name); });
  return std::ranges::any_of(dimensions, [&](const Dimension &dimension) {
    const int64_t size = inputs.integer(dimension.name);
    const int64_t multiple = commonMultiple(contenders, dimension.name);
    const int64_t half = roundUp(size / 2, multiple);
    return half < size && tryResize(contenders, dimension.name, half);
  });
}

bool isSmall(const Contender &contender) {
  const Work work = contender.work();
  return work.flops <= smallWork.flops && work.bytes <= smallWork.bytes;
}

/// A kernel with a trial of its own need not name its plan's dimensions after its sizes.
Settings atMostDefaultSizes(const Contender &contender) {
  Settings inputs = contender.inputs;
  const Settings defaults = contender.variant.kernel().withDefaultInputs({});
  for (const RegisteredKernel::Input &size : contender.variant.kernel().sizes)
    inputs.set(size.name, std::min(inputs.integer(size.name), defaults.integer(size.name)));
  return inputs;
}

} // namespace

bool hasReference(const RegisteredKernel &kernel) { return kernel.reference || kernel.trial; }

Settings smallInputs(std::vector<Contender> contenders) {
  if (contenders.front().variant.kernel().trial)
    return atMostDefaultSizes(contenders.front());
  const Settings full = contenders.front().inputs;
  while (!isSmall(contenders.front()) && shrinkOnce(contenders)) {
  }
  const Contender shrunk = contenders.front();
  for (const Dimension &dimension : shrunk.plan().dimensions) {
    const int64_t size = shrunk.inputs.integer(dimension.name);
    const int64_t multiple = commonMultiple(contenders, dimension.name);
    if (size != full.integer(dimension.name) && size > 4 * multiple)
      tryResize(contenders, dimension.name, size - multiple);
  }
  return contenders.front().inputs;
}

Settings checkAgainstReference(Device device, const Contender &contender) {
  const Settings inputs = smallInputs({contender});
  const double bytes = Contender{contender.artifact, contender.variant, inputs}.work().bytes;
  if (device.isEmulated() && bytes > mostEmulatedBytes)
    throw UsageError(
        fmt::format("{} moves {:.0f} MB even at {}, which is too much to check on the emulator\n"
                    "  note: give --no-check, and check the result with smaller parameters",
                    contender.variant.name(), bytes / 1e6, inputs.str()));
  const Trial trial = runTrial(device.load(contender.artifact), contender.variant, inputs);
  for (const OutputCheck &check : trial.checks)
    if (!check.comparison.ok())
      fail("wrong at {}: {}: {}", inputs.str(), check.name, check.comparison.str());
  return inputs;
}

void checkAgainstPeer(Device device, const Contender &contender, const Contender &peer) {
  const Settings inputs = smallInputs({peer, contender});
  const HostArgs arguments = prepareArguments(peer.plan(), peer.variant, inputs);
  const HostArgs trusted = execute(device.load(peer.artifact), arguments);
  const std::string difference = disagreement(execute(device.load(contender.artifact), arguments),
                                              trusted, peerTolerances(peer, trusted));
  if (!difference.empty())
    fail("wrong at {}: {}", inputs.str(), difference);
}

std::map<std::string, Tolerance> peerTolerances(const Contender &contender,
                                                const HostArgs &trusted) {
  std::map<std::string, Tolerance> tolerances;
  for (const Parameter &parameter : contender.plan().parameters) {
    if (isOutput(parameter)) {
      const Tolerance one = toleranceFor(parameter, contender.variant, trusted);
      tolerances[parameter.name] = {2 * one.absolute, 2 * one.relative, 2 * one.ulps};
    }
  }
  return tolerances;
}

std::string disagreement(const HostArgs &actual, const HostArgs &trusted,
                         const std::map<std::string, Tolerance> &tolerances) {
  for (const auto &[name, tolerance] : tolerances) {
    if (actual[name] == trusted[name]) // The usual case, and far quicker to see.
      continue;
    if (const Comparison result = compare(actual[name], trusted[name], tolerance); !result.ok())
      return fmt::format("{}: {}", name, result.str());
  }
  return "";
}

HostArgs merged(HostArgs inputs, HostArgs outputs) {
  for (auto &[name, array] : outputs.tensors)
    inputs[name] = std::move(array);
  return inputs;
}

} // namespace flyc::tune
