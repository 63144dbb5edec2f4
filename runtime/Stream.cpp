// Streams, events and graphs.
#include "State.h"
#include "Support/Fail.h"
#include "flyc/Runtime.h"

#include <utility>

namespace flyc {
namespace {

struct Disposal {
  Driver *driver;
  Driver::Resource resource;
  void *handle;
};

thread_local int openCaptures = 0;
thread_local std::vector<Disposal> postponed;

void closeCapture() {
  if (--openCaptures > 0)
    return;
  for (const Disposal &disposal : std::exchange(postponed, {}))
    disposal.driver->destroy(disposal.resource, disposal.handle);
}

Driver &driverOf(Device device) { return *device.state().driver; }

void refuse(std::string_view action) {
  fail("cannot {} while a graph is being captured; do it before or after the capture", action);
}

} // namespace

bool isThreadCapturing() { return openCaptures > 0; }

void refuseDuringCapture(std::string_view action) {
  if (isThreadCapturing())
    refuse(action);
}

void refuseDuringCapture(std::string_view action, const Stream &stream) {
  if (isThreadCapturing() || stream.isCapturing())
    refuse(action);
}

Owned Device::State::own(Driver::Resource resource, void *handle) const {
  return Owned(handle, [this, driver = driver.get(), resource](void *owned) {
    if (isStuck)
      return;
    if (isThreadCapturing())
      postponed.push_back({driver, resource, owned});
    else
      driver->destroy(resource, owned);
  });
}

Stream Stream::create(Device device) {
  Owned owner = device.state().own(Driver::Resource::Stream, driverOf(device).createStream());
  Stream stream = borrow(device, owner.get());
  stream.shared->owner = std::move(owner);
  return stream;
}

Stream Stream::borrow(Device device, void *handle) {
  return Stream(std::shared_ptr<State>(new State{device, handle}));
}

Device Stream::device() const { return shared->device; }
void *Stream::handle() const { return shared->handle; }
bool Stream::isCapturing() const { return driverOf(device()).isCapturing(handle()); }

void Stream::synchronize() const {
  refuseDuringCapture("synchronise");
  device().state().waitAndPrint([&] { driverOf(device()).synchronizeStream(handle()); });
}

struct Event::State {
  Device device;
  Owned handle;
};

Event::Event(Device device)
    : state(new State{
          device, device.state().own(Driver::Resource::Event, driverOf(device).createEvent())}) {}

void Event::record(const Stream &stream) const {
  if (stream.device() != state->device)
    fail("an event of {} cannot be recorded on a stream of {}", describe(state->device),
         describe(stream.device()));
  driverOf(state->device).recordEvent(state->handle.get(), stream.handle());
}

void Event::block(const Stream &stream) const {
  if (stream.device().isEmulated() != state->device.isEmulated() ||
      isNvidia(stream.device().arch()) != isNvidia(state->device.arch()))
    fail("a stream of {} cannot wait for an event of {}", describe(stream.device()),
         describe(state->device));
  driverOf(stream.device()).waitForEvent(state->handle.get(), stream.handle());
}

void Event::synchronize() const {
  refuseDuringCapture("synchronise");
  state->device.state().waitAndPrint(
      [&] { driverOf(state->device).synchronizeEvent(state->handle.get()); });
}

double Event::microsecondsSince(const Event &start) const {
  if (start.state->device != state->device)
    fail("cannot time from an event of {} to one of {}", describe(start.state->device),
         describe(state->device));
  start.synchronize();
  synchronize();
  return driverOf(state->device)
      .microsecondsBetween(start.state->handle.get(), state->handle.get());
}

struct Graph::State {
  /// The captured stream, whose scratch memory the graph may use.
  Stream stream;
  Owned handle;
};

Graph Graph::capture(const Stream &stream, const std::function<void()> &work) {
  Capture capture(stream);
  work();
  return capture.finish();
}

void Graph::replay(const Stream &stream) const {
  if (stream.device() != state->stream.device())
    fail("a graph captured on {} cannot be replayed on {}", describe(state->stream.device()),
         describe(stream.device()));
  Device::State &device = stream.device().state();
  const std::lock_guard scratchLock(stream.state().scratchMutex);
  std::unique_lock printLock(device.printMutex, std::defer_lock);
  if (device.hasPrintBuffers)
    printLock.lock();
  device.driver->launchGraph(state->handle.get(), stream.handle());
}

Capture::Capture(const Stream &stream) : stream(stream) {
  if (!stream.handle())
    fail("the null stream cannot be captured; use another stream");
  if (stream.isCapturing())
    fail("the stream is already being captured");
  driverOf(stream.device()).beginCapture(stream.handle());
  ++openCaptures;
}

Capture::~Capture() {
  try {
    if (stream)
      finish();
  } catch (const Error &) { // NOLINT(bugprone-empty-catch): the recording is unwanted anyway
  }
}

Graph Capture::finish() {
  if (!stream)
    fail("the capture has already finished");
  const Stream captured = *std::exchange(stream, std::nullopt);
  const Device::State &device = captured.device().state();
  void *graph = nullptr;
  try {
    graph = device.driver->endCapture(captured.handle());
  } catch (...) {
    closeCapture();
    throw;
  }
  closeCapture();
  return Graph(std::make_shared<Graph::State>(
      Graph::State{captured, device.own(Driver::Resource::Graph, graph)}));
}

} // namespace flyc
