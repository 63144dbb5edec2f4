// The CUDA driver's entry points that the runtime calls, declared here so that building needs no
// toolkit. test/runtime/CudaApiTest.cpp holds them against CUDA's own header.
#pragma once

#include <cstddef>
#include <cstdint>

// X(symbol, parameters...). Each returns a status. Enumerations are ints, and handles are untyped
// pointers. These symbols take the null stream to be the legacy one, as PyTorch does.
#define FLYC_CUDA_ENTRY_POINTS(X)                                                                  \
  X(cuInit, unsigned)                                                                              \
  X(cuDriverGetVersion, int *)                                                                     \
  X(cuGetErrorName, int, const char **)                                                            \
  X(cuGetErrorString, int, const char **)                                                          \
  X(cuDeviceGetCount, int *)                                                                       \
  X(cuDeviceGet, int *, int)                                                                       \
  X(cuDeviceGetName, char *, int, int)                                                             \
  X(cuDeviceGetAttribute, int *, int, int)                                                         \
  X(cuDevicePrimaryCtxRetain, void **, int)                                                        \
  X(cuCtxGetCurrent, void **)                                                                      \
  X(cuCtxPushCurrent_v2, void *)                                                                   \
  X(cuCtxPopCurrent_v2, void **)                                                                   \
  X(cuCtxSynchronize)                                                                              \
  X(cuMemAlloc_v2, flyc::cuda::Address *, size_t)                                                  \
  X(cuMemFree_v2, flyc::cuda::Address)                                                             \
  X(cuMemcpyHtoDAsync_v2, flyc::cuda::Address, const void *, size_t, void *)                       \
  X(cuMemcpyDtoHAsync_v2, void *, flyc::cuda::Address, size_t, void *)                             \
  X(cuMemsetD8Async, flyc::cuda::Address, unsigned char, size_t, void *)                           \
  X(cuStreamCreate, void **, unsigned)                                                             \
  X(cuStreamDestroy_v2, void *)                                                                    \
  X(cuStreamSynchronize, void *)                                                                   \
  X(cuStreamWaitEvent, void *, void *, unsigned)                                                   \
  X(cuStreamIsCapturing, void *, int *)                                                            \
  X(cuStreamBeginCapture_v2, void *, int)                                                          \
  X(cuStreamEndCapture, void *, void **)                                                           \
  X(cuGraphInstantiateWithFlags, void **, void *, unsigned long long)                              \
  X(cuGraphLaunch, void *, void *)                                                                 \
  X(cuGraphDestroy, void *)                                                                        \
  X(cuGraphExecDestroy, void *)                                                                    \
  X(cuEventCreate, void **, unsigned)                                                              \
  X(cuEventDestroy_v2, void *)                                                                     \
  X(cuEventRecord, void *, void *)                                                                 \
  X(cuEventSynchronize, void *)                                                                    \
  X(cuEventElapsedTime, float *, void *, void *)                                                   \
  X(cuModuleLoadDataEx, void **, const void *, unsigned, int *, void **)                           \
  X(cuModuleUnload, void *)                                                                        \
  X(cuModuleGetFunction, void **, void *, const char *)                                            \
  X(cuFuncGetAttribute, int *, int, void *)                                                        \
  X(cuFuncSetAttribute, void *, int, int)                                                          \
  X(cuLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,  \
    void *, void **, void **)                                                                      \
  X(cuLaunchKernelEx, void *, void *, void **, void **)

namespace flyc::cuda {

using Address = unsigned long long;

struct Api {
#define FLYC_DECLARE(name, ...) int (*name)(__VA_ARGS__) = nullptr;
  FLYC_CUDA_ENTRY_POINTS(FLYC_DECLARE)
#undef FLYC_DECLARE
};

struct LaunchAttribute {
  int id;
  alignas(8) int value[16];
};

struct LaunchConfig {
  unsigned grid[3], block[3], sharedBytes;
  void *stream;
  LaunchAttribute *attributes;
  unsigned attributeCount;
};

inline constexpr int success = 0;
inline constexpr int errorFirstOfCapture = 900, errorLastOfCapture = 908;
inline constexpr int attributeMaxGridX = 5, attributeMaxGridY = 6, attributeMaxGridZ = 7;
inline constexpr int attributeMultiprocessorCount = 16, attributeMaxSharedMemoryOptIn = 97;
inline constexpr int attributeCapabilityMajor = 75, attributeCapabilityMinor = 76;
inline constexpr int functionMaxThreadsPerBlock = 0, functionSharedSizeBytes = 1;
inline constexpr int functionMaxDynamicSharedSizeBytes = 8;
inline constexpr int jitErrorLog = 5, jitErrorLogBytes = 6;
inline constexpr unsigned streamNonBlocking = 1;
inline constexpr int captureModeThreadLocal = 1, captureStatusNone = 0;
inline constexpr int launchProgrammaticSerialization = 6;

} // namespace flyc::cuda
