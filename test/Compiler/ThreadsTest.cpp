// The compiler and its caches, used from several threads.
#include "Compiler/Cache.h"
#include "ExpectThrows.h"
#include "OnThreads.h"
#include "TemporaryCache.h"
#include "flyc/AMD.h"
#include "flyc/Jit.h"

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>

namespace flyc {
namespace {

using test::onThreads;
using Origin = CompileLog::Origin;

const CompileOptions uncached{.cache = CacheMode::Off};
constexpr std::array archs = {"gfx942", "gfx950", "gfx1201", "gfx1250", "sm_90"};

Program fill(int value, const char *arch = "gfx950") {
  auto source = [&](Kernel &k) {
    const View out = k.out("out", i32, {64});
    k.grid({1}, {.waves = 1});
    store(out, {threadId()}, threadId() * value);
  };
  return Program::trace("fill", source, arch);
}

bool isSame(const Artifact &a, const Artifact &b) {
  return std::ranges::equal(a.bytes(), b.bytes());
}

/// Nothing guards LLVM's list of targets, so it must be whole before any thread can compile. This
/// tells only if nothing has compiled yet, as under CTest.
TEST(CompilingThreads, NeverChangeLlvmsListOfTargets) {
  const auto newest = reinterpret_cast<void *(*)()>(dlsym(RTLD_DEFAULT, "LLVMGetFirstTarget"));
  ASSERT_NE(newest, nullptr);
  const void *before = newest();
  for (const char *arch : {"sm_90", "gfx950"})
    compile(fill(3, arch), uncached);
  EXPECT_EQ(newest(), before);
}

TEST(CompilingThreads, StartEveryTargetAtOnce) {
  std::array<std::optional<Artifact>, 2 * archs.size()> results;
  onThreads(results.size(), [&](int t) { results[t] = compile(fill(t, archs[t / 2]), uncached); });
  for (int t = 0; t < std::ssize(results); ++t)
    EXPECT_TRUE(isSame(results[t].value(), compile(fill(t, archs[t / 2]), uncached))) << t;
}

TEST(CompilingThreads, EachHearsOfItsOwnFailure) {
  const Artifact expected = compile(fill(3), uncached);
  onThreads(4, [&](int t) {
    const std::string name = "thread" + std::to_string(t);
    auto refused = [&](Kernel &k) {
      k.grid({1});
      amd::assembly(name);
    };
    EXPECT_THROWS(Error, compile(name, refused, "gfx950", uncached), name);
    // This one is a fatal error to LLVM.
    EXPECT_THROWS(Error,
                  checkLlvmIr("define amdgpu_kernel void @k(ptr addrspace(1) %p) {\n"
                              "%r = call <4 x i16> @llvm.amdgcn.ds.read.tr16.b64.v4i16("
                              "ptr addrspace(3) null)\n"
                              "store <4 x i16> %r, ptr addrspace(1) %p\nret void\n}",
                              "bad.ll", "gfx942"),
                  "LLVM could not generate code");
    EXPECT_TRUE(isSame(compile(fill(3), uncached), expected));
  });
}

TEST(CompilingThreads, ShareOneCompileOfEachProgram) {
  const test::TemporaryCache folder;
  const std::array distinct = {fill(3), fill(5), fill(7, "sm_90")};
  std::vector<Program> programs;
  for (int copy = 0; copy < 4; ++copy)
    programs.insert(programs.end(), distinct.begin(), distinct.end());
  for (const Origin first : {Origin::Compiled, Origin::Disk}) {
    const std::vector<CompileResult> results = compileAll(programs, {}, 6);
    EXPECT_EQ(std::ranges::count(results, first, [](auto &result) { return result.log.origin; }),
              3);
    for (size_t i = distinct.size(); i < results.size(); ++i)
      EXPECT_TRUE(isSame(results[i].get(), results[i % distinct.size()].get())) << i;
    cache::clearMemory();
  }
}

TEST(CompilingThreads, OutlastACacheThatIsClearedAndRemoved) {
  const test::TemporaryCache folder;
  const std::array programs = {fill(3), fill(5)};
  const std::array expected = {compile(programs[0], uncached), compile(programs[1], uncached)};
  std::atomic<int> compiling = 3;
  onThreads(compiling + 1, [&](int t) {
    if (t > 0) {
      for (int i = t; i < t + 6; ++i, cache::clearMemory())
        EXPECT_NO_THROW(EXPECT_TRUE(isSame(compile(programs[i % 2]), expected[i % 2])));
      --compiling;
      return;
    }
    for (; compiling > 0; std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
      cache::trim(0);
      folder.remove();
    }
  });
}

/// A child inherits whatever is open, and need never close it.
TEST(CompilingThreads, DoNotWaitForTheChildOfAFork) {
  const Program program = fill(3);
  compile(program, uncached);
  std::atomic<bool> isForking = true;
  std::vector<pid_t> children;
  onThreads(2, [&](int t) {
    while (t == 0 && isForking)
      compile(program, uncached);
    for (; t == 1 && isForking; isForking = children.size() < 40) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      if (children.emplace_back(fork()) == 0) {
        sleep(30);
        _exit(0);
      }
    }
  });
  for (const pid_t child : children) {
    ASSERT_GT(child, 0);
    int status = 0;
    kill(child, SIGKILL);
    waitpid(child, &status, 0);
    EXPECT_TRUE(WIFSIGNALED(status)) << "the compiles ended only after the child had";
  }
}

} // namespace
} // namespace flyc
