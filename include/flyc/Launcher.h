// The C interface under the headers that `flyc compile --emit header` writes:
//
//   #include "vector_add.h"
//   if (vector_add_launch(device, stream, a, b, c, n) != FlycSuccess)
//     fprintf(stderr, "%s\n", flycLastError());
#pragma once

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

enum FlycStatus {
  FlycSuccess = 0,
  FlycFailure = 1,
  /// The launch was refused for what the caller passed, and nothing was queued.
  FlycBadArgument = 2,
};

/// Why this thread's last failed call failed. It is valid until the next failure.
const char *flycLastError(void);

/// An artifact's bytes.
struct FlycCode {
  const unsigned char *bytes;
  size_t size;
};

/// One operation, compiled for one or several targets.
struct FlycOperation {
  const struct FlycCode *codes;
  size_t count;
  /// The runtime's own. It starts null.
  void *state;
};

/// A call's values are each parameter but the workspaces, a strided tensor followed by all its
/// strides but the last, and then each dimension.
union FlycValue {
  const void *pointer;
  int64_t integer;
  double real;
};

/// Loads the code for `device`, numbered as `Device::open` does, and reserves the workspace that
/// such a launch on `stream`, a `hipStream_t` or `cudaStream_t`, needs.
enum FlycStatus flycPrepare(struct FlycOperation *operation, int device, void *stream,
                            const union FlycValue *values, size_t count);
/// Checks and queues a launch. It prepares by itself unless `stream` is being captured.
enum FlycStatus flycLaunch(struct FlycOperation *operation, int device, void *stream,
                           const union FlycValue *values, size_t count);
/// Waits for `stream`, then writes what the device's kernels have printed to standard output.
/// HIP's own synchronisation, or a framework's, writes nothing.
enum FlycStatus flycSynchronize(int device, void *stream);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop
