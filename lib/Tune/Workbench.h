// One problem's tensors on a device, and the timing of code on them.
#pragma once

#include "Tune/Contender.h"
#include "flyc/Runtime.h"

#include <functional>

namespace flyc::tune {

class Workbench {
public:
  /// Twice the largest last-level cache of any target.
  static constexpr int64_t coldBytes = int64_t{512} << 20;

  /// Makes `contender`'s seeded inputs. If `cold`, launches take turns on copies of the tensors,
  /// so that none finds its data in a cache.
  Workbench(Device device, const Contender &contender, bool cold);

  const HostArgs &arguments() const { return host; }
  /// Whether `other` would have made these very inputs.
  bool serves(const Contender &other) const;
  /// What launches move before they come back to the same tensors.
  double rotatedBytes() const { return bytesPerLaunch * static_cast<double>(copies.size()); }

  /// One launch from fresh inputs and poisoned outputs. It returns the outputs alone.
  HostArgs run(const Contender &contender) const;

  /// Captures a graph of many launches, and replays it for `warmUp` microseconds. Each call of the
  /// result replays it for about `length` more, and gives the microseconds for one launch. The
  /// workbench must outlive it.
  std::function<double()> sampler(const Contender &contender, double length, double warmUp) const;

private:
  using Tensors = std::map<std::string, Array>;

  std::vector<Argument> argumentsFor(const Plan &plan, const Tensors &tensors) const;
  void restore(const Tensors &tensors, const Plan &plan, Parameter::Kind kind) const;
  Graph capture(const Function &function, int launches) const;
  double timeReplays(const Graph &graph, int replays) const;

  Device device;
  HostArgs host;
  double bytesPerLaunch;
  std::vector<Tensors> copies;
};

} // namespace flyc::tune
