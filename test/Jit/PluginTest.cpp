// Loading into a process that stays alive, as Python's does. test/tools/test_plugins.py has the
// rest.
#include "ExpectThrows.h"
#include "Samples.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace flyc {
namespace {

TEST(Plugin, AnEditedSourceGivesItsNewCode) {
  const std::string path = testing::TempDir() + "flyc-plugin-" + std::to_string(getpid()) + ".cpp";
  Registry registry;
  for (const std::string name : {"first", "other"}) {
    std::ofstream(path) << "#include <flyc/Registry.h>\n"
                        << "void flycRegister(flyc::Registry &r) { r.declare(\"" << name
                        << "\"); }";
    EXPECT_EQ(loadPlugin(registry, path).kernels, std::vector{name});
  }
  std::filesystem::remove(path);
}

TEST(Plugin, AFailureLeavesTheRegistryAsItWas) {
  Registry registry;
  registry.declare("wasteful");
  EXPECT_THROWS(Error, loadPlugin(registry, FLYC_SAMPLE_KERNELS), "registered twice");
  EXPECT_EQ(registry.names(), std::vector<std::string>{"wasteful"});
}

} // namespace
} // namespace flyc
