// A stand-in for libamdhip64 with two gfx950 devices. It runs no kernel; it can list its calls.
#pragma once

#include <functional>

#pragma GCC visibility push(default)
extern "C" {

/// The calls since the last time, a line each. Nothing is recorded before the first time.
const char *mockHipTakeLog();
/// Makes the next call of `entryPoint` return `status`.
void mockHipFailNext(const char *entryPoint, int status);
/// Runs `action` inside the next call of `entryPoint`, once that is in the log.
void mockHipDuringNext(const char *entryPoint, const std::function<void()> &action);

int hipGetDevice(int *device);
int hipSetDevice(int device);
int hipGetLastError();
int hipStreamBeginCapture(void *stream, int mode);
int hipStreamEndCapture(void *stream, void **graph);
int hipModuleLaunchKernel(void *kernel, unsigned x, unsigned y, unsigned z, unsigned threads,
                          unsigned, unsigned, unsigned sharedBytes, void *stream, void **,
                          void **extra);
}
#pragma GCC visibility pop
