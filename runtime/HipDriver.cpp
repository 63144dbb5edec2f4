// The driver interface over HIP. The same code serves real GPUs and the emulator.
#include "HipDriver.h"

#include "InterruptWatch.h"
#include "PeerDriver.h"
#include "Support/Fail.h"

#include <bit>

namespace flyc {
namespace {

/// Makes a device current for one scope. Any call of the emulator may run kernels for a long time.
class Current {
public:
  Current(const HipLibrary &api, int ordinal)
      : api(api), ordinal(ordinal), interrupts(api.isEmulator()) {
    api.check(api.hipGetDevice(&previous), "hipGetDevice");
    if (previous != ordinal)
      api.check(api.hipSetDevice(ordinal), "hipSetDevice");
  }
  Current(const Current &) = delete;
  Current &operator=(const Current &) = delete;
  ~Current() {
    if (previous != ordinal)
      api.tolerate(api.hipSetDevice(previous));
  }

private:
  const HipLibrary &api;
  int ordinal, previous = 0;
  InterruptWatch interrupts;
};

/// Makes a call that gives something back, from a destructor: a failure has nowhere to go.
template <typename Call>
void releaseOn(const HipLibrary &api, int ordinal, Call call) noexcept {
  if (HipLibrary::isShuttingDown())
    return;
  const InterruptWatch interrupts(api.isEmulator());
  int previous = ordinal;
  api.tolerate(api.hipGetDevice(&previous));
  api.tolerate(api.hipSetDevice(ordinal));
  api.tolerate(call());
  api.tolerate(api.hipSetDevice(previous));
}

// Calls an entry point with this device current, and throws if it fails.
#define FLYC_HIP(entry, ...)                                                                       \
  do {                                                                                             \
    const Current current(api, ordinal);                                                           \
    api.check(api.entry(__VA_ARGS__), #entry);                                                     \
  } while (false)

class HipPeerDriver final : public PeerDriver {
public:
  HipPeerDriver(const HipLibrary &api, int ordinal) : api(api), ordinal(ordinal) {}

  void *allocateUncached(size_t bytes) override {
    const Current current(api, ordinal);
    void *data = nullptr;
    api.check(api.hipExtMallocWithFlags(&data, bytes, hip::mallocUncached),
              fmt::format("hipExtMallocWithFlags of {} bytes", bytes));
    return data;
  }

  void reach(int peer) override {
    int isPossible = 0;
    FLYC_HIP(hipDeviceCanAccessPeer, &isPossible, ordinal, peer);
    if (!isPossible)
      fail("device {} has no peer access to device {}", ordinal, peer);
    const Current current(api, ordinal);
    const int status = api.hipDeviceEnablePeerAccess(peer, 0);
    if (status == hip::errorPeerAccessAlreadyEnabled)
      api.tolerate(status);
    else
      api.check(status, "hipDeviceEnablePeerAccess");
  }

  MemoryHandle exportMemory(void *data) override {
    MemoryHandle handle{};
    FLYC_HIP(hipIpcGetMemHandle, handle.data(), data);
    return handle;
  }

  void *importMemory(const MemoryHandle &handle) override {
    void *data = nullptr;
    FLYC_HIP(hipIpcOpenMemHandle, &data, std::bit_cast<hip::IpcHandle>(handle),
             hip::ipcLazyEnablePeerAccess);
    return data;
  }

  bool isIdle(void *stream) override {
    const Current current(api, ordinal);
    const int status = api.hipStreamQuery(stream);
    if (status == hip::errorNotReady)
      api.tolerate(status);
    else
      api.check(status, "hipStreamQuery");
    return status == hip::success;
  }

  bool giveUp(void *stream, const std::string &reason) override {
    if (api.isEmulator())
      FLYC_HIP(flycEmuGiveUp, stream, reason.c_str());
    return api.isEmulator();
  }

private:
  const HipLibrary &api;
  int ordinal;
};

class HipDriver final : public Driver {
public:
  HipDriver(const HipLibrary &api, int ordinal)
      : api(api), ordinal(ordinal), peerDriver(api, ordinal) {}

  DeviceInfo describe() override {
    // The structure's layout differs between releases. All open with a name of 256 bytes and hold
    // "gfx942:sramecc+:xnack-" somewhere after it.
    std::string properties(8192, '\0');
    FLYC_HIP(hipGetDeviceProperties, properties.data(), ordinal);
    // The last match, as the bytes of the UUID come earlier and may spell anything.
    const size_t arch = properties.rfind("gfx");
    if (arch == std::string::npos || arch < 256)
      fail("HIP does not say which target device {} is", ordinal);
    const size_t archEnd = properties.find_first_of(std::string_view(":\0", 2), arch);

    return {.name = properties.c_str(),
            .arch = properties.substr(arch, archEnd - arch),
            .computeUnits = attribute(hip::attributeMultiprocessorCount),
            .sharedBytes = attribute(hip::attributeMaxSharedMemoryPerBlock),
            .maxGrid = {INT32_MAX, 65536, 65536},
            .maxThreadsAlongX = UINT32_MAX};
  }

  void synchronize() override { FLYC_HIP(hipDeviceSynchronize); }

  void destroy(Resource resource, void *handle) noexcept override {
    releaseOn(api, ordinal, [&] { return destroyerOf(resource)(handle); });
  }

  void *allocate(size_t bytes) override {
    const Current current(api, ordinal);
    void *data = nullptr;
    api.check(api.hipMalloc(&data, bytes), fmt::format("hipMalloc of {} bytes", bytes));
    return data;
  }

  void copy(void *stream, void *to, const void *from, size_t bytes, Direction direction) override {
    const int kind =
        direction == Direction::ToDevice ? hip::memcpyHostToDevice : hip::memcpyDeviceToHost;
    FLYC_HIP(hipMemcpyAsync, to, from, bytes, kind, stream);
  }

  void fill(void *stream, void *data, uint8_t byte, size_t bytes) override {
    FLYC_HIP(hipMemsetAsync, data, byte, bytes, stream);
  }

  void *createStream() override {
    void *stream = nullptr;
    FLYC_HIP(hipStreamCreateWithFlags, &stream, hip::streamNonBlocking);
    return stream;
  }

  void synchronizeStream(void *stream) override { FLYC_HIP(hipStreamSynchronize, stream); }

  void *createEvent() override {
    void *event = nullptr;
    FLYC_HIP(hipEventCreate, &event);
    return event;
  }

  void recordEvent(void *event, void *stream) override { FLYC_HIP(hipEventRecord, event, stream); }
  void waitForEvent(void *event, void *stream) override {
    FLYC_HIP(hipStreamWaitEvent, stream, event, 0);
  }
  void synchronizeEvent(void *event) override { FLYC_HIP(hipEventSynchronize, event); }

  double microsecondsBetween(void *start, void *end) override {
    float milliseconds = 0;
    FLYC_HIP(hipEventElapsedTime, &milliseconds, start, end);
    return milliseconds * 1e3;
  }

  void beginCapture(void *stream) override {
    FLYC_HIP(hipStreamBeginCapture, stream, hip::captureModeThreadLocal);
  }

  bool isCapturing(void *stream) override {
    int status = hip::captureStatusNone;
    FLYC_HIP(hipStreamIsCapturing, stream, &status);
    return status != hip::captureStatusNone;
  }

  void *endCapture(void *stream) override {
    void *recorded = nullptr, *executable = nullptr;
    FLYC_HIP(hipStreamEndCapture, stream, &recorded);
    const std::shared_ptr<void> destroyRecorded(
        recorded, [this](void *graph) { api.tolerate(api.hipGraphDestroy(graph)); });
    FLYC_HIP(hipGraphInstantiate, &executable, recorded, nullptr, nullptr, 0);
    return executable;
  }

  void launchGraph(void *graph, void *stream) override { FLYC_HIP(hipGraphLaunch, graph, stream); }

  void *loadModule(std::span<const std::byte> image) override {
    void *module = nullptr;
    FLYC_HIP(hipModuleLoadData, &module, image.data());
    return module;
  }

  KernelInfo findKernel(void *module, const std::string &symbol) override {
    const Current scope(api, ordinal);
    KernelInfo kernel;
    api.check(api.hipModuleGetFunction(&kernel.handle, module, symbol.c_str()),
              fmt::format("hipModuleGetFunction of '{}'", symbol));
    FLYC_HIP(hipFuncGetAttribute, &kernel.maxThreads, hip::functionMaxThreadsPerBlock,
             kernel.handle);
    FLYC_HIP(hipFuncGetAttribute, &kernel.staticSharedBytes, hip::functionSharedSizeBytes,
             kernel.handle);
    return kernel;
  }

  void launch(void *stream, const KernelLaunch &launch) override {
    size_t size = launch.arguments.size();
    void *extra[] = {reinterpret_cast<void *>(hip::launchBufferPointer), launch.arguments.data(),
                     reinterpret_cast<void *>(hip::launchBufferSize), &size,
                     reinterpret_cast<void *>(hip::launchEnd)};
    FLYC_HIP(hipModuleLaunchKernel, launch.kernel, launch.grid[0], launch.grid[1], launch.grid[2],
             launch.threads, 1, 1, launch.dynamicSharedBytes, stream, nullptr,
             size == 0 ? nullptr : extra);
  }

  PeerDriver *peers() override { return &peerDriver; }

private:
  int attribute(int which) {
    int value = 0;
    FLYC_HIP(hipDeviceGetAttribute, &value, which, ordinal);
    return value;
  }

  decltype(hip::Api::hipFree) destroyerOf(Resource resource) const {
    switch (resource) {
    case Resource::Memory:
      return api.hipFree;
    case Resource::Import:
      return api.hipIpcCloseMemHandle;
    case Resource::Stream:
      return api.hipStreamDestroy;
    case Resource::Event:
      return api.hipEventDestroy;
    case Resource::Graph:
      return api.hipGraphExecDestroy;
    case Resource::Module:
      break;
    }
    return api.hipModuleUnload;
  }

  const HipLibrary &api;
  int ordinal;
  HipPeerDriver peerDriver;
};

class HipEmulation final : public Emulation {
public:
  HipEmulation(const HipLibrary &api, int ordinal) : api(api), ordinal(ordinal) {}

  std::map<std::string, int64_t> counters() override {
    std::map<std::string, int64_t> counters;
    auto add = [](void *map, const char *name, int64_t value) {
      (*static_cast<decltype(counters) *>(map))[name] = value;
    };
    FLYC_HIP(flycEmuReadCounters, ordinal, add, &counters);
    return counters;
  }

  void resetCounters() override { FLYC_HIP(flycEmuResetCounters, ordinal); }

  void setOption(const std::string &name, int64_t value) override {
    FLYC_HIP(flycEmuSetOption, ordinal, name.c_str(), value);
  }

  void discard(void *stream, void *data, size_t bytes) override {
    FLYC_HIP(flycEmuDiscard, data, bytes, stream);
  }

  void lendHostMemory(void *data, size_t bytes) override {
    FLYC_HIP(flycEmuLendHostMemory, data, bytes);
  }

  void reclaimHostMemory(void *data, size_t bytes) noexcept override {
    releaseOn(api, ordinal, [&] { return api.flycEmuReclaimHostMemory(data, bytes); });
  }

private:
  const HipLibrary &api;
  int ordinal;
};

#undef FLYC_HIP

} // namespace

std::unique_ptr<Driver> makeHipDriver(const HipLibrary &library, int ordinal) {
  return std::make_unique<HipDriver>(library, ordinal);
}

std::unique_ptr<Emulation> makeHipEmulation(const HipLibrary &emulator, int ordinal) {
  return std::make_unique<HipEmulation>(emulator, ordinal);
}

} // namespace flyc
