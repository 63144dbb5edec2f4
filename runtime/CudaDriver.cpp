// The driver interface over CUDA's. It works in each device's primary context, which is the one
// that the CUDA runtime uses, so memory and streams are shared with any framework.
#include "CudaDriver.h"

#include "PlanLimits.h"
#include "PtxWrapper.h"
#include "Support/Fail.h"

namespace flyc {
namespace {

/// Makes a context current for one scope.
class Current {
public:
  Current(const CudaLibrary &api, void *context) : api(api) {
    void *previous = nullptr;
    api.check(api.cuCtxGetCurrent(&previous), "cuCtxGetCurrent");
    isPushed = previous != context;
    if (isPushed)
      api.check(api.cuCtxPushCurrent_v2(context), "cuCtxPushCurrent");
  }
  Current(const Current &) = delete;
  Current &operator=(const Current &) = delete;
  ~Current() {
    void *popped = nullptr;
    if (isPushed)
      api.cuCtxPopCurrent_v2(&popped);
  }

private:
  const CudaLibrary &api;
  bool isPushed;
};

// Calls an entry point with this device current, and throws if it fails.
#define FLYC_CUDA(entry, ...)                                                                      \
  do {                                                                                             \
    const Current current(api, context);                                                           \
    api.check(api.entry(__VA_ARGS__), #entry);                                                     \
  } while (false)

cuda::Address addressOf(const void *data) { return reinterpret_cast<uintptr_t>(data); }

class CudaDriver final : public Driver {
public:
  CudaDriver(const CudaLibrary &api, int ordinal) : api(api) {
    api.check(api.cuDeviceGet(&device, ordinal), "cuDeviceGet");
    api.check(api.cuDevicePrimaryCtxRetain(&context, device), "cuDevicePrimaryCtxRetain");
    // Before CUDA 12.3, a graph cannot capture such a launch.
    int version = 0;
    canStartEarly = api.cuDriverGetVersion(&version) == cuda::success && version >= 12030;
  }

  DeviceInfo describe() override {
    char name[256] = {};
    FLYC_CUDA(cuDeviceGetName, name, sizeof name - 1, device);
    return {.name = name,
            .arch = fmt::format("sm_{}{}", attribute(cuda::attributeCapabilityMajor),
                                attribute(cuda::attributeCapabilityMinor)),
            .computeUnits = attribute(cuda::attributeMultiprocessorCount),
            .sharedBytes = attribute(cuda::attributeMaxSharedMemoryOptIn),
            .maxGrid = {attribute(cuda::attributeMaxGridX), attribute(cuda::attributeMaxGridY),
                        attribute(cuda::attributeMaxGridZ)},
            .maxThreadsAlongX = INT64_MAX};
  }

  void synchronize() override { FLYC_CUDA(cuCtxSynchronize); }

  void destroy(Resource resource, void *handle) noexcept override {
    // This fails once the driver has shut down at exit, which has freed everything.
    if (api.cuCtxPushCurrent_v2(context) != cuda::success)
      return;
    release(resource, handle);
    void *popped = nullptr;
    api.cuCtxPopCurrent_v2(&popped);
  }

  void *allocate(size_t bytes) override {
    const Current current(api, context);
    cuda::Address address = 0;
    api.check(api.cuMemAlloc_v2(&address, bytes), fmt::format("cuMemAlloc of {} bytes", bytes));
    return reinterpret_cast<void *>(address);
  }

  void copy(void *stream, void *to, const void *from, size_t bytes, Direction direction) override {
    if (direction == Direction::ToDevice)
      FLYC_CUDA(cuMemcpyHtoDAsync_v2, addressOf(to), from, bytes, stream);
    else
      FLYC_CUDA(cuMemcpyDtoHAsync_v2, to, addressOf(from), bytes, stream);
  }

  void fill(void *stream, void *data, uint8_t byte, size_t bytes) override {
    FLYC_CUDA(cuMemsetD8Async, addressOf(data), byte, bytes, stream);
  }

  void *createStream() override {
    void *stream = nullptr;
    FLYC_CUDA(cuStreamCreate, &stream, cuda::streamNonBlocking);
    return stream;
  }

  void synchronizeStream(void *stream) override { FLYC_CUDA(cuStreamSynchronize, stream); }

  void *createEvent() override {
    void *event = nullptr;
    FLYC_CUDA(cuEventCreate, &event, 0);
    return event;
  }

  void recordEvent(void *event, void *stream) override { FLYC_CUDA(cuEventRecord, event, stream); }
  void waitForEvent(void *event, void *stream) override {
    FLYC_CUDA(cuStreamWaitEvent, stream, event, 0);
  }
  void synchronizeEvent(void *event) override { FLYC_CUDA(cuEventSynchronize, event); }

  double microsecondsBetween(void *start, void *end) override {
    float milliseconds = 0;
    FLYC_CUDA(cuEventElapsedTime, &milliseconds, start, end);
    return milliseconds * 1e3;
  }

  void beginCapture(void *stream) override {
    FLYC_CUDA(cuStreamBeginCapture_v2, stream, cuda::captureModeThreadLocal);
  }

  bool isCapturing(void *stream) override {
    int status = cuda::captureStatusNone;
    FLYC_CUDA(cuStreamIsCapturing, stream, &status);
    return status != cuda::captureStatusNone;
  }

  void *endCapture(void *stream) override {
    const Current current(api, context);
    void *recorded = nullptr, *executable = nullptr;
    api.check(api.cuStreamEndCapture(stream, &recorded), "cuStreamEndCapture");
    const int status = api.cuGraphInstantiateWithFlags(&executable, recorded, 0);
    api.cuGraphDestroy(recorded);
    api.check(status, "cuGraphInstantiate");
    return executable;
  }

  void launchGraph(void *graph, void *stream) override { FLYC_CUDA(cuGraphLaunch, graph, stream); }

  void *loadModule(std::span<const std::byte> image) override {
    std::string log(16384, '\0');
    int options[] = {cuda::jitErrorLog, cuda::jitErrorLogBytes};
    void *values[] = {log.data(), reinterpret_cast<void *>(log.size())};
    const Current current(api, context);
    void *module = nullptr;
    const int status =
        api.cuModuleLoadDataEx(&module, findPtx(image).data(), std::size(options), options, values);
    if (status == cuda::success)
      return module;
    log.resize(log.find_last_not_of(std::string_view("\n\0", 2)) + 1);
    fail("the driver for CUDA {} cannot compile its PTX: {}{}{}", api.version(),
         api.explain(status), log.empty() ? "" : "\n", log);
  }

  KernelInfo findKernel(void *module, const std::string &symbol) override {
    const Current scope(api, context);
    KernelInfo kernel;
    api.check(api.cuModuleGetFunction(&kernel.handle, module, symbol.c_str()),
              fmt::format("cuModuleGetFunction of '{}'", symbol));
    FLYC_CUDA(cuFuncGetAttribute, &kernel.maxThreads, cuda::functionMaxThreadsPerBlock,
              kernel.handle);
    FLYC_CUDA(cuFuncGetAttribute, &kernel.staticSharedBytes, cuda::functionSharedSizeBytes,
              kernel.handle);
    // Unless it is raised, the limit is 48 KB. Occupancy follows what each launch asks for.
    FLYC_CUDA(cuFuncSetAttribute, kernel.handle, cuda::functionMaxDynamicSharedSizeBytes,
              attribute(cuda::attributeMaxSharedMemoryOptIn) - kernel.staticSharedBytes);
    return kernel;
  }

  void launch(void *stream, const KernelLaunch &launch) override {
    // The driver is no quicker with one block of bytes, and sometimes slower.
    void *arguments[maxKernelArgumentBytes + 1];
    size_t count = 0;
    for (const int offset : launch.offsets)
      arguments[count++] = launch.arguments.data() + offset;
    arguments[count] = nullptr;
    const auto [x, y, z] = launch.grid;
    if (launch.mayStartEarly && canStartEarly) {
      cuda::LaunchAttribute early{cuda::launchProgrammaticSerialization, {1}};
      cuda::LaunchConfig config{
          {x, y, z}, {launch.threads, 1, 1}, launch.dynamicSharedBytes, stream, &early, 1};
      FLYC_CUDA(cuLaunchKernelEx, &config, launch.kernel, arguments, nullptr);
    } else {
      FLYC_CUDA(cuLaunchKernel, launch.kernel, x, y, z, launch.threads, 1, 1,
                launch.dynamicSharedBytes, stream, arguments, nullptr);
    }
  }

private:
  int attribute(int which) {
    int value = 0;
    FLYC_CUDA(cuDeviceGetAttribute, &value, which, device);
    return value;
  }

  int release(Resource resource, void *handle) const {
    switch (resource) {
    case Resource::Memory:
    case Resource::Import:
      return api.cuMemFree_v2(addressOf(handle));
    case Resource::Stream:
      return api.cuStreamDestroy_v2(handle);
    case Resource::Event:
      return api.cuEventDestroy_v2(handle);
    case Resource::Graph:
      return api.cuGraphExecDestroy(handle);
    case Resource::Module:
      break;
    }
    return api.cuModuleUnload(handle);
  }

  const CudaLibrary &api;
  int device = 0;
  void *context = nullptr;
  bool canStartEarly = false;
};

#undef FLYC_CUDA

} // namespace

std::unique_ptr<Driver> makeCudaDriver(const CudaLibrary &library, int ordinal) {
  return std::make_unique<CudaDriver>(library, ordinal);
}

} // namespace flyc
