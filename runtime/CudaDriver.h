// Devices behind NVIDIA's driver.
#pragma once

#include "CudaLibrary.h"
#include "Driver.h"

#include <memory>

namespace flyc {

std::unique_ptr<Driver> makeCudaDriver(const CudaLibrary &library, int ordinal);

} // namespace flyc
