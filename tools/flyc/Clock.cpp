#include "Clock.h"

#include "Input.h"

#include "Support/Fail.h"
#include "flyc/Runtime.h"

namespace flyc::cli {
namespace {

/// Why code for an NVIDIA target was left to the model.
std::string whyNotMeasured(bool isModelWanted) {
  if (isModelWanted)
    return "leave out --model";
  if (Device::count() == 0)
    return inspectCudaDriver().problem;
  return fmt::format("device 0 is {}; choose another with --device", Device::open(0).arch());
}

} // namespace

void ClockArguments::declare(Arguments &arguments) {
  arguments.option("--arch", "TARGET", arch, "The target (the GPU's)");
  arguments.option("--device", "N", deviceIndex, "Which GPU to time on (0)");
  arguments.flag("--model", model, "Use the timing model, even if there is a GPU");
  arguments.flag("--cold", cold, "Rotate through copies of the tensors, past the GPU's caches");
  arguments.flag("--no-check", noCheck, "Do not check results");
  arguments.flag("--even-if-busy", evenIfBusy, "Go on though the GPU is in use");
}

std::optional<Device> ClockArguments::open(const std::string &compiledFor) {
  if (model && !deviceIndex.empty())
    throw UsageError("--model and --device contradict each other");
  if (arch.empty())
    arch = compiledFor;
  if (!compiledFor.empty() && arch != compiledFor)
    throw UsageError(fmt::format("the code is for {}, and not for {}", compiledFor, arch));
  if (!arch.empty())
    requireTarget(arch);

  if (!deviceIndex.empty() || (!model && Device::count() > 0)) {
    const Settings index{{"--device", deviceIndex.empty() ? "0" : deviceIndex}};
    const Device device = Device::open(static_cast<int>(index.integer("--device", 0, 1023)));
    if (arch.empty())
      arch = device.arch();
    if (!deviceIndex.empty() && arch != device.arch())
      fail("device {} is {}, and cannot time code for {}", deviceIndex, device.arch(), arch);
    // An emulator's running time says nothing of a GPU, so only --device asks for it.
    if (!deviceIndex.empty() || (arch == device.arch() && !device.isEmulated()))
      return device;
  }
  if (arch.empty())
    throw UsageError("the model needs a target; give one, such as --arch gfx950");
  if (isNvidia(arch))
    fail("the model does not cover {}, so this needs such a GPU: {}", arch, whyNotMeasured(model));
  if (!model)
    fmt::print(stderr, "flyc: no {} GPU was found, so times are the model's estimates\n", arch);
  return std::nullopt;
}

tune::Activity ClockArguments::requireIdle(Device device) const {
  using State = tune::Activity::State;
  tune::Activity activity = tune::checkIdle(device);
  if (activity.state == State::Busy && !evenIfBusy)
    fail("the GPU is in use: {}; wait, or give --even-if-busy", activity.detail);
  if (activity.state == State::Busy)
    fmt::print(stderr, "flyc: the GPU is in use: {}\n", activity.detail);
  else if (activity.state == State::Unknown)
    fmt::print(stderr, "flyc: could not check that the device is idle: {}\n", activity.detail);
  else
    fmt::print(stderr, "flyc: the device is idle: {}\n", activity.detail);
  return activity;
}

} // namespace flyc::cli
