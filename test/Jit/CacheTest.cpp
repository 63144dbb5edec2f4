// The cache within one process. test/tools/test_cache.py has the tests with several.
#include "Compiler/Cache.h"
#include "flyc/Builder.h"
#include "flyc/Trial.h"

#include "ExpectThrows.h"
#include "Samples.h"
#include "TemporaryCache.h"
#include "TestDevice.h"

#include <algorithm>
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
  test::TemporaryCache folder;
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

/// What one source might read from anywhere.
struct Ingredients {
  const char *name = "x";
  DType type = f32;
  int64_t columns = 64;
  DimOptions rows;
  TensorOptions tensor;
  int64_t pitch = 64;
  double constant = 0.0;
  int waves = 1, occupancy = 0;
  bool isHelperEdited = false;
};

// On one line, so that the two differ in nothing but what they do.
Value helper(const Value &x, bool isEdited) { return isEdited ? x + x : x * x; }

TEST_F(Cache, TheKeyCoversAllThatASourceReads) {
  auto keyWith = [](const Ingredients &p) {
    auto source = [&](Kernel &k) {
      const View x = k.inOut(p.name, p.type, {k.dim("rows", p.rows), p.columns}, p.tensor);
      k.grid({1}, {.waves = p.waves, .occupancy = p.occupancy});
      const View local = k.shared("local", p.type, Layout({2, 64}, {p.pitch, 1}));
      store(x, {0, threadId()},
            helper(load(local, {1, threadId()}), p.isHelperEdited) + p.constant);
    };
    return cacheKey(Program::trace("same_name", source, "gfx950"));
  };
  const Ingredients changes[] = {{},
                                 {.name = "y"},
                                 {.type = f16},
                                 {.columns = 128},
                                 {.rows = {.multipleOf = 2}},
                                 {.rows = {.max = 100}},
                                 {.tensor = {.alignment = 4}},
                                 {.tensor = {.strideMultiple = 4}},
                                 {.tensor = {.strideMultiple = 8}},
                                 {.tensor = {.mayOverlap = true}},
                                 {.pitch = 68},
                                 {.constant = -0.0},
                                 {.constant = 1.0},
                                 {.constant = 1.0 + 0x1p-23},
                                 {.waves = 2},
                                 {.occupancy = 2},
                                 {.isHelperEdited = true}};
  std::set<std::string> keys;
  for (const Ingredients &changed : changes)
    EXPECT_TRUE(keys.insert(keyWith(changed)).second) << "change " << &changed - changes;
  EXPECT_TRUE(keys.contains(keyWith({})));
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
  const Array x = gpu.upload(std::vector(9, 1.0F)), y = gpu.allocate(f32, {9});
  const Graph graph = [&] { // Only the graph refers to this code.
    const Program program = scale({{"factor", 7}}, gpu.arch().c_str());
    const Function uncached = gpu.load(compile(program, {.cache = CacheMode::Off}));
    return Graph::capture(gpu.stream(), [&] { uncached(gpu.stream(), {x, y}); });
  }();
  cache::clearMemory();
  EXPECT_EQ(cache::trim(0).entries, 1u);
  folder.remove();
  EXPECT_TRUE(runTrial(function, variant, {}).ok());
  graph.replay(gpu.stream());
  EXPECT_EQ(y.download<float>(), std::vector(9, 7.0F));

  EXPECT_EQ(originOf(trace(variant)), Origin::Compiled);
  EXPECT_EQ(cache::usage().entries, 1u);
}

TEST_F(Cache, OneFailureInABatchStopsNoOther) {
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
