// The table of products. The fitted values are those that bench/calibrate.py prints.
#include "Emulator/Timing/Hardware.h"

#include "Support/Fail.h"
#include "Support/Spelling.h"

namespace flyc::emu::timing {
namespace {

using isa::Arch;

/// The shared parameters are fitted to gfx942 and gfx950, and assumed for gfx12.
constexpr Parameters device(double gigahertz, double throttle, double memory, double fabric,
                            double atomics) {
  return {.gigahertz = gigahertz,
          .throttle = throttle,
          .memoryBandwidth = memory,
          .fabricBandwidth = fabric,
          .atomicBandwidth = atomics,
          .launchMicroseconds = 2.81,
          .fillMicroseconds = 0.619,
          .missNanoseconds = 267,
          .loadedMissNanoseconds = 147,
          .sharedMissExponent = 0.0449,
          .writeBackShare = 0.375,
          .l2LatencyCycles = 233,
          .l2BytesPerCycle = 45.3,
          .bytesInFlight = 25100,
          .ldsLatencyCycles = 55,
          .queueCycles = 147,
          .memoryIssueCycles = 11.8,
          .barrierCycles = 16.2,
          .workgroupStartCycles = 443};
}

constexpr Parameters mi300x = device(2.1, 0.576, 4.3, 10, 2);
constexpr Parameters mi308x = device(1.42, 0.0476, 4.22, 6.24, 1.38);
constexpr Parameters mi355x = device(2.4, 0.418, 5.98, 17.9, 1.73);
constexpr Parameters r9700 = device(2.92, 0.25, 0.55, 2, 0.3);
constexpr Parameters mi455x = device(2.4, 0.4, 15, 25, 2);

constexpr double mebibyte = 1 << 20;

/// A target's usual product comes first.
constexpr Product products[] = {
    {"MI300X", Arch::Gfx942, 304, 8, 4 * mebibyte, 256 * mebibyte, 0.048, true, mi300x},
    {"MI308X", Arch::Gfx942, 80, 4, 4 * mebibyte, 256 * mebibyte, 0.048, true, mi308x},
    {"MI355X", Arch::Gfx950, 256, 8, 4 * mebibyte, 256 * mebibyte, 0.058, true, mi355x},
    {"R9700", Arch::Gfx1201, 32, 1, 8 * mebibyte, 64 * mebibyte, 0.048, false, r9700},
    {"MI455X", Arch::Gfx1250, 256, 8, 4 * mebibyte, 192 * mebibyte, 0.2, false, mi455x},
};

} // namespace

std::span<const NamedParameter> namedParameters() {
  static constexpr NamedParameter all[] = {
      {"gigahertz", &Parameters::gigahertz},
      {"throttle", &Parameters::throttle},
      {"memoryBandwidth", &Parameters::memoryBandwidth},
      {"fabricBandwidth", &Parameters::fabricBandwidth},
      {"atomicBandwidth", &Parameters::atomicBandwidth},
      {"launchMicroseconds", &Parameters::launchMicroseconds},
      {"fillMicroseconds", &Parameters::fillMicroseconds},
      {"missNanoseconds", &Parameters::missNanoseconds},
      {"loadedMissNanoseconds", &Parameters::loadedMissNanoseconds},
      {"sharedMissExponent", &Parameters::sharedMissExponent},
      {"writeBackShare", &Parameters::writeBackShare},
      {"l2LatencyCycles", &Parameters::l2LatencyCycles},
      {"l2BytesPerCycle", &Parameters::l2BytesPerCycle},
      {"bytesInFlight", &Parameters::bytesInFlight},
      {"ldsLatencyCycles", &Parameters::ldsLatencyCycles},
      {"queueCycles", &Parameters::queueCycles},
      {"memoryIssueCycles", &Parameters::memoryIssueCycles},
      {"barrierCycles", &Parameters::barrierCycles},
      {"workgroupStartCycles", &Parameters::workgroupStartCycles},
  };
  return all;
}

const Product &productOf(Arch arch, std::string_view name) {
  std::vector<std::string> names;
  for (const Product &product : products) {
    if (product.arch != arch && name == product.name)
      fail("the {} is a {}, and this code is for {}", name, isa::archName(product.arch),
           isa::archName(arch));
    if (product.arch != arch)
      continue;
    if (name.empty() || name == product.name)
      return product;
    names.emplace_back(product.name);
  }
  fail("{}", unknownName(fmt::format("{} product", isa::archName(arch)), name, names));
}

} // namespace flyc::emu::timing
