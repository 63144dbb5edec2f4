// Evaluates the text of an expression:
//
//   expression := tuple [":" tuple] | "[" expression, ... "]" | name ["(" expression, ... ")"]
//               | "dist(" what Dist::str writes ")"
#pragma once

#include "Explain/Object.h"

namespace flyc::explain {

/// `target` may be null. The result is never a bare name.
Object evaluate(std::string_view text, const Target *target);

} // namespace flyc::explain
