// Recognises the loads that look plain but are meant to meet concurrent writes.
#pragma once

#include "Emulator/Core/Program.h"

namespace flyc::emu {

/// Sets Step::readRole throughout one function, whose branch targets are known.
void findReadRoles(std::span<Step> steps);

} // namespace flyc::emu
