// The plan's note: round trips, versions, damage and validation.
#include "ExpectThrows.h"
#include "Plans.h"

#include <algorithm>
#include <filesystem>
#include <functional>

namespace flyc::test {
namespace {

std::vector<std::byte> bytesOf(const Artifact &artifact) {
  return {artifact.bytes().begin(), artifact.bytes().end()};
}

/// Where the note's description, which opens with the version, starts.
size_t descriptionOffset(const std::vector<std::byte> &bytes, const Plan &plan) {
  return std::ranges::search(bytes, detail::encodePlanNote(plan)).begin() - bytes.begin() + 20;
}

TEST(Artifact, KeepsEveryPartOfThePlan) {
  Plan written = splitGemmPlan();
  written.parameters[4].mayOverlap = true;
  written.printFormats = {{"x = {}", {bf16}}};
  written.configuration = "dtype=mxfp4 tile_m=64";
  const Artifact artifact = artifactWithoutCode(written);
  const Plan &plan = artifact.plan();

  EXPECT_EQ(signature(plan),
            "gemm(a: bf16[M, K], b: f4e2m1[N, K], scales: e8m0[N, K / 32], "
            "workspace partial: f32[splits, M, N], out c: bf16[M, N], splits: u8)");
  EXPECT_EQ(plan.arch, "gfx950");
  EXPECT_EQ(plan.dimensions[1].max, 1 << 24);
  EXPECT_EQ(plan.dimensions[2].multipleOf, 32);
  EXPECT_EQ(plan.parameters[0].strideMultiple, 8);
  EXPECT_EQ(plan.parameters[2].alignment, 1);
  EXPECT_TRUE(plan.parameters[4].mayOverlap);
  EXPECT_EQ(plan.preconditions[0].condition.str(), "16 <= K / splits");
  EXPECT_EQ(plan.preconditions[0].message, "each split needs 16 of K");
  EXPECT_EQ(plan.steps[0].zeroed, 3);
  EXPECT_EQ(plan.steps[1].grid[2].str(), "splits");
  EXPECT_EQ(plan.steps[1].threads, 256);
  EXPECT_EQ(plan.steps[1].staticSharedBytes, 32768);
  EXPECT_EQ(plan.steps[1].dynamicSharedBytes.str(), "K * 8");
  EXPECT_EQ(plan.steps[2].arguments[2].kind, KernelArgument::Kind::Stride);
  EXPECT_EQ(plan.steps[2].arguments[2].index, 4);
  EXPECT_EQ(plan.configuration, written.configuration);
  EXPECT_EQ(plan.printFormats[0].types, std::vector{bf16});
  EXPECT_EQ(shapeOf(plan.parameters[2], {{"N", 3}, {"K", 64}}), (std::vector<int64_t>{3, 2}));
}

// Artifacts outlive builds, so these bytes may change only along with the version.
TEST(Artifact, VersionOneHasTheseBytes) {
  using namespace std::string_literals;
  const std::string expected = "\5\0\0\0\x29\0\0\0PLAN"
                               "flyc\0\0\0\0"
                               "\1\0\0\0"
                               "\3\0\0\0nop"
                               "\2\0\0\0gx"s +
                               std::string(6 * 4 + 3, '\0');
  const std::vector<std::byte> note = detail::encodePlanNote({.name = "nop", .arch = "gx"});
  EXPECT_EQ(std::string(reinterpret_cast<const char *>(note.data()), note.size()), expected);
}

TEST(Artifact, SavesAndLoads) {
  const std::string path = testing::TempDir() + "flyc-artifact-" + std::to_string(getpid());
  const Artifact artifact = artifactWithoutCode(axpyPlan());
  artifact.save(path);
  EXPECT_EQ(bytesOf(Artifact::load(path)), bytesOf(artifact));

  std::filesystem::resize_file(path, 100);
  EXPECT_THROWS(Error, Artifact::load(path), path + ": the code object is truncated");
  std::filesystem::remove(path);
  EXPECT_THROWS(Error, Artifact::load(path), "No such file");
  EXPECT_THROWS(Error, Artifact::load(testing::TempDir()), "Is a directory");
  EXPECT_THROWS(Error, artifact.save(path + "/inside"), "cannot write");
}

TEST(Artifact, RefusesANewerFormatByName) {
  std::vector<std::byte> bytes = bytesOf(artifactWithoutCode(axpyPlan()));
  bytes[descriptionOffset(bytes, axpyPlan())] = std::byte{2};
  EXPECT_THROWS(Error, Artifact::fromBytes(bytes),
                "format version 2, but this flyc reads only up to");
}

TEST(Artifact, SaysWhatOtherFilesAre) {
  EXPECT_THROWS(Error, Artifact::fromBytes(std::vector<std::byte>()), "not a code object");
  EXPECT_THROWS(Error, Artifact::fromBytes(emptyCodeObject()), "has no launch plan");
  EXPECT_THROWS(Error,
                Artifact::fromCodeObject(artifactWithoutCode(axpyPlan()).bytes(), axpyPlan()),
                "already has a launch plan");
}

TEST(Artifact, RefusesEveryTruncation) {
  const std::vector<std::byte> bytes = bytesOf(artifactWithoutCode(splitGemmPlan()));
  for (size_t size = 0; size < bytes.size(); ++size)
    ASSERT_THROW(Artifact::fromBytes(std::span(bytes).first(size)), Error) << size;
}

TEST(Artifact, ADamagedByteGivesAnErrorOrAValidPlan) {
  const std::vector<std::byte> intact = bytesOf(artifactWithoutCode(splitGemmPlan()));
  size_t refused = 0;
  for (size_t at = 0; at < intact.size(); ++at) {
    for (const std::byte flip : {std::byte{0x01}, std::byte{0x7F}, std::byte{0xFF}}) {
      std::vector<std::byte> bytes = intact;
      bytes[at] ^= flip;
      try {
        const Artifact artifact = Artifact::fromBytes(bytes);
        ASSERT_NO_THROW(validate(artifact.plan()));
      } catch (const Error &) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, intact.size());
}

TEST(Plan, ValidationNamesEachFault) {
  const std::pair<const char *, std::function<void(Plan &)>> faults[] = {
      {"a name and a target", [](Plan &p) { p.arch = ""; }},
      {"'K' is used twice", [](Plan &p) { p.parameters[0].name = "K"; }},
      {"contains a '.'", [](Plan &p) { p.parameters[0].name = "a.b"; }},
      {"M cannot be a multiple of 0", [](Plan &p) { p.dimensions[0].multipleOf = 0; }},
      {"exactly Q", [](Plan &p) { p.dimensions.push_back({"Q"}); }},
      {"not a power of two", [](Plan &p) { p.parameters[0].alignment = 12; }},
      {"must have no shape", [](Plan &p) { p.parameters[5].shape = {1}; }},
      {"9 axes in b", [](Plan &p) { p.parameters[1].shape.resize(9); }},
      {"refers to a.stride0", [](Plan &p) { p.parameters[2].shape = shape({"a.stride0"}); }},
      {"refers to splits", [](Plan &p) { p.parameters[5].type = f32; }},
      {"grid of reduce refers to Z", [](Plan &p) { p.steps[2].grid[1] = Formula::parse("Z"); }},
      {"parameter 9 of 6", [](Plan &p) { p.steps[0].zeroed = 9; }},
      {"zeroes b", [](Plan &p) { p.steps[0].zeroed = 1; }},
      {"zeroes c, which may be strided", [](Plan &p) { p.steps[0].zeroed = 4; }},
      {"2048 threads", [](Plan &p) { p.steps[1].threads = 2048; }},
      {"argument 0 of reduce", [](Plan &p) { p.steps[2].arguments[0] = address(5); }},
      {"argument 2 of reduce", [](Plan &p) { p.steps[2].arguments[2] = stride(4, 2); }},
      {"argument 1 of multiply", [](Plan &p) { p.dimensions[2].max = INT64_MAX; }},
      {"limit is 4096", [](Plan &p) { p.steps[2].arguments.resize(513); }},
      {"1 places for 0 values", [](Plan &p) { p.printFormats = {{"{}"}}; }},
  };
  for (const auto &fault : faults) {
    Plan plan = splitGemmPlan();
    fault.second(plan);
    EXPECT_THROWS(Error, detail::encodePlanNote(plan), fault.first);
  }
}

} // namespace
} // namespace flyc::test
