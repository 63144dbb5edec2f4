// HIP's calls about errors and devices.
#include "Emulator/Core/Machine.h"
#include "Emulator/Hip/Platform.h"

#include <cstring>
#include <utility>

namespace flyc::emu {
namespace {

/// ROCm 7.0, whose rules the emulator follows where versions differ.
constexpr int hipVersion = 70000000;
constexpr int mostThreads = 1024;

/// A whole number that describes a device: its hipDeviceAttribute_t, and its place and size in
/// hipDeviceProp_tR0600. Either may be missing.
struct Property {
  static constexpr int none = -1;

  int attribute;
  int offset;
  size_t bytes;
  int64_t value;
};

std::vector<Property> propertiesOf(const Device &device) {
  const Machine &machine = machineOf(device.arch);
  int64_t lds = isa::maxLdsBytes(device.arch);
  int64_t waveSize = isa::defaultWaveSize(device.arch);
  constexpr int none = Property::none;
  return {
      {none, 288, 8, int64_t(machine.memoryGibibytes) << 30}, // totalGlobalMem
      {74, 296, 8, lds},                                      // sharedMemPerBlock
      {71, 304, 4, 4 * waveSize * machine.vgprsPerSimd},      // regsPerBlock
      {87, 308, 4, waveSize},                                 // warpSize
      {56, 320, 4, mostThreads},                              // maxThreadsPerBlock
      {26, 324, 4, mostThreads},                              // maxThreadsDim
      {27, 328, 4, mostThreads},
      {28, 332, 4, mostThreads},
      {29, 336, 4, INT32_MAX}, // maxGridSize
      {30, 340, 4, 65536},
      {31, 344, 4, 65536},
      {5, 348, 4, machine.clockKilohertz},               // clockRate
      {23, 360, 4, machine.major},                       // major
      {61, 364, 4, machine.minor},                       // minor
      {63, 388, 4, device.options.computeUnits},         // multiProcessorCount
      {16, 396, 4, 0},                                   // integrated
      {3, 400, 4, 1},                                    // canMapHostMemory
      {6, 404, 4, 0},                                    // computeMode
      {8, 576, 4, 1},                                    // concurrentKernels
      {67, 584, 4, device.ordinal + 1},                  // pciBusID
      {68, 588, 4, 0},                                   // pciDeviceID
      {69, 592, 4, 0},                                   // pciDomainID
      {85, 604, 4, 1},                                   // unifiedAddressing
      {57, 624, 4, 4 * waveSize * machine.wavesPerSimd}, // maxThreadsPerMultiProcessor
      {76, 640, 8, machine.ldsBytesPerUnit},             // sharedMemPerMultiprocessor
      {10, 688, 4, 0},                                   // cooperativeLaunch
      {75, 696, 8, lds},                                 // sharedMemPerBlockOptin
      {none, 772, 4, device.arch == Arch::Gfx1250},      // clusterLaunch
      {10002, 1416, 8, machine.ldsBytesPerUnit},         // maxSharedMemoryPerMultiProcessor
      {10017, none, 0, machine.clockKilohertz},          // the wall clock's rate
  };
}

std::string nameOf(const Device &device) {
  return fmt::format("Emulated AMD {}", machineOf(device.arch).product);
}

Device &peerOf(Platform &platform, int ordinal) {
  Device &peer = platform.device(ordinal);
  if (&peer == &platform.currentDevice())
    refuse(HipError::InvalidDevice, "a device cannot be its own peer");
  return peer;
}

} // namespace

FLYC_HIP_TEXT hipGetErrorName(HipError code) {
  switch (code) {
  case HipError::Success:
    return "hipSuccess";
#define FLYC_CASE(name, number)                                                                    \
  case HipError::name:                                                                             \
    return "hipError" #name;
    FLYC_HIP_ERRORS(FLYC_CASE)
#undef FLYC_CASE
  }
  return "hipErrorUnknown";
}

FLYC_HIP_TEXT hipGetErrorString(HipError code) { return hipGetErrorName(code); }

FLYC_HIP_CALL hipGetLastError() { return std::exchange(thisThread().lastError, HipError::Success); }

FLYC_HIP_CALL hipPeekAtLastError() { return thisThread().lastError; }

FLYC_HIP_CALL hipInit(unsigned flags) {
  return call([&](Platform &platform) {
    if (flags != 0)
      refuse(HipError::InvalidValue, "hipInit takes no flags");
    platform.device(0);
  });
}

FLYC_HIP_CALL hipRuntimeGetVersion(int *version) {
  return call([&](Platform &) { required(version) = hipVersion; });
}

FLYC_HIP_CALL hipDriverGetVersion(int *version) { return hipRuntimeGetVersion(version); }

FLYC_HIP_CALL hipGetDeviceCount(int *count) {
  return call([&](Platform &platform) {
    required(count) = int(platform.devices.size());
    platform.device(0);
  });
}

FLYC_HIP_CALL hipGetDevice(int *ordinal) {
  return call([&](Platform &platform) { required(ordinal) = platform.currentDevice().ordinal; });
}

FLYC_HIP_CALL hipSetDevice(int ordinal) {
  return call([&](Platform &platform) { thisThread().device = platform.device(ordinal).ordinal; });
}

FLYC_HIP_CALL hipDeviceGet(int *device, int ordinal) {
  return call([&](Platform &platform) { required(device) = platform.device(ordinal).ordinal; });
}

FLYC_HIP_CALL hipDeviceGetName(char *name, int capacity, int ordinal) {
  return call([&](Platform &platform) {
    if (capacity <= 0)
      refuse(HipError::InvalidValue, "there is no room for the name");
    std::snprintf(&required(name), capacity, "%s", nameOf(platform.device(ordinal)).c_str());
  });
}

FLYC_HIP_CALL hipGetDevicePropertiesR0600(char *properties, int ordinal) {
  return call([&](Platform &platform) {
    constexpr size_t structBytes = 1472;
    constexpr size_t archNameOffset = 1160;
    const Device &device = platform.device(ordinal);
    std::memset(&required(properties), 0, structBytes);
    fmt::format_to(properties, "{}", nameOf(device));
    fmt::format_to(properties + archNameOffset, "{}{}", isa::archName(device.arch),
                   machineOf(device.arch).features);
    for (const Property &property : propertiesOf(device))
      if (property.offset != Property::none)
        std::memcpy(properties + property.offset, &property.value, property.bytes);
  });
}

FLYC_HIP_CALL hipDeviceGetAttribute(int *value, int attribute, int ordinal) {
  return call([&](Platform &platform) {
    std::vector<Property> properties = propertiesOf(platform.device(ordinal));
    auto property = std::ranges::find(properties, attribute, &Property::attribute);
    if (attribute == Property::none || property == properties.end())
      refuse(HipError::InvalidValue, "the emulator has no device attribute {}", attribute);
    required(value) = int(property->value);
  });
}

FLYC_HIP_CALL hipDeviceSynchronize() {
  return call([&](Platform &platform) {
    Device &device = platform.currentDevice();
    platform.checkNoCapture("hipDeviceSynchronize", device);
    platform.scheduler.finishAll(&device);
    Platform::reportFailure(device);
  });
}

FLYC_HIP_CALL hipDeviceCanAccessPeer(int *answer, int ordinal, int peer) {
  return call([&](Platform &platform) {
    required(answer) = &platform.device(ordinal) != &platform.device(peer);
  });
}

FLYC_HIP_CALL hipDeviceEnablePeerAccess(int peer, unsigned flags) {
  return call([&](Platform &platform) {
    if (flags != 0)
      refuse(HipError::InvalidValue, "hipDeviceEnablePeerAccess takes no flags");
    uint64_t bit = uint64_t(1) << peerOf(platform, peer).ordinal;
    if (platform.currentDevice().peers & bit)
      refuse(HipError::PeerAccessAlreadyEnabled, "device {} is a peer already", peer);
    platform.currentDevice().peers |= bit;
    platform.currentDevice().hasHadPeers = platform.device(peer).hasHadPeers = true;
  });
}

FLYC_HIP_CALL hipDeviceDisablePeerAccess(int peer) {
  return call([&](Platform &platform) {
    uint64_t bit = uint64_t(1) << peerOf(platform, peer).ordinal;
    Device &device = platform.currentDevice();
    if (!(device.peers & bit))
      refuse(HipError::PeerAccessNotEnabled, "device {} is no peer", peer);
    platform.scheduler.finishAll(&device);
    device.peers &= ~bit;
  });
}

} // namespace flyc::emu
