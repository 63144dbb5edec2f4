// The row kernels where their registered examples do not reach: special values, ties, strides, the
// longest rows, and the code that is chosen for each length.
#include "flyc/kernels/Rows.h"
#include "ExpectThrows.h"
#include "TestDevice.h"
#include "flyc/Jit.h"
#include "flyc/Trial.h"
#include "flyc/kernels/Library.h"
#include "flyc/kernels/Reference.h"

#include <cmath>

namespace flyc {
namespace {

Variant variantOf(std::string_view name, std::string_view arch, const Settings &settings) {
  Registry registry;
  registerLibrary(registry);
  return registry.variant(name, arch, settings);
}

/// Any finding, a spill among them, fails the test.
Function build(const Device &gpu, const Variant &variant) {
  return gpu.load(compile(variant, {.strict = true}));
}

/// Unlike a comparison of values, this tells the two zeros apart.
int64_t countOtherBits(const HostArray &actual, const HostArray &expected) {
  int64_t count = 0;
  for (int64_t i = 0; i < actual.size(); ++i)
    count += actual.bits(i) != expected.bits(i) && !std::isnan(expected.get(i)) ? 1 : 0;
  return count;
}

void expectRight(const Device &gpu, std::string_view name, Settings settings,
                 const std::optional<HostArray> &x = {}) {
  TrialOptions options;
  if (x) {
    settings.update({{"M", x->extent(0)}, {"N", x->extent(1)}});
    options.inputs["x"] = *x;
  }
  const Variant variant = variantOf(name, gpu.arch(), settings);
  const Function function = build(gpu, variant);
  const Trial trial = runTrial(function, variant, settings, options);
  SCOPED_TRACE(std::string(name) + " " + settings.str());
  EXPECT_TRUE(trial.ok()) << trial.str();
  if (name == "quantize") {
    const HostArgs expected = computeReference(function.plan(), variant, trial.arguments);
    EXPECT_EQ(countOtherBits(trial.arguments["q"], expected["q"]), 0);
  }
}

/// Random rows, each with one of `specials` somewhere in it, and then a row of each alone.
HostArray withSpecials(const std::vector<double> &specials, int64_t length) {
  const int64_t count = std::ssize(specials);
  HostArray x = HostArray::random(f32, {2 * count, length}, 1);
  for (int64_t row = 0; row < count; ++row) {
    x.set(x.indexOf({row, (row * 37 + 5) % length}), specials[row]);
    for (int64_t column = 0; column < length; ++column)
      x.set(x.indexOf({count + row, column}), specials[row]);
  }
  return x;
}

class Rows : public testing::TestWithParam<const char *> {};

TEST_P(Rows, SoftmaxTakesSpecialValues) {
  FLYC_DEVICE_OR_SKIP(gpu, GetParam());
  const HostArray x = withSpecials({NAN, INFINITY, -INFINITY, 3e38, -3.4028234e38}, 70);
  expectRight(gpu, "softmax", {{"dtype", "f32"}}, x);
  expectRight(gpu, "softmax", {{"dtype", "f32"}, {"threads", 4}, {"vectors", 1}}, x);
}

TEST_P(Rows, LayerNormSurvivesALargeMean) {
  FLYC_DEVICE_OR_SKIP(gpu, GetParam());
  // Each piece's sum is exact in f32, but the sum of its squares is far from it.
  HostArray x = HostArray::random(i8, {3, 64}, 1).converted(f32);
  for (int64_t i = 0; i < x.size(); ++i)
    x.set(i, x.get(i) + 100000);
  expectRight(gpu, "layernorm", {{"dtype", "f32"}, {"threads", 8}, {"vectors", 1}}, x);
}

TEST_P(Rows, QuantisersMatchTheHostOnSpecialValues) {
  FLYC_DEVICE_OR_SKIP(gpu, GetParam());
  const HostArray x =
      withSpecials({NAN, INFINITY, -INFINITY, 0, 3.4e38, 1e-38, -3e-43, 1.4e-45, 6, 448}, 70);
  for (const char *to : {"int8", "fp8", "mxfp4", "mxfp8"})
    expectRight(gpu, "quantize", {{"dtype", "f32"}, {"to", to}}, x);
}

TEST_P(Rows, QuantisersMatchTheHostOnEveryBf16) {
  FLYC_DEVICE_OR_SKIP(gpu, GetParam());
  // An odd step visits each bit pattern once, and puts a few binades into each block.
  HostArray x(bf16, {1024, 64});
  for (int64_t i = 0; i < x.size(); ++i)
    x.setBits(i, i * 23);
  for (const char *to : {"int8", "fp8", "mxfp4", "mxfp8"})
    expectRight(gpu, "quantize", {{"to", to}}, x);
}

TEST_P(Rows, TheLongestRowsNeitherSpillNorGoWrong) {
  FLYC_DEVICE_OR_SKIP(gpu, GetParam());
  expectRight(gpu, "layernorm", {{"dtype", "f32"}, {"M", 2}, {"N", 32768}});
  expectRight(gpu, "layernorm", {{"dtype", "f32"}, {"M", 2}, {"N", 20001}});
  expectRight(gpu, "layernorm", {{"M", 2}, {"N", 32776}});
  expectRight(gpu, "softmax", {{"M", 4}, {"N", 50257}, {"in_place", true}});
  expectRight(gpu, "quantize", {{"M", 2}, {"N", 16383}});
}

TEST_P(Rows, ACompileForNoLengthTakesAnySizeAndStride) {
  FLYC_DEVICE_OR_SKIP(gpu, GetParam());
  const Variant variant = variantOf("softmax", gpu.arch(), {{"dtype", "f32"}});
  const Function function = build(gpu, variant);
  for (auto [m, n] : {std::pair{0, 5}, {5, 0}, {5, 1}, {5, 8193}}) {
    const Trial trial = runTrial(function, variant, {{"M", m}, {"N", n}});
    EXPECT_TRUE(trial.ok()) << m << "x" << n << "\n" << trial.str();
  }

  // Columns 1 and 2 of four.
  const Array wide = gpu.upload(std::vector<float>{99, 1, 2, 99, 99, 7, 3, 99}, {2, 4});
  const Array y = gpu.upload(HostArray::poisoned(f32, {2, 2}));
  const TensorRef x(gpu, static_cast<float *>(wide.data()) + 1, f32, {2, 2}, {4, 1});
  function(gpu.stream(), {x, y});
  const HostArray expected = ref::softmax(HostArray::fromValues(f32, {2, 2}, {1, 2, 7, 3}));
  EXPECT_TRUE(compare(y.download(), expected, {.relative = 1e-6}).ok());
}

TEST_P(Rows, AlignedRowsMoveOnlyInSixteenBytes) {
  for (const char *name : {"softmax", "rmsnorm", "layernorm", "quantize"}) {
    const Artifact artifact = compile(variantOf(name, GetParam(), {{"N", 4096}}));
    const InstructionMix mix = stats(artifact.bytes()).kernels.front().instructions;
    unsigned wide = 0;
    for (const auto &[opcode, count] : mix.opcodes)
      if (opcode.starts_with("buffer_") && (opcode.ends_with("x4") || opcode.ends_with("b128")))
        wide += count;
    const unsigned scaleStores = name == std::string_view("quantize") ? 1 : 0;
    const unsigned prefetches = mix.opcodes.contains("global_prefetch_b8") ? 1 : 0;
    EXPECT_GT(wide, 0U) << name;
    EXPECT_EQ(wide + scaleStores + prefetches, mix.vmem) << name;
  }
}

INSTANTIATE_TEST_SUITE_P(On, Rows, testing::Values("gfx942", "gfx950", "gfx1201", "gfx1250"),
                         [](const auto &info) { return info.param; });

TEST(ChooseRows, FollowsTheLength) {
  auto tilingFor = [](std::optional<int64_t> n) {
    const RowConfig p = chooseRows(Target::get("gfx950"), {}, n);
    return std::tuple(p.threads, p.vectors, p.multipleN, p.path);
  };
  using enum RowPath;
  EXPECT_EQ(tilingFor(128), std::tuple(16, 1, 8, Registers));
  EXPECT_EQ(tilingFor(1501), std::tuple(64, 3, 1, Registers));
  EXPECT_EQ(tilingFor(32768), std::tuple(1024, 4, 8, Registers));
  EXPECT_EQ(tilingFor(32776), std::tuple(1024, 4, 8, Loop));
  EXPECT_EQ(tilingFor(std::nullopt), std::tuple(256, 4, 1, Loop));
}

TEST(ChooseRows, RefusesWhatCannotWork) {
  const Target &target = Target::get("gfx942");
  EXPECT_THROWS(Error, chooseRows(target, {{.threads = 48}}), "threads = 48");
  EXPECT_THROWS(Error, chooseRows(target, {{.vectors = 17}}), "from 1 to 16");
  EXPECT_THROWS(Error, chooseRows(target, {{}, i8}), "not i8");
  EXPECT_THROWS(Error, variantOf("quantize", "gfx950", {{"shuffled", true}}), "only MX scales");
  EXPECT_THROWS(Error,
                trace(variantOf("quantize", "gfx942", {{"to", "mxfp4"}, {"shuffled", true}})),
                "gfx942");
}

TEST(RowsInRegisters, RefuseALongerRow) {
  FLYC_DEVICE_OR_SKIP(gpu, "gfx950");
  const Function function = build(gpu, variantOf("softmax", "gfx950", {{"N", 128}}));
  const Array x = gpu.allocate(bf16, {1, 136}), y = gpu.allocate(bf16, {1, 136});
  EXPECT_THROWS(ArgumentError, function(gpu.stream(), {x, y}), "between 0 and 128");
}

} // namespace
} // namespace flyc
