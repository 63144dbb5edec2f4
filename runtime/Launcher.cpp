// The C interface for generated headers: raw pointers and sizes become a checked launch.
#include "flyc/Launcher.h"

#include "Support/Fail.h"
#include "flyc/Runtime.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <thread>

namespace flyc {
namespace {

thread_local std::string lastError;

/// What `FlycOperation::state` points to, by device number. Like loaded code, it is never freed.
using LoadedFunctions = std::map<int, Function>;

Function loadFor(const FlycOperation &operation, const Stream &stream) {
  std::string name;
  std::vector<std::string> targets;
  for (const FlycCode &code : std::span(operation.codes, operation.count)) {
    const Artifact artifact = Artifact::fromBytes(std::as_bytes(std::span(code.bytes, code.size)));
    name = artifact.plan().name;
    targets.push_back(artifact.plan().arch);
    if (targets.back() != stream.device().arch())
      continue;
    if (stream.isCapturing())
      fail("{}: code cannot be loaded during a capture; call its _prepare function first", name);
    return stream.device().load(artifact);
  }
  fail("{0} was built for {1}, but the device is {2}; add --arch {2}", name,
       fmt::join(targets, ", "), stream.device().arch());
}

Function functionFor(FlycOperation &operation, int device, const Stream &stream) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (!operation.state)
    operation.state = new LoadedFunctions;
  LoadedFunctions &loaded = *static_cast<LoadedFunctions *>(operation.state);
  auto found = loaded.find(device);
  if (found == loaded.end())
    found = loaded.emplace(device, loadFor(operation, stream)).first;
  return found->second;
}

size_t passedStrides(const Parameter &p) {
  return p.strideMultiple != 0 && !p.shape.empty() ? p.shape.size() - 1 : 0;
}

Argument scalarArgument(DType type, FlycValue value) {
  if (isFloat(type))
    return value.real;
  if (isUnsignedInteger(type))
    return static_cast<uint64_t>(value.integer);
  return value.integer;
}

Sizes readSizes(const Plan &plan, std::span<const FlycValue> values) {
  size_t expected = plan.dimensions.size();
  for (const Parameter &p : plan.parameters)
    expected += p.kind == Parameter::Kind::Workspace ? 0 : 1 + passedStrides(p);
  if (values.size() != expected)
    throw ArgumentError(
        fmt::format("{} takes {} values, but got {}", plan.name, expected, values.size()));

  Sizes sizes;
  const FlycValue *next = values.data();
  for (const Parameter &p : plan.parameters) {
    if (p.kind == Parameter::Kind::Workspace)
      continue;
    if (p.kind == Parameter::Kind::Scalar && !isFloat(p.type))
      sizes[p.name] = next->integer;
    ++next;
    for (size_t axis = 0; axis < passedStrides(p); ++axis)
      sizes[fmt::format("{}.stride{}", p.name, axis)] = next++->integer;
  }
  for (const Dimension &dimension : plan.dimensions) {
    const int64_t size = sizes[dimension.name] = next++->integer;
    if (size < 0 || size > dimension.max)
      throw ArgumentError(fmt::format("{}: {} is {}, but must be from 0 to {}", plan.name,
                                      dimension.name, size, dimension.max));
    // A shape such as K / 32 would round the excess away unseen.
    if (size % dimension.multipleOf != 0)
      throw ArgumentError(fmt::format("{}: {} is {}, but must be a multiple of {}", plan.name,
                                      dimension.name, size, dimension.multipleOf));
  }
  return sizes;
}

std::vector<Argument> readArguments(const Function &function, std::span<const FlycValue> values) {
  const Sizes sizes = readSizes(function.plan(), values);
  std::vector<Argument> arguments;
  arguments.reserve(function.plan().parameters.size());
  const FlycValue *next = values.data();
  for (const Parameter &p : function.plan().parameters) {
    if (p.kind == Parameter::Kind::Scalar) {
      arguments.push_back(scalarArgument(p.type, *next++));
    } else if (p.kind != Parameter::Kind::Workspace) {
      TensorRef tensor(function.device(), const_cast<void *>(next++->pointer), p.type,
                       shapeOf(p, sizes));
      for (size_t axis = 0; axis < passedStrides(p); ++axis)
        tensor.strides[axis] = next++->integer;
      arguments.emplace_back(tensor);
    }
  }
  return arguments;
}

bool hasWorkspace(const Plan &plan) {
  return std::ranges::count(plan.parameters, Parameter::Kind::Workspace, &Parameter::kind) > 0;
}

/// A `Stream` holds its workspace, which captured graphs go on using, so these are never dropped.
Stream streamWithWorkspace(int device, const Stream &borrowed) {
  static std::mutex mutex;
  static auto *const streams = new std::map<std::tuple<int, void *, std::thread::id>, Stream>;
  // hipStreamPerThread is another stream in each thread.
  const bool isPerThread = borrowed.handle() == reinterpret_cast<void *>(2);
  const std::thread::id owner = isPerThread ? std::this_thread::get_id() : std::thread::id();
  const std::lock_guard lock(mutex);
  return streams->try_emplace({device, borrowed.handle(), owner}, borrowed).first->second;
}

void launchInCapture(const Function &function, const Stream &stream,
                     std::span<const Argument> arguments) {
  function.check(arguments);
  try {
    function(stream, arguments);
  } catch (const ArgumentError &) { // The arguments are right, so the workspace is too small.
    fail("{}: its workspace cannot grow during a capture; call its _prepare function first",
         function.plan().name);
  }
}

enum class Action { Prepare, Launch };

FlycStatus perform(Action action, FlycOperation &operation, int device, void *handle,
                   std::span<const FlycValue> values) noexcept {
  try {
    Stream stream = Stream::borrow(Device::open(device), handle);
    const Function function = functionFor(operation, device, stream);
    const std::vector<Argument> arguments = readArguments(function, values);
    const bool needsRoom = hasWorkspace(function.plan());
    if (needsRoom)
      stream = streamWithWorkspace(device, stream);
    if (action == Action::Launch && needsRoom && stream.isCapturing()) {
      launchInCapture(function, stream, arguments);
      return FlycSuccess;
    }
    if (needsRoom)
      function.reserve(stream, arguments);
    if (action == Action::Launch)
      function(stream, arguments);
    return FlycSuccess;
  } catch (const std::exception &error) {
    lastError = error.what();
    return dynamic_cast<const ArgumentError *>(&error) ? FlycBadArgument : FlycFailure;
  }
}

} // namespace
} // namespace flyc

const char *flycLastError() { return flyc::lastError.c_str(); }

FlycStatus flycPrepare(FlycOperation *operation, int device, void *stream, const FlycValue *values,
                       size_t count) {
  return flyc::perform(flyc::Action::Prepare, *operation, device, stream, {values, count});
}

FlycStatus flycLaunch(FlycOperation *operation, int device, void *stream, const FlycValue *values,
                      size_t count) {
  return flyc::perform(flyc::Action::Launch, *operation, device, stream, {values, count});
}
