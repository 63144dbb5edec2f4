// The parts of the two extension modules that have a file of their own.
#pragma once

#include "flyc/Settings.h"

#include <pybind11/pybind11.h>

#include <map>

namespace flyc::python {

namespace py = pybind11;
using ReleaseGil = py::call_guard<py::gil_scoped_release>;

using Texts = std::map<std::string, std::string>;

inline Settings settingsOf(const Texts &texts) {
  Settings settings;
  for (const auto &[name, text] : texts)
    settings.set(name, text);
  return settings;
}

// flyc._runtime
void bindArenas(py::module_ &module);
void bindArtifacts(py::module_ &module);
void bindHostHelpers(py::module_ &module);
void bindMegaMoe(py::module_ &module);

// flyc._compiler
void bindChecker(py::module_ &module);
void bindStatistics(py::module_ &module);

} // namespace flyc::python
