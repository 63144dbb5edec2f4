// Artifacts and their plans, read-only.
#include "Bindings.h"
#include "flyc/Artifact.h"

#include <pybind11/stl.h>

namespace flyc::python {
namespace {

using namespace py::literals;

// In the order of the enumerations.
constexpr const char *operatorNames[] = {
    "constant", "variable", "+",  "-", "*",  "/",  "%",  "ceildiv", "min",
    "max",      "==",       "!=", "<", "<=", "&&", "||", "select"};
static_assert(std::size(operatorNames) == static_cast<size_t>(Formula::Op::Select) + 1);
constexpr const char *kindNames[] = {"in", "out", "inout", "workspace", "scalar"};
static_assert(std::size(kindNames) == static_cast<size_t>(Parameter::Kind::Scalar) + 1);

std::string pathOf(const py::object &path) {
  return py::module_::import("os").attr("fsencode")(path).cast<std::string>();
}

} // namespace

void bindArtifacts(py::module_ &module) {
  py::class_<Formula>(module, "Formula")
      .def(py::init(&Formula::parse), "text"_a)
      .def_property_readonly(
          "op", [](const Formula &self) { return operatorNames[static_cast<int>(self.op())]; })
      .def_property_readonly("constant", &Formula::constant)
      .def_property_readonly("variable", &Formula::variableName)
      .def_property_readonly("operands", [](const Formula &self) { return self.operands(); })
      .def("evaluate", &Formula::evaluate, "sizes"_a)
      .def("__repr__", &Formula::str);

  py::class_<Parameter>(module, "Parameter")
      .def_readonly("name", &Parameter::name)
      .def_property_readonly(
          "kind", [](const Parameter &self) { return kindNames[static_cast<int>(self.kind)]; })
      .def_property_readonly("dtype", [](const Parameter &self) { return name(self.type); })
      .def_readonly("shape", &Parameter::shape)
      .def_readonly("alignment", &Parameter::alignment)
      .def_readonly("stride_multiple", &Parameter::strideMultiple);

  py::class_<Plan>(module, "Plan")
      .def_readonly("name", &Plan::name)
      .def_readonly("arch", &Plan::arch)
      .def_readonly("parameters", &Plan::parameters)
      .def("__repr__", &signature);

  py::class_<Artifact>(module, "Artifact")
      .def(py::init([](const py::bytes &data) {
             const std::string_view bytes = data;
             return Artifact::fromBytes(std::as_bytes(std::span(bytes)));
           }),
           "data"_a)
      .def_static(
          "load", [](const py::object &path) { return Artifact::load(pathOf(path)); }, "path"_a)
      .def(
          "save", [](const Artifact &self, const py::object &path) { self.save(pathOf(path)); },
          "path"_a)
      .def_property_readonly("plan", &Artifact::plan)
      .def("__bytes__",
           [](const Artifact &self) {
             return py::bytes(reinterpret_cast<const char *>(self.bytes().data()),
                              self.bytes().size());
           })
      .def("__reduce__",
           [](const py::object &self) {
             return py::make_tuple(py::type::of(self), py::make_tuple(self.attr("__bytes__")()));
           })
      .def("__repr__", [](const Artifact &self) {
        return "<flyc.Artifact " + signature(self.plan()) + " for " + self.plan().arch + ">";
      });
}

} // namespace flyc::python
