// The cache within one process. test/tools/test_cache.py has the tests with several.
#include "Compiler/Cache.h"
#include "flyc/Trial.h"

#include "ExpectThrows.h"
#include "Samples.h"
#include "TestDevice.h"

#include <algorithm>
#include <filesystem>
#include <set>

namespace flyc {
namespace {

using Origin = CompileLog::Origin;

Program scale(const Settings &settings = {}, const char *arch = "gfx950") {
  return trace(test::samples().variant("scale", arch, settings));
}

Origin originOf(const Program &program, const CompileOptions &options = {}) {
  CompileLog log;
  compile(program, options, &log);
  return log.origin;
}

class Cache : public testing::Test {
protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(folder.data()), nullptr);
    setenv("FLYC_CACHE_DIR", folder.c_str(), 1);
    unsetenv("FLYC_CACHE");
  }
  void TearDown() override {
    std::filesystem::remove_all(folder);
    before.empty() ? unsetenv("FLYC_CACHE_DIR") : setenv("FLYC_CACHE_DIR", before.c_str(), 1);
  }

  std::string before = cache::directory();
  std::string folder = testing::TempDir() + "flyc-cache-XXXXXX";
};

TEST_F(Cache, LooksInMemoryThenOnDisk) {
  EXPECT_THROWS(CacheMiss, compile(scale(), {.cache = CacheMode::Only}), cacheKey(scale()));
  EXPECT_EQ(originOf(scale()), Origin::Compiled);
  EXPECT_EQ(originOf(scale()), Origin::Memory);
  cache::clearMemory();
  EXPECT_EQ(originOf(scale(), {.cache = CacheMode::Only}), Origin::Disk);

  const Artifact fresh = compile(scale(), {.cache = CacheMode::Off});
  EXPECT_TRUE(std::ranges::equal(cache::find(cacheKey(scale()))->bytes(), fresh.bytes()));
  EXPECT_FALSE(cache::find("../not a key"));
}

TEST_F(Cache, TheKeyCoversAllThatShapesTheResult) {
  const std::string text = scale().text();
  const std::vector<std::string> keys = {
      cacheKey(scale()),
      cacheKey(scale({{"factor", 3}})),
      cacheKey(scale({{"waves", 1}})),
      cacheKey(scale({}, "gfx942")),
      cacheKey(scale(), {.strict = true}),
      cacheKey(scale(), {.allow = {"spill"}}),
      // These differ only in their line tables.
      cacheKey(Program::parse(text, "a.mlir", "gfx950")),
      cacheKey(Program::parse(text, "b.mlir", "gfx950")),
      cacheKey(Program::parse("\n" + text, "b.mlir", "gfx950")),
  };
  EXPECT_EQ(std::set(keys.begin(), keys.end()).size(), keys.size());
}

TEST_F(Cache, TheKeyCoversNothingElse) {
  EXPECT_EQ(cacheKey(scale({{"n", 100}})), cacheKey(scale({{"n", 5000}})));
  EXPECT_EQ(cacheKey(scale(), {.allow = {"spill", "waterfall"}}),
            cacheKey(scale(), {.allow = {"waterfall", "spill"}, .cache = CacheMode::Only}));
}

TEST_F(Cache, FindingsSurviveAHit) {
  const Program program = trace(test::samples().variant("wasteful", "gfx950"));
  CompileLog cold, memory, disk;
  compile(program, {}, &cold);
  compile(program, {}, &memory);
  cache::clearMemory();
  compile(program, {}, &disk);
  ASSERT_EQ(disk.origin, Origin::Disk);
  ASSERT_EQ(cold.findings.size(), 1u);
  for (const CompileLog *hit : {&memory, &disk}) {
    ASSERT_EQ(hit->findings.size(), 1u);
    EXPECT_EQ(hit->findings[0].str(), cold.findings[0].str());
  }
}

TEST_F(Cache, LoadedCodeOutlivesIt) {
  const Device gpu = test::openDevice("gfx950");
  const Variant variant = test::samples().variant("scale", gpu.arch());
  const Function function = gpu.load(compile(variant));
  cache::clearMemory();
  EXPECT_EQ(cache::trim(0).entries, 1u);
  std::filesystem::remove(folder);
  EXPECT_TRUE(runTrial(function, variant, {}).ok());

  EXPECT_EQ(originOf(trace(variant)), Origin::Compiled);
  EXPECT_EQ(cache::usage().entries, 1u);
}

TEST_F(Cache, ThreadsShareOneCompileOfEachProgram) {
  std::vector<Program> programs;
  programs.reserve(13);
  for (int i = 0; i < 12; ++i)
    programs.push_back(scale({{"factor", 3 + i % 3}}));
  programs.insert(programs.begin() + 2, trace(test::samples().variant("wasteful", "gfx950")));

  const std::vector<CompileResult> results = compileAll(programs, {.strict = true}, 8);
  EXPECT_THROWS(Error, results[2].get(), "[spill]");
  int compiles = 0;
  for (size_t i = 0; i < programs.size(); ++i) {
    if (i == 2)
      continue;
    compiles += results[i].log.origin == Origin::Compiled;
    const Artifact alone = compile(programs[i], {.cache = CacheMode::Off});
    EXPECT_TRUE(std::ranges::equal(results[i].get().bytes(), alone.bytes())) << i;
  }
  EXPECT_EQ(compiles, 3);
}

} // namespace
} // namespace flyc
