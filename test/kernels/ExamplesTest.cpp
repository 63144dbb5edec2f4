// Every example that a library kernel registers, on every target that it applies to.
#include "flyc/Jit.h"
#include "flyc/Target.h"
#include "flyc/Trial.h"
#include "flyc/kernels/Library.h"

#include "TestDevice.h"

#include <algorithm>
#include <cctype>

namespace flyc {
namespace {

struct Case {
  std::shared_ptr<const RegisteredKernel> kernel;
  std::string arch;
  Settings settings;
  bool graph = false;
};

void PrintTo(const Case &example, std::ostream *out) {
  *out << "flyc run " << example.kernel->name << ' ' << example.settings.str() << " --emulate "
       << example.arch << (example.graph ? " --graph" : "") << " --check";
}

Registry library() {
  Registry registry;
  registerLibrary(registry);
  return registry;
}

std::vector<Case> allCases() {
  const Registry registry = library();
  std::vector<Case> cases;
  for (const std::string &name : registry.names()) {
    const auto kernel = registry.get(name);
    for (const Target &target : test::usesRealDevice() ? Target::all() : Target::amd()) {
      // Each kernel meets both ways of launching on each target, with no example run twice.
      bool graph = false;
      for (const RegisteredKernel::Example &example : kernel->examples)
        if (example.appliesTo(target.name))
          cases.push_back({kernel, std::string(target.name), example.settings, graph = !graph});
    }
  }
  return cases;
}

std::string nameOf(const testing::TestParamInfo<Case> &info) {
  std::string name =
      info.param.kernel->name + ' ' + info.param.arch + ' ' + info.param.settings.str();
  std::ranges::replace_if(name, [](unsigned char c) { return !std::isalnum(c); }, '_');
  return name;
}

class Example : public testing::TestWithParam<Case> {};

TEST_P(Example, MatchesItsReference) {
  const auto &[kernel, arch, given, graph] = GetParam();
  FLYC_DEVICE_OR_SKIP(gpu, arch);
  const Settings settings = kernel->withDefaultInputs(given);
  const Variant variant(kernel, arch, settings);
  const Trial trial = runTrial(gpu.load(compile(variant)), variant, settings, {.graph = graph});
  EXPECT_TRUE(trial.ok()) << trial.str();
}

INSTANTIATE_TEST_SUITE_P(Library, Example, testing::ValuesIn(allCases()), nameOf);

TEST(Library, EveryKernelHasAnExampleAndNoneNamesAnUnknownTarget) {
  const Registry registry = library();
  for (const std::string &name : registry.names()) {
    EXPECT_FALSE(registry.get(name)->examples.empty()) << name;
    for (const RegisteredKernel::Example &example : registry.get(name)->examples)
      for (const std::string &arch : example.targets)
        EXPECT_NO_THROW(Target::get(arch)) << name;
  }
}

} // namespace
} // namespace flyc
