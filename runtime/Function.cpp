// Loading an artifact, and running its plan.
#include "Binder.h"
#include "PrintBuffer.h"
#include "PtxWrapper.h"
#include "State.h"
#include "Support/Fail.h"
#include "Support/Rounding.h"
#include "flyc/Profile.h"
#include "flyc/Runtime.h"
#include "flyc/Target.h"

#include <cstring>

namespace flyc {
namespace {

struct LoadedStep {
  const Step *declared = nullptr;
  /// Its handle is null for a zeroing.
  KernelInfo kernel;
  std::array<CompiledFormulas::Id, 3> grid{};
  CompiledFormulas::Id dynamicSharedBytes = 0;
  std::array<int64_t, 3> maxGrid{};
  /// Where each kernel argument comes from, and where it goes.
  std::vector<int> slots, offsets;
  int argumentBytes = 0;
  bool waitsForEarlierKernel = false;
};

struct Geometry {
  std::array<uint32_t, 3> grid;
  uint32_t dynamicSharedBytes;

  /// A zeroing's is empty too.
  bool isEmpty() const { return grid[0] == 0 || grid[1] == 0 || grid[2] == 0; }
};

std::string_view keyOf(const Artifact &artifact) {
  return {reinterpret_cast<const char *>(artifact.bytes().data()), artifact.bytes().size()};
}

} // namespace

struct Function::State {
  State(Device device, Artifact loaded);

  LoadedStep load(const Step &step);
  void checkStream(const Stream &stream) const;
  Geometry geometryOf(const LoadedStep &step, const Binding &binding) const;
  void queue(const LoadedStep &step, const Geometry &geometry, const Binding &binding, void *stream,
             bool followsKernel = false) const;
  void queueProfiled(const LoadedStep &step, const Geometry &geometry, const Binding &binding,
                     const Stream &stream) const;

