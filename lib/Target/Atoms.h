// The matrix instructions of each target.
#pragma once

#include "flyc/Target.h"

namespace flyc::atoms {

std::vector<MmaAtom> gfx942();
std::vector<MmaAtom> gfx950();
std::vector<MmaAtom> gfx1201();
std::vector<MmaAtom> gfx1250();
std::vector<MmaAtom> sm90();

/// The atom with this mnemonic and these types on any target, or null. Exported for the compiler.
[[gnu::visibility("default")]] const MmaAtom *find(std::string_view instruction, DType a, DType b);

} // namespace flyc::atoms
