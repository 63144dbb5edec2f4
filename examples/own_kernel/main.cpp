// Launches axpy.cpp's kernel, which the build compiled into axpy.h. It links no compiler.
// With no GPU, run it as:   FLYC_EMULATE=gfx950 ./example_own_kernel
#include "axpy.h"

#include <flyc/Runtime.h>

#include <cstdio>
#include <numeric>

int main() try {
  constexpr int n = 5003;
  std::vector<float> ramp(n);
  std::iota(ramp.begin(), ramp.end(), 0.0f);

  // Any device pointers and any hipStream_t would do.
  const flyc::Device gpu = flyc::Device::open(0);
  const flyc::Array x = gpu.upload(ramp), y = gpu.upload(std::vector(n, 1.0f));
  if (axpy_launch(0, gpu.stream().handle(), 2.0f, x.data(), y.data(), n) != FlycSuccess)
    throw flyc::Error(flycLastError());

  const std::vector<float> result = y.download<float>();
  int wrong = 0;
  for (int i = 0; i < n; ++i)
    wrong += result[i] != 2 * ramp[i] + 1;
  std::printf("axpy on %s: %d of %d elements are wrong\n", gpu.arch().c_str(), wrong, n);
  return wrong == 0 ? 0 : 1;
} catch (const flyc::Error &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
