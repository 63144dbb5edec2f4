// Device memory is host memory, and a context is its device's number plus one. For one thread at a
// time. The numbers are those of cuda.h, written again so that the runtime's are put to the test.
#include "MockCuda.h"

#include <fmt/core.h>

#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace {

using Address = unsigned long long;

constexpr int invalidValue = 1, invalidContext = 201, invalidPtx = 218, notFound = 500;
constexpr int mostSharedBytes = 227 * 1024;

struct Kernel {
  std::string name;
  void *context;
  std::vector<size_t> parameterBytes;
  unsigned sharedLimit = 48 * 1024;
};

std::string calls, takenCalls;
std::string failingEntryPoint;
int failingStatus = 0;
thread_local std::vector<void *> contexts;
void *capturedStream = nullptr;
/// Above the handles of the default streams.
uintptr_t lastHandle = 0x100;
std::deque<std::string> modules;
std::deque<Kernel> kernels;

int record(const char *entryPoint, const std::string &details = {}) {
  if (contexts.empty())
    return invalidContext;
  calls += fmt::format("{} device={}{}\n", entryPoint,
                       reinterpret_cast<uintptr_t>(contexts.back()) - 1, details);
  if (failingEntryPoint != entryPoint)
    return 0;
  failingEntryPoint.clear();
  return failingStatus;
}

int create(const char *entryPoint, void **handle) {
  *handle = reinterpret_cast<void *>(++lastHandle);
  return record(entryPoint);
}

int give(int *result, int value) {
  *result = value;
  return 0;
}

void *at(Address address) { return reinterpret_cast<void *>(address); }

/// The sizes of the parameters in an entry's `declaration`, such as ".param .u64 a, .param .f32 b".
std::vector<size_t> parameterBytes(const std::string &declaration) {
  const std::string start = ".param .";
  std::vector<size_t> sizes;
  for (size_t at = declaration.find(start); at != std::string::npos;
       at = declaration.find(start, at + 1))
    sizes.push_back(std::stoul(declaration.substr(at + start.size() + 1)) / 8);
  return sizes;
}

/// As the kernel would find them, in hexadecimal.
std::string argumentsOf(const Kernel &kernel, void **arguments) {
  std::string text;
  for (const size_t size : kernel.parameterBytes) {
    const auto *bytes = static_cast<unsigned char *>(*arguments++);
    if (!bytes)
      return "invalid";
    while (text.size() % (2 * size) != 0)
      text += "00";
    for (size_t i = 0; i < size; ++i)
      text += fmt::format("{:02x}", bytes[i]);
  }
  return text;
}

struct LaunchConfig {
  unsigned x, y, z, threads, threadsY, threadsZ, sharedBytes;
  void *stream;
  /// An id, padding, and a value.
  const int *attribute;
  unsigned attributeCount;
};

