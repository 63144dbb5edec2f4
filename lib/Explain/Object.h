// The things that an expression of `flyc layout` can stand for.
#pragma once

#include "flyc/Layout.h"

#include <variant>

namespace flyc::explain {

/// A bare word. What it names depends on where it stands.
struct Name {
  std::string text;
};

struct SwizzledLayout {
  Layout layout;
  Swizzle swizzle;
};

using Object = std::variant<IntTuple, Layout, Tiler, Swizzle, SwizzledLayout, Slice, Name>;

} // namespace flyc::explain
