// Compiles kernels that all differ, and sees that the process does not grow. FLYC_LEAK_COMPILES
// sets how many.
#include "Compiler/Cache.h"
#include "Emulator/Hip.h"
#include "ExpectThrows.h"
#include "TemporaryCache.h"
#include "flyc/AMD.h"
#include "flyc/Jit.h"

#include <fmt/format.h>

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace flyc {
namespace {

/// The emulator has all but the last.
constexpr std::array archs = {"gfx942", "gfx950", "gfx1201", "gfx1250", "sm_90"};
/// After this many, every kind of compile has met every target.
constexpr int cycle = 40;

struct Usage {
  int64_t heapBytes = 0, residentBytes = 0, mappings = 0, descriptors = 0, threads = 0;

  static Usage now() {
    auto entries = [](const char *folder) {
      return std::ranges::distance(std::filesystem::directory_iterator(folder));
    };
    malloc_trim(0);
    Usage usage{.descriptors = entries("/proc/self/fd"), .threads = entries("/proc/self/task")};
    std::ifstream maps("/proc/self/maps");
    usage.mappings = std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
    int64_t allPages = 0, residentPages = 0;
    std::ifstream("/proc/self/statm") >> allPages >> residentPages;
    usage.residentBytes = residentPages * sysconf(_SC_PAGESIZE);
    const struct mallinfo2 heap = mallinfo2();
    usage.heapBytes = static_cast<int64_t>(heap.uordblks + heap.hblkhd);
    return usage;
  }
};

/// Long, so that a table of names would stand out.
std::string nameOf(int number) { return fmt::format("kernel_{:0>200}", number); }

/// Its names, constants, types and layouts depend on `number`. It writes `number` to each element.
void distinctKernel(Kernel &k, int number) {
  const View out = k.out(nameOf(number) + "_out", i32, {64});
  k.grid({1}, {.waves = 1});
  const View local = k.shared(nameOf(number), i32, Layout({64 + number}, {1}));
  const Value lane = threadId();
  store(local, {lane}, lane + number);
  barrier();
  store(out, {lane}, load(local, {lane ^ 1}) - (lane ^ 1));
}

Artifact compileDistinct(int number, const char *arch, CacheMode mode) {
  return compile(nameOf(number), [&](Kernel &k) { distinctKernel(k, number); }, arch,
                 {.cache = mode});
}

/// Half of them fail: in the builder, the parser, the lowering, or the checker.
void compileOrFail(int number, CacheMode mode) {
  const char *arch = archs[number % archs.size()];
  const std::string name = nameOf(number);
  auto compileWith = [&](const std::function<void(Kernel &)> &fault, const char *target) {
    auto source = [&](Kernel &k) {
      distinctKernel(k, number);
      fault(k);
    };
    compile(name, source, target, {.cache = mode});
  };
  switch (number % 8) {
  case 0:
    EXPECT_THROWS(Error, compileWith([](Kernel &) { threadId() + 0.5; }, arch), "does not fit");
    break;
  case 1: {
    const std::string text =
        Program::trace(name, [&](Kernel &k) { distinctKernel(k, number); }, arch).text();
    EXPECT_THROWS(Error, Program::parse(text + "]", name, arch), name);
    break;
  }
  case 2: {
    auto tooLarge = [&](Kernel &k) {
      store(k.shared("large", i32, Layout({(1 << 20) + number}, {1})), {threadId()}, number);
    };
    EXPECT_THROWS(Error, compileWith(tooLarge, arch), "lds-overflow");
    break;
  }
  case 3: {
    auto unwaited = [](Kernel &) { amd::assembly("ds_read_b32 v9, v0\nv_mov_b32 v8, v9"); };
    EXPECT_THROWS(Error, compileWith(unwaited, archs[number % 5 % 4]), "unwaited-result");
    break;
  }
  default:
    compileDistinct(number, arch, mode);
  }
}

void loadRunAndUnload(int number) {
  const char *arch = archs[number % (archs.size() - 1)];
  const Artifact artifact = compileDistinct(number, arch, CacheMode::Off);
  int device = 0, first = 0;
  void *module = nullptr, *kernel = nullptr, *out = nullptr;
  void *arguments[] = {static_cast<void *>(&out)};
  const int statuses[] = {flycEmuOpenDevice(arch, 0, &device),
                          hipSetDevice(device),
                          hipModuleLoadData(&module, artifact.bytes().data()),
                          hipModuleGetFunction(&kernel, module, nameOf(number).c_str()),
                          hipMalloc(&out, 256),
                          hipModuleLaunchKernel(kernel, 1, 1, 1, artifact.plan().steps[0].threads,
                                                1, 1, 0, nullptr, arguments, nullptr),
                          hipMemcpy(&first, out, sizeof first, hipMemcpyDefault),
                          hipFree(out),
                          hipModuleUnload(module)};
  EXPECT_EQ(std::ranges::max(statuses), 0) << flycEmuLastError();
  EXPECT_EQ(first, number);
}

class Leaks : public testing::Test {
protected:
  void SetUp() override {
    const int64_t before = Usage::now().heapBytes;
    const std::vector<char> block(1 << 20);
    if (Usage::now().heapBytes - before < std::ssize(block) / 2)
      GTEST_SKIP() << "this allocator is not glibc's, and gives no figures";
  }

  static void expectNoGrowth(const std::function<void(int)> &step) {
    const char *asked = std::getenv("FLYC_LEAK_COMPILES");
    const int count = asked ? std::stoi(asked) : cycle;
    int number = 0;
    auto usageAfter = [&](int steps) {
      for (const int end = number + steps; number < end; ++number)
        step(number);
      cache::clearMemory();
      return Usage::now();
    };
    const Usage before = usageAfter(cycle), after = usageAfter(count);
    auto growth = [&](int64_t Usage::*figure) { return after.*figure - before.*figure; };
    fmt::print("{} compiles added {} bytes of heap, {} resident bytes, {} mappings, {} descriptors "
               "and {} threads\n",
               count, growth(&Usage::heapBytes), growth(&Usage::residentBytes),
               growth(&Usage::mappings), growth(&Usage::descriptors), growth(&Usage::threads));
    // glibc counts the blocks in its caches as in use, so the heap's figure wanders.
    EXPECT_LT(growth(&Usage::heapBytes), 8 << 10);
    EXPECT_LT(growth(&Usage::residentBytes), 1 << 20);
    EXPECT_LE(growth(&Usage::mappings), 2);
    EXPECT_EQ(growth(&Usage::descriptors), 0);
    EXPECT_LE(growth(&Usage::threads), 0);
  }
};

TEST_F(Leaks, NoneWithTheCacheOff) {
  expectNoGrowth([](int number) { compileOrFail(number, CacheMode::Off); });
}

TEST_F(Leaks, NoneBeyondWhatTheCacheHolds) {
  const test::TemporaryCache folder;
  expectNoGrowth([](int number) { compileOrFail(number, CacheMode::On); });
}

TEST_F(Leaks, NoneFromModulesThatTheEmulatorHasRunAndUnloaded) { expectNoGrowth(loadRunAndUnload); }

} // namespace
} // namespace flyc
