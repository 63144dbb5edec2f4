// Python's rules for arguments, with errors that name the kernel and the argument.
#include "Call.h"

#include "Support/Spelling.h"

#include <fmt/core.h>

#include <algorithm>

namespace flyc::python {
namespace {

using Kind = Parameter::Kind;

bool isPlainNumber(py::handle object) {
  return PyLong_Check(object.ptr()) || PyFloat_CheckExact(object.ptr());
}

void view(Call::Value &value, py::handle stream) {
  if (value.object.is_none() || isPlainNumber(value.object))
    return;
  try {
    viewTensor(value.object, stream, value.tensor);
    value.isTensor = true;
  } catch (const ArgumentError &) {
    value.failure = std::current_exception();
  } catch (const py::type_error &) {
    value.failure = std::current_exception();
  }
}

std::string_view textOf(PyObject *string) {
  Py_ssize_t size = 0;
  const char *text = PyUnicode_AsUTF8AndSize(string, &size);
  if (!text)
    throw py::error_already_set();
  return {text, static_cast<size_t>(size)};
}

std::string placeOf(const Tensor &tensor) {
  if (!tensor.device)
    return "the host";
  const Device device = *tensor.device;
  return fmt::format("{} {} ({})", device.isEmulated() ? "emulated device" : "GPU",
                     device.ordinal(), device.arch());
}

const char *typeNameOf(py::handle object) { return Py_TYPE(object.ptr())->tp_name; }

[[noreturn]] void refuseKeyword(const Plan &plan, std::string_view keyword) {
  std::vector<std::string> names = {"stream"};
  for (const Parameter &parameter : plan.parameters)
    names.push_back(parameter.name);
  throw py::type_error(plan.name + ": " + unknownName("argument", keyword, names));
}

} // namespace

Call::Call(PyObject *positional, PyObject *keywords)
    : positionalCount(PyTuple_GET_SIZE(positional)) {
  values.reserve(positionalCount + (keywords ? PyDict_GET_SIZE(keywords) : 0));
  for (size_t i = 0; i < positionalCount; ++i)
    values.emplace_back().object = PyTuple_GET_ITEM(positional, i);
  PyObject *key = nullptr, *object = nullptr;
  for (Py_ssize_t at = 0; keywords && PyDict_Next(keywords, &at, &key, &object);) {
    const std::string_view keyword = textOf(key);
    if (keyword == "stream") {
      chosenStream = object;
      continue;
    }
    values.emplace_back().object = object;
    values.back().keyword = keyword;
  }

  for (Value &value : values) {
    view(value, chosenStream);
    if (value.isTensor && (!lead || (lead->tensor.isArray && !value.tensor.isArray)))
      lead = &value;
  }
}

bool Call::hasUnusable() const {
  return std::ranges::any_of(values, [](const Value &value) { return value.failure != nullptr; });
}

Call::Value &Call::add(py::handle object, std::string_view keyword) {
  Value &value = *added.emplace_back(std::make_unique<Value>());
  value.object = object;
  value.keyword = keyword;
  view(value, chosenStream);
  return value;
}

void Call::match(const Plan &plan, bool isFinal, Matches &matches) {
  const std::vector<Parameter> &parameters = plan.parameters;
  size_t next = 0;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const bool takesNext = next < positionalCount && parameters[i].kind != Kind::Workspace;
    matches[i] = takesNext ? &values[next++] : nullptr;
  }
  if (next < positionalCount)
    throw py::type_error(fmt::format("{}: got {} positional arguments for {}", plan.name,
                                     positionalCount, signature(plan)));

  for (Value &value : std::span(values).subspan(positionalCount)) {
    const auto found = std::ranges::find(parameters, value.keyword, &Parameter::name);
    if (found == parameters.end() && isFinal)
      refuseKeyword(plan, value.keyword);
    if (found == parameters.end())
      continue;
    if (std::exchange(matches[found - parameters.begin()], &value))
      throw py::type_error(fmt::format("{}: {} is given twice", plan.name, value.keyword));
  }

  for (size_t i = 0; i < parameters.size(); ++i) {
    if (matches[i] && matches[i]->object.is_none())
      matches[i] = nullptr;
    const Kind kind = parameters[i].kind;
    if (matches[i] || !isFinal || kind == Kind::Workspace)
      continue;
    if (!chosenStream.is_none() && parameters[i].name == "stream")
      throw py::type_error(fmt::format("{}: stream= is the stream to run on, so give the argument "
                                       "called stream by position in {}",
                                       plan.name, signature(plan)));
    if (kind != Kind::Out)
      throw py::type_error(fmt::format("{}: {} is missing from the call of {}", plan.name,
                                       parameters[i].name, signature(plan)));
  }
}

const Tensor &Call::tensorFor(const Plan &plan, const Parameter &parameter, Value &value) const {
  auto about = [&](std::string_view rest) {
    return fmt::format("{}: {} {}", plan.name, parameter.name, rest);
  };
  Tensor &tensor = value.tensor;
  try {
    if (value.failure)
      std::rethrow_exception(value.failure);
    if (!value.isTensor)
      throw py::type_error(fmt::format("must be a tensor, not {}", typeNameOf(value.object)));
    if (tensor.type != parameter.type)
      tensor.adaptTo(parameter.type);
  } catch (const ArgumentError &error) {
    throw ArgumentError(about(error.what()));
  } catch (const py::type_error &error) {
    throw py::type_error(about(error.what()));
  }

  if (lead && tensor.device != lead->tensor.device)
    throw ArgumentError(about(fmt::format("is on {}, but another argument is on {}",
                                          placeOf(tensor), placeOf(lead->tensor))));
  if (tensor.isReadOnly && parameter.kind != Kind::In)
    throw ArgumentError(about("is written, but the tensor is read-only"));
  if (tensor.isTorch && parameter.kind != Kind::In && isTrackedByAutograd(value.object))
    throw ArgumentError(about("is written, but it requires grad and autograd cannot follow a "
                              "kernel; use torch.no_grad(), or flyc.torch.register"));
  return tensor;
}

Argument Call::numberFor(const Plan &plan, const Parameter &parameter, const Value &value) {
  PyObject *object = value.object.ptr();
  if (PyFloat_Check(object))
    return PyFloat_AS_DOUBLE(object);
  // Reading a tensor's value would wait for the device.
  if (value.isTensor || !PyNumber_Check(object) || PyComplex_Check(object))
    throw py::type_error(fmt::format("{}: {} must be a number, not {}", plan.name, parameter.name,
                                     typeNameOf(value.object)));
  if (!PyIndex_Check(object))
    return static_cast<double>(py::float_(py::reinterpret_borrow<py::object>(object)));

  const auto integer = py::reinterpret_steal<py::object>(PyNumber_Index(object));
  if (!integer)
    throw py::error_already_set();
  int overflow = 0;
  const long long small = PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
  if (overflow == 0)
    return small;
  const Argument large = isFloat(parameter.type)
                             ? Argument(PyLong_AsDouble(integer.ptr()))
                             : Argument(PyLong_AsUnsignedLongLong(integer.ptr()));
  if (!PyErr_Occurred())
    return large;
  PyErr_Clear();
  throw ArgumentError(
      fmt::format("{}: {} does not fit in {}", plan.name, parameter.name, name(parameter.type)));
}

} // namespace flyc::python
