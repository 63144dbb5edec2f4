// Loading code objects, whole and damaged.
#include "ISA/CodeObject.h"
#include "ExpectThrows.h"
#include "ISA/TestKernel.h"

#include <random>

namespace flyc::isa::test {
namespace {

using enum Arch;

/// A line table that puts the second instruction at line 2 of this file.
const std::string withLines = R"(
.file 1 ")" __FILE__ R"("
s_mov_b32 s4, 0
.loc 1 2
v_mov_b32 v1, 0
)";

TEST(CodeObject, ReadsTheDescriptorAndMetadata) {
  for (Arch arch : {Gfx942, Gfx950, Gfx1201, Gfx1250}) {
    std::vector<std::byte> image =
        makeKernel(arch, "", {.ldsBytes = 4096, .vgprs = 64, .threads = 128});
    EXPECT_EQ(CodeObject::imageSize(image.data()), image.size());
    CodeObject object = CodeObject::load(image);
    EXPECT_EQ(object.arch(), arch);
    EXPECT_EQ(object.findKernel("other"), nullptr);
    const Kernel &kernel = *object.findKernel("k");
    EXPECT_EQ(object.code(kernel).size(), 4U);
    EXPECT_EQ(object.functionAt(kernel.entry)->name, "k");
    EXPECT_EQ(object.functionAt(kernel.entry + 4), nullptr);
    EXPECT_EQ(kernel.descriptor.ldsBytes, 4096U);
    EXPECT_EQ(kernel.descriptor.allocatedVgprs, 64U);
    EXPECT_EQ(kernel.descriptor.accumOffset, isGfx9(arch) ? 64U : 0U);
    EXPECT_EQ(kernel.descriptor.waveSize, defaultWaveSize(arch));
    EXPECT_EQ(kernel.descriptor.userSgprCount, 2U);
    EXPECT_TRUE(kernel.descriptor.kernargPointer);
    EXPECT_FALSE(kernel.descriptor.dispatchPointer);
    EXPECT_EQ(kernel.metadata.maxWorkgroupSize, 128U);
    ASSERT_EQ(kernel.metadata.arguments.size(), 2U);
    EXPECT_EQ(kernel.metadata.arguments[0].name, "out");
    EXPECT_FALSE(kernel.metadata.arguments[0].isHidden());
    EXPECT_TRUE(kernel.metadata.arguments[1].isHidden());
    EXPECT_EQ(kernel.metadata.arguments[1].offset, 8U);
  }
}

TEST(CodeObject, SourceLines) {
  std::vector<std::byte> image = makeKernel(Gfx942, withLines);
  CodeObject object = CodeObject::load(image);
  uint64_t entry = object.kernels()[0].entry;
  EXPECT_FALSE(object.sourceLine(entry));
  EXPECT_EQ(object.sourceLine(entry + 4), (SourceLine{__FILE__, 2}));
  EXPECT_FALSE(object.sourceLine(entry + 12));
  EXPECT_NE(disassemble(image, true).find("s4, 0\n; CodeObjectTest.cpp:2"), std::string::npos);
  EXPECT_EQ(disassemble(image, false).find(';'), std::string::npos);
}

TEST(CodeObject, NamesWhatIsWrong) {
  auto load = [](std::string_view bytes) { CodeObject::load(std::as_bytes(std::span(bytes))); };
  EXPECT_THROWS(Error, load(""), "ELF header");
  EXPECT_THROWS(Error, load("__CLANG_OFFLOAD_BUNDLE__"), "offload bundle");
  std::vector<std::byte> image = makeKernel(Gfx942, "");
  image[48] = std::byte(0x3f); // gfx90a
  EXPECT_THROWS(Error, CodeObject::load(image), "another GPU");
  image[18] = std::byte(62); // x86-64
  EXPECT_THROWS(Error, CodeObject::load(image), "not for an AMD GPU");
}

TEST(CodeObject, EveryTruncationIsAnError) {
  std::vector<std::byte> image = makeKernel(Gfx950, "");
  for (size_t size = 0; size < image.size(); ++size)
    EXPECT_THROW(CodeObject::load(std::span(image).first(size)), Error) << size;
}

TEST(CodeObject, DamageGivesAnErrorOrAReport) {
  const std::vector<std::byte> image =
      makeKernel(Gfx950, withLines + "top: ds_read_b64 v[2:3], v0; s_cmp_eq_u32 s2, 0;"
                                     "v_mfma_f32_16x16x16_f16 a[0:3], v[2:3], v[4:5], a[0:3];"
                                     "s_cbranch_scc1 top");
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): a test should repeat
  int refused = 0;
  constexpr int trials = 1000;
  for (int trial = 0; trial < trials; ++trial) {
    std::vector<std::byte> damaged = image;
    for (int i = 0; i < 3; ++i)
      damaged[random() % damaged.size()] = std::byte(random());
    try {
      check(damaged);
      stats(damaged);
      disassemble(damaged, true);
    } catch (const Error &) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, trials);
}

} // namespace
} // namespace flyc::isa::test
