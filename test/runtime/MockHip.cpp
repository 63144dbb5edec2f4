// Device memory is host memory, and a kernel's handle is its name. For one thread at a time.
#include "MockHip.h"

#include <fmt/core.h>

#include <cstdlib>
#include <cstring>
#include <set>
#include <string>
#include <utility>

namespace {

bool isRecording = false;
std::string calls, takenCalls;
std::string failingEntryPoint, pausingEntryPoint;
std::function<void()> pauseAction;
int failingStatus = 0, lastError = 0;
int currentDevice = 0;
void *capturedStream = nullptr;
uintptr_t lastHandle = 0;

int statusOf(const char *entryPoint) {
  if (failingEntryPoint.empty() || failingEntryPoint != entryPoint)
    return 0;
  failingEntryPoint.clear();
  return lastError = failingStatus;
}

int record(const char *entryPoint, const std::string &details = {}) {
  if (isRecording)
    calls += fmt::format("{} device={}{}\n", entryPoint, currentDevice, details);
  if (pauseAction && pausingEntryPoint == entryPoint)
    std::exchange(pauseAction, nullptr)();
  return statusOf(entryPoint);
}

int create(const char *entryPoint, void **handle) {
  *handle = reinterpret_cast<void *>(++lastHandle);
  return record(entryPoint);
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

const char *mockHipTakeLog() {
  isRecording = true;
  takenCalls = std::exchange(calls, {});
  return takenCalls.c_str();
}

void mockHipFailNext(const char *entryPoint, int status) {
  failingEntryPoint = entryPoint;
  failingStatus = status;
}

void mockHipDuringNext(const char *entryPoint, const std::function<void()> &action) {
  pausingEntryPoint = entryPoint;
  pauseAction = action;
}

int hipInit(unsigned) { return 0; }
int hipGetLastError() { return std::exchange(lastError, 0); }
const char *hipGetErrorName(int status) {
  return status == 2 ? "hipErrorOutOfMemory" : "hipErrorUnknown";
}

int hipRuntimeGetVersion(int *version) {
  *version = 60342134;
  return 0;
}

int hipGetDeviceCount(int *count) {
  *count = 2;
  return 0;
}

int hipGetDevice(int *device) {
  *device = currentDevice;
  return statusOf(__func__);
}

int hipSetDevice(int device) {
  const int status = statusOf(__func__);
  if (status == 0)
    currentDevice = device;
  return status;
}

int hipGetDevicePropertiesR0600(char *properties, int) {
  for (auto [offset, text] : {std::pair(0, "Mock gfx card"), std::pair(256, "uuid:gfx"),
                              std::pair(1160, "gfx950:sramecc+:xnack-")})
    std::memcpy(properties + offset, text, std::strlen(text) + 1);
  return 0;
}

int hipDeviceGetAttribute(int *value, int attribute, int) {
  *value = attribute == 74 ? 160 * 1024 : 256;
  return 0;
}

int hipMalloc(void **data, size_t bytes) {
  const int status = record(__func__, fmt::format(" bytes={}", bytes));
  if (status == 0)
    *data = std::aligned_alloc(256, (bytes + 255) / 256 * 256);
  return status;
}

int hipExtMallocWithFlags(void **data, size_t bytes, unsigned flags) {
  *data = std::aligned_alloc(256, (bytes + 255) / 256 * 256);
  return record(__func__, fmt::format(" bytes={} flags={}", bytes, flags));
}

int hipDeviceCanAccessPeer(int *answer, int device, int peer) {
  *answer = device != peer;
  return 0;
}

int hipDeviceEnablePeerAccess(int peer, unsigned) {
  return record(__func__, fmt::format(" peer={}", peer));
}

int hipFree(void *data) {
  std::free(data);
  return record(__func__);
}

int hipMemcpyAsync(void *to, const void *from, size_t bytes, int, void *) {
  std::memcpy(to, from, bytes);
  return record(__func__);
}

int hipMemsetAsync(void *data, int byte, size_t bytes, void *) {
  std::memset(data, byte, bytes);
  return record(__func__, fmt::format(" bytes={}", bytes));
}

int hipStreamIsCapturing(void *stream, int *status) {
  *status = stream && stream == capturedStream;
  return statusOf(__func__);
}

int hipStreamBeginCapture(void *stream, int) {
  capturedStream = stream;
  return record(__func__);
}

int hipStreamEndCapture(void *, void **graph) {
  capturedStream = nullptr;
  return create(__func__, graph);
}

int hipEventElapsedTime(float *milliseconds, void *, void *) {
  *milliseconds = 0.25F;
  return record(__func__);
}

int hipModuleGetFunction(void **kernel, void *, const char *name) {
  static std::set<std::string> names;
  *kernel = const_cast<char *>(names.emplace(name).first->c_str());
  return record(__func__);
}

int hipFuncGetAttribute(int *value, int attribute, void *) {
  *value = attribute == 0 ? 512 : 0;
  return statusOf(__func__);
}

int hipModuleLaunchKernel(void *kernel, unsigned x, unsigned y, unsigned z, unsigned threads,
                          unsigned, unsigned, unsigned sharedBytes, void *stream, void **,
                          void **extra) {
  if (!isRecording)
    return 0;
  std::string arguments;
  for (size_t i = 0; extra && i < *static_cast<size_t *>(extra[3]); ++i)
    arguments += fmt::format("{:02x}", static_cast<const unsigned char *>(extra[1])[i]);
  return record(__func__,
                fmt::format(" kernel={} grid={},{},{} threads={} lds={} stream={} args={}",
                            static_cast<const char *>(kernel), x, y, z, threads, sharedBytes,
                            stream, arguments));
}

int hipDeviceSynchronize() { return record(__func__); }
int hipStreamCreateWithFlags(void **stream, unsigned) { return create(__func__, stream); }
int hipStreamDestroy(void *) { return record(__func__); }
int hipStreamSynchronize(void *) { return record(__func__); }
int hipStreamQuery(void *) { return record(__func__); }
int hipIpcGetMemHandle(void *, void *) { return record(__func__); }
int hipIpcOpenMemHandle(void **data) { return create(__func__, data); }
int hipIpcCloseMemHandle(void *) { return record(__func__); }
int hipStreamWaitEvent(void *, void *, unsigned) { return record(__func__); }
int hipGraphInstantiate(void **made, void *, void **, char *, size_t) {
  return create(__func__, made);
}
int hipGraphLaunch(void *, void *stream) {
  return record(__func__, fmt::format(" stream={}", stream));
}
int hipGraphDestroy(void *) { return record(__func__); }
int hipGraphExecDestroy(void *) { return record(__func__); }
int hipEventCreate(void **event) { return create(__func__, event); }
int hipEventDestroy(void *) { return record(__func__); }
int hipEventRecord(void *, void *) { return record(__func__); }
int hipEventSynchronize(void *) { return record(__func__); }
int hipModuleLoadData(void **module, const void *) { return create(__func__, module); }
int hipModuleUnload(void *) { return record(__func__); }
}
#pragma GCC visibility pop
