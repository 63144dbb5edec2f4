// HIP's calls that share device memory between processes.
#include "Emulator/Hip/Platform.h"

#include <cstdlib>
#include <unistd.h>

namespace flyc::emu {

/// hipIpcMemHandle_t.
struct IpcHandle {
  static constexpr uint64_t currentFormat = 0x01'75'6d'65'63'79'6c'66; // "flycemu", version 1

  uint64_t format = currentFormat;
  SharedFile memory;
  /// The exporter's page in Processes.
  SharedFile page;
  uint64_t bytes = 0;
  uint64_t isUncached = 0;
  uint64_t unused = 0;
};
static_assert(sizeof(IpcHandle) == 64);

namespace {

/// Queued work runs only when the host waits. But a host may be waiting elsewhere, in a barrier of
/// its own, for a process whose kernel needs that work. So a thread runs it when a peer waits.
class Deputy {
public:
  static void start(Platform &platform) {
    if (owner != 0)
      return;
    owner = getpid();
    std::thread(serve, std::ref(platform)).detach();
    std::atexit(stop);
  }

private:
  static void serve(Platform &platform) {
    while (!isStopped) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      std::unique_lock lock(platform.mutex, std::try_to_lock);
      isWorking = true;
      if (lock && !isStopped && platform.scheduler.processes.isAnyoneWaiting())
        platform.scheduler.runForOthers();
      isWorking = false;
    }
  }

  /// No kernel may run while static objects are destroyed. A forked child lacks the thread.
  static void stop() {
    isStopped = true;
    while (isWorking && owner == getpid())
      std::this_thread::yield();
  }

  static inline pid_t owner = 0;
  static inline std::atomic<bool> isWorking = false;
  static inline std::atomic<bool> isStopped = false;
};

const SharedFile &beginSharing(Platform &platform) {
  Deputy::start(platform);
  return platform.scheduler.processes.page();
}

} // namespace

FLYC_HIP_CALL hipIpcGetMemHandle(IpcHandle *handle, void *pointer) {
  return call([&](Platform &platform) {
    IpcHandle &result = required(handle);
    Allocation *allocation = platform.memory.find(addressOf(pointer), 1);
    if (!allocation || allocation->kind != Allocation::Kind::Device ||
        allocation->begin != addressOf(pointer))
      refuse(HipError::InvalidValue, "{} is not the start of a device allocation", pointer);
    const SharedFile &page = beginSharing(platform);
    bool wasShared = allocation->isShared();
    result = {.memory = allocation->mapping->share(),
              .page = page,
              .bytes = allocation->size,
              .isUncached = allocation->isUncached};
    if (!wasShared)
      platform.scheduler.processes.addExport();
    // What other processes write is out of sight.
    allocation->written.addAll();
  });
}

FLYC_HIP_CALL hipIpcOpenMemHandle(void **pointer, IpcHandle handle, unsigned flags) {
  return call([&](Platform &platform) {
    constexpr unsigned lazyEnablePeerAccess = 1;
    void *&result = required(pointer);
    platform.checkUnsafeCall("hipIpcOpenMemHandle");
    if (flags != lazyEnablePeerAccess)
      refuse(HipError::InvalidValue, "hipIpcOpenMemHandle needs hipIpcMemLazyEnablePeerAccess");
    if (handle.format != IpcHandle::currentFormat)
      refuse(HipError::InvalidValue, "the handle is not from this version of the emulator");
    if (handle.memory.process == getpid())
      refuse(HipError::InvalidContext, "a process cannot open a handle of its own");

    int device = platform.currentDevice().ordinal;
    auto mapping = std::make_shared<Mapping>(handle.memory, handle.bytes);
    beginSharing(platform);
    platform.scheduler.processes.addImport(handle.page);
    Allocation &allocation = platform.memory.add({.kind = Allocation::Kind::Import,
                                                  .begin = mapping->address(),
                                                  .size = handle.bytes,
                                                  .device = device,
                                                  .isUncached = handle.isUncached != 0,
                                                  .mapping = mapping});
    allocation.written.addAll();
    platform.exporters[allocation.begin] = handle.page;
    result = pointerTo(allocation.begin);
  });
}

FLYC_HIP_CALL hipIpcCloseMemHandle(void *pointer) {
  return call([&](Platform &platform) {
    platform.checkUnsafeCall("hipIpcCloseMemHandle");
    platform.scheduler.settle(platform.currentDevice());
    auto exporter = platform.exporters.extract(addressOf(pointer));
    if (!exporter)
      refuse(HipError::InvalidValue, "{} is not from hipIpcOpenMemHandle", pointer);
    platform.scheduler.processes.removeImport(exporter.mapped());
    platform.scheduler.retire(platform.memory.remove(*platform.memory.find(addressOf(pointer), 1)));
  });
}

} // namespace flyc::emu
