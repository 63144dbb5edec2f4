// The state behind the HIP calls, and the frame in which each of them runs.
#pragma once

#include "Emulator/Hip/Scheduler.h"

#include <thread>

/// An exported entry point that returns a hipError_t.
#define FLYC_HIP_CALL extern "C" [[gnu::visibility("default")]] ::flyc::emu::HipError
#define FLYC_HIP_TEXT extern "C" [[gnu::visibility("default")]] const char *

namespace flyc::emu {

enum class CaptureMode : int { Global, ThreadLocal, Relaxed };

struct Capture {
  Stream *origin = nullptr;
  CaptureMode mode = CaptureMode::Global;
  std::thread::id thread;
  bool isSpoiled = false;
  bool hasEnded = false;
  /// In the order of the calls, which respects every dependency.
  std::vector<Work> nodes;
  CapturePosition nodeCounts;
  std::vector<std::shared_ptr<Stream>> streams;
};

struct Event {
  Device *device = nullptr;
  bool isTimed = true;
  std::shared_ptr<Task> marker;
  /// Set instead of `marker` if it was last recorded in a capture.
  std::shared_ptr<Capture> capture;
  CapturePosition capturePosition;
};

struct Graph {
  std::vector<Work> nodes;
};

struct Module;

struct Function {
  Module *module = nullptr;
  std::shared_ptr<Program> program;
};

struct Module {
  Device *device = nullptr;
  isa::CodeObject object;
  uint64_t loadAddress = 0;
  std::vector<const Allocation *> segments;
  std::map<std::string, Function *> functions;
};

/// The live objects of one kind, so that a stale or foreign handle is an error and not a crash.
template <typename T>
class Handles {
public:
  explicit Handles(const char *kind) : kind(kind) {}

  T *add(T object) {
    auto owned = std::make_shared<T>(std::move(object));
    return objects.emplace(owned.get(), owned).first->second.get();
  }
  std::shared_ptr<T> at(const T *handle) const {
    auto found = objects.find(handle);
    if (found == objects.end())
      refuse(HipError::InvalidHandle, "{} is no live {}", static_cast<const void *>(handle), kind);
    return found->second;
  }
  void remove(const T *handle) { objects.erase(at(handle).get()); }

private:
  const char *kind;
  std::map<const T *, std::shared_ptr<T>> objects;
};

struct ThreadState {
  int device = 0;
  HipError lastError = HipError::Success;
  CaptureMode captureMode = CaptureMode::Global;
};

ThreadState &thisThread();
/// Why this thread's last failed call failed.
const char *lastReason();

class Platform {
public:
  /// Peers are bits of one word.
  static constexpr size_t mostDevices = 64;

  /// Never destroyed: calls may come from other libraries' destructors.
  static Platform &get();

  /// Reads FLYC_EMULATE on the first call.
  void enter();
  Device &addDevice(Arch arch);
  Device &device(int ordinal);
  Device &currentDevice() { return device(thisThread().device); }
  /// The null stream's handles stand for that of the current device.
  std::shared_ptr<Stream> stream(const Stream *handle);

  /// Queues the work, or adds it to the stream's capture and returns null.
  std::shared_ptr<Task> submit(const std::shared_ptr<Stream> &stream, Work work);
  void endCapture(const std::shared_ptr<Capture> &capture);
  /// Each fails, once, with a fault in the work that synchronising its argument waits for.
  static void reportFailure(Device &device);
  static void reportFailure(const Stream &stream);
  static void reportFailure(const Event &event);

  /// Each fails, and spoils the captures concerned, if they forbid `call`: one that allocates or
  /// frees, one that waits for the whole device, a blocking copy, and work on the null stream.
  void checkUnsafeCall(std::string_view call);
  void checkNoCapture(std::string_view call, const Device &device);
  void checkBlockingCopy();
  void checkNullStreamUse(const Device &device);

  std::mutex mutex;
  AddressSpace memory;
  Scheduler scheduler{memory, mutex};
  std::deque<Device> devices;
  std::vector<std::shared_ptr<Capture>> captures;
  Handles<Stream> streams{"stream"};
  Handles<Event> events{"event"};
  Handles<Graph> graphs{"graph"};
  Handles<Graph> executableGraphs{"executable graph"};
  Handles<Module> modules{"module"};
  Handles<Function> functions{"function"};
  /// A graph keeps its programs, but not the memory of their modules.
  std::set<const Program *> loadedPrograms;
  /// For the address of each import, the page of the process that it is from.
  std::map<uint64_t, SharedFile> exporters;

private:
  template <typename Forbids>
  void spoilCaptures(HipError code, std::string_view call, Forbids forbids);

  bool hasReadEnvironment = false;
};

/// Runs `body` under the platform's lock, and turns what it throws into the thread's last error.
HipError call(const std::function<void(Platform &)> &body) noexcept;

} // namespace flyc::emu
