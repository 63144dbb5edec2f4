// From a Python call to a checked launch. All of this runs with the GIL held, except where it
// waits.
#include "Launcher.h"

#include <pybind11/stl.h>

#include <utility>

namespace flyc::python {
namespace {

using Kind = Parameter::Kind;

constexpr int64_t unknownSize = INT64_MIN;
/// A table of sizes that grows past this starts afresh; the compiler's cache still has the code.
constexpr size_t maxRememberedSizes = 1 << 16;

thread_local Recording *openRecording = nullptr;

/// The same handle gives the same Stream, and so the same workspace memory.
const Stream &borrowedStream(Device device, void *handle) {
  static auto &known = *new std::map<std::pair<const void *, void *>, Stream>;
  const std::pair<const void *, void *> key(&device.state(), handle);
  auto found = known.find(key);
  if (found == known.end())
    found = known.emplace(key, Stream::borrow(device, handle)).first;
  return found->second;
}

/// Each thread has its own, so that it waits for its own kernels and hears of its own findings.
const Stream &hostStream(Device device) {
  thread_local std::map<const void *, Stream> known;
  auto found = known.find(&device.state());
  if (found == known.end())
    found = known.emplace(&device.state(), Stream::create(device)).first;
  return found->second;
}

/// `leader` is null or on the host if the work runs on host memory.
const Stream &streamFor(Device device, const Tensor *leader, py::handle chosen) {
  const bool isOnHost = !leader || !leader->device;
  if (chosen.is_none()) {
    if (isOnHost)
      return hostStream(device);
    return leader->isArray ? device.stream() : borrowedStream(device, leader->currentStream());
  }
  if (isOnHost)
    throw ArgumentError("a stream can be given only with tensors on a device; host tensors are "
                        "done when the call returns");
  if (py::isinstance<Stream>(chosen))
    return chosen.cast<const Stream &>();
  const py::object handle = tensorsModule().attr("stream_handle")(chosen);
  return borrowedStream(device, reinterpret_cast<void *>(handle.cast<uintptr_t>()));
}

void lend(Device device, std::span<Call::Value *const> values, std::vector<HostLoan> &loans) {
  for (const Call::Value *value : values)
    if (value && value->isTensor)
      loans.emplace_back(device, value->tensor.data, value->tensor.byteSpan());
}

bool isWrittenTorchTensor(const Parameter &parameter, const Call::Value *value) {
  return value && value->tensor.isTorch && parameter.kind != Kind::In;
}

/// With no usable tensor there is no device, and the emulator is not to be started for nothing.
void refuseUnusable(const Plan &plan, Call &call) {
  Call::Matches matches;
  call.match(plan, false, matches);
  for (size_t i = 0; i < plan.parameters.size(); ++i)
    if (matches[i] && plan.parameters[i].kind != Kind::Scalar)
      call.tensorFor(plan, plan.parameters[i], *matches[i]);
}

/// One call on its way to one function.
class Invocation {
public:
  Invocation(const Function &function, Call &call)
      : function(function), plan(function.plan()), device(function.device()), call(call),
        leader(call.leader() ? &call.leader()->tensor : nullptr), recording(Recording::current()) {}

  py::object run() {
    call.match(plan, true, matches);
    arguments.reserve(plan.parameters.size());
    bool lacksSome = false;
    for (size_t i = 0; i < plan.parameters.size(); ++i) {
      arguments.push_back(argumentFor(i));
      lacksSome |= !matches[i];
    }
    if (lacksSome)
      allocateAbsent();

    if (recording)
      recording->add(function, arguments, call, values());
    else
      launch();
    return outputs();
  }

private:
  std::span<Call::Value *const> values() const { return {matches.data(), plan.parameters.size()}; }

  Argument argumentFor(size_t index) const {
    const Parameter &parameter = plan.parameters[index];
    if (!matches[index])
      return {};
    if (parameter.kind == Kind::Scalar)
      return Call::numberFor(plan, parameter, *matches[index]);
    return call.tensorFor(plan, parameter, *matches[index]).on(device);
  }

  void allocateAbsent() {
    // A framework's allocator is ordered on its current stream, and works in its graph capture.
    const bool frameworkGivesWorkspaces =
        leader && leader->device && !leader->isArray && call.stream().is_none() && !recording;
    const std::vector<std::vector<int64_t>> shapes = function.shapes(arguments);
    for (size_t i = 0; i < shapes.size(); ++i) {
      const Parameter &parameter = plan.parameters[i];
      if (matches[i])
        continue;
      if (parameter.kind == Kind::Workspace && !frameworkGivesWorkspaces) {
        needsScratch = true;
        continue;
      }
      const py::handle like = call.leader() ? call.leader()->object : Py_None;
      allocated.push_back(tensorsModule().attr("empty")(like, name(parameter.type), shapes[i],
                                                        parameter.strideMultiple));
      matches[i] = &call.add(allocated.back(), parameter.name);
      arguments[i] = argumentFor(i);
    }
  }

