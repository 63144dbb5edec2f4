// HostArray, and the library's shuffles and quantisers over it. flyc/host.py puts tensors in front.
#include "Bindings.h"
#include "Support/Spelling.h"
#include "Tensor.h"
#include "flyc/kernels/Weights.h"

#include <pybind11/stl.h>

#include <algorithm>

namespace flyc::python {
namespace {

using namespace py::literals;

Tensor denseHostTensor(py::handle object, const std::optional<std::string> &dtype) {
  Tensor tensor;
  try {
    viewTensor(object, Py_None, tensor);
    if (dtype)
      tensor.adaptTo(dtypeNamed(*dtype));
  } catch (const ArgumentError &error) {
    throw ArgumentError(std::string("the tensor ") + error.what());
  } catch (const py::type_error &error) {
    throw py::type_error(std::string("the argument ") + error.what());
  }
  if (dtype && tensor.type != dtypeNamed(*dtype))
    throw ArgumentError("the tensor holds " + std::string(name(tensor.type)) + ", not " + *dtype);
  if (tensor.device || !tensor.isDense())
    throw ArgumentError("the tensor must be dense and on the host");
  return tensor;
}

HostArray copyOf(const py::object &object, const std::optional<std::string> &dtype) {
  const Tensor tensor = denseHostTensor(object, dtype);
  return HostArray::fromBytes(tensor.type, {tensor.shape, tensor.shape + tensor.rank}, tensor.data,
                              tensor.byteSpan());
}

void copyTo(const HostArray &array, const py::object &object) {
  const Tensor tensor = denseHostTensor(object, std::string(name(array.type())));
  if (tensor.isReadOnly || !std::ranges::equal(array.shape(), std::span(tensor.shape, tensor.rank)))
    throw ArgumentError("the tensor must be a writable " + array.describe());
  std::ranges::copy(array.bytes(), static_cast<uint8_t *>(tensor.data));
}

ScaleRule scaleRuleNamed(const std::string &text) {
  static const std::map<std::string, ScaleRule> rules = {{"round_up", ScaleRule::RoundUp},
                                                         {"nearest", ScaleRule::Nearest},
                                                         {"even", ScaleRule::Even},
                                                         {"floor", ScaleRule::Floor},
                                                         {"ceil", ScaleRule::Ceil}};
  if (const auto found = rules.find(text); found != rules.end())
    return found->second;
  std::vector<std::string> names;
  names.reserve(rules.size());
  for (const auto &rule : rules)
    names.push_back(rule.first);
  throw ArgumentError(unknownName("scale rule", text, names));
}

std::pair<HostArray, HostArray> pairOf(Quantized quantized) {
  return {std::move(quantized.values), std::move(quantized.scales)};
}

} // namespace

void bindHostHelpers(py::module_ &module) {
  py::class_<HostArray>(module, "HostArray")
      .def(py::init(&copyOf), "tensor"_a, "dtype"_a = py::none())
      .def_property_readonly("dtype", [](const HostArray &self) { return name(self.type()); })
      .def_property_readonly("shape", &HostArray::shape)
      .def("copy_to", &copyTo, "tensor"_a);

  py::enum_<MxLayout>(module, "MxLayout")
      .value("gfx950", MxLayout::Gfx950)
      .value("gfx1250", MxLayout::Gfx1250);
  module.def("mx_layout_for", &mxLayoutFor);
  module.def("shuffle_weights", &shuffleWeights, ReleaseGil());
  module.def("unshuffle_weights", &unshuffleWeights, ReleaseGil());
  module.def("pack_int4", &packInt4, ReleaseGil());
  module.def("unpack_int4", &unpackInt4, ReleaseGil());
  module.def("shuffle_scales", &shuffleScales, ReleaseGil());
  module.def("unshuffle_scales", &unshuffleScales, ReleaseGil());
  module.def("gate_up_order",
             [](const std::string &arch) { return gateUpOrder(Target::get(arch)); });
  module.def("interleave_gate_up", &interleaveGateUp, ReleaseGil());
  module.def("separate_gate_up", &separateGateUp, ReleaseGil());
  module.def(
      "quantize_rows",
      [](const HostArray &x, const std::string &dtype) {
        return pairOf(quantizeRows(x, dtypeNamed(dtype)));
      },
      ReleaseGil());
  module.def(
      "quantize_mx",
      [](const HostArray &x, const std::string &dtype, const std::string &rule, float leastAmax) {
        return pairOf(quantizeMx(x, dtypeNamed(dtype), {scaleRuleNamed(rule), leastAmax}));
      },
      ReleaseGil());
  module.def(
      "dequantize",
      [](const HostArray &values, const HostArray &scales, const std::string &dtype) {
        return dequantize({values, scales}, dtypeNamed(dtype));
      },
      ReleaseGil());
}

} // namespace flyc::python
