// A library that speaks HIP: ROCm's, or the emulator.
#pragma once

#include "HipApi.h"

#include <string>
#include <string_view>

namespace flyc {

/// Once opened it is never closed, since HIP cannot be unloaded safely.
class HipLibrary : public hip::Api {
public:
  /// These throw if the library cannot be loaded, and try again at the next call.
  static const HipLibrary &real();
  static const HipLibrary &emulator();

  /// Throws unless `status`, which `call` returned, is success.
  void check(int status, std::string_view call) const {
    if (status != hip::success) [[unlikely]]
      raise(status, call);
  }
  /// From ROCm 7 a failure stays until it is read, and the host program would take it for its own.
  void tolerate(int status) const {
    if (status != hip::success)
      hipGetLastError();
  }

  /// Starts the driver. Throws, with the reason, if there is no device.
  int countDevices() const;
  std::string version() const;
  const std::string &path() const { return file; }
  bool isEmulator() const { return flycEmuOpenDevice != nullptr; }
  /// Whether the process is exiting, when HIP may already be gone.
  static bool isShuttingDown();

private:
  HipLibrary(void *handle, bool isEmulator);
  [[noreturn]] void raise(int status, std::string_view call) const;

  std::string file;
};

} // namespace flyc
