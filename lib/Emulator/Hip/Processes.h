// The other processes with which this one shares device memory. Each shows on a shared page how it
// is getting on, so that a kernel's wait for a slow peer can be told from one that will never end.
#pragma once

#include "Emulator/Memory/Mapping.h"
#include "Support/Process.h"

#include <chrono>
#include <list>
#include <optional>
#include <string>

namespace flyc::emu {

class Processes {
public:
  bool sharesMemory() const { return exports > 0 || !peers.empty(); }
  /// This process's page, made at the first call. Throws an Error.
  const SharedFile &page();

  void addExport() { ++exports; }
  void removeExport() { --exports; }
  /// `page` is the exporter's. Throws an Error.
  void addImport(const SharedFile &page);
  void removeImport(const SharedFile &page);

  void noteLaunch();
  void noteProgress();
  void noteFailure();
  /// Kernels have only polled while the host waited. Gives the reason once that is hopeless.
  std::optional<std::string> noteIdleRound();

  /// Whether another process has been waiting since the last call, or might have been.
  bool isAnyoneWaiting();

private:
  using Clock = std::chrono::steady_clock;
  struct Page;

  struct Peer {
    explicit Peer(const SharedFile &file);
    const Page &page() const;

    uint64_t inode;
    Mapping mapping;
    unsigned imports = 0;
    /// The page's counts when the present stall began, and at the last `isAnyoneWaiting`.
    uint64_t progressAtStall = 0;
    uint64_t idleRoundsAtStall = 0;
    uint64_t idleRoundsSeen = 0;
  };

  Page &own();
  void beginStall();
  std::optional<std::string> findObstacle() const;

  std::optional<Mapping> ownPage;
  unsigned exports = 0;
  /// Those whose memory this process has imported.
  std::list<Peer> peers;
  /// How long the host has waited while no kernel of any process did more than poll.
  std::optional<Clock::duration> stalled;
  Clock::time_point lastIdleRound;
  Clock::duration nextLook{};
};

} // namespace flyc::emu