  Device device;
  Driver &driver;
  /// ROCm 6 keeps a pointer into the bytes, so they outlive the module.
  Artifact artifact;
  Binder binder;
  Owned module;
  std::vector<LoadedStep> steps;
  std::unique_ptr<PrintBuffer> printBuffer;
};

Function::State::State(Device device, Artifact loaded)
    : device(device), driver(*device.state().driver), artifact(std::move(loaded)),
      binder(artifact.plan()) {
  const Plan &plan = artifact.plan();
  if (plan.arch != device.arch())
    fail("it was compiled for {}", plan.arch);
  if (!plan.printFormats.empty())
    printBuffer = std::make_unique<PrintBuffer>(device.state(), plan);
  module = device.state().own(Driver::Resource::Module, driver.loadModule(artifact.bytes()));
  for (const Step &step : plan.steps)
    steps.push_back(load(step));
}

LoadedStep Function::State::load(const Step &step) {
  LoadedStep loaded{&step};
  if (step.symbol.empty())
    return loaded;

  const DeviceInfo &limits = device.state().info;
  loaded.kernel = driver.findKernel(module.get(), step.symbol);
  loaded.waitsForEarlierKernel = waitsForEarlierKernel(artifact.ptx(), step.symbol);
  if (step.threads > loaded.kernel.maxThreads)
    fail("{} is launched with {} threads, but was built for at most {}", step.symbol, step.threads,
         loaded.kernel.maxThreads);
  int &sharedBytes = loaded.kernel.staticSharedBytes;
  sharedBytes = std::max(sharedBytes, static_cast<int>(step.staticSharedBytes));
  if (sharedBytes > limits.sharedBytes)
    fail("{} needs {} bytes of LDS, but a workgroup has {}", step.symbol, sharedBytes,
         limits.sharedBytes);

  for (int axis = 0; axis < 3; ++axis)
    loaded.grid[axis] = binder.compile(step.grid[axis]);
  loaded.maxGrid = limits.maxGrid;
  loaded.maxGrid[0] = std::min(limits.maxGrid[0], limits.maxThreadsAlongX / step.threads);
  loaded.dynamicSharedBytes = binder.compile(step.dynamicSharedBytes);

  for (const KernelArgument &argument : step.arguments) {
    const int size = sizeOf(argument, artifact.plan());
    const auto offset = static_cast<int>(roundUp(loaded.argumentBytes, size));
    loaded.slots.push_back(binder.slotOf(argument));
    loaded.offsets.push_back(offset);
    loaded.argumentBytes = offset + size;
  }
  return loaded;
}

void Function::State::checkStream(const Stream &stream) const {
  if (stream.state().device != device)
    binder.refuse("the stream belongs to {}, but the function is loaded on {}",
                  describe(stream.state().device), describe(device));
}

Geometry Function::State::geometryOf(const LoadedStep &step, const Binding &binding) const {
  Geometry geometry{};
  if (!step.kernel.handle)
    return geometry;

  for (int axis = 0; axis < 3; ++axis) {
    const int64_t extent = binder.evaluate(step.grid[axis], binding);
    if (extent < 0 || extent > step.maxGrid[axis])
      binder.refuse("the grid of {} has {} workgroups along {} ({}), but may have 0 to {}",
                    step.declared->symbol, extent, char('x' + axis),
                    step.declared->grid[axis].str(), step.maxGrid[axis]);
    geometry.grid[axis] = extent;
  }

  const int64_t dynamicBytes = binder.evaluate(step.dynamicSharedBytes, binding);
  const int64_t limit = device.state().info.sharedBytes;
  if (dynamicBytes < 0 || dynamicBytes > limit - step.kernel.staticSharedBytes)
    binder.refuse("{} needs {} static and {} dynamic bytes of LDS, but a workgroup has {}",
                  step.declared->symbol, step.kernel.staticSharedBytes, dynamicBytes, limit);
  geometry.dynamicSharedBytes = dynamicBytes;
  return geometry;
}

void Function::State::queue(const LoadedStep &step, const Geometry &geometry,
                            const Binding &binding, void *stream, bool followsKernel) const {
  if (!step.kernel.handle) {
    const int zeroed = step.declared->zeroed;
    void *data = reinterpret_cast<void *>(binding.slots[binder.addressSlot(zeroed)]);
    if (binding.bytes[zeroed] > 0)
      driver.fill(stream, data, 0, binding.bytes[zeroed]);
    return;
  }
  if (geometry.isEmpty())
    return;

  // Each copy is a whole little-endian slot. Its excess is padding, or the next copy covers it.
  alignas(16) std::byte arguments[maxKernelArgumentBytes + sizeof(int64_t)];
  for (size_t i = 0; i < step.slots.size(); ++i)
    std::memcpy(arguments + step.offsets[i], &binding.slots[step.slots[i]], sizeof(int64_t));
  driver.launch(stream, {.kernel = step.kernel.handle,
                         .grid = geometry.grid,
                         .threads = static_cast<uint32_t>(step.declared->threads),
                         .dynamicSharedBytes = geometry.dynamicSharedBytes,
                         .arguments = std::span(arguments, step.argumentBytes),
                         .offsets = step.offsets,
                         .mayStartEarly = followsKernel && step.waitsForEarlierKernel});
}

void Function::State::queueProfiled(const LoadedStep &step, const Geometry &geometry,
                                    const Binding &binding, const Stream &stream) const {
  Profile::Launch launch{"memset"};
  if (step.kernel.handle) {
    const int lanes = Target::get(device.arch()).waveSize;
    launch = {step.declared->symbol,
              int64_t{geometry.grid[0]} * geometry.grid[1] * geometry.grid[2],
              divideUp(step.declared->threads, lanes),
              int64_t{step.kernel.staticSharedBytes} + geometry.dynamicSharedBytes};
  }
  const bool isEmpty =
      step.kernel.handle ? launch.blocks == 0 : binding.bytes[step.declared->zeroed] == 0;
  if (!isEmpty)
    Profile::record(stream, launch, [&] { queue(step, geometry, binding, stream.handle()); });
}

/// `stream` may be null.
static const Function::State *loadOnce(Device device, const Artifact &artifact,
                                       const Stream *stream) {
  Device::State &shared = device.state();
  const std::lock_guard lock(shared.mutex);
  if (const auto found = shared.functions.find(keyOf(artifact)); found != shared.functions.end())
    return found->second.get();

  std::shared_ptr<const Function::State> function;
  try {
    stream ? refuseDuringCapture("load code", *stream) : refuseDuringCapture("load code");
    function = std::make_shared<Function::State>(device, artifact);
  } catch (const Error &error) {
    fail("cannot load {} on {}: {}", artifact.plan().name, describe(device), error.what());
  }
  shared.functions.emplace(keyOf(artifact), function);
  if (function->printBuffer) {
    const std::lock_guard printLock(shared.printMutex);
    shared.printBuffers.push_back(function->printBuffer.get());
    shared.hasPrintBuffers = true;
  }
  return function.get();
}

Function Device::load(const Artifact &artifact) const {
  return Function(loadOnce(*this, artifact, nullptr));
}

Function Device::load(const Artifact &artifact, const Stream &stream) const {
  return Function(loadOnce(*this, artifact, &stream));
}

void Function::operator()(const Stream &stream, std::span<const Argument> arguments) const {
  const Binder &binder = state->binder;
  Stream::State &queue = stream.state();
  state->checkStream(stream);
  Binding binding;
  binder.bindLaunch(state->device, arguments, binding);
  if (state->printBuffer)
    binding.slots[binder.printBufferSlot()] =
        reinterpret_cast<intptr_t>(state->printBuffer->address());

  // Every step is checked before the first is queued.
  const size_t stepCount = state->steps.size();
  Geometry geometries[maxSteps];
  for (size_t i = 0; i < stepCount; ++i)
    geometries[i] = state->geometryOf(state->steps[i], binding);

  std::unique_lock scratchLock(queue.scratchMutex, std::defer_lock);
  if (binding.scratchBytes > 0) {
    scratchLock.lock();
    if (binding.scratchBytes > queue.scratchBytes)
      binder.refuse("its workspaces take {} bytes, but the stream has {}; pass them as arguments, "
                    "or call reserve first",
                    binding.scratchBytes, queue.scratchBytes);
    binder.placeWorkspaces(binding, queue.scratch.back().get());
  }
  std::unique_lock printLock(state->device.state().printMutex, std::defer_lock);
  if (state->printBuffer)
    printLock.lock();

  const bool mayBeProfiled = isAnyProfileOn();
  try {
    for (size_t i = 0; i < stepCount; ++i) {
      if (mayBeProfiled)
        state->queueProfiled(state->steps[i], geometries[i], binding, stream);
      else
        state->queue(state->steps[i], geometries[i], binding, queue.handle,
                     /*followsKernel=*/i > 0 && !geometries[i - 1].isEmpty());
    }
  } catch (const Error &error) {
    fail("{}: {}", plan().name, error.what());
  }
}

void Function::check(std::span<const Argument> arguments) const {
  Binding binding;
  state->binder.bindLaunch(state->device, arguments, binding);
  for (const LoadedStep &step : state->steps)
    state->geometryOf(step, binding);
}

void Function::reserve(const Stream &stream, std::span<const Argument> arguments) const {
  state->checkStream(stream);
  Binding binding;
  state->binder.bindSizes(arguments, binding);
  const int64_t needed = state->binder.scratchBytes(binding);

  Stream::State &queue = stream.state();
  const std::lock_guard lock(queue.scratchMutex);
  if (needed <= queue.scratchBytes)
    return;
  refuseDuringCapture("allocate", stream);
  // Doubling keeps the blocks left behind smaller, together, than the one in use.
  const int64_t bytes = std::max(needed, 2 * queue.scratchBytes);
  queue.scratch.push_back(state->device.state().allocate(bytes));
  queue.scratchBytes = bytes;
}

std::vector<std::vector<int64_t>> Function::shapes(std::span<const Argument> arguments) const {
  Binding binding;
  state->binder.bindSizes(arguments, binding);
  return state->binder.shapes(binding);
}

Device Function::device() const { return state->device; }
const Artifact &Function::artifact() const { return state->artifact; }

} // namespace flyc
