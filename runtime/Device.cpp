// Opening devices, and what they do besides launching.
#include "CudaDriver.h"
#include "HipDriver.h"
#include "PrintBuffer.h"
#include "State.h"
#include "Support/Fail.h"
#include "flyc/Runtime.h"

#include <atomic>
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

void attach(Device::State &state, const HipLibrary &library) {
  state.driver = makeHipDriver(library, state.ordinal);
  if (library.isEmulator())
    state.emulation = makeHipEmulation(library, state.ordinal);
}

void attach(Device::State &state, const CudaLibrary &library) {
  state.driver = makeCudaDriver(library, state.ordinal);
}

template <typename Library>
Device intern(const Library &library, int ordinal) {
  static std::mutex mutex;
  // Never destroyed: at exit the driver may already be gone.
  static auto &devices = *new std::map<std::pair<const Library *, int>, Device::State *>;

  const std::lock_guard lock(mutex);
  Device::State *&known = devices[{&library, ordinal}];
  if (known)
    return Device(known);

  auto state = std::make_unique<Device::State>();
  state->ordinal = ordinal;
  attach(*state, library);
  state->info = state->driver->describe();
  state->stream = Stream::create(Device(state.get()));
  state->transferStream = state->own(Driver::Resource::Stream, state->driver->createStream());
  known = state.release();
  return Device(known);
}

template <typename Library>
DriverReport inspect(const Library &(*open)()) {
  DriverReport report;
  try {
    const Library &library = open();
    report.library = library.path();
    report.version = library.version();
    report.deviceCount = library.countDevices();
  } catch (const Error &error) {
    report.problem = error.what();
  }
  return report;
}

/// Once an NVIDIA GPU has a number, HIP is not looked for again: that is slow where it is missing,
/// and finding it would change the number.
class AmdGpus {
public:
  static int count() {
    const int known = settled;
    return known >= 0 ? known : inspectHipDriver().deviceCount;
  }
  static void settle(int count) { settled = count; }

private:
  static inline std::atomic<int> settled = -1;
};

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
  const int amd = AmdGpus::count();
  if (index >= 0 && index < amd)
    return intern(HipLibrary::real(), index);

  const DriverReport nvidia = inspectCudaDriver();
  if (amd + nvidia.deviceCount == 0)
    fail("no GPU is available: {}; {}. To run on the emulator, set FLYC_EMULATE=gfx950",
         inspectHipDriver().problem, nvidia.problem);
  checkIndex(index, amd + nvidia.deviceCount);
  AmdGpus::settle(amd);
  return intern(CudaLibrary::get(), index - amd);
}

Device Device::openCuda(int ordinal) {
  const CudaLibrary &library = CudaLibrary::get();
  checkIndex(ordinal, library.countDevices());
  return intern(library, ordinal);
}

Device Device::emulate(std::string_view arch, int index) {
  if (isNvidia(arch))
    fail("{} needs an NVIDIA GPU, and tensors on it: only AMD's targets are emulated", arch);
  const HipLibrary &library = HipLibrary::emulator();
  int ordinal = 0;
  library.check(library.flycEmuOpenDevice(std::string(arch).c_str(), index, &ordinal),
                "opening the emulator");
  return intern(library, ordinal);
}

int Device::count() {
  const auto emulated = emulatedByEnvironment();
  return emulated ? emulated->count : AmdGpus::count() + inspectCudaDriver().deviceCount;
}

DriverReport inspectHipDriver() { return inspect(HipLibrary::real); }
DriverReport inspectCudaDriver() { return inspect(CudaLibrary::get); }

const std::string &Device::arch() const { return shared->info.arch; }
const std::string &Device::name() const { return shared->info.name; }
int Device::ordinal() const { return shared->ordinal; }
bool Device::isEmulated() const { return shared->emulation != nullptr; }
const Stream &Device::stream() const { return *shared->stream; }

int Device::computeUnits() const {
  // An emulated device's number is an option.
  return (isEmulated() ? shared->driver->describe() : shared->info).computeUnits;
}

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
  if (isStuck)
    fail("cannot wait for {}: one of its kernels waits for a rank that has not answered",
         describe(Device(this)));
  auto print = [this] {
    const std::lock_guard lock(printMutex);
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
