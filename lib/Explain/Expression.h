// Evaluates the text of an expression:
//
//   expression := tuple [":" tuple] | "[" expression, ... "]" | name ["(" expression, ... ")"]
#pragma once

#include "Explain/Object.h"

namespace flyc::explain {

Object evaluate(std::string_view text, std::string_view arch);

} // namespace flyc::explain
