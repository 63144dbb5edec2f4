// The cache in memory, with limits small enough to reach.
#include "Compiler/MemoryCache.h"

#include "ExpectThrows.h"
#include "runtime/Plans.h"

#include <future>

namespace flyc {
namespace {

using namespace std::chrono_literals;

CachedCompile resultNamed(const std::string &name) {
  Plan plan = test::axpyPlan();
  plan.name = name;
  return {test::artifactWithoutCode(plan)};
}

TEST(MemoryCache, HoldsNoMoreThanItsLimit) {
  const CachedCompile result = resultNamed("any");
  MemoryCache cache(10 * result.artifact.bytes().size(), 1s);
  int most = 0;
  for (int added = 0; added < 50; ++added) {
    cache.findOrMake(std::to_string(added), [&] { return resultNamed("any"); });
    int held = 0;
    for (int key = 0; key <= added; ++key)
      held += cache.find(std::to_string(key)).has_value();
    most = std::max(most, held);
    EXPECT_TRUE(cache.find(std::to_string(added)));
  }
  EXPECT_EQ(most, 10);
}

TEST(MemoryCache, AFailureBlocksNobodyAndIsNotRemembered) {
  MemoryCache cache(1 << 20, 1000h);
  EXPECT_THROWS(Error, cache.findOrMake("key", []() -> CachedCompile { throw Error("no"); }), "no");
  EXPECT_EQ(cache.findOrMake("key", [] { return resultNamed("yes"); }).artifact.plan().name, "yes");
}

TEST(MemoryCache, AThreadStopsWaitingForOneThatIsStuck) {
  MemoryCache cache(1 << 20, 10ms);
  std::future<CachedCompile> other;
  cache.findOrMake("key", [&] {
    other = std::async(std::launch::async,
                       [&] { return cache.findOrMake("key", [] { return resultNamed("own"); }); });
    EXPECT_EQ(other.wait_for(60s), std::future_status::ready);
    return resultNamed("late");
  });
  EXPECT_EQ(other.get().artifact.plan().name, "own");
}

} // namespace
} // namespace flyc
