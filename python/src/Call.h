// One Python call's arguments, and their match with a plan's parameters.
#pragma once

#include "Tensor.h"

namespace flyc::python {

class Call {
public:
  struct Value {
    py::handle object;
    /// Empty for a positional argument.
    std::string_view keyword;
    /// Whether `tensor` holds a view of the object.
    bool isTensor = false;
    Tensor tensor;
    /// Why it does not, to be thrown once the argument's name is known.
    std::exception_ptr failure;
  };
  /// By parameter. Null where the argument is missing or None.
  using Matches = std::array<Value *, 64>;

  /// A tuple, and a dictionary or null. Both outlive the call.
  Call(PyObject *positional, PyObject *keywords);

  /// The tensor that decides the device, the stream and the kind of the outputs. A framework's
  /// comes before a flyc.Array. Null if there is none.
  const Value *leader() const { return lead; }
  /// Whether an argument is neither a number nor a tensor that can be used.
  bool hasUnusable() const;
  /// What `stream=` gave, or None.
  py::handle stream() const { return chosenStream; }

  /// Workspaces go by keyword alone. `isFinal` is false for a plan that only stands in for the one
  /// that will run, and so may lack some of them.
  void match(const Plan &plan, bool isFinal, Matches &matches);
  /// Throws unless `value` suits `parameter` and lies where the leader does.
  const Tensor &tensorFor(const Plan &plan, const Parameter &parameter, Value &value) const;
  static Argument numberFor(const Plan &plan, const Parameter &parameter, const Value &value);

  /// Adds an output that the caller left out. Its `owner` or the caller keeps `object` alive.
  Value &add(py::handle object, std::string_view keyword);

private:
  py::handle chosenStream = Py_None;
  std::vector<Value> values;
  /// Apart from `values`, whose elements must not move.
  std::vector<std::unique_ptr<Value>> added;
  size_t positionalCount;
  const Value *lead = nullptr;
};

} // namespace flyc::python
