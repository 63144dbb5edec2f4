// Declaring kernels and settling their configurations, with no compiler.
#include "flyc/Registry.h"

#include "ExpectThrows.h"

#include <cmath>

namespace flyc {
namespace {

enum class Staging { Registers, Dma };

struct Config {
  int tile = 64;
  bool bias = false;
  DType type = bf16;
  Staging staging = Staging::Registers;
  int derived = 0;
};

void choose(Config &config, const Request &request) {
  config.staging = request.arch == "gfx950" ? Staging::Dma : Staging::Registers;
  config.tile = request.size("M").value_or(1000) < 32 ? 16 : config.type == f32 ? 128 : 256;
  config.derived = request.has("tile") ? 1 : 2;
}

Registry sample() {
  Registry registry;
  registry.declare<Config>("sample", "a sample")
      .param("tile", &Config::tile, "rows", {16, 128})
      .param("bias", &Config::bias)
      .choice("dtype", &Config::type, "elements", {bf16, f32})
      .choice("staging", &Config::staging, "how tiles arrive",
              {{"registers", Staging::Registers}, {"dma", Staging::Dma}}, {Staging::Dma})
      .size("M", 77)
      .scalar("eps", 1e-5)
      .select(choose)
      .example({{"M", 3}})
      .example({{"dtype", f32}, {"staging", "dma"}}, {"gfx950"});
  return registry;
}

const Config &configOf(const Variant &variant) {
  return *static_cast<const Config *>(variant.config());
}

TEST(Registry, DescribesAKernel) {
  const auto kernel = sample().get("sample");
  EXPECT_EQ(kernel->defaultParams().str(), "tile=64 bias=false dtype=bf16 staging=registers");
  EXPECT_EQ(kernel->withDefaultInputs({{"eps", 1}}).str(), "M=77 eps=1");
  EXPECT_EQ(kernel->params[0].candidates, (std::vector<std::string>{"16", "128"}));
  EXPECT_EQ(kernel->params[3].candidates, std::vector<std::string>{"dma"});
  EXPECT_TRUE(kernel->examples[0].appliesTo("gfx942"));
  EXPECT_FALSE(kernel->examples[1].appliesTo("gfx942"));
}

TEST(Registry, SelectsByTargetSizeAndGivenParameters) {
  const Registry registry = sample();
  EXPECT_EQ(registry.variant("sample", "gfx950").params().str(),
            "tile=256 bias=false dtype=bf16 staging=dma");
  EXPECT_EQ(configOf(registry.variant("sample", "gfx942", {{"M", 4}})).tile, 16);
  EXPECT_EQ(configOf(registry.variant("sample", "gfx942", {{"dtype", f32}})).tile, 128);
}

TEST(Registry, GivenParametersWinOverTheSelection) {
  const Variant variant = sample().variant(
      "sample", "gfx950", {{"tile", 48}, {"staging", "registers"}, {"bias", "yes"}, {"M", 4}});
  EXPECT_EQ(variant.params().str(), "tile=48 bias=true dtype=bf16 staging=registers");
  EXPECT_EQ(configOf(variant).derived, 1);
}

TEST(Registry, RefusesWhatAKernelDoesNotHave) {
  const Registry registry = sample();
  auto with = [&](const Settings &given) { registry.variant("sample", "gfx950", given); };
  EXPECT_THROWS(UsageError, registry.get("smaple"), "did you mean 'sample'");
  EXPECT_THROWS(UsageError, with({{"tiles", 1}}), "did you mean 'tile'");
  EXPECT_THROWS(UsageError, with({{"dtype", i8}}), "unknown dtype 'i8'");
  EXPECT_THROWS(UsageError, with({{"tile", int64_t(1) << 32}}), "to 2147483647");
  EXPECT_THROWS(UsageError, with({{"M", -1}}), "M=-1");
  EXPECT_THROWS(Error, registry.variant("sample", "gfx950").source(), "without its source");
}

TEST(Registry, RefusesFaultyDeclarations) {
  Registry registry = sample();
  EXPECT_THROWS(Error, registry.declare("sample"), "registered twice");
  EXPECT_THROWS(Error, registry.declare("my kernel"), "cannot name a kernel");
  registry.declare<Config>("twice").param("n", &Config::tile).size("n", 1);
  EXPECT_THROWS(Error, registry.variant("twice", "gfx950"), "declares 'n' twice");
  registry.declare<Config>("stray").choice("dtype", &Config::type, "", {f32});
  EXPECT_THROWS(Error, registry.variant("stray", "gfx950"), "not among its choices");
}

TEST(Registry, RefusesWordsThatATuningTableCouldNotHold) {
  for (const std::string word : {"", "a b", "a\tb", "a\nb", "a|b", "a,b"}) {
    Registry registry;
    registry.declare<Config>("named").param(word, &Config::tile);
    registry.declare<Config>("chosen").choice(
        "staging", &Config::staging, "", {{"registers", Staging::Registers}, {word, Staging::Dma}});
    EXPECT_THROWS(Error, registry.variant("named", "gfx950"),
                  "'" + word + "' cannot name a parameter");
    EXPECT_THROWS(Error, registry.variant("chosen", "gfx950"), "'" + word + "' cannot be a choice");
  }
}

TEST(Registry, TheDefaultToleranceFollowsTheType) {
  const HostArray expected = HostArray::fromValues(f64, {3}, {3, -4, NAN});
  EXPECT_DOUBLE_EQ(rootMeanSquare(expected), std::sqrt(12.5));
  const HostArray one = HostArray::fromValues(f64, {1}, {1});
  auto passes = [&](DType type, double actual) {
    return compare(HostArray::fromValues(type, {1}, {actual}), one, defaultTolerance(type, one))
        .ok();
  };
  EXPECT_TRUE(passes(bf16, 1 + 0x1p-7));
  EXPECT_FALSE(passes(bf16, 1 + 0x1p-6));
  EXPECT_TRUE(passes(f32, 1 + 1e-5));
  EXPECT_FALSE(passes(f32, 1 + 1e-4));
  EXPECT_FALSE(passes(i32, 2));
}

} // namespace
} // namespace flyc
