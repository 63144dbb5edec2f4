// The table of a device's kernels and their times.
#include "flyc/Profile.h"

#include "Bindings.h"

namespace flyc::python {
namespace {

using namespace py::literals;

py::list rowsOf(const Profile &profile) {
  const std::vector<Profile::Row> rows = [&] {
    const py::gil_scoped_release unlocked;
    return profile.rows();
  }();
  py::list list;
  for (const auto &[launch, calls, microseconds] : rows)
    list.append(py::dict("name"_a = launch.name, "blocks"_a = launch.blocks,
                         "waves"_a = launch.waves, "lds_bytes"_a = launch.sharedBytes,
                         "calls"_a = calls, "microseconds"_a = microseconds));
  return list;
}

} // namespace

void bindProfile(py::module_ &module) {
  py::class_<Profile>(module, "Profile")
      .def(py::init<Device>(), "device"_a)
      .def("__enter__", [](const py::object &self) { return self; })
      .def("__exit__", [](Profile &self, const py::args &) { self.stop(); })
      .def("stop", &Profile::stop)
      .def("rows", &rowsOf)
      .def("__str__", &Profile::str, ReleaseGil());
}

} // namespace flyc::python
