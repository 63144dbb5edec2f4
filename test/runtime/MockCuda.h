// A stand-in for libcuda with two sm_90 devices. It runs no kernel. It lists its calls, and keeps
// the driver's rules on contexts, parameter blocks and shared memory.
#pragma once

#pragma GCC visibility push(default)
extern "C" {

/// The calls since the last time, a line each.
const char *mockCudaTakeLog();
/// Makes the next call of `entryPoint` return `status`.
void mockCudaFailNext(const char *entryPoint, int status);

int cuDevicePrimaryCtxRetain(void **context, int device);
int cuCtxGetCurrent(void **context);
int cuCtxPushCurrent_v2(void *context);
int cuCtxPopCurrent_v2(void **context);
}
#pragma GCC visibility pop
