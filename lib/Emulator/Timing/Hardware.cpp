// The table of products. bench/calibrate.py prints the fitted parameters in this form.
#include "Emulator/Timing/Hardware.h"

#include "Support/Fail.h"
#include "Support/Spelling.h"

namespace flyc::emu::timing {
namespace {

using isa::Arch;

/// What belongs to the whole device, in the order of Parameters.
struct DeviceParameters {
  double gigahertz, throttle, launchMicroseconds;
  double memoryBandwidth, fabricBandwidth, atomicBandwidth, missNanoseconds;
};

/// One design of compute unit is fitted for gfx942 and gfx950, and assumed for gfx12.
constexpr Parameters withUnit(DeviceParameters device) {
  return {.gigahertz = device.gigahertz,
          .throttle = device.throttle,
          .launchMicroseconds = device.launchMicroseconds,
          .memoryBandwidth = device.memoryBandwidth,
          .fabricBandwidth = device.fabricBandwidth,
          .atomicBandwidth = device.atomicBandwidth,
          .missNanoseconds = device.missNanoseconds,
          .l2LatencyCycles = 250,
          .l2BytesPerCycle = 64,
          .bytesInFlight = 49152,
          .sharedMissExponent = 0.3,
          .ldsLatencyCycles = 64,
          .queueCycles = 64,
          .memoryIssueCycles = 8,
          .matrixIssueCycles = 8,
          .barrierCycles = 24,
          .workgroupStartCycles = 500};
}

constexpr Parameters mi300x = withUnit({2.1, 0.4, 2, 4.2, 8, 1, 300});
constexpr Parameters mi308x = withUnit({1.42, 0.02, 2, 3, 4, 0.5, 300});
constexpr Parameters mi355x = withUnit({2.4, 0.4, 2, 6.4, 10, 1, 300});
constexpr Parameters r9700 = withUnit({2.92, 0.25, 2, 0.55, 2, 0.3, 300});
constexpr Parameters mi455x = withUnit({2.4, 0.4, 2, 15, 25, 2, 300});

constexpr double mebibyte = 1 << 20;

/// A target's usual product comes first.
constexpr Product products[] = {
    {"MI300X", Arch::Gfx942, 304, 8, 4 * mebibyte, 256 * mebibyte, 0.048, false, mi300x},
    {"MI308X", Arch::Gfx942, 80, 4, 4 * mebibyte, 256 * mebibyte, 0.048, false, mi308x},
    {"MI355X", Arch::Gfx950, 256, 8, 4 * mebibyte, 256 * mebibyte, 0.058, false, mi355x},
    {"R9700", Arch::Gfx1201, 32, 1, 8 * mebibyte, 64 * mebibyte, 0.048, false, r9700},
    {"MI455X", Arch::Gfx1250, 256, 8, 4 * mebibyte, 192 * mebibyte, 0.2, false, mi455x},
};

} // namespace

std::span<const NamedParameter> namedParameters() {
  static constexpr NamedParameter all[] = {
      {"fillMicroseconds", &Parameters::fillMicroseconds},
      {"throttleExponent", &Parameters::throttleExponent},
      {"writeBackShare", &Parameters::writeBackShare},
      {"addressCycles", &Parameters::addressCycles},
      {"lineCycles", &Parameters::lineCycles},
      {"loadedMissNanoseconds", &Parameters::loadedMissNanoseconds},
      {"gigahertz", &Parameters::gigahertz},
      {"throttle", &Parameters::throttle},
      {"launchMicroseconds", &Parameters::launchMicroseconds},
      {"memoryBandwidth", &Parameters::memoryBandwidth},
      {"fabricBandwidth", &Parameters::fabricBandwidth},
      {"atomicBandwidth", &Parameters::atomicBandwidth},
      {"missNanoseconds", &Parameters::missNanoseconds},
      {"l2LatencyCycles", &Parameters::l2LatencyCycles},
      {"l2BytesPerCycle", &Parameters::l2BytesPerCycle},
      {"bytesInFlight", &Parameters::bytesInFlight},
      {"sharedMissExponent", &Parameters::sharedMissExponent},
      {"ldsLatencyCycles", &Parameters::ldsLatencyCycles},
      {"queueCycles", &Parameters::queueCycles},
      {"memoryIssueCycles", &Parameters::memoryIssueCycles},
      {"matrixIssueCycles", &Parameters::matrixIssueCycles},
      {"barrierCycles", &Parameters::barrierCycles},
      {"workgroupStartCycles", &Parameters::workgroupStartCycles},
  };
  return all;
}

const Product &productOf(Arch arch, std::string_view name) {
  std::vector<std::string> names;
  for (const Product &product : products) {
    if (product.arch != arch)
      continue;
    if (name.empty() || name == product.name)
      return product;
    names.emplace_back(product.name);
  }
  fail("{}", unknownName(fmt::format("{} product", isa::archName(arch)), name, names));
}

} // namespace flyc::emu::timing
