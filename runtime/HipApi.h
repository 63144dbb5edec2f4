// The HIP entry points that the runtime calls, declared here so that building needs no ROCm.
// test/runtime/HipApiTest.cpp holds them against HIP's own header.
#pragma once

#include <cstddef>
#include <cstdint>

// X(name, result, parameters...). Enumerations are ints, and handles are untyped pointers.
#define FLYC_HIP_ENTRY_POINTS(X)                                                                   \
  X(hipInit, int, unsigned)                                                                        \
  X(hipRuntimeGetVersion, int, int *)                                                              \
  X(hipGetErrorName, const char *, int)                                                            \
  X(hipGetLastError, int)                                                                          \
  X(hipGetDeviceCount, int, int *)                                                                 \
  X(hipGetDevice, int, int *)                                                                      \
  X(hipSetDevice, int, int)                                                                        \
  X(hipGetDeviceProperties, int, void *, int)                                                      \
  X(hipDeviceGetAttribute, int, int *, int, int)                                                   \
  X(hipDeviceSynchronize, int)                                                                     \
  X(hipDeviceCanAccessPeer, int, int *, int, int)                                                  \
  X(hipDeviceEnablePeerAccess, int, int, unsigned)                                                 \
  X(hipMalloc, int, void **, size_t)                                                               \
  X(hipExtMallocWithFlags, int, void **, size_t, unsigned)                                         \
  X(hipFree, int, void *)                                                                          \
  X(hipIpcGetMemHandle, int, void *, void *)                                                       \
  X(hipIpcOpenMemHandle, int, void **, IpcHandle, unsigned)                                        \
  X(hipIpcCloseMemHandle, int, void *)                                                             \
  X(hipMemcpyAsync, int, void *, const void *, size_t, int, void *)                                \
  X(hipMemsetAsync, int, void *, int, size_t, void *)                                              \
  X(hipStreamCreateWithFlags, int, void **, unsigned)                                              \
  X(hipStreamDestroy, int, void *)                                                                 \
  X(hipStreamSynchronize, int, void *)                                                             \
  X(hipStreamQuery, int, void *)                                                                   \
  X(hipStreamWaitEvent, int, void *, void *, unsigned)                                             \
  X(hipStreamIsCapturing, int, void *, int *)                                                      \
  X(hipStreamBeginCapture, int, void *, int)                                                       \
  X(hipStreamEndCapture, int, void *, void **)                                                     \
  X(hipGraphInstantiate, int, void **, void *, void **, char *, size_t)                            \
  X(hipGraphLaunch, int, void *, void *)                                                           \
  X(hipGraphDestroy, int, void *)                                                                  \
  X(hipGraphExecDestroy, int, void *)                                                              \
  X(hipEventCreate, int, void **)                                                                  \
  X(hipEventDestroy, int, void *)                                                                  \
  X(hipEventRecord, int, void *, void *)                                                           \
  X(hipEventSynchronize, int, void *)                                                              \
  X(hipEventElapsedTime, int, float *, void *, void *)                                             \
  X(hipModuleLoadData, int, void **, const void *)                                                 \
  X(hipModuleUnload, int, void *)                                                                  \
  X(hipModuleGetFunction, int, void **, void *, const char *)                                      \
  X(hipFuncGetAttribute, int, int *, int, void *)                                                  \
  X(hipModuleLaunchKernel, int, void *, unsigned, unsigned, unsigned, unsigned, unsigned,          \
    unsigned, unsigned, void *, void **, void **)

// What libflyc_hipemu.so adds.
#define FLYC_EMULATOR_ENTRY_POINTS(X)                                                              \
  X(flycEmuOpenDevice, int, const char *, int, int *)                                              \
  X(flycEmuLastError, const char *)                                                                \
  X(flycEmuReadCounters, int, int, void (*)(void *, const char *, int64_t), void *)                \
  X(flycEmuResetCounters, int, int)                                                                \
  X(flycEmuSetOption, int, int, const char *, int64_t)                                             \
  X(flycEmuSetInterruptFlag, int, const void *)                                                    \
  X(flycEmuGiveUp, int, void *, const char *)                                                      \
  X(flycEmuDiscard, int, void *, size_t, void *)                                                   \
  X(flycEmuInspect, int, const void *, size_t, void *, void *)                                     \
  X(flycEmuEstimate, int, const char *, void *const *, size_t, const void *, void *)               \
  X(hipDrvLaunchKernelEx, int, const void *, void *, void **, void **)                             \
  X(flycEmuLendHostMemory, int, void *, size_t)                                                    \
  X(flycEmuReclaimHostMemory, int, void *, size_t)

namespace flyc::hip {

/// hipIpcMemHandle_t.
struct IpcHandle {
  char bytes[64];
};

struct Api {
#define FLYC_DECLARE(name, Result, ...) Result (*name)(__VA_ARGS__) = nullptr;
  FLYC_HIP_ENTRY_POINTS(FLYC_DECLARE)
  FLYC_EMULATOR_ENTRY_POINTS(FLYC_DECLARE)
#undef FLYC_DECLARE
};

inline constexpr int success = 0;
inline constexpr int errorNotReady = 600, errorPeerAccessAlreadyEnabled = 704;
inline constexpr int errorFirstOfCapture = 900, errorLastOfCapture = 908;
inline constexpr int attributeMultiprocessorCount = 63, attributeMaxSharedMemoryPerBlock = 74;
inline constexpr int functionMaxThreadsPerBlock = 0, functionSharedSizeBytes = 1;
inline constexpr int memcpyHostToDevice = 1, memcpyDeviceToHost = 2;
inline constexpr unsigned streamNonBlocking = 1;
inline constexpr unsigned mallocUncached = 3, ipcLazyEnablePeerAccess = 1;
inline constexpr int captureModeThreadLocal = 1, captureStatusNone = 0;
inline constexpr uintptr_t launchBufferPointer = 1, launchBufferSize = 2, launchEnd = 3;

} // namespace flyc::hip
