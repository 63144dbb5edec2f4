// Where the tuner gets its times from: a device, or the timing model.
#pragma once

#include "Tune/Contender.h"
#include "flyc/Runtime.h"

namespace flyc::tune {

/// It serves one problem. A candidate for which a call throws is dropped.
class Meter {
public:
  virtual ~Meter() = default;

  /// For the table, such as "estimated".
  virtual std::string method() const = 0;
  /// Throws unless the results are right. Later contenders are held to the first that passes.
  virtual void verify(const Contender &contender) = 0;
  /// In microseconds.
  virtual double time(const Contender &contender) = 0;
  /// Throws if a candidate's failure has left it unable to time others.
  virtual void requireUsable() {}

  struct Final {
    double incumbent = 0;
    double challenger = 0;
    bool challengerWins = false;
  };
  /// The least of many times is partly luck, so it has to win once more. `first` holds their times.
  virtual Final confirm(const Contender &incumbent, const Contender &challenger, Final first) = 0;
};

struct MeterOptions {
  bool check = true;
  /// On a device: keep the tensors out of its caches.
  bool cold = false;
};

std::unique_ptr<Meter> makeDeviceMeter(Device device, const MeterOptions &options);
/// It checks results on the emulator.
std::unique_ptr<Meter> makeModelMeter(const MeterOptions &options);

/// How the times of a device are labelled.
std::string methodOf(Device device);

} // namespace flyc::tune
