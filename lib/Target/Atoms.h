// The matrix instructions of each target.
#pragma once

#include "flyc/Target.h"

namespace flyc::atoms {

std::vector<MmaAtom> gfx942();
std::vector<MmaAtom> gfx950();
std::vector<MmaAtom> gfx1201();
std::vector<MmaAtom> gfx1250();
std::vector<MmaAtom> sm90();

} // namespace flyc::atoms
