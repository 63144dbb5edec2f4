// The three ways in: flyc's own arrays, DLPack's C exchange table, and flyc._tensors.export.
#include "Tensor.h"

#include "Support/Spelling.h"
#include "flyc/Runtime.h"

#include <pybind11/stl.h>

#include <fmt/core.h>

#include <algorithm>

namespace flyc::python {
namespace {

Device gpuAt(DLDevice place) {
  static std::vector<std::pair<DLDevice, Device>> known;
  for (const auto &[where, device] : known)
    if (where.device_type == place.device_type && where.device_id == place.device_id)
      return device;
  if (const char *emulated = std::getenv("FLYC_EMULATE"); emulated && *emulated)
    throw ArgumentError("is on a GPU, but FLYC_EMULATE is set; move it to the host");
  const Device device = place.device_type == kDLCUDA ? Device::openCuda(place.device_id)
                                                     : Device::open(place.device_id);
  if (dlpackPlaceOf(device).device_type != place.device_type)
    throw ArgumentError(fmt::format("is on AMD GPU {}, which HIP does not find", place.device_id));
  return known.emplace_back(place, device).second;
}

void setExtents(Tensor &tensor, int rank, const int64_t *shape, const int64_t *strides) {
  if (rank < 0 || rank > TensorRef::maxRank)
    throw ArgumentError(fmt::format("has {} axes, but the limit is {}", rank, TensorRef::maxRank));
  tensor.rank = rank;
  int64_t dense = 1;
  for (int axis = rank - 1; axis >= 0; --axis) {
    tensor.shape[axis] = shape[axis];
    tensor.strides[axis] = strides ? strides[axis] : dense;
    dense *= shape[axis];
  }
}

/// Turns extents and strides that count bytes into ones that count halves of bytes.
void unpackLastAxis(Tensor &tensor) {
  const int last = tensor.rank - 1;
  if (last < 0 || (tensor.shape[last] > 1 && tensor.strides[last] != 1))
    throw ArgumentError("packs two elements in a byte, so its last axis must be dense");
  for (int axis = 0; axis < last; ++axis)
    tensor.strides[axis] *= 2;
  tensor.shape[last] *= 2;
  tensor.strides[last] = 1;
}

void fromDLPack(const DLTensor &source, Tensor &tensor) {
  switch (source.device.device_type) {
  case kDLCUDA:
  case kDLROCM:
    tensor.device = gpuAt(source.device);
    break;
  case kDLCPU:
  case kDLCUDAHost:
  case kDLROCMHost:
    break;
  default:
    throw ArgumentError(fmt::format("is neither on the host nor on a GPU (DLPack device {})",
                                    static_cast<int>(source.device.device_type)));
  }

  const DLDataType code = source.dtype;
  const auto *row = std::ranges::find_if(dlpack::types, [&](const dlpack::TypeRow &row) {
    return row.code.code == code.code && row.code.bits == code.bits &&
           (code.lanes == 1 || code.lanes == row.code.lanes);
  });
  if (row == std::end(dlpack::types))
    throw ArgumentError(
        fmt::format("has an element type that flyc lacks (DLPack code {}, {} bits, {} lanes)",
                    code.code, code.bits, code.lanes));
  tensor.type = row->type;
  tensor.data = static_cast<std::byte *>(source.data) + source.byte_offset;
  setExtents(tensor, source.ndim, source.shape, source.strides);
  if (code.lanes == 2)
    unpackLastAxis(tensor);
}

/// The capsule is never marked as consumed, so its producer's destructor ends the loan.
void fromCapsule(const py::object &capsule, Tensor &tensor) {
  tensor.owner = capsule;
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor"))
    return fromDLPack(*static_cast<DLTensor *>(PyCapsule_GetPointer(capsule.ptr(), "dltensor")),
                      tensor);
  if (!PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned"))
    throw ArgumentError("gave something other than a fresh DLPack capsule");
  const auto *managed = static_cast<dlpack::VersionedTensor *>(
      PyCapsule_GetPointer(capsule.ptr(), "dltensor_versioned"));
  if (managed->version.major != dlpack::majorVersion)
    throw ArgumentError(fmt::format("uses DLPack version {}", managed->version.major));
  if ((managed->flags & dlpack::flagSubBytePadded) && managed->tensor.dtype.bits < 8)
    throw ArgumentError("has one four-bit element in each byte; pack them two to a byte");
  // Writing to a copy would change nothing that the caller sees.
  tensor.isReadOnly = managed->flags & (dlpack::flagReadOnly | dlpack::flagCopied);
  fromDLPack(managed->tensor, tensor);
}

void fromHostMemory(const py::handle &memory, Tensor &tensor) {
  const auto shape = memory.attr("shape").cast<std::vector<int64_t>>();
  const auto strides = memory.attr("strides").cast<std::vector<int64_t>>();
  tensor.data = reinterpret_cast<void *>(memory.attr("address").cast<uintptr_t>());
  tensor.type = dtypeNamed(memory.attr("dtype").cast<std::string>());
  tensor.isReadOnly = memory.attr("read_only").cast<bool>();
  setExtents(tensor, static_cast<int>(shape.size()), shape.data(), strides.data());
}

const dlpack::ExchangeApi *findExchangeApi(const py::handle &type) {
  const py::object capsule = py::getattr(type, "__dlpack_c_exchange_api__", py::none());
  if (!PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api"))
    return nullptr;
  const auto *api = static_cast<dlpack::ExchangeApi *>(
      PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  while (api && api->version.major != dlpack::majorVersion)
    api = api->older;
  return api && api->view ? api : nullptr;
}

struct TypeTraits {
  const dlpack::ExchangeApi *api;
  bool isArray, isTorch;
};

const TypeTraits &traitsOf(py::handle object) {
  // Each type is kept alive, so that no other takes its address.
  static std::unordered_map<PyTypeObject *, TypeTraits> known;
  PyTypeObject *type = Py_TYPE(object.ptr());
  if (const auto found = known.find(type); found != known.end())
    return found->second;
  const TypeTraits traits{findExchangeApi(py::type::handle_of(object).inc_ref()),
                          py::isinstance<Array>(object),
                          tensorsModule().attr("is_torch")(object).cast<bool>()};
  return known[type] = traits;
}

/// Takes a new reference from Python's C interface, where null means an exception.
py::object checked(PyObject *result) {
  if (!result)
    throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

/// DLPack cannot say that PyTorch has put off a negation. A lazy conjugate is complex, and so is
/// refused for its type.
void refuseLazyNegation(py::handle tensor) {
  static PyObject *const isNeg = PyUnicode_InternFromString("is_neg");
  if (checked(PyObject_CallMethodNoArgs(tensor.ptr(), isNeg)).ptr() == Py_True)
    throw ArgumentError("has PyTorch's negative bit set, so its memory does not hold its values; "
                        "call resolve_neg() on it");
}

std::string firstLine(const py::error_already_set &error) {
  const std::string text = py::str(error.value());
  return text.substr(0, text.find('\n'));
}

void fromExport(py::handle object, py::handle stream, Tensor &tensor) {
  const py::tuple exported = tensorsModule().attr("export")(object, stream);
  tensor.stream = reinterpret_cast<void *>(exported[1].cast<uintptr_t>());
  if (PyCapsule_CheckExact(exported[0].ptr()))
    fromCapsule(exported[0], tensor);
  else
    fromHostMemory(exported[0], tensor);
}

} // namespace

py::handle tensorsModule() {
  // No guarded initialiser: an import may release the GIL. It is never dropped.
  static PyObject *module = nullptr;
  if (!module)
    module = py::module_::import("flyc._tensors").release().ptr();
  return module;
}

DLDevice dlpackPlaceOf(Device device) {
  const DLDeviceType vendor = isNvidia(device.arch()) ? kDLCUDA : kDLROCM;
  return {device.isEmulated() ? kDLExtDev : vendor, device.ordinal()};
}

void viewTensor(py::handle object, py::handle stream, Tensor &tensor) {
  tensor.owner = py::reinterpret_borrow<py::object>(object);
  const TypeTraits traits = traitsOf(object);
  tensor.isTorch = traits.isTorch;
  try {
    if (traits.isTorch)
      refuseLazyNegation(object);
    if (traits.api) {
      DLTensor view;
      if (traits.api->view(object.ptr(), &view) != 0)
        throw py::error_already_set();
      tensor.api = traits.api;
      fromDLPack(view, tensor);
    } else if (traits.isArray) {
      const TensorRef &ref = object.cast<const Array &>().ref();
      tensor.device = ref.device;
      tensor.data = ref.data;
      tensor.type = ref.type;
      tensor.isArray = true;
      setExtents(tensor, ref.rank, ref.shape.data(), ref.strides.data());
    } else if (py::hasattr(object, "__dlpack__")) {
      fromExport(object, stream, tensor);
    } else {
      throw py::type_error(fmt::format("must be a tensor, not {}", Py_TYPE(object.ptr())->tp_name));
    }
  } catch (const py::error_already_set &error) {
    if (!error.matches(PyExc_Exception))
      throw;
    throw ArgumentError("cannot be shared: " + firstLine(error));
  }
}

bool isTrackedByAutograd(py::handle tensor) {
  static PyObject *const requiresGrad = PyUnicode_InternFromString("requires_grad");
  return checked(PyObject_GetAttr(tensor.ptr(), requiresGrad)).ptr() == Py_True &&
         py::module_::import("torch").attr("is_grad_enabled")().cast<bool>();
}

void markWritten(py::handle tensor) {
  static PyObject *increment = nullptr; // As in tensorsModule.
  if (!increment)
    increment = tensorsModule().attr("version_incrementer")().release().ptr();
  checked(PyObject_CallOneArg(increment, checked(PyTuple_Pack(1, tensor.ptr())).ptr()));
}

void *Tensor::currentStream() const {
  void *current = stream;
  const DLDevice place = dlpackPlaceOf(*device);
  if (api && api->currentStream(place.device_type, place.device_id, &current) != 0)
    throw py::error_already_set();
  return current;
}

void Tensor::adaptTo(DType wanted) {
  const bool holdsBytes = type == u8 || (type == i8 && wanted == i4);
  if (!holdsBytes || (wanted != f4e2m1 && wanted != i4 && wanted != e8m0))
    return;
  if (wanted != e8m0)
    unpackLastAxis(*this);
  type = wanted;
}

size_t Tensor::byteSpan() const {
  int64_t span = 1;
  for (int axis = 0; axis < rank; ++axis) {
    if (shape[axis] == 0)
      return 0;
    span += (shape[axis] - 1) * std::max<int64_t>(strides[axis], 0);
  }
  return byteSize(type, span);
}

bool Tensor::isDense() const {
  int64_t dense = 1;
  for (int axis = rank - 1; axis >= 0; dense *= shape[axis--])
    if (shape[axis] > 1 && strides[axis] != dense)
      return byteSpan() == 0;
  return true;
}

TensorRef Tensor::on(Device runner) const {
  return {runner, data, type, std::span(shape, rank), std::span(strides, rank)};
}

py::object exportArray(const Array &array) {
  struct Export {
    DLManagedTensor managed;
    Array array;
    std::vector<int64_t> shape;
  };
  if (array.device().isEmulated())
    throw py::buffer_error("an emulated device's memory cannot be shared; download the array");
  const DLDataType code =
      std::ranges::find(dlpack::types, array.type(), &dlpack::TypeRow::type)->code;
  std::vector<int64_t> shape = array.shape();
  if (code.lanes == 2 && (shape.empty() || shape.back() % 2 != 0))
    throw py::buffer_error("a four-bit array's last extent must be even to share it");
  if (code.lanes == 2)
    shape.back() /= 2;

  const DLTensor tensor{.data = array.data(),
                        .device = dlpackPlaceOf(array.device()),
                        .ndim = static_cast<int>(shape.size()),
                        .dtype = code};
  auto drop = [](DLManagedTensor *self) { delete static_cast<Export *>(self->manager_ctx); };
  auto *shared = new Export{{tensor, nullptr, drop}, array, std::move(shape)};
  shared->managed.dl_tensor.shape = shared->shape.data();
  shared->managed.manager_ctx = shared;
  // A consumer renames the capsule, and then calls the deleter itself.
  auto dropIfUnused = [](PyObject *capsule) {
    if (!PyCapsule_IsValid(capsule, "dltensor"))
      return;
    auto *managed = static_cast<DLManagedTensor *>(PyCapsule_GetPointer(capsule, "dltensor"));
    managed->deleter(managed);
  };
  return py::reinterpret_steal<py::object>(
      PyCapsule_New(&shared->managed, "dltensor", dropIfUnused));
}

DType dtypeNamed(const std::string &text) {
  if (const std::optional<DType> type = parseDType(text))
    return *type;
  std::vector<std::string> names;
  for (const dlpack::TypeRow &row : dlpack::types)
    names.emplace_back(name(row.type));
  throw ArgumentError(unknownName("element type", text, names));
}

} // namespace flyc::python
