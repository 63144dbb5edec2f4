// How the library's host functions reject an argument.
#pragma once

#include "flyc/Error.h"
#include "flyc/HostArray.h"

#include <string>

namespace flyc {

/// "cannot shuffle the weights i8[17, 64]: the rows must be a multiple of 16".
[[noreturn]] inline void refuse(const std::string &action, const HostArray &array,
                                const std::string &reason) {
  throw Error("cannot " + action + " " + array.describe() + ": " + reason);
}

} // namespace flyc
