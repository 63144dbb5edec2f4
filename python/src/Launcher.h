// Calls a kernel from Python. flyc.Kernel derives from Launcher and supplies the artifacts.
#pragma once

#include "Call.h"

namespace flyc::python {

class Launcher {
public:
  /// Host tensors run on an emulated `hostArch`. `selectors` names the sizes that decide which
  /// artifact runs; with none, one artifact serves a device.
  Launcher(std::string hostArch, std::vector<std::string> selectors)
      : hostArch(std::move(hostArch)), selectors(std::move(selectors)) {}

  /// On a miss this calls `self.signature(arch)` and `self.compile(arch, **sizes)`.
  py::object launch(py::handle self, Call &call);

private:
  /// Where a call gives one selector: an extent of a tensor or, with no axis, a scalar.
  struct Source {
    size_t selector, parameter;
    std::optional<int> axis;
  };

  struct OnDevice {
    Device device;
    Plan signature;
    std::vector<Source> sources;
    /// By the selectors' values.
    std::map<std::vector<int64_t>, Function> functions;
  };

  OnDevice &stateFor(py::handle self, Device device);
  std::vector<int64_t> readSelectors(const OnDevice &state, Call &call) const;
  Function functionFor(py::handle self, Device device, Call &call);

  std::string hostArch;
  std::vector<std::string> selectors;
  std::optional<Device> hostDevice;
  std::vector<std::unique_ptr<OnDevice>> devices;
};

/// Queues something on a stream. Its arguments have been checked.
using Queuer = std::function<void(const Stream &)>;

/// Treats an operation that is more than one function as a kernel's call is treated: records it in
/// an open graph, or else queues it on the call's stream. For host tensors it then runs `wait`.
void queueWork(Device device, const Plan &plan, const Call &call,
               std::span<Call::Value *const> values, const Queuer &work, const Queuer &wait);

/// flyc.Graph. Calls made inside its `with` block are compiled, checked and given their outputs at
/// once, and captured only when the block ends, so that the capture itself allocates nothing.
class Recording {
public:
  /// This thread's open block, or null.
  static Recording *current();

  ~Recording();
  void begin();
  void end(bool failed);
  void replay(py::handle stream) const;

  void add(const Function &function, const std::vector<Argument> &arguments, const Call &call,
           std::span<Call::Value *const> values);
  void add(Device device, const Plan &plan, const Call &call, std::span<Call::Value *const> values,
           Queuer work);

private:
  /// A PyTorch tensor can let go of its storage, and a storage can move to other memory.
  struct HeldStorage {
    py::object storage;
    uintptr_t address;
    size_t bytes;
    /// As in "gemm: c".
    std::string argument;
  };

  void hold(const Plan &plan, const Parameter &parameter, const Call::Value &value);

  /// Kept alive, with the memory that the graph's arguments point to.
  std::vector<py::object> objects;
  std::vector<HeldStorage> storages;
  /// The PyTorch tensors that a replay writes.
  std::vector<py::object> written;
  std::vector<HostLoan> loans;
  py::object leader;
  bool isOnHost = true;
  /// Kept after the capture too, since some own memory that their kernels use.
  std::vector<Queuer> launches;
  std::optional<Stream> stream;
  std::optional<Graph> graph;
  bool hasBegun = false, hasEnded = false;
};

} // namespace flyc::python
