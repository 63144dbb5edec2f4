// A fixture that compiles small kernels and runs them, once for each target:
//
//   using Add = OnTarget;
//   FLYC_ON_EVERY_TARGET(Add);
//   TEST_P(Add, Works) { run(source, {&x, &y}); EXPECT_TRUE(matches(y, expected)); }
#pragma once

#include "flyc/AMD.h"
#include "flyc/Jit.h"
#include "flyc/Runtime.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace flyc::test {

using Source = std::function<void(Kernel &)>;

/// A tensor, which is copied to the device and back, or a number.
struct HostArgument {
  HostArgument(HostArray *tensor) : tensor(tensor) {}
  template <typename T>
    requires std::is_arithmetic_v<T>
  HostArgument(T number) : number(number) {}

  HostArray *tensor = nullptr;
  Argument number;
};

class OnTarget : public testing::TestWithParam<const char *> {
protected:
  void SetUp() override;

  static const Target &target() { return Target::get(GetParam()); }
  static int lanes() { return target().waveSize; }
  static Device gpu();

  /// Never from the cache.
  static Function build(const Source &source);
  static void run(const Function &function, const std::vector<HostArgument> &arguments);
  static void run(const Source &source, const std::vector<HostArgument> &arguments) {
    run(build(source), arguments);
  }
};

/// The emulator's targets, and sm_90 too where the tests run on a real GPU.
std::vector<const char *> everyTarget();

/// Whether the code has an instruction whose text contains `fragment`.
bool uses(const Function &function, std::string_view fragment);
/// Whether its lanes copy to shared memory without going through registers.
inline bool usesLaneDma(const Function &function) {
  return uses(function, " lds") || uses(function, "cp.async.c");
}

/// An array with `element(coordinate)` everywhere.
HostArray tabulate(DType type, const Shape &shape,
                   const std::function<double(const Shape &)> &element);
/// Zero outside the array, as a load gives.
double elementOrZero(const HostArray &array, const Shape &at);

testing::AssertionResult matches(const HostArray &actual, const HostArray &expected,
                                 Tolerance tolerance = {});

} // namespace flyc::test

#define FLYC_ON_LIST(Suite, ...)                                                                   \
  INSTANTIATE_TEST_SUITE_P(Builder, Suite, __VA_ARGS__,                                            \
                           [](const auto &test) { return std::string(test.param); })
#define FLYC_ON_TARGETS(Suite, ...) FLYC_ON_LIST(Suite, testing::Values(__VA_ARGS__))
#define FLYC_ON_EVERY_TARGET(Suite) FLYC_ON_LIST(Suite, testing::ValuesIn(everyTarget()))
#define FLYC_SKIP_UNLESS_AMD()                                                                     \
  if (!target().isAmd())                                                                           \
  GTEST_SKIP() << "it asks for AMD's instructions by name"