  void launch() const {
    const Stream &stream = streamFor(device, leader, call.stream());
    // Beforehand, since a kernel that fails may have written some of its output.
    for (size_t i = 0; i < plan.parameters.size(); ++i)
      if (isWrittenTorchTensor(plan.parameters[i], matches[i]))
        markWritten(matches[i]->object);
    if (!device.isEmulated()) {
      if (needsScratch)
        function.reserve(stream, arguments);
      return function(stream, arguments);
    }

    const py::gil_scoped_release unlocked;
    const bool isOnHost = !leader || !leader->device;
    std::vector<HostLoan> loans;
    if (isOnHost) {
      function.check(arguments);
      lend(device, values(), loans);
    }
    function.reserve(stream, arguments);
    function(stream, arguments);
    if (isOnHost)
      stream.synchronize();
  }

  py::object outputs() const {
    std::array<py::handle, std::tuple_size_v<Call::Matches>> results;
    size_t count = 0;
    for (size_t i = 0; i < plan.parameters.size(); ++i)
      if (plan.parameters[i].kind == Kind::Out)
        results[count++] = matches[i]->object;
    if (count <= 1)
      return count == 0 ? py::none() : py::reinterpret_borrow<py::object>(results[0]);
    py::tuple tuple(count);
    for (size_t i = 0; i < count; ++i)
      tuple[i] = results[i];
    return tuple;
  }

