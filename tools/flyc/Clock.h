// What `flyc tune` and `flyc bench` share: whether times come from a device or from the model.
#pragma once

#include "Command.h"

#include "Tune/Idle.h"
#include "Tune/Meter.h"

namespace flyc::cli {

struct ClockArguments {
  std::string arch;
  std::string deviceIndex;
  bool model = false;
  bool cold = false;
  bool noCheck = false;
  bool evenIfBusy = false;

  void declare(Arguments &arguments);
  /// Settles `arch`, for which ready code's `compiledFor` may stand in. It gives nothing if the
  /// model is to be used, and says why unless that was asked for.
  std::optional<Device> open(const std::string &compiledFor);
  /// Throws if the device is busy, and says so if that could not be checked.
  tune::Activity requireIdle(Device device) const;
};

} // namespace flyc::cli
