// The entry points that the tests call, declared as a user of the library would declare them.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

extern "C" {
const char *hipGetErrorName(int error);
int hipGetLastError();
int hipInit(unsigned flags);
int hipGetDeviceCount(int *count);
int hipSetDevice(int device);
int hipGetDevicePropertiesR0600(void *properties, int device);
int hipDeviceGetAttribute(int *value, int attribute, int device);
int hipDeviceSynchronize();
int hipDeviceEnablePeerAccess(int peer, unsigned flags);
int hipDeviceDisablePeerAccess(int peer);

int hipMalloc(void **pointer, size_t bytes);
int hipExtMallocWithFlags(void **pointer, size_t bytes, unsigned flags);
int hipFree(void *pointer);
int hipHostRegister(void *pointer, size_t bytes, unsigned flags);
int hipHostUnregister(void *pointer);
int hipMemcpy(void *target, const void *source, size_t bytes, int kind);
int hipMemcpyAsync(void *target, const void *source, size_t bytes, int kind, void *stream);
int hipMemset(void *target, int value, size_t bytes);
int hipMemsetAsync(void *target, int value, size_t bytes, void *stream);

int hipStreamCreateWithFlags(void **stream, unsigned flags);
int hipStreamDestroy(void *stream);
int hipStreamSynchronize(void *stream);
int hipStreamQuery(void *stream);
int hipStreamWaitEvent(void *stream, void *event, unsigned flags);
int hipEventCreate(void **event);
int hipEventRecord(void *event, void *stream);
int hipEventSynchronize(void *event);
int hipEventElapsedTime(float *milliseconds, void *start, void *stop);

int hipStreamBeginCapture(void *stream, int mode);
int hipStreamEndCapture(void *stream, void **graph);
int hipStreamIsCapturing(void *stream, int *status);
int hipGraphInstantiate(void **executable, void *graph, void **, char *, size_t);
int hipGraphLaunch(void *executable, void *stream);
int hipGraphDestroy(void *graph);

int hipModuleLoad(void **module, const char *path);
int hipModuleLoadData(void **module, const void *image);
int hipModuleUnload(void *module);
int hipModuleGetFunction(void **function, void *module, const char *name);
int hipModuleGetGlobal(void **pointer, size_t *bytes, void *module, const char *name);
int hipModuleLaunchKernel(void *function, unsigned gridX, unsigned gridY, unsigned gridZ,
                          unsigned blockX, unsigned blockY, unsigned blockZ, unsigned ldsBytes,
                          void *stream, void **arguments, void **extra);
int hipDrvLaunchKernelEx(const void *config, void *function, void **arguments, void **extra);

const char *flycEmuLastError();
int flycEmuOpenDevice(const char *arch, int index, int *device);
int flycEmuSetOption(int device, const char *name, int64_t value);
int flycEmuReadCounters(int device, void (*visit)(void *, const char *, int64_t), void *context);
int flycEmuResetCounters(int device);
int flycEmuSetInterruptFlag(const std::atomic<int> *flag);
int flycEmuGiveUp(void *stream, const char *reason);
int flycEmuLendHostMemory(void *pointer, size_t bytes);
int flycEmuReclaimHostMemory(void *pointer, size_t bytes);
}

constexpr int hipMemcpyDefault = 4;
