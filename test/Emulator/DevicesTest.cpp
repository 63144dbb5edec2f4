// Several devices at once: schedules, residency, and races between launches.
#include "Emulator/Harness.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace flyc::emu::test {
namespace {

constexpr int notReady = 600;

// A mailbox is a dword for each lane, and then a flag. p0 is the kernel's own, and p1 another's.
const std::string constants = "v_mov_b32 v3, 0; v_mov_b32 v4, 1;";
const std::string write = "global_store_dword v1, v2, s[10:11]; wait_all;";
const std::string signal = "global_store_dword v3, v4, s[10:11] offset:256 sc0 sc1;";
const std::string await = "spin: global_load_dword v5, v3, s[8:9] offset:256 sc0 sc1; wait_all;"
                          "v_cmp_eq_u32 vcc, 0, v5; s_cbranch_vccnz spin;";
const std::string read = "global_load_dword v2, v1, s[8:9]; wait_all;";
const std::string release = "buffer_wbl2 sc0 sc1; wait_all;", acquire = "buffer_inv sc0 sc1;";
const std::string releaseToAgent = "buffer_wbl2 sc1; wait_all;",
                  acquireFromAgent = "buffer_inv sc1;";

Words counting(size_t count, uint32_t first = 0) {
  Words words(count);
  std::iota(words.begin(), words.end(), first);
  return words;
}

/// Eight devices that reach each other, each with a mailbox and a stream.
class Devices : public testing::Test {
protected:
  Devices() {
    for (int index = 0; index < 8; ++index) {
      gpus.emplace_back("gfx950", index);
      mailboxes.push_back(Gpu::upload(Words(65)));
      check(hipStreamCreateWithFlags(&streams.emplace_back(), 1));
    }
    forEachPair([](int peer) { return hipDeviceEnablePeerAccess(peer, 0); });
  }
  ~Devices() override { forEachPair(hipDeviceDisablePeerAccess); }

  void forEachPair(int (*call)(int peer)) const {
    for (const Gpu &gpu : gpus) {
      check(hipSetDevice(gpu.ordinal));
      for (const Gpu &peer : gpus)
        if (&peer != &gpu)
          check(call(peer.ordinal));
    }
  }

  Kernel assembleOn(int device, const std::string &body) const {
    check(hipSetDevice(gpus[device].ordinal));
    return gpus[device].assemble(constants + "v_mov_b32 v2, v0;" + body);
  }

  /// `target` owns p1.
  void launch(int device, const std::string &body, int target, Shape shape = {}) const {
    check(gpus[device].launch(assembleOn(device, body), {mailboxes[device], mailboxes[target]},
                              shape, streams[device]));
  }

  /// Gives the first finding, and empties the mailboxes.
  std::string finish() {
    std::string outcome = clean;
    for (void *stream : streams)
      if (hipStreamSynchronize(stream) != 0 && outcome == clean)
        outcome = flycEmuLastError();
    received.clear();
    for (const Buffer &mailbox : mailboxes) {
      received.push_back(mailbox.read());
      received.back().pop_back();
      check(hipMemset(mailbox.address, 0, 4 * mailbox.count));
    }
    return outcome;
  }

  /// Device 0 sends to device 1.
  std::string pass(const std::string &beforeSignal, const std::string &afterWait) {
    launch(0, write + beforeSignal + signal, 1);
    launch(1, await + afterWait + read, 1);
    return finish();
  }

