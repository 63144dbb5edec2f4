// Follows the processes that share memory with this one.
#include "Emulator/Hip/Processes.h"

#include "Emulator/Memory/AddressSpace.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <utility>

namespace flyc::emu {
namespace {

using namespace std::chrono_literals;

/// A peer may end as soon as its own kernels have, when those of the others are nearly done.
constexpr auto patienceWithTheEnded = 3s;
constexpr auto patienceWithTheStuck = 5s;
/// A live process that is not waiting may yet launch the missing kernel.
constexpr auto patienceWithTheLate = 5min;
/// A peer that has polled this often has seen all that was written before, however slow it is.
constexpr uint64_t idleRoundsOfTheStuck = 256;

} // namespace

struct Processes::Page {
  ProcessId id;
  std::atomic<uint64_t> progress;
  std::atomic<uint64_t> idleRounds;
  /// Until its next launch.
  std::atomic<bool> hasFailed;
};

Processes::Peer::Peer(const SharedFile &file) : inode(file.inode), mapping(file, sizeof(Page)) {}

const Processes::Page &Processes::Peer::page() const {
  return *reinterpret_cast<const Page *>(mapping.address());
}

Processes::Page &Processes::own() { return *reinterpret_cast<Page *>(ownPage->address()); }

const SharedFile &Processes::page() {
  if (!ownPage)
    new (pointerTo(ownPage.emplace(sizeof(Page)).address())) Page{ProcessId::self()};
  return ownPage->share();
}

void Processes::addImport(const SharedFile &page) {
  auto known = std::ranges::find(peers, page.inode, &Peer::inode);
  ++(known != peers.end() ? *known : peers.emplace_back(page)).imports;
  stalled.reset();
}

void Processes::removeImport(const SharedFile &page) {
  auto known = std::ranges::find(peers, page.inode, &Peer::inode);
  if (--known->imports == 0)
    peers.erase(known);
}

void Processes::noteLaunch() {
  if (ownPage)
    own().hasFailed = false;
}

void Processes::noteProgress() {
  if (ownPage)
    ++own().progress;
  stalled.reset();
}

void Processes::noteFailure() {
  if (ownPage)
    own().hasFailed = true;
}

void Processes::beginStall() {
  stalled = Clock::duration::zero();
  nextLook = patienceWithTheEnded;
  for (Peer &peer : peers) {
    peer.progressAtStall = peer.page().progress;
    peer.idleRoundsAtStall = peer.page().idleRounds;
  }
}

std::optional<std::string> Processes::noteIdleRound() {
  ++own().idleRounds;
  // A longer gap between two queries was not spent waiting.
  Clock::time_point now = Clock::now();
  auto gap = std::min<Clock::duration>(now - std::exchange(lastIdleRound, now), 100ms);
  auto hasMoved = [](const Peer &peer) { return peer.page().progress != peer.progressAtStall; };
  if (!stalled || std::ranges::any_of(peers, hasMoved))
    beginStall();
  else
    *stalled += gap;

  if (*stalled < nextLook)
    return std::nullopt;
  nextLook += 200ms;
  return findObstacle();
}

std::optional<std::string> Processes::findObstacle() const {
  // This comes first, since it makes the launches of the others fail too.
  for (const Peer &peer : peers)
    if (const ProcessId &id = peer.page().id; id.hasEnded())
      return fmt::format("process {}, which shares memory with this one, has ended", id.number);
  bool allStuck = !peers.empty() && *stalled >= patienceWithTheStuck;
  for (const Peer &peer : peers) {
    const Page &page = peer.page();
    if (page.hasFailed)
      return fmt::format("a launch has failed in process {}, which shares memory with this one",
                         page.id.number);
    allStuck &= page.idleRounds - peer.idleRoundsAtStall >= idleRoundsOfTheStuck;
  }
  if (allStuck)
    return "the kernels of every process that shares memory with this one are polling too";
  if (*stalled > patienceWithTheLate)
    return "no process that shares memory with this one has run anything for five minutes";
  return std::nullopt;
}

bool Processes::isAnyoneWaiting() {
  bool anyWaits = false;
  for (Peer &peer : peers) {
    uint64_t idleRounds = peer.page().idleRounds;
    anyWaits |= std::exchange(peer.idleRoundsSeen, idleRounds) != idleRounds;
  }
  // An exporter does not learn who has imported.
  return anyWaits || (exports > 0 && peers.empty());
}

} // namespace flyc::emu
