// The C interface for generated headers: raw pointers and sizes become a checked launch.
#include "flyc/Launcher.h"

#include "CompiledFormulas.h"
#include "Support/Fail.h"
#include "flyc/Runtime.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <thread>

namespace flyc {
namespace {

thread_local std::string lastError;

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

/// A function, and how a call's values become its arguments. Names are resolved once, at load.
class LoadedFunction {
public:
  explicit LoadedFunction(const Function &loaded) : function(loaded), plan(loaded.plan()) {
    CompiledFormulas::SlotsByName positions;
    for (const Parameter &p : plan.parameters) {
      if (p.kind == Parameter::Kind::Workspace)
        continue;
      positions[p.name] = valueCount;
      valueCount += 1 + static_cast<int>(passedStrides(p));
    }
    for (const Dimension &dimension : plan.dimensions)
      positions[dimension.name] = valueCount++;
    for (const Parameter &p : plan.parameters)
      if (p.kind != Parameter::Kind::Workspace)
        for (const Formula &extent : p.shape)
          extents.push_back(formulas.add(extent, positions));
  }

  std::vector<Argument> readArguments(std::span<const FlycValue> values) const {
    if (std::ssize(values) != valueCount)
      throw ArgumentError(
          fmt::format("{} takes {} values, but got {}", plan.name, valueCount, values.size()));
    checkDimensions(values.last(plan.dimensions.size()));

    std::vector<Argument> arguments;
    arguments.reserve(plan.parameters.size());
    const FlycValue *next = values.data();
    auto nextExtent = extents.begin();
    for (const Parameter &p : plan.parameters) {
      if (p.kind == Parameter::Kind::Scalar) {
        arguments.push_back(scalarArgument(p.type, *next++));
      } else if (p.kind != Parameter::Kind::Workspace) {
        int64_t shape[TensorRef::maxRank];
        for (size_t axis = 0; axis < p.shape.size(); ++axis)
          shape[axis] = evaluate(p, *nextExtent++, values);
        TensorRef tensor(function.device(), const_cast<void *>(next++->pointer), p.type,
                         std::span(shape, p.shape.size()));
        for (size_t axis = 0; axis < passedStrides(p); ++axis)
          tensor.strides[axis] = next++->integer;
        arguments.emplace_back(tensor);
      }
    }
    return arguments;
  }

  const Function function;

private:
  void checkDimensions(std::span<const FlycValue> sizes) const {
    for (size_t i = 0; i < sizes.size(); ++i) {
      const Dimension &dimension = plan.dimensions[i];
      const int64_t size = sizes[i].integer;
      if (size < 0 || size > dimension.max)
        throw ArgumentError(fmt::format("{}: {} is {}, but must be from 0 to {}", plan.name,
                                        dimension.name, size, dimension.max));
      // A shape such as K / 32 would round the excess away unseen.
      if (size % dimension.multipleOf != 0)
        throw ArgumentError(fmt::format("{}: {} is {}, but must be a multiple of {}", plan.name,
                                        dimension.name, size, dimension.multipleOf));
    }
  }

  int64_t evaluate(const Parameter &p, CompiledFormulas::Id extent,
                   std::span<const FlycValue> values) const {
    static_assert(sizeof(FlycValue) == sizeof(int64_t), "the values serve as the formulas' slots");
    auto refusal = [&](std::string_view problem) {
      return ArgumentError(fmt::format("{}: cannot work out the shape of {}: {} {}", plan.name,
                                       p.name, formulas.source(extent).str(), problem));
    };
    try {
      const int64_t size = formulas.evaluate(extent, &values.front().integer);
      if (size < 0)
        throw refusal(fmt::format("is {}", size));
      return size;
    } catch (const FormulaFault &fault) {
      throw refusal(fault.what);
    }
  }

  const Plan &plan;
  int valueCount = 0;
  CompiledFormulas formulas;
  /// Of every tensor that the caller passes, in order.
  std::vector<CompiledFormulas::Id> extents;
};

/// What `FlycOperation::state` points to, by device number. Like loaded code, it is never freed.
using LoadedFunctions = std::map<int, LoadedFunction>;

const LoadedFunction &functionFor(FlycOperation &operation, int device, const Stream &stream) {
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

FlycStatus report(const std::exception &error) {
  lastError = error.what();
  return dynamic_cast<const ArgumentError *>(&error) ? FlycBadArgument : FlycFailure;
}

enum class Action { Prepare, Launch };

FlycStatus perform(Action action, FlycOperation &operation, int device, void *handle,
                   std::span<const FlycValue> values) noexcept {
  try {
    Stream stream = Stream::borrow(Device::open(device), handle);
    const LoadedFunction &loaded = functionFor(operation, device, stream);
    const Function &function = loaded.function;
    const std::vector<Argument> arguments = loaded.readArguments(values);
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
    return report(error);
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

FlycStatus flycSynchronize(int device, void *stream) {
  try {
    flyc::Stream::borrow(flyc::Device::open(device), stream).synchronize();
    return FlycSuccess;
  } catch (const std::exception &error) {
    return flyc::report(error);
  }
}
