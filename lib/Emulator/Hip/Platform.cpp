// The state behind the HIP calls.
#include "Emulator/Hip/Platform.h"

#include "Emulator/Core/Machine.h"
#include "flyc/Error.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <pthread.h>
#include <sched.h>
#include <utility>

namespace flyc::emu {
namespace {

uint64_t parseNumber(std::string_view text, std::string_view what) {
  uint64_t value = 0;
  auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size())
    refuse(HipError::InvalidValue, "{} must be a whole number, not '{}'", what, text);
  return value;
}

uint64_t environmentNumber(const char *name, uint64_t fallback) {
  const char *text = std::getenv(name);
  return text && *text ? parseNumber(text, name) : fallback;
}

unsigned usableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

Options defaultOptions(Arch arch) {
  auto count = [](const char *name, unsigned fallback) {
    return unsigned(std::clamp<uint64_t>(environmentNumber(name, fallback), 1, 1 << 16));
  };
  return {.sanitize = environmentNumber("FLYC_SANITIZE", 1) != 0,
          .threads = count("FLYC_EMULATE_THREADS", usableCores()),
          .computeUnits = count("FLYC_EMULATE_COMPUTE_UNITS", machineOf(arch).units),
          .seed = environmentNumber("FLYC_EMULATE_SEED", 0),
          .stepLimit = environmentNumber("FLYC_EMULATE_STEP_LIMIT", Options().stepLimit)};
}

/// A `thread_local` string would be gone by the time that static destructors make their calls.
pthread_key_t reasonKey() {
  static const pthread_key_t key = [] {
    pthread_key_t created = 0;
    pthread_key_create(&created, std::free);
    return created;
  }();
  return key;
}

void setLastReason(const char *reason) {
  std::free(pthread_getspecific(reasonKey()));
  pthread_setspecific(reasonKey(), strdup(reason));
}

/// Does nothing if `failure` is null.
void reportOnce(Device &device, const std::shared_ptr<Failure> &failure) {
  if (std::erase(device.failures, failure) != 0)
    throw Refusal(failure->reason);
}

/// Counts a thread for as long as it lives.
class Attendance {
public:
  explicit Attendance(std::atomic<unsigned> &count) : count(count) { ++count; }
  ~Attendance() { --count; }

private:
  std::atomic<unsigned> &count;
};

} // namespace

ThreadState &thisThread() {
  thread_local ThreadState state;
  return state;
}

const char *lastReason() {
  const void *reason = pthread_getspecific(reasonKey());
  return reason ? static_cast<const char *>(reason) : "";
}

Platform &Platform::get() {
  static auto *const platform = new Platform;
  return *platform;
}

void Platform::enter() {
  thread_local Attendance attendance(scheduler.hostThreads);
  if (hasReadEnvironment)
    return;

  const char *setting = std::getenv("FLYC_EMULATE");
  if (std::string_view text = setting ? setting : ""; !text.empty()) {
    size_t colon = text.find(':');
    uint64_t count =
        colon == text.npos ? 1 : parseNumber(text.substr(colon + 1), "FLYC_EMULATE's device count");
    if (count < 1 || count > mostDevices)
      refuse(HipError::InvalidValue, "FLYC_EMULATE asks for {} devices; 1 to {} are possible",
             count, mostDevices);
    Arch arch = isa::parseArch(text.substr(0, colon));
    while (devices.size() < count)
      addDevice(arch);
  }
  hasReadEnvironment = true;
}

Device &Platform::addDevice(Arch arch) {
  if (devices.size() == mostDevices)
    refuse(HipError::InvalidDevice, "the emulator has at most {} devices", mostDevices);
  Device &device = devices.emplace_back(Device{int(devices.size()), arch, defaultOptions(arch)});
  device.nullStream = std::make_shared<Stream>(Stream{&device});
  return device;
}

Device &Platform::device(int ordinal) {
  if (devices.empty())
    refuse(HipError::NoDevice, "no device is emulated; set FLYC_EMULATE=gfx950 or the like");
  if (size_t(ordinal) >= devices.size())
    refuse(HipError::InvalidDevice, "there is no device {}; {} are emulated", ordinal,
           devices.size());
  return devices[ordinal];
}

