// Opening devices, and what they do besides launching.
#include "HipDriver.h"
#include "PrintBuffer.h"
#include "State.h"
#include "Support/Fail.h"

#include <charconv>
#include <cstdlib>

namespace flyc {
namespace {

/// The devices that FLYC_EMULATE asks for.
struct EmulatedDevices {
  std::string arch;
  int count = 1;
};

std::optional<EmulatedDevices> emulatedByEnvironment() {
  const char *variable = std::getenv("FLYC_EMULATE");
  if (!variable || !*variable)
    return std::nullopt;
  const std::string_view text = variable;
  const size_t colon = text.find(':');
  EmulatedDevices devices{std::string(text.substr(0, colon))};
  if (colon != std::string_view::npos) {
    const char *end = variable + text.size();
    const auto parsed = std::from_chars(variable + colon + 1, end, devices.count);
    if (parsed.ec != std::errc() || parsed.ptr != end || devices.count < 1)
      fail("FLYC_EMULATE is '{}'; write a target and perhaps a count, as in gfx950:8", text);
  }
  return devices;
}

Device intern(const HipLibrary &library, int ordinal) {
  static std::mutex mutex;
  // Never destroyed: at exit the driver may already be gone.
  static auto &devices = *new std::map<std::pair<const HipLibrary *, int>, Device::State *>;

  const std::lock_guard lock(mutex);
  Device::State *&known = devices[{&library, ordinal}];
  if (known)
    return Device(known);

  auto state = std::make_unique<Device::State>();
  state->driver = makeHipDriver(library, ordinal);
  if (library.isEmulator())
    state->emulation = makeHipEmulation(library, ordinal);
  state->ordinal = ordinal;
  state->info = state->driver->describe();
  state->stream = Stream::create(Device(state.get()));
  state->transferStream = state->own(Driver::Resource::Stream, state->driver->createStream());
  known = state.release();
  return Device(known);
}

void checkIndex(int index, int count) {
  if (index < 0 || index >= count)
    fail("there is no device {}: they are numbered 0 to {}", index, count - 1);
}

Emulation &emulationOf(Device device, std::string_view feature) {
  if (!device.isEmulated())
    fail("only an emulated device has {}, and {} is real", feature, describe(device));
  return *device.state().emulation;
}

} // namespace

ArgumentError::~ArgumentError() = default;

std::string describe(Device device) {
  return fmt::format("{}{} device {}", device.isEmulated() ? "emulated " : "", device.arch(),
                     device.ordinal());
}

Device Device::open(int index) {
  if (const auto emulated = emulatedByEnvironment()) {
    checkIndex(index, emulated->count);
    return emulate(emulated->arch, index);
  }
  int count = 0;
  try {
    count = HipLibrary::real().countDevices();
  } catch (const Error &error) {
    fail("no AMD GPU is available: {}. To run on the emulator, set FLYC_EMULATE=gfx950",
         error.what());
  }
  checkIndex(index, count);
  return intern(HipLibrary::real(), index);
}

Device Device::emulate(std::string_view arch, int index) {
  const HipLibrary &library = HipLibrary::emulator();
  int ordinal = 0;
  library.check(library.flycEmuOpenDevice(std::string(arch).c_str(), index, &ordinal),
                "opening the emulator");
  return intern(library, ordinal);
}

int Device::count() {
  const auto emulated = emulatedByEnvironment();
  return emulated ? emulated->count : inspectDriver().deviceCount;
}

DriverReport inspectDriver() {
  DriverReport report;
  try {
    const HipLibrary &library = HipLibrary::real();
    report.library = library.path();
    report.version = library.version();
    report.deviceCount = library.countDevices();
  } catch (const Error &error) {
    report.problem = error.what();
  }
  return report;
}

const std::string &Device::arch() const { return shared->info.arch; }
const std::string &Device::name() const { return shared->info.name; }
int Device::ordinal() const { return shared->ordinal; }
int Device::computeUnits() const { return shared->info.computeUnits; }
bool Device::isEmulated() const { return shared->emulation != nullptr; }
const Stream &Device::stream() const { return *shared->stream; }

void Device::synchronize() const {
  refuseDuringCapture("synchronise");
  shared->waitAndPrint([&] { shared->driver->synchronize(); });
}

std::map<std::string, int64_t> Device::counters() const {
  Emulation &emulation = emulationOf(*this, "counters");
  synchronize();
  return emulation.counters();
}

void Device::resetCounters() const {
  Emulation &emulation = emulationOf(*this, "counters");
  synchronize();
  emulation.resetCounters();
}

void Device::setEmulatorOption(const std::string &name, int64_t value) const {
  emulationOf(*this, "options").setOption(name, value);
}

HostLoan::HostLoan(Device emulated, void *data, size_t bytes) {
  Emulation *emulation = &emulationOf(emulated, "access to host memory");
  if (bytes == 0)
    return;
  emulation->lendHostMemory(data, bytes);
  state = Owned(data, [=](void *lent) { emulation->reclaimHostMemory(lent, bytes); });
}

Owned Device::State::allocate(size_t bytes) const {
  refuseDuringCapture("allocate");
  return bytes == 0 ? nullptr : own(Driver::Resource::Memory, driver->allocate(bytes));
}

void Device::State::transfer(void *to, const void *from, size_t bytes,
                             Driver::Direction direction) const {
  if (bytes == 0)
    return;
  driver->copy(transferStream.get(), to, from, bytes, direction);
  driver->synchronizeStream(transferStream.get());
}

void Device::State::waitAndPrint(const std::function<void()> &wait) {
  auto print = [this] {
    const std::lock_guard lock(mutex);
    for (PrintBuffer *buffer : printBuffers)
      buffer->drain();
  };
  try {
    wait();
  } catch (const Error &failure) {
    try {
      print();
    } catch (const Error &) {
      throw failure; // After a fault every call may fail, and the first failure names the cause.
    }
    throw;
  }
  print();
}

} // namespace flyc
