// The whole-layout operation that composition, divides and products apply mode by mode.
#pragma once

#include "flyc/Layout.h"

namespace flyc {

/// r(c) == a(b(c)).
Layout compose(const Layout &a, const Layout &b);

} // namespace flyc
