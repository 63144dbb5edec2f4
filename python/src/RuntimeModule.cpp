// flyc._runtime: devices, launches and graphs. It needs no compiler. _runtime.pyi documents it.
#include "Bindings.h"
#include "Launcher.h"
#include "Strings.h"
#include "flyc/Profile.h"
#include "flyc/Runtime.h"
#include "flyc/Settings.h"

#include <pybind11/stl.h>

namespace flyc::python {
namespace {

using namespace py::literals;

/// As `py::register_exception`, but for messages in any encoding.
template <typename Thrown>
py::handle bindError(py::module_ &module, const char *name, py::handle bases) {
  static const py::handle type = py::exception<Thrown>(module, name, bases).release();
  py::register_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const Thrown &error) {
      PyErr_SetObject(type.ptr(), toStr(error.what()).ptr());
    }
  });
  return type;
}

void bindErrors(py::module_ &module) {
  // The translator registered last is tried first.
  const py::handle error = bindError<Error>(module, "Error", PyExc_Exception);
  const py::tuple bases = py::make_tuple(error, py::handle(PyExc_ValueError));
  bindError<ArgumentError>(module, "ArgumentError", bases);
  bindError<UsageError>(module, "UsageError", bases);

  // Python acts on Ctrl-C only between bytecodes, so a wait must end by itself. What the signal's
  // handler raises then takes the place of the wait's error.
  stopWaitingOnInterrupt(true);
  py::register_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const Error &) {
      if (PyErr_CheckSignals() == 0)
        throw;
    }
  });
}

void bindDevices(py::module_ &module) {
  py::class_<Device> device(module, "Device");
  py::class_<Stream> stream(module, "Stream");
  py::class_<Array> array(module, "Array");

  device.def_static("open", &Device::open, "index"_a = 0, ReleaseGil())
      .def_static("open_cuda", &Device::openCuda, "ordinal"_a = 0, ReleaseGil())
      .def_static("emulate", &Device::emulate, "arch"_a, "index"_a = 0, ReleaseGil())
      .def_static("count", &Device::count, ReleaseGil())
      .def_property_readonly("arch", &Device::arch)
      .def_property_readonly("name", &Device::name)
      .def_property_readonly("ordinal", &Device::ordinal)
      .def_property_readonly("compute_units", &Device::computeUnits)
      .def_property_readonly("is_emulated", &Device::isEmulated)
      .def_property_readonly("stream", [](const Device &self) { return self.stream(); })
      .def("synchronize", &Device::synchronize, ReleaseGil())
      .def("counters", &Device::counters, ReleaseGil())
      .def("reset_counters", &Device::resetCounters, ReleaseGil())
      .def("set_emulator_option", &Device::setEmulatorOption, "name"_a, "value"_a)
      .def(
          "empty",
          [](const Device &self, std::vector<int64_t> shape, const py::object &dtype) {
            const auto type = tensorsModule().attr("dtype_name")(dtype).cast<std::string>();
            return self.allocate(dtypeNamed(type), std::move(shape));
          },
          "shape"_a, "dtype"_a)
      .def(
          "upload",
          [](const Device &self, const py::object &tensor, const py::object &dtype) {
            const auto host = tensorsModule().attr("to_host_array")(tensor, dtype);
            const auto &values = host.cast<const HostArray &>();
            const py::gil_scoped_release unlocked;
            return self.upload(values);
          },
          "tensor"_a, "dtype"_a = py::none())
      .def("__eq__", &Device::operator==, py::is_operator())
      .def("__hash__", [](const Device &self) { return reinterpret_cast<intptr_t>(&self.state()); })
      .def("__repr__", [](const Device &self) {
        return py::str("<flyc.Device {}: {}{}>")
            .format(self.ordinal(), self.isEmulated() ? "emulated " : "", self.arch());
      });

  stream.def(py::init(&Stream::create), "device"_a)
      .def_property_readonly("device", &Stream::device)
      .def_property_readonly(
          "handle", [](const Stream &self) { return reinterpret_cast<uintptr_t>(self.handle()); })
      .def("synchronize", &Stream::synchronize, ReleaseGil());

  py::class_<Event>(module, "Event")
      .def(py::init<Device>(), "device"_a)
      .def("record", &Event::record, "stream"_a)
      .def("block", &Event::block, "stream"_a)
      .def("synchronize", &Event::synchronize, ReleaseGil())
      .def("microseconds_since", &Event::microsecondsSince, "start"_a, ReleaseGil());

  array.def_property_readonly("device", &Array::device)
      .def_property_readonly("dtype", [](const Array &self) { return name(self.type()); })
      .def_property_readonly("shape",
                             [](const Array &self) { return py::tuple(py::cast(self.shape())); })
      .def("download",
           [](const Array &self) {
             HostArray values = [&] {
               const py::gil_scoped_release unlocked;
               return self.download();
             }();
             return tensorsModule().attr("from_host_array")(std::move(values), py::none());
           })
      .def("__dlpack_device__",
           [](const Array &self) {
             const DLDevice place = dlpackPlaceOf(self.device());
             return std::pair<int, int>(place.device_type, place.device_id);
           })
      .def("__dlpack__", [](const Array &self, const py::kwargs &options) {
        if (options.contains("copy") && py::bool_(true).is(options["copy"].cast<py::object>()))
          throw py::buffer_error("a flyc.Array is shared, never copied");
        // The array does not know which stream wrote it. -1 asks for no ordering.
        if (!options.contains("stream") ||
            !py::int_(-1).equal(options["stream"].cast<py::object>())) {
          const py::gil_scoped_release unlocked;
          self.device().synchronize();
        }
        return exportArray(self);
      });
}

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

