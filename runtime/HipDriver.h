// Devices behind a HIP library.
#pragma once

#include "Driver.h"
#include "HipLibrary.h"

#include <memory>

namespace flyc {

std::unique_ptr<Driver> makeHipDriver(const HipLibrary &library, int ordinal);
std::unique_ptr<Emulation> makeHipEmulation(const HipLibrary &emulator, int ordinal);

} // namespace flyc
