// Times candidates on the timing model, and checks them on the emulator.
#include "Tune/Meter.h"
#include "Tune/Verify.h"
#include "flyc/Estimate.h"

namespace flyc::tune {
namespace {

/// The model has no noise, but a smaller gain than this is far inside its error.
constexpr double leastGain = 0.01;

class ModelMeter final : public Meter {
public:
  explicit ModelMeter(const MeterOptions &options) : options(options) {}

  std::string method() const override {
    return isCalibrated ? "estimated" : "estimated, uncalibrated";
  }

  void verify(const Contender &contender) override {
    if (!options.check)
      return;
    const Device emulator = Device::emulate(contender.plan().arch);
    if (hasReference(contender.variant.kernel()))
      checkAgainstReference(emulator, contender);
    else
      checkAgainstPeer(emulator, contender, first.value_or(contender));
    if (!first)
      first = contender;
  }

  double time(const Contender &contender) override {
    const Estimate result = estimate(contender.artifact, contender.variant, contender.inputs);
    isCalibrated = result.calibrated;
    return result.microseconds;
  }

  Final confirm(const Contender &, const Contender &, Final times) override {
    times.challengerWins = times.challenger <= times.incumbent * (1 - leastGain);
    return times;
  }

private:
  MeterOptions options;
  std::optional<Contender> first;
  bool isCalibrated = true;
};

} // namespace

std::unique_ptr<Meter> makeModelMeter(const MeterOptions &options) {
  return std::make_unique<ModelMeter>(options);
}

} // namespace flyc::tune