std::shared_ptr<Stream> Platform::stream(const Stream *handle) {
  constexpr uint64_t perThreadStream = 2;
  return addressOf(handle) <= perThreadStream ? currentDevice().nullStream : streams.at(handle);
}

std::shared_ptr<Task> Platform::submit(const std::shared_ptr<Stream> &stream, Work work) {
  if (!work.device)
    work.device = stream->device;
  if (Capture *capture = stream->capture.get()) {
    if (capture->isSpoiled)
      refuse(HipError::StreamCaptureInvalidated, "an earlier error spoiled the stream's capture");
    capture->nodes.push_back(std::move(work));
    stream->capturePosition[stream.get()] = ++capture->nodeCounts[stream.get()];
    return nullptr;
  }
  if (stream == stream->device->nullStream)
    checkNullStreamUse(*stream->device);
  return scheduler.enqueue(stream, std::move(work));
}

void Platform::endCapture(const std::shared_ptr<Capture> &capture) {
  capture->hasEnded = true;
  for (const std::shared_ptr<Stream> &member : std::exchange(capture->streams, {})) {
    member->capture = nullptr;
    member->capturePosition.clear();
  }
  std::erase(captures, capture);
}

void Platform::reportFailure(Device &device) {
  if (!device.failures.empty())
    throw Refusal(std::exchange(device.failures, {}).front()->reason);
}

void Platform::reportFailure(const Stream &stream) {
  Device &device = *stream.device;
  reportOnce(device, stream.failure.lock());
  if (&stream != device.nullStream.get())
    return;
  auto blocking = std::ranges::find_if(device.failures, &Failure::isOfBlockingStream);
  if (blocking != device.failures.end())
    reportOnce(device, std::shared_ptr(*blocking));
}

void Platform::reportFailure(const Event &event) {
  if (event.marker)
    reportOnce(*event.device, event.marker->failure.lock());
}

template <typename Forbids>
void Platform::spoilCaptures(HipError code, std::string_view call, Forbids forbids) {
  bool anySpoiled = false;
  for (const std::shared_ptr<Capture> &capture : captures)
    if (forbids(*capture))
      capture->isSpoiled = anySpoiled = true;
  if (anySpoiled)
    refuse(code, "{} is not allowed while a stream is being captured", call);
}

void Platform::checkUnsafeCall(std::string_view call) {
  CaptureMode ownMode = thisThread().captureMode;
  spoilCaptures(HipError::StreamCaptureUnsupported, call, [&](const Capture &capture) {
    if (ownMode == CaptureMode::Relaxed || capture.mode == CaptureMode::Relaxed)
      return false;
    return capture.thread == std::this_thread::get_id() ||
           (capture.mode == CaptureMode::Global && ownMode == CaptureMode::Global);
  });
}

void Platform::checkNoCapture(std::string_view call, const Device &device) {
  spoilCaptures(HipError::StreamCaptureUnsupported, call,
                [&](const Capture &capture) { return capture.origin->device == &device; });
}

void Platform::checkBlockingCopy() {
  spoilCaptures(HipError::StreamCaptureImplicit, "a blocking copy or fill",
                [](const Capture &) { return true; });
}

void Platform::checkNullStreamUse(const Device &device) {
  spoilCaptures(HipError::StreamCaptureImplicit, "work on the null stream",
                [&](const Capture &capture) {
                  return capture.origin->device == &device && capture.origin->isBlocking;
                });
}

HipError call(const std::function<void(Platform &)> &body) noexcept {
  auto record = [](HipError code, const char *reason) {
    // "Not ready" is an answer, and no error.
    if (code != HipError::NotReady)
      thisThread().lastError = code;
    setLastReason(reason);
    return code;
  };
  try {
    Platform &platform = Platform::get();
    std::lock_guard lock(platform.mutex);
    platform.enter();
    body(platform);
    return HipError::Success;
  } catch (const Refusal &refusal) {
    return record(refusal.code, refusal.reason.c_str());
  } catch (const Error &error) {
    return record(HipError::InvalidValue, error.what());
  } catch (const std::bad_alloc &) {
    return record(HipError::OutOfMemory, "the host is out of memory");
  } catch (const std::exception &error) {
    return record(HipError::Unknown, error.what());
  }
}

} // namespace flyc::emu