  const Function &function;
  const Plan &plan;
  Device device;
  Call &call;
  const Tensor *leader;
  Recording *recording;
  Call::Matches matches;
  std::vector<Argument> arguments;
  std::vector<py::object> allocated;
  bool needsScratch = false;
};

} // namespace

Launcher::OnDevice &Launcher::stateFor(py::handle self, Device device) {
  for (const std::unique_ptr<OnDevice> &state : devices)
    if (state->device == device)
      return *state;

  auto state = std::make_unique<OnDevice>(OnDevice{device});
  if (!selectors.empty())
    state->signature = self.attr("signature")(device.arch()).cast<Plan>();
  const std::vector<Parameter> &parameters = state->signature.parameters;
  for (size_t s = 0; s < selectors.size(); ++s) {
    for (size_t p = 0; p < parameters.size(); ++p) {
      const Parameter &parameter = parameters[p];
      if (parameter.kind == Kind::Scalar && parameter.name == selectors[s])
        state->sources.push_back({s, p});
      for (int axis = 0; axis < std::ssize(parameter.shape); ++axis)
        if (parameter.shape[axis].variableName() == selectors[s])
          state->sources.push_back({s, p, axis});
    }
  }
  return *devices.emplace_back(std::move(state));
}

/// Checks little: another configuration may accept sizes that the signature's own would not.
std::vector<int64_t> Launcher::readSelectors(const OnDevice &state, Call &call) const {
  if (selectors.empty())
    return {};
  std::vector<int64_t> sizes(selectors.size(), unknownSize);
  Call::Matches matches;
  call.match(state.signature, false, matches);
  for (const Source &source : state.sources) {
    Call::Value *value = matches[source.parameter];
    if (!value || sizes[source.selector] != unknownSize)
      continue;
    const Parameter &parameter = state.signature.parameters[source.parameter];
    if (source.axis) {
      const Tensor &tensor = call.tensorFor(state.signature, parameter, *value);
      if (tensor.rank == std::ssize(parameter.shape))
        sizes[source.selector] = tensor.shape[*source.axis];
    } else if (const Argument number = Call::numberFor(state.signature, parameter, *value);
               number.kind == Argument::Kind::Signed) {
      sizes[source.selector] = number.integer;
    }
  }
  return sizes;
}

Function Launcher::functionFor(py::handle self, Device device, Call &call) {
  OnDevice &state = stateFor(self, device);
  std::vector<int64_t> sizes = readSelectors(state, call);
  if (const auto found = state.functions.find(sizes); found != state.functions.end())
    return found->second;

  py::dict known;
  for (size_t i = 0; i < sizes.size(); ++i)
    if (sizes[i] != unknownSize)
      known[py::str(selectors[i])] = sizes[i];
  const auto artifact = self.attr("compile")(device.arch(), **known).cast<Artifact>();
  const Tensor *leader = call.leader() ? &call.leader()->tensor : nullptr;
  const Stream *stream = Recording::current() ? nullptr : &streamFor(device, leader, call.stream());
  const Function function = [&] {
    const py::gil_scoped_release unlocked;
    return stream ? device.load(artifact, *stream) : device.load(artifact);
  }();
  if (state.functions.size() >= maxRememberedSizes)
    state.functions.clear();
  state.functions.emplace(std::move(sizes), function);
  return function;
}

py::object Launcher::launch(py::handle self, Call &call) {
  if (!call.leader() && call.hasUnusable())
    refuseUnusable(self.attr("signature")().cast<Plan>(), call);
  const std::optional<Device> device = call.leader() ? call.leader()->tensor.device : std::nullopt;
  if (!device && !hostDevice)
    hostDevice = Device::emulate(hostArch);
  const Function function = functionFor(self, device ? *device : *hostDevice, call);
  return Invocation(function, call).run();
}

void queueWork(Device device, const Plan &plan, const Call &call,
               std::span<Call::Value *const> values, const Queuer &work, const Queuer &wait) {
  if (Recording *recording = Recording::current())
    return recording->add(device, plan, call, values, work);
  const Tensor &leader = call.leader()->tensor;
  const Stream &stream = streamFor(device, &leader, call.stream());
  for (size_t i = 0; i < values.size(); ++i)
    if (isWrittenTorchTensor(plan.parameters[i], values[i]))
      markWritten(values[i]->object);

  const py::gil_scoped_release unlocked;
  std::vector<HostLoan> loans;
  if (!leader.device)
    lend(device, values, loans);
  work(stream);
  if (!leader.device)
    wait(stream);
}

Recording *Recording::current() { return openRecording; }

Recording::~Recording() {
  if (openRecording == this)
    openRecording = nullptr;
}

void Recording::begin() {
  if (openRecording)
    throw Error("a graph is already being recorded on this thread");
  if (std::exchange(hasBegun, true))
    throw Error("a graph records once; make another");
  openRecording = this;
}

void Recording::add(const Function &function, const std::vector<Argument> &arguments,
                    const Call &call, std::span<Call::Value *const> values) {
  function.check(arguments);
  add(function.device(), function.plan(), call, values,
      [=](const Stream &captured) { function(captured, arguments); });
  try {
    function.reserve(*stream, arguments);
  } catch (const Error &) {
    launches.pop_back();
    throw;
  }
}

void Recording::add(Device device, const Plan &plan, const Call &call,
                    std::span<Call::Value *const> values, Queuer work) {
  const std::string &kernel = plan.name;
  const bool usesHost = !call.leader() || !call.leader()->tensor.device;
  if (!call.stream().is_none())
    throw ArgumentError(kernel + ": in a graph, give the stream to replay instead");
  if (stream && (stream->device() != device || usesHost != isOnHost))
    throw ArgumentError(kernel + ": its tensors are not on the device of the graph's first call");

  if (!stream) {
    stream = Stream::create(device);
    isOnHost = usesHost;
    if (call.leader())
      leader = py::reinterpret_borrow<py::object>(call.leader()->object);
  }
  if (isOnHost)
    lend(device, values, loans);
  for (size_t i = 0; i < values.size(); ++i)
    if (values[i] && values[i]->isTensor)
      hold(plan, plan.parameters[i], *values[i]);
  launches.push_back(std::move(work));
}

void Recording::hold(const Plan &plan, const Parameter &parameter, const Call::Value &value) {
  objects.push_back(value.tensor.owner);
  if (!value.tensor.isTorch)
    return;
  const py::object storage = value.object.attr("untyped_storage")();
  storages.push_back({storage, storage.attr("data_ptr")().cast<uintptr_t>(),
                      storage.attr("nbytes")().cast<size_t>(), plan.name + ": " + parameter.name});
  if (isWrittenTorchTensor(parameter, &value))
    written.push_back(py::reinterpret_borrow<py::object>(value.object));
}

void Recording::end(bool failed) {
  if (openRecording != this)
    throw Error("the graph is not being recorded on this thread");
  openRecording = nullptr;
  if (failed)
    return;
  if (stream)
    graph = Graph::capture(*stream, [&] {
      for (const Queuer &launch : launches)
        launch(*stream);
    });
  hasEnded = true;
}

void Recording::replay(py::handle chosen) const {
  if (!hasEnded)
    throw Error("the graph has not been recorded: its `with` block must end without an error");
  if (!graph)
    return;
  for (const HeldStorage &held : storages)
    if (held.storage.attr("data_ptr")().cast<uintptr_t>() != held.address ||
        held.storage.attr("nbytes")().cast<size_t>() < held.bytes)
      throw Error(held.argument + " has been resized or moved since the graph was recorded");
  Tensor tensor;
  if (leader)
    viewTensor(leader, chosen, tensor);
  const Stream &target = streamFor(stream->device(), leader ? &tensor : nullptr, chosen);
  for (const py::object &output : written)
    markWritten(output);
  const py::gil_scoped_release unlocked;
  graph->replay(target);
  if (isOnHost)
    target.synchronize();
}

} // namespace flyc::python
