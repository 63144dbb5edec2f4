// The things that an expression of `flyc layout` can stand for.
#pragma once

#include "Explain/LdsAccess.h"
#include "flyc/Target.h"

#include <variant>

namespace flyc::explain {

/// A bare word. What it names depends on where it stands.
struct Name {
  std::string text;
};

/// The matrix instructions of one target or, if it is null, of all.
struct AtomList {
  const Target *target;
};

using Object = std::variant<IntTuple, Layout, Tiler, Swizzle, SharedLayout, Slice, Name, MmaAtom,
                            AtomList, Dist, LdsAccess>;

} // namespace flyc::explain
