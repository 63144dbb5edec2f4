// The calls that only the emulator has. Those that lend host memory are with the memory calls.
#include "Emulator/Core/Interrupt.h"
#include "Emulator/Hip/Platform.h"
#include "Support/Spelling.h"

namespace flyc::emu {

/// Why this thread's last failed call failed: for a synchronisation, the whole finding.
FLYC_HIP_TEXT flycEmuLastError() { return lastReason(); }

/// The `index`-th device of that target. It and those before it are added if need be.
FLYC_HIP_CALL flycEmuOpenDevice(const char *target, int index, int *ordinal) {
  return call([&](Platform &platform) {
    int &result = required(ordinal);
    Arch arch = isa::parseArch(&required(target));
    if (index < 0 || size_t(index) >= Platform::mostDevices)
      refuse(HipError::InvalidDevice, "there is no emulated device with index {}", index);
    int toSkip = index;
    for (size_t i = 0;; ++i) {
      const Device &device =
          i < platform.devices.size() ? platform.devices[i] : platform.addDevice(arch);
      if (device.arch == arch && toSkip-- == 0) {
        result = device.ordinal;
        return;
      }
    }
  });
}

/// It holds for the launches that are made after this call.
FLYC_HIP_CALL flycEmuSetOption(int ordinal, const char *name, int64_t value) {
  return call([&](Platform &platform) {
    Device &device = platform.device(ordinal);
    std::string_view option = &required(name);
    auto within = [&](int64_t least, int64_t most) {
      if (value < least || value > most)
        refuse(HipError::InvalidValue, "{} must be from {} to {}, not {}", option, least, most,
               value);
      return value;
    };
    Options &options = device.options;
    if (option == "sanitize")
      options.sanitize = within(0, 1) != 0;
    else if (option == "threads")
      options.threads = within(1, 1 << 16);
    else if (option == "compute_units")
      options.computeUnits = within(1, 1 << 16);
    else if (option == "seed")
      options.seed = value;
    else if (option == "step_limit")
      options.stepLimit = within(1, INT64_MAX);
    else
      refuse(HipError::InvalidValue, "{}",
             unknownName("emulator option", option,
                         {"sanitize", "threads", "compute_units", "seed", "step_limit"}));
  });
}

/// While `*flag` is not zero, whatever would run is dropped, and fails its stream. A signal handler
/// may set it. It must outlive its use; null takes it away.
FLYC_HIP_CALL flycEmuSetInterruptFlag(const std::atomic<int> *flag) {
  interruptFlag = flag;
  return HipError::Success;
}

/// Visits the totals of the launches that have run since the last reset. `visit` may call HIP.
FLYC_HIP_CALL flycEmuReadCounters(int ordinal,
                                  void (*visit)(void *context, const char *name, int64_t value),
                                  void *context) {
  Counters counters;
  HipError code = call([&](Platform &platform) {
    required(visit);
    counters = platform.device(ordinal).counters;
  });
  for (const auto &[name, value] : counters)
    visit(context, name.c_str(), value);
  return code;
}

FLYC_HIP_CALL flycEmuResetCounters(int ordinal) {
  return call([&](Platform &platform) { platform.device(ordinal).counters.clear(); });
}

} // namespace flyc::emu