void bindProfile(py::module_ &module) {
  py::class_<Profile>(module, "Profile")
      .def(py::init<Device>(), "device"_a)
      .def("__enter__", [](const py::object &self) { return self; })
      .def("__exit__", [](Profile &self, const py::args &) { self.stop(); })
      .def("stop", &Profile::stop)
      .def("rows", &rowsOf)
      .def("__str__", &Profile::str, ReleaseGil());
}

/// The type's own call slot. A `__call__` bound by pybind11 would copy the arguments twice, for a
/// third of a launch's cost.
PyObject *callLauncher(PyObject *self, PyObject *positional, PyObject *keywords) {
  try {
    Call call(positional, keywords);
    return py::handle(self).cast<Launcher &>().launch(self, call).release().ptr();
  } catch (...) {
    // Thrown again inside a bound function, it is translated like any other.
    const py::cpp_function raise(
        [error = std::current_exception()] { std::rethrow_exception(error); });
    return PyObject_CallNoArgs(raise.ptr());
  }
}

void bindLaunching(py::module_ &module) {
  const py::custom_type_setup makeCallable(
      [](PyHeapTypeObject *type) { type->ht_type.tp_call = callLauncher; });
  py::class_<Launcher>(module, "Launcher", makeCallable)
      .def(py::init<std::string, std::vector<std::string>>(), "host_arch"_a, "selectors"_a);

  py::class_<Recording>(module, "Graph")
      .def(py::init<>())
      .def("__enter__",
           [](const py::object &self) {
             self.cast<Recording &>().begin();
             return self;
           })
      .def("__exit__", [](Recording &self, const py::object &type, const py::object &,
                          const py::object &) { self.end(!type.is_none()); })
      .def("replay", &Recording::replay, "stream"_a = py::none());
}

} // namespace
} // namespace flyc::python

PYBIND11_MODULE(_runtime, module) {
  using namespace flyc::python;
  module.attr("version") = FLYC_VERSION;
  bindErrors(module);
  bindArtifacts(module);
  bindHostHelpers(module);
  bindDevices(module);
  bindArenas(module);
  bindLaunching(module);
  bindProfile(module);
  bindMegaMoe(module);
}
