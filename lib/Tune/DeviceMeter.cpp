// Times candidates on a device, and holds each one's full-size outputs to those of the first.
#include "Support/Fail.h"
#include "Tune/Meter.h"
#include "Tune/Rounds.h"
#include "Tune/Verify.h"
#include "Tune/Workbench.h"

namespace flyc::tune {
namespace {

// In microseconds. Clocks fall while the host compares outputs, so each candidate warms up anew.
constexpr double warmUp = 30'000;
constexpr double sampleLength = 5'000;
constexpr double finalLength = 20'000;
constexpr int samples = 3;
constexpr int finalRounds = 8;

class DeviceMeter final : public Meter {
public:
  DeviceMeter(Device device, const MeterOptions &options) : device(device), options(options) {}

  std::string method() const override { return methodOf(device) + (options.cold ? ", cold" : ""); }

  void verify(const Contender &contender) override {
    if (options.check && hasReference(contender.variant.kernel()))
      checkAgainstReference(device, contender);
    if (workbench)
      return;
    Workbench fresh(device, contender, options.cold);
    if (options.check) {
      trusted = fresh.run(contender);
      tolerances = peerTolerances(contender, merged(fresh.arguments(), trusted));
    }
    workbench.emplace(std::move(fresh));
  }

  double time(const Contender &contender) override {
    if (options.check) {
      const std::string difference = disagreement(workbench->run(contender), trusted, tolerances);
      if (!difference.empty())
        fail("wrong at full size: {}", difference);
    }
    return interleave({workbench->sampler(contender, sampleLength, warmUp)}, samples)[0].median();
  }

  void requireUsable() override {
    try {
      const Array probe = device.allocate(u8, {1});
      probe.fill(device.stream(), 0);
      device.synchronize();
    } catch (const Error &error) {
      fail("a candidate has left the device unusable: {}\n"
           "  note: run the same command again to go on without it",
           error.what());
    }
  }

  Final confirm(const Contender &incumbent, const Contender &challenger, Final) override {
    const std::vector<Rounds> sides =
        interleave({workbench->sampler(incumbent, finalLength, warmUp),
                    workbench->sampler(challenger, finalLength, warmUp)},
                   finalRounds);
    const Verdict verdict = judge(sides[0], sides[1]);
    return {sides[0].median(), sides[1].median(), verdict.isReal() && verdict.change < 0};
  }

private:
  Device device;
  MeterOptions options;
  std::optional<Workbench> workbench;
  HostArgs trusted;
  std::map<std::string, Tolerance> tolerances;
};

} // namespace

std::string methodOf(Device device) {
  return device.isEmulated() ? "the emulator's own running time" : "measured on " + device.name();
}

std::unique_ptr<Meter> makeDeviceMeter(Device device, const MeterOptions &options) {
  return std::make_unique<DeviceMeter>(device, options);
}

} // namespace flyc::tune
