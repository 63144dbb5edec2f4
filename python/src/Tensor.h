// Sees a Python object's memory as a tensor, with no copy.
#pragma once

#include "DLPack.h"
#include "flyc/Runtime.h"

#include <pybind11/pybind11.h>

namespace flyc::python {

namespace py = pybind11;

/// Its extents and strides count elements, four-bit ones too.
struct Tensor {
  /// Keeps the memory alive.
  py::object owner;
  /// Empty for host memory.
  std::optional<Device> device;
  void *data = nullptr;
  DType type = f32;
  int rank = 0;
  int64_t shape[TensorRef::maxRank], strides[TensorRef::maxRank];
  bool isReadOnly = false;
  /// Whether it is a flyc.Array, which has no framework to name a stream.
  bool isArray = false;
  /// Whether it is a torch.Tensor.
  bool isTorch = false;
  /// Gives the framework's current stream. If null, `stream` holds it.
  const dlpack::ExchangeApi *api = nullptr;
  void *stream = nullptr;

  void *currentStream() const;
  /// Takes bytes for `wanted` where frameworks have no such type: packed four-bit elements and
  /// e8m0. Any other type is left as it is.
  void adaptTo(DType wanted);
  /// From the first element to the end of the last.
  size_t byteSpan() const;
  bool isDense() const;
  TensorRef on(Device runner) const;
};

DLDevice dlpackPlaceOf(Device device);

/// `stream` is the one that the caller chose, or None. What is thrown finishes a sentence that
/// starts with the argument's name: a py::type_error, or an ArgumentError.
void viewTensor(py::handle object, py::handle stream, Tensor &tensor);

/// Whether autograd is recording what happens to this PyTorch tensor.
bool isTrackedByAutograd(py::handle tensor);
/// Tells autograd that a PyTorch tensor has changed, so that a backward pass which saved it fails.
void markWritten(py::handle tensor);

/// flyc._tensors, which knows the frameworks.
py::handle tensorsModule();

/// A DLPack capsule that shares `array`'s memory.
py::object exportArray(const Array &array);

/// By the name that `flyc::name` gives it.
DType dtypeNamed(const std::string &text);

} // namespace flyc::python
