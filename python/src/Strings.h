// Text that may quote a path or a source file, neither of which need be UTF-8.
#pragma once

#include "Bindings.h"

namespace flyc::python {

/// Bytes that are not UTF-8 become replacement characters, where pybind11 would raise.
inline py::str toStr(const std::string &text) {
  return py::bytes(text).attr("decode")("utf-8", "replace");
}

} // namespace flyc::python
