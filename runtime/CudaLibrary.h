// libcuda, which comes with NVIDIA's display driver.
#pragma once

#include "CudaApi.h"

#include <string>
#include <string_view>

namespace flyc {

/// Once opened it is never closed.
class CudaLibrary : public cuda::Api {
public:
  /// Throws if the library cannot be loaded, and tries again at the next call.
  static const CudaLibrary &get();

  /// Throws unless `status`, which `call` returned, is success.
  void check(int status, std::string_view call) const {
    if (status != cuda::success) [[unlikely]]
      raise(status, call);
  }
  /// Such as "CUDA_ERROR_OUT_OF_MEMORY: out of memory".
  std::string explain(int status) const;

  /// Starts the driver. Throws, with the reason, if there is no device.
  int countDevices() const;
  /// The newest CUDA release that the driver serves.
  std::string version() const;
  const std::string &path() const { return file; }

private:
  CudaLibrary();
  [[noreturn]] void raise(int status, std::string_view call) const;

  std::string file;
};

} // namespace flyc
