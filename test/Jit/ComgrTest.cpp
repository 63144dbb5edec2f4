// comgr as the other linker, and as HIP's own reader of our metadata.
#include "Compiler/Toolchain.h"
#include "flyc/Target.h"
#include "flyc/Trial.h"
#include "flyc/kernels/Library.h"

#include "ExpectThrows.h"
#include "Samples.h"
#include "TestDevice.h"

#include <dlfcn.h>

#include <algorithm>

namespace flyc {
namespace {

struct Handle {
  uint64_t value = 0;
};

class Comgr : public testing::Test {
protected:
  void SetUp() override {
    const ToolReport found = inspectComgr();
    if (!found.problem.empty())
      GTEST_SKIP() << found.problem;
    library = dlopen(found.path.c_str(), RTLD_NOW);
    ASSERT_NE(library, nullptr);
    size_t major = 0, minor = 0;
    entry<void, size_t *, size_t *>("get_version")(&major, &minor);
    if (std::pair(major, minor) < std::pair<size_t, size_t>(2, 8))
      GTEST_SKIP() << "comgr " << found.version << " is older than ROCm 6.3's; set FLYC_COMGR";
  }

  template <typename Result, typename... Args>
  auto entry(const std::string &name) const -> Result (*)(Args...) {
    return reinterpret_cast<Result (*)(Args...)>(dlsym(library, ("amd_comgr_" + name).c_str()));
  }

  /// Calls a function whose last argument receives the result.
  template <typename Result = Handle, typename... Args>
  Result get(const std::string &name, Args... args) const {
    Result result{};
    if (entry<int, Args..., Result *>(name)(args..., &result) != 0)
      throw Error("amd_comgr_" + name + " failed");
    return result;
  }

  Handle metadataOf(const Artifact &artifact) const {
    constexpr int executable = 8;
    const Handle data = get("create_data", executable);
    const std::span bytes = artifact.bytes();
    EXPECT_EQ(
        (entry<int, Handle, size_t, const void *>("set_data")(data, bytes.size(), bytes.data())),
        0);
    return get("get_data_metadata", data);
  }

  std::vector<Handle> list(Handle map, const char *key) const {
    const Handle node = get("metadata_lookup", map, key);
    std::vector<Handle> items(get<size_t>("get_metadata_list_size", node));
    for (size_t i = 0; i < items.size(); ++i)
      items[i] = get("index_list_metadata", node, i);
    return items;
  }

  std::string text(Handle map, const char *key) const {
    const Handle node = get("metadata_lookup", map, key);
    const auto read = entry<int, Handle, size_t *, char *>("get_metadata_string");
    size_t size = 0;
    EXPECT_EQ(read(node, &size, nullptr), 0);
    std::string value(size, '\0');
    EXPECT_EQ(read(node, &size, value.data()), 0);
    value.pop_back();
    return value;
  }

  int64_t number(Handle map, const char *key) const { return std::stoll(text(map, key)); }

  /// What HIP will read must be what the runtime, which goes by the plan, assumes.
  void expectAgreement(Handle kernel, const Plan &plan, const Step &step) const {
    EXPECT_EQ(text(kernel, ".name"), step.symbol);
    EXPECT_EQ(text(kernel, ".symbol"), step.symbol + ".kd");
    EXPECT_EQ(number(kernel, ".wavefront_size"), Target::get(plan.arch).waveSize);
    EXPECT_EQ(number(kernel, ".max_flat_workgroup_size"), step.threads);
    EXPECT_EQ(number(kernel, ".group_segment_fixed_size"), step.staticSharedBytes);
    const std::vector<Handle> arguments = list(kernel, ".args");
    ASSERT_EQ(arguments.size(), step.arguments.size());
    int64_t offset = 0;
    for (size_t i = 0; i < arguments.size(); ++i) {
      const KernelArgument &argument = step.arguments[i];
      int64_t size = argument.kind == KernelArgument::Kind::Dimension ? 4 : 8;
      if (argument.kind == KernelArgument::Kind::Scalar)
        size = byteSize(plan.parameters[argument.index].type, 1);
      offset = (offset + size - 1) / size * size;
      EXPECT_EQ(number(arguments[i], ".offset"), offset) << "argument " << i;
      EXPECT_EQ(number(arguments[i], ".size"), size) << "argument " << i;
      offset += size;
    }
  }

  void *library = nullptr;
};

TEST_F(Comgr, ReadsOurMetadataForEveryTarget) {
  Registry registry = test::samples();
  registerLibrary(registry);
  for (const Target &target : Target::amd()) {
    for (const char *name : {"two_steps", "gemm"}) {
      const Artifact artifact = compile(registry.variant(name, target.name));
      const Plan &plan = artifact.plan();
      SCOPED_TRACE(plan.name + " for " + plan.arch);
      const Handle metadata = metadataOf(artifact);
      EXPECT_EQ(text(metadata, "amdhsa.target"), "amdgcn-amd-amdhsa--" + plan.arch);
      const std::vector<Handle> kernels = list(metadata, "amdhsa.kernels");
      ASSERT_EQ(kernels.size(), plan.steps.size());
      for (size_t i = 0; i < kernels.size(); ++i)
        expectAgreement(kernels[i], plan, plan.steps[i]);
    }
  }
}

class ComgrLinker : public Comgr, public testing::WithParamInterface<const char *> {};

TEST_P(ComgrLinker, GivesAnArtifactThatRuns) {
  FLYC_DEVICE_OR_SKIP(gpu, GetParam());
  const Variant variant = test::samples().variant("scale", gpu.arch());
  const Artifact linked = compile(variant, {.linker = Linker::Comgr});
  EXPECT_FALSE(std::ranges::equal(linked.bytes(), compile(variant).bytes()));
  const Trial trial = runTrial(gpu.load(linked), variant, {});
  EXPECT_TRUE(trial.ok()) << trial.str();
}

INSTANTIATE_TEST_SUITE_P(Targets, ComgrLinker, testing::Values("gfx942", "gfx1201"),
                         [](const auto &info) { return info.param; });

TEST_F(Comgr, ATargetThatItDoesNotKnowIsNamed) {
  if (!inspectComgr().version.starts_with("2."))
    GTEST_SKIP() << "this comgr may know every target";
  EXPECT_THROWS(Error,
                compile(test::samples().variant("scale", "gfx1250"), {.linker = Linker::Comgr}),
                "does not know gfx1250");
}

} // namespace
} // namespace flyc
