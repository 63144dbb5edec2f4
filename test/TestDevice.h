// The device that a test runs on: the emulator or, under `./dev test --device`, the real GPU.
//
//   TEST(Add, HandlesATail) {
//     FLYC_DEVICE_OR_SKIP(gpu, "gfx950");
//     Array x = gpu.allocate(f32, {5003});
#pragma once

#include "flyc/Runtime.h"

#include <gtest/gtest.h>

#include <cstdlib>

namespace flyc::test {

inline bool usesRealDevice() {
  const char *value = std::getenv("FLYC_TEST_DEVICE");
  return value && std::string_view(value) == "1";
}

/// A missing GPU fails the test. The GPU's target may differ from `arch`.
inline Device openDevice(std::string_view arch) {
  return usesRealDevice() ? Device::open() : Device::emulate(arch);
}

} // namespace flyc::test

/// Declares `Device variable`, or skips the test where the real GPU is of another target.
#define FLYC_DEVICE_OR_SKIP(variable, wanted)                                                      \
  const ::flyc::Device variable = ::flyc::test::openDevice(wanted);                                \
  if ((variable).arch() != (wanted))                                                               \
  GTEST_SKIP() << "needs " << (wanted) << ", but the GPU is " << (variable).arch()