  std::vector<Gpu> gpus;
  std::vector<Buffer> mailboxes;
  std::vector<void *> streams;
  std::vector<Words> received;
};

TEST_F(Devices, EightRunAtOnce) {
  const std::string send = write + release + signal, receive = await + acquire + read;
  for (int sanitize : {0, 1}) {
    for (const Gpu &gpu : gpus)
      gpu.set("sanitize", sanitize);
    launch(0, send + receive, 1);
    for (int device = 1; device < 8; ++device)
      launch(device, fmt::format("{} v_add_u32 v2, 100, v2; {}", receive, send), (device + 1) % 8);
    ASSERT_EQ(finish(), clean);
    EXPECT_EQ(received[0], counting(64, 700));
  }
}

TEST_F(Devices, EachFenceMustHaveSystemScope) {
  EXPECT_EQ(pass(release, acquire), clean);
  EXPECT_EQ(received[1], counting(64));
  for (const std::string &weak : {std::string(), releaseToAgent})
    EXPECT_TRUE(says(pass(weak, acquire), {"[data-race]", "without a release fence of system scope",
                                           fmt::format("on device {}", gpus[0].ordinal),
                                           fmt::format("on device {}", gpus[1].ordinal)}));
  for (const std::string &weak : {std::string(), acquireFromAgent})
    EXPECT_TRUE(says(pass(release, weak), {"[data-race]", "no acquire fence of system scope"}));
  // Without its wait, the write-back may finish after the signal.
  EXPECT_TRUE(says(pass("buffer_wbl2 sc0 sc1;", acquire), {"without a release fence"}));
}

TEST_F(Devices, AReadersFenceDoesNotReleaseForTheWriter) {
  EXPECT_TRUE(says(pass(releaseToAgent, release + acquire), {"without a release fence of system"}));
}

TEST_F(Devices, OneWorkgroupMayReleaseWhatAnotherWroteBackForTheDevice) {
  auto passInTwoSteps = [&](const std::string &firstRelease) {
    launch(0,
           "s_cmp_eq_u32 s16, 0; s_cbranch_scc1 relay;" + write + firstRelease +
               "global_store_dword v3, v4, s[8:9] offset:256 sc1; s_endpgm; relay:" + await +
               release + signal,
           1, {.grid = {2, 1, 1}});
    launch(1, await + acquire + read, 1);
    return finish();
  };
  EXPECT_EQ(passInTwoSteps(releaseToAgent), clean);
  EXPECT_TRUE(says(passInTwoSteps(""), {"without a release fence"}));
}

TEST_F(Devices, TheEndsOfKernelsStandInForFences) {
  launch(0, write, 1);
  launch(0, signal, 1);
  launch(1, await, 1);
  launch(1, read, 1);
  EXPECT_EQ(finish(), clean);
}

TEST_F(Devices, LaunchesRaceEvenIfTheyDidNotOverlap) {
  const std::string sender = write + release + signal, receiver = await + acquire + read;
  for (int seed : {0, 1, 2, 3}) {
    gpus[0].set("seed", seed);
    launch(0, sender, 1);
    launch(1, receiver, 1);
    // Nothing tells device 0 that the first message has been read.
    launch(0, "v_not_b32 v2, v2;" + write, 1);
    EXPECT_TRUE(says(finish(), {"[data-race]"})) << seed;
  }
}

TEST_F(Devices, EventsAndTheHostOrderLaunches) {
  void *written = nullptr;
  launch(0, write, 1);
  check(hipEventCreate(&written));
  check(hipEventRecord(written, streams[0]));
  check(hipStreamWaitEvent(streams[1], written, 0));
  launch(1, read, 1);
  EXPECT_EQ(finish(), clean);

  launch(0, write, 1);
  check(hipStreamSynchronize(streams[0]));
  launch(1, read, 1);
  EXPECT_EQ(finish(), clean);

  launch(0, write, 1);
  launch(1, read, 1);
  EXPECT_TRUE(says(finish(), {"[data-race]", "no stream, event, synchronisation or flag"}));
}

TEST_F(Devices, AFillRacesWithAPeersWrite) {
  launch(0, write, 1);
  check(hipMemsetAsync(mailboxes[1].address, 0xff, 256, streams[1]));
  EXPECT_TRUE(says(finish(), {"[data-race]", "a fill"}));
}

TEST_F(Devices, ADeadlockListsWhereEachDeviceStands) {
  for (int device = 0; device < 8; ++device)
    launch(device, await + signal, (device + 1) % 8, {.grid = {30, 1, 1}});
  std::string report = finish();
  for (const Gpu &gpu : gpus)
    EXPECT_TRUE(says(report, {"[deadlock]", "28 more waves are there",
                              fmt::format("polling: workgroup (1,0,0), wave 0 in k on device {}",
                                          gpu.ordinal)}));
  EXPECT_EQ(pass(release, acquire), clean);
}

TEST_F(Devices, TheRankThatWaitsHearsOfItsPeersFault) {
  launch(0, await, 0);
  launch(1, "s_trap 2;" + signal, 0);
  EXPECT_TRUE(says(finish(), {"trapped", "this fault is another stream's"}));
}

TEST_F(Devices, FreeingDoesNotWaitForAnotherDevicesPoll) {
  launch(0, await + acquire + read, 0);
  check(hipSetDevice(gpus[1].ordinal));
  check(hipFree(Gpu::poisoned(1).address));
  EXPECT_EQ(hipStreamQuery(streams[0]), notReady);
  launch(1, write + release + signal, 0);
  EXPECT_EQ(finish(), clean);
}

TEST_F(Devices, APollOfFreedMemoryIsAFault) {
  check(hipSetDevice(gpus[1].ordinal));
  Buffer doomed = Gpu::upload(Words(65));
  check(gpus[0].launch(assembleOn(0, await), {doomed}, {}, streams[0]));
  check(hipFree(doomed.address));
  EXPECT_TRUE(says(finish(), {"[out-of-bounds]"}));
}

TEST_F(Devices, AWaitThatIsNoPollStillGivesWay) {
  // It counts, and reads 64 other places between two looks at the flag.
  launch(1, signal, 0);
  launch(0,
         "sweep: s_add_u32 s20, s20, 4; s_mul_hi_u32 s21, s20, 0xfc0fc1; s_mul_i32 s21, s21, 260;"
         "s_sub_u32 s21, s20, s21; v_mov_b32 v6, s21; global_load_dword v5, v6, s[8:9] sc0 sc1;"
         "wait_all; v_cmp_eq_u32 vcc, 0, v5; s_cbranch_vccnz sweep",
         0);
  EXPECT_EQ(finish(), clean);
}

TEST_F(Devices, SleepingWorkgroupsRunFewInstructions) {
  // Device 1 gives up its turn 20000 times before it signals.
  launch(0, await, 0, {.grid = {16, 1, 1}});
  launch(1,
         "work: global_store_dword v1, v2, s[8:9]; s_sleep 1; s_add_u32 s20, s20, 1;"
         "s_cmp_lt_u32 s20, 20000; s_cbranch_scc1 work;" +
             signal,
         0);
  ASSERT_EQ(finish(), clean);
  constexpr int ifAwake = 16 * 20000 * 4;
  EXPECT_LT(gpus[0].counters()["instructions"], ifAwake / 25);
}

TEST_F(Devices, ASeedChoosesOneOrderOfDevicesAndWorkgroups) {
  // Each workgroup draws a ticket from p0, and writes it to its place in p1.
  const std::string draw =
      "s_mov_b64 exec, 1; global_atomic_add v5, v3, v4, s[8:9] sc0 sc1;"
      "v_lshlrev_b32 v6, 2, s16; wait_all; global_store_dword v6, v5, s[10:11]";
  const std::array kernels = {assembleOn(0, draw), assembleOn(1, draw)};
  auto ticketsWith = [&](int seed) {
    for (int device : {0, 1}) {
      gpus[device].set("seed", seed);
      check(gpus[device].launch(kernels[device], {mailboxes[7], mailboxes[device]},
                                {.grid = {4, 1, 1}}, streams[device]));
    }
    EXPECT_EQ(finish(), clean);
    Words tickets(received[0].begin(), received[0].begin() + 4);
    tickets.insert(tickets.end(), received[1].begin(), received[1].begin() + 4);
    return tickets;
  };
  std::set<Words> orders;
  std::set<ptrdiff_t> winners;
  for (int seed = 0; seed < 60; ++seed) {
    Words tickets = ticketsWith(seed);
    EXPECT_EQ(ticketsWith(seed), tickets);
    EXPECT_TRUE(std::ranges::is_permutation(tickets, counting(8)));
    orders.insert(tickets);
    winners.insert(std::ranges::find(tickets, 0U) - tickets.begin());
  }
  EXPECT_GE(orders.size(), 40U);
  EXPECT_GE(winners.size(), 4U);
}

struct Occupancy {
  const char *limitedBy;
  unsigned threads;
  unsigned ldsBytes;
  unsigned vgprs;
  /// From the CDNA4 manual: 4 SIMDs of 8 waves and 512 registers, and 160 KiB of LDS.
  unsigned workgroupsPerUnit;
};

class Residency : public testing::TestWithParam<Occupancy> {};
INSTANTIATE_TEST_SUITE_P(Limits, Residency,
                         testing::Values(Occupancy{"Registers", 256, 0, 256, 2},
                                         Occupancy{"Lds", 64, 50000, 128, 3}),
                         [](const auto &info) { return info.param.limitedBy; });

TEST_P(Residency, AGridBarrierNeedsRoomForEveryWorkgroup) {
  const Occupancy &limit = GetParam();
  Gpu gpu;
  gpu.set("compute_units", 3);
  // Each wave adds one to p0, and waits until it is as much as p1.
  Kernel barrier = gpu.assemble(constants + "s_mov_b64 exec, 1; global_atomic_add v3, v4, s[8:9];"
                                            "spin: global_load_dword v5, v3, s[8:9] sc1; wait_all;"
                                            "v_cmp_ne_u32 vcc, s10, v5; s_cbranch_vccnz spin",
                                fmt::format(".amdhsa_next_free_vgpr {}", limit.vgprs));
  auto runWith = [&](unsigned workgroups) {
    Buffer waves = {reinterpret_cast<void *>(uintptr_t(workgroups) * limit.threads / 64)};
    return gpu.run(barrier, {Gpu::upload({0}), waves},
                   {{limit.threads, 1, 1}, {workgroups, 1, 1}, limit.ldsBytes});
  };
  for (int seed : {0, 1}) {
    gpu.set("seed", seed);
    EXPECT_EQ(runWith(3 * limit.workgroupsPerUnit), clean);
    EXPECT_TRUE(says(runWith(3 * limit.workgroupsPerUnit + 1),
                     {"[deadlock]", "1 workgroups cannot start"}));
  }
}

} // namespace
} // namespace flyc::emu::test
