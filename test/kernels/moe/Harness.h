// A library kernel of the MoE family, compiled for the test's target, and checked on given inputs.
#pragma once

#include "TestDevice.h"
#include "flyc/Jit.h"
#include "flyc/Trial.h"
#include "flyc/kernels/Library.h"

namespace flyc::test {

inline Variant variantOf(std::string_view name, std::string_view arch, const Settings &settings) {
  Registry registry;
  registerLibrary(registry);
  return registry.variant(name, arch, settings);
}

/// Any finding of the checker fails the compile.
inline Artifact compileCleanly(const Variant &variant) {
  return compile(variant, {.strict = true, .cache = CacheMode::Off});
}

class Compiled {
public:
  Compiled(const Device &gpu, std::string_view name, const std::string &words)
      : settings(parse(words)), variant(variantOf(name, gpu.arch(), settings)),
        function(gpu.load(compile(variant, {.cache = CacheMode::Off}))) {}

  static Settings parse(const std::string &text) {
    std::vector<std::string> words;
    for (size_t first = 0, end = 0; first < text.size(); first = end + 1) {
      end = std::min(text.find(' ', first), text.size());
      if (end > first)
        words.push_back(text.substr(first, end - first));
    }
    return Settings::parse(words);
  }

  /// Seeded inputs and poisoned outputs, by default for the M that it was compiled for.
  HostArgs inputs(std::optional<int64_t> tokens = {}) const {
    Settings sizes = settings;
    if (tokens)
      sizes.set("M", *tokens);
    return prepareArguments(function.plan(), variant, sizes);
  }

  void expectRight(const HostArgs &inputs, const HostArgs &actual) const {
    HostArgs expected = inputs;
    variant.kernel().reference(expected, variant.config());
    for (const OutputCheck &check : compareOutputs(function.plan(), variant, actual, expected))
      EXPECT_TRUE(check.comparison.ok()) << settings.str() << ", M=" << inputs.size("M") << ": "
                                         << check.name << ": " << check.comparison.str();
  }

  /// Runs it, compares every element with the reference, and returns the results.
  HostArgs check(const HostArgs &inputs) const {
    HostArgs actual = execute(function, inputs);
    expectRight(inputs, actual);
    return actual;
  }
  HostArgs check() const { return check(inputs()); }

  Settings settings;
  Variant variant;
  Function function;
};

class OnTarget : public testing::TestWithParam<const char *> {
protected:
  void SetUp() override {
    FLYC_DEVICE_OR_SKIP(device, GetParam());
    gpu = device;
  }

  std::optional<Device> gpu;
};

} // namespace flyc::test

#define FLYC_MOE_ON(Suite, ...)                                                                    \
  INSTANTIATE_TEST_SUITE_P(Moe, Suite, testing::Values(__VA_ARGS__),                               \
                           [](const auto &test) { return std::string(test.param); })