int launch(const char *entryPoint, const LaunchConfig &config, void *handle, void **values) {
  const Kernel &kernel = *static_cast<Kernel *>(handle);
  if (contexts.empty() || contexts.back() != kernel.context)
    return invalidContext;
  const std::string arguments = argumentsOf(kernel, values);
  if (config.sharedBytes > kernel.sharedLimit || arguments == "invalid")
    return invalidValue;
  const bool isEarly =
      config.attributeCount == 1 && config.attribute[0] == 6 && config.attribute[2] == 1;
  return record(entryPoint,
                fmt::format("{} kernel={} grid={},{},{} threads={} shared={} stream={} args={}",
                            isEarly ? " early=1" : "", kernel.name, config.x, config.y, config.z,
                            config.threads, config.sharedBytes, config.stream, arguments));
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

const char *mockCudaTakeLog() {
  takenCalls = std::exchange(calls, {});
  return takenCalls.c_str();
}

void mockCudaFailNext(const char *entryPoint, int status) {
  failingEntryPoint = entryPoint;
  failingStatus = status;
}

int cuInit(unsigned) {
  const char *visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return visible && !*visible ? 100 : 0;
}

int cuGetErrorName(int status, const char **name) {
  static const std::map<int, const char *> names = {{invalidValue, "CUDA_ERROR_INVALID_VALUE"},
                                                    {2, "CUDA_ERROR_OUT_OF_MEMORY"},
                                                    {100, "CUDA_ERROR_NO_DEVICE"},
                                                    {invalidContext, "CUDA_ERROR_INVALID_CONTEXT"},
                                                    {invalidPtx, "CUDA_ERROR_INVALID_PTX"},
                                                    {notFound, "CUDA_ERROR_NOT_FOUND"},
                                                    {900, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED"}};
  *name = names.contains(status) ? names.at(status) : nullptr;
  return *name ? 0 : invalidValue;
}

int cuGetErrorString(int, const char **meaning) {
  *meaning = "in the driver's words";
  return 0;
}

int cuDriverGetVersion(int *version) { return give(version, 12080); }
int cuDeviceGetCount(int *count) { return give(count, 2); }
int cuDeviceGet(int *device, int ordinal) { return give(device, ordinal); }

int cuDeviceGetName(char *name, int size, int) {
  std::strncpy(name, "Mock H100", size);
  return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int) {
  static const std::map<int, int> values = {
      {5, INT32_MAX}, {6, 65535}, {7, 65535}, {8, 48 * 1024},
      {16, 132},      {75, 9},    {76, 0},    {97, mostSharedBytes}};
  return values.contains(attribute) ? give(value, values.at(attribute)) : invalidValue;
}

int cuDevicePrimaryCtxRetain(void **context, int device) {
  *context = at(device + 1);
  return 0;
}

int cuCtxGetCurrent(void **context) {
  *context = contexts.empty() ? nullptr : contexts.back();
  return 0;
}

int cuCtxPushCurrent_v2(void *context) {
  contexts.push_back(context);
  return 0;
}

int cuCtxPopCurrent_v2(void **context) {
  if (contexts.empty())
    return invalidContext;
  *context = contexts.back();
  contexts.pop_back();
  return 0;
}

int cuMemAlloc_v2(Address *data, size_t bytes) {
  const int status = record(__func__, fmt::format(" bytes={}", bytes));
  if (status == 0)
    *data = reinterpret_cast<uintptr_t>(std::aligned_alloc(256, (bytes + 255) / 256 * 256));
  return status;
}

int cuMemFree_v2(Address data) {
  std::free(at(data));
  return record(__func__);
}

int cuMemcpyHtoDAsync_v2(Address to, const void *from, size_t bytes, void *) {
  std::memcpy(at(to), from, bytes);
  return record(__func__);
}

int cuMemcpyDtoHAsync_v2(void *to, Address from, size_t bytes, void *) {
  std::memcpy(to, at(from), bytes);
  return record(__func__);
}

int cuMemsetD8Async(Address data, unsigned char byte, size_t bytes, void *) {
  std::memset(at(data), byte, bytes);
  return record(__func__, fmt::format(" bytes={}", bytes));
}

int cuStreamIsCapturing(void *stream, int *status) {
  return give(status, stream && stream == capturedStream);
}

int cuStreamBeginCapture_v2(void *stream, int mode) {
  capturedStream = stream;
  return record(__func__, fmt::format(" mode={}", mode));
}

int cuStreamEndCapture(void *, void **graph) {
  capturedStream = nullptr;
  return create(__func__, graph);
}

int cuEventElapsedTime(float *milliseconds, void *, void *) {
  *milliseconds = 0.25F;
  return record(__func__);
}

/// It takes any text with a line that gives a version.
int cuModuleLoadDataEx(void **module, const void *image, unsigned count, int *options,
                       void **values) {
  *module = &modules.emplace_back(static_cast<const char *>(image));
  if (("\n" + modules.back()).find("\n.version") != std::string::npos)
    return record(__func__);
  std::map<int, void *> given;
  for (unsigned i = 0; i < count; ++i)
    given[options[i]] = values[i];
  if (given.contains(5))
    std::strncpy(static_cast<char *>(given[5]), "line 1; fatal: Missing .version directive\n",
                 reinterpret_cast<uintptr_t>(given[6]));
  return invalidPtx;
}

int cuModuleGetFunction(void **kernel, void *module, const char *name) {
  const std::string &text = *static_cast<std::string *>(module);
  const size_t start = text.find(fmt::format(".entry {}(", name));
  if (start == std::string::npos)
    return notFound;
  const std::string declaration = text.substr(start, text.find(')', start) - start);
  *kernel = &kernels.emplace_back(Kernel{name, contexts.back(), parameterBytes(declaration)});
  return record(__func__);
}

int cuFuncGetAttribute(int *value, int attribute, void *) {
  return give(value, attribute == 0 ? 512 : 0);
}

int cuFuncSetAttribute(void *kernel, int attribute, int value) {
  if (attribute != 8 || value > mostSharedBytes)
    return invalidValue;
  static_cast<Kernel *>(kernel)->sharedLimit = value;
  return 0;
}

int cuLaunchKernel(void *handle, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned,
                   unsigned, unsigned sharedBytes, void *stream, void **values, void **) {
  return launch(__func__, {x, y, z, threads, 1, 1, sharedBytes, stream}, handle, values);
}

int cuLaunchKernelEx(void *config, void *handle, void **values, void **) {
  return launch(__func__, *static_cast<LaunchConfig *>(config), handle, values);
}

int cuCtxSynchronize() { return record(__func__); }
int cuStreamCreate(void **stream, unsigned) { return create(__func__, stream); }
int cuStreamDestroy_v2(void *) { return record(__func__); }
int cuStreamSynchronize(void *) { return record(__func__); }
int cuStreamWaitEvent(void *, void *, unsigned) { return record(__func__); }
int cuGraphInstantiateWithFlags(void **made, void *, unsigned long long) {
  return create(__func__, made);
}
int cuGraphLaunch(void *, void *stream) {
  return record(__func__, fmt::format(" stream={}", stream));
}
int cuGraphDestroy(void *) { return record(__func__); }
int cuGraphExecDestroy(void *) { return record(__func__); }
int cuEventCreate(void **event, unsigned) { return create(__func__, event); }
int cuEventDestroy_v2(void *) { return record(__func__); }
int cuEventRecord(void *, void *) { return record(__func__); }
int cuEventSynchronize(void *) { return record(__func__); }
int cuModuleUnload(void *) { return record(__func__); }
}
#pragma GCC visibility pop
