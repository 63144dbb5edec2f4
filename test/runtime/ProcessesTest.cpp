// Arenas with a process for each rank, each on its own emulator.
#include "TestKernels.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

namespace flyc::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

const std::string fine = "fine", killed = "killed";

/// Pages that the ranks' processes share with the test.
struct Board {
  pthread_barrier_t barrier;
  std::array<std::array<std::byte, 1024>, 8> gathered;
  std::array<std::array<char, 2048>, 8> outcomes;
};

struct Rank {
  int number;
  int ranks;
  Board &board;

  void meet() const { pthread_barrier_wait(&board.barrier); }

  Arena join(const ArenaLayout &layout = exchangeLayout()) const {
    return Arena::join(Device::emulate("gfx950"), number, ranks, layout, [this](auto mine) {
      std::ranges::copy(mine, board.gathered[number].begin());
      meet();
      std::vector<std::byte> all;
      for (int rank = 0; rank < ranks; ++rank)
        std::copy_n(board.gathered[rank].begin(), mine.size(), std::back_inserter(all));
      meet();
      return all;
    });
  }
};

/// For each rank: `fine`, `killed`, or what it threw.
std::vector<std::string> inProcesses(int ranks, const std::function<void(const Rank &)> &body) {
  auto &board = *static_cast<Board *>(
      mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  pthread_barrierattr_t shared;
  pthread_barrierattr_init(&shared);
  pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
  pthread_barrier_init(&board.barrier, &shared, ranks);

  std::vector<pid_t> children(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    children[rank] = fork();
    if (children[rank] != 0)
      continue;
    alarm(60);
    std::string outcome = fine;
    try {
      body({rank, ranks, board});
    } catch (const std::exception &error) {
      outcome = error.what();
    }
    outcome.copy(board.outcomes[rank].data(), board.outcomes[rank].size() - 1);
    _exit(0);
  }

  std::vector<std::string> outcomes;
  for (int rank = 0; rank < ranks; ++rank) {
    int status = 0;
    waitpid(children[rank], &status, 0);
    const bool wasKilled = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    outcomes.emplace_back(wasKilled ? killed : board.outcomes[rank].data());
  }
  munmap(&board, sizeof board);
  return outcomes;
}

void exchange(const Arena &arena, int call,
              std::chrono::duration<double> timeout = Arena::defaultTimeout) {
  const Array out = startExchange(arena, call);
  arena.synchronize(arena.device().stream(), timeout);
  if (out.download<int32_t>() != exchanged(arena.ranks(), call))
    throw Error("call " + std::to_string(call) + " is wrong");
}

// The emulator's thread for peers does not survive a fork, so this suite runs before any other.
TEST(ProcessesDeathTest, EightRanksExchange) {
  auto outcomes = inProcesses(8, [](const Rank &rank) {
    const Arena first = rank.join(), second = rank.join();
    first.device().setEmulatorOption("seed", rank.number);
    for (int call = 1; call <= 10; ++call) {
      exchange(first, call);
      exchange(second, call);
    }
    rank.meet();
  });
  EXPECT_THAT(outcomes, Each(fine));
}

TEST(ProcessesDeathTest, WaitingForALateRankLeavesTheCpuFree) {
  auto outcomes = inProcesses(3, [](const Rank &rank) {
    const Arena arena = rank.join();
    exchange(arena, 1);
    const std::clock_t start = std::clock();
    if (rank.number == 2)
      std::this_thread::sleep_for(1s);
    if (rank.number == 0)
      exchange(arena, 2);
    else
      startExchange(arena, 2).download();
    const double seconds = double(std::clock() - start) / CLOCKS_PER_SEC;
    rank.meet();
    if (seconds > 0.3)
      throw Error(std::to_string(seconds) + " s of CPU time");
  });
  EXPECT_THAT(outcomes, Each(fine));
}

TEST(ProcessesDeathTest, QueuedWorkRunsWhileItsHostWaitsElsewhere) {
  auto outcomes = inProcesses(2, [](const Rank &rank) {
    const Arena arena = rank.join();
    const Array out = startExchange(arena, 1);
    if (rank.number == 0)
      arena.synchronize(arena.device().stream(), 20s);
    rank.meet();
    if (out.download<int32_t>() != exchanged(2, 1))
      throw Error("wrong");
  });
  EXPECT_THAT(outcomes, Each(fine));
}

TEST(ProcessesDeathTest, ADeadRankFailsTheOthers) {
  auto outcomes = inProcesses(3, [](const Rank &rank) {
    const Arena arena = rank.join();
    exchange(arena, 1);
    rank.meet();
    if (rank.number == 0)
      exchange(arena, 2);
    else if (rank.number == 1)
      raise(SIGKILL);
    else
      startExchange(arena, 2).download();
  });
  EXPECT_THAT(outcomes,
              ElementsAre(AllOf(HasSubstr("rank 0 of 3 gave up waiting: rank 1 (process"),
                                HasSubstr("polling: workgroup (0,0,0), wave 0 in exchange")),
                          killed, HasSubstr("which shares memory with this one, has ended")));
}

TEST(ProcessesDeathTest, ARankThatNeverCallsIsATimeout) {
  auto outcomes = inProcesses(2, [](const Rank &rank) {
    const Arena arena = rank.join();
    std::string message = fine;
    try {
      if (rank.number == 0)
        exchange(arena, 1, 200ms);
    } catch (const Error &error) {
      message = error.what();
    }
    arena.device().synchronize();
    rank.meet();
    throw Error(message);
  });
  EXPECT_THAT(outcomes, ElementsAre(HasSubstr("has not finished after 0.2 s"), fine));
}

TEST(ProcessesDeathTest, RanksThatWaitForEachOtherAreADeadlock) {
  auto outcomes = inProcesses(2, [](const Rank &rank) {
    const std::array arenas = {rank.join(), rank.join()};
    exchange(arenas[rank.number], 1);
  });
  EXPECT_THAT(outcomes, Each(HasSubstr("[deadlock]")));
  EXPECT_THAT(outcomes, testing::Contains(HasSubstr("are polling too")));
}

TEST(ProcessesDeathTest, AllRanksHearWhyJoiningFailed) {
  auto joiningWith = [](const ArenaLayout &odd) {
    return inProcesses(
        3, [&](const Rank &rank) { rank.join(rank.number == 2 ? odd : exchangeLayout()); });
  };
  EXPECT_THAT(joiningWith(ArenaLayout().add("inboxes", i32, {2, 8}).add("flags", u32, {8})),
              Each(HasSubstr("ranks 0 and 2 have different layouts")));
  EXPECT_THAT(joiningWith(ArenaLayout().add("huge", u8, {1LL << 42})),
              Each(AllOf(HasSubstr("rank 2 cannot join"), HasSubstr("hipErrorOutOfMemory"))));
}

} // namespace
} // namespace flyc::test
