// What an arena asks of a real GPU's HIP, as the mock library sees it.
#include "ExpectThrows.h"
#include "MockHip.h"
#include "flyc/Arena.h"

#include <gmock/gmock.h>

namespace flyc::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr int notReady = 600, peerAccessAlreadyEnabled = 704;

class ArenaCalls : public testing::Test {
protected:
  ArenaCalls() {
    unsetenv("FLYC_EMULATE");
    devices = {Device::open(0), Device::open(1)};
    layout.add("flags", i32, {100});
    mockHipTakeLog();
  }

  std::vector<Device> devices;
  ArenaLayout layout;
};

TEST_F(ArenaCalls, PeersReachEachOthersUncachedZeroedMemory) {
  mockHipFailNext("hipDeviceEnablePeerAccess", peerAccessAlreadyEnabled);
  Arena::create(devices, layout);
  EXPECT_EQ(hipGetLastError(), 0);
  EXPECT_THAT(mockHipTakeLog(), AllOf(HasSubstr("hipDeviceEnablePeerAccess device=0 peer=1"),
                                      HasSubstr("hipDeviceEnablePeerAccess device=1 peer=0"),
                                      HasSubstr("hipExtMallocWithFlags device=1 bytes=400 flags=3\n"
                                                "hipMemsetAsync device=1 bytes=400\n"
                                                "hipStreamSynchronize device=1")));
  Arena::create(devices, layout, {.cached = true});
  EXPECT_THAT(mockHipTakeLog(), AllOf(HasSubstr("hipMalloc device=1 bytes=400"),
                                      Not(HasSubstr("hipExtMallocWithFlags"))));
}

TEST_F(ArenaCalls, SynchronizingPollsAndLeavesNoErrorBehind) {
  const Arena arena = Arena::create(devices, layout)[1];
  mockHipTakeLog();
  mockHipFailNext("hipStreamQuery", notReady);
  arena.synchronize(devices[1].stream());
  EXPECT_STREQ(mockHipTakeLog(), "hipStreamQuery device=1\nhipStreamQuery device=1\n"
                                 "hipStreamSynchronize device=1\n");
  EXPECT_EQ(hipGetLastError(), 0);
}

TEST_F(ArenaCalls, NothingWaitsForAKernelThatWasGivenUp) {
  const Arena arena = Arena::create(devices, layout)[0];
  const Stream &stream = devices[0].stream();
  std::optional<Array> array = devices[0].allocate(i32, {4});
  mockHipFailNext("hipStreamQuery", notReady);
  EXPECT_THROWS(Error, arena.synchronize(stream, std::chrono::duration<double>(1e-12)),
                "rank 0 of 2 gave up waiting: its work has not finished");

  mockHipTakeLog();
  EXPECT_THROWS(Error, devices[0].synchronize(), "waits for a rank that has not answered");
  array.reset();
  EXPECT_STREQ(mockHipTakeLog(), "");

  arena.synchronize(stream); // The kernel has ended after all.
  devices[0].synchronize();
}

} // namespace
} // namespace flyc::test
