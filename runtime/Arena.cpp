// Arenas within one process and from elsewhere, and what every arena does.
#include "ArenaState.h"
#include "InterruptWatch.h"
#include "Support/Fail.h"

#include <algorithm>
#include <thread>

namespace flyc {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr int mostRanks = 1024;
/// A rank may end as soon as its own kernels have, when those of the others are nearly done.
constexpr auto graceAfterAnEnd = 2s;

/// The start of mori's ccoWindowDevice.
struct WindowRecord {
  uint64_t base;
  /// In units of 4 GiB.
  uint32_t stride;
  int32_t rank;
};

Array uploadTable(Device device, int rank, const std::vector<void *> &bases) {
  checkRank(rank, std::ssize(bases));
  for (size_t peer = 0; peer < bases.size(); ++peer) {
    if (!bases[peer] || reinterpret_cast<uintptr_t>(bases[peer]) % 16 != 0)
      fail("rank {}'s part of the arena starts at {}, which is null or not aligned to 16 bytes",
           peer, bases[peer]);
  }
  return device.upload(u64, {std::ssize(bases)}, std::as_bytes(std::span(bases)));
}

void checkDisjoint(std::vector<void *> bases, const ArenaLayout &layout) {
  std::ranges::sort(bases);
  for (size_t i = 1; i < bases.size(); ++i)
    if (static_cast<char *>(bases[i]) - static_cast<char *>(bases[i - 1]) < layout.bytes())
      fail("the ranks' parts at {} and {} overlap, as the layout takes {} bytes", bases[i - 1],
           bases[i], layout.bytes());
}

std::optional<int> firstEndedRank(const std::vector<ProcessId> &processes) {
  const auto ended = std::ranges::find_if(processes, &ProcessId::hasEnded);
  return ended == processes.end() ? std::nullopt : std::optional<int>(ended - processes.begin());
}

/// Nothing once the stream is idle, or else why waiting is of no use.
std::optional<std::string> pollUntilIdle(const Arena::State &arena, const Stream &stream,
                                         std::chrono::duration<double> timeout) {
  PeerDriver &driver = peerDriverOf(arena.device);
  const Clock::time_point start = Clock::now();
  const InterruptWatch interrupts(true);
  Clock::time_point lastLook = start;
  std::optional<int> ended;
  while (!driver.isIdle(stream.handle())) {
    const Clock::time_point now = Clock::now();
    if (InterruptWatch::flag())
      return "it was interrupted";
    if (now - start > timeout)
      return fmt::format("its work has not finished after {:g} s; a rank may be stuck, or may not "
                         "have made the same call",
                         timeout.count());
    if (ended && now - lastLook > graceAfterAnEnd)
      return fmt::format("rank {} (process {}) has ended", *ended, arena.processes[*ended].number);
    if (!ended && now - lastLook > 100ms) {
      ended = firstEndedRank(arena.processes);
      lastLook = now;
    }
    // The first millisecond is polled through, and later a wait grows by at most a sixteenth.
    if (now - start > 1ms)
      std::this_thread::sleep_for(std::min<Clock::duration>((now - start) / 16, 10ms));
  }
  return std::nullopt;
}

} // namespace

PeerDriver &peerDriverOf(Device device) {
  PeerDriver *driver = device.state().driver->peers();
  if (!driver)
    fail("arenas need HIP or the emulator, and {} has neither", describe(device));
  return *driver;
}

void checkRank(int rank, int64_t ranks) {
  if (ranks < 1 || ranks > mostRanks)
    fail("an arena has 1 to {} ranks, not {}", mostRanks, ranks);
  if (rank < 0 || rank >= ranks)
    fail("there is no rank {}: they are numbered 0 to {}", rank, ranks - 1);
}

Owned allocatePart(Device device, const ArenaLayout &layout, const ArenaOptions &options) {
  refuseDuringCapture("allocate");
  if (layout.bytes() == 0)
    fail("the arena's layout is empty");
  const Device::State &state = device.state();
  PeerDriver &driver = peerDriverOf(device);
  Owned part = options.cached
                   ? state.allocate(layout.bytes())
                   : state.own(Driver::Resource::Memory, driver.allocateUncached(layout.bytes()));
  state.driver->fill(state.transferStream.get(), part.get(), 0, layout.bytes());
  state.driver->synchronizeStream(state.transferStream.get());
  return part;
}

Arena::State::State(Device device, int rank, std::vector<void *> mapped, ArenaLayout layout)
    : device(device), rank(rank), bases(std::move(mapped)), layout(std::move(layout)),
      table(uploadTable(device, rank, bases)) {
  checkDisjoint(bases, this->layout);
}

std::vector<Arena> Arena::create(std::span<const Device> devices, const ArenaLayout &layout,
                                 const ArenaOptions &options) {
  checkRank(0, std::ssize(devices));
  for (const Device &device : devices) {
    if (std::ranges::count(devices, device) > 1)
      fail("each rank needs a device of its own, but {} is given twice", describe(device));
    if (device.isEmulated() != devices[0].isEmulated())
      fail("{} cannot share memory with {}", describe(device), describe(devices[0]));
  }

  std::vector<Owned> parts;
  std::vector<void *> bases;
  for (const Device &device : devices) {
    for (const Device &peer : devices)
      if (peer != device)
        peerDriverOf(device).reach(peer.ordinal());
  }
  for (const Device &device : devices) {
    parts.push_back(allocatePart(device, layout, options));
    bases.push_back(parts.back().get());
  }

  std::vector<Arena> arenas;
  for (int rank = 0; rank < std::ssize(devices); ++rank) {
    auto state = std::make_shared<State>(devices[rank], rank, bases, layout);
    state->memory = parts;
    arenas.push_back(Arena(std::move(state)));
  }
  return arenas;
}

Arena Arena::adopt(Device device, int rank, std::span<void *const> bases,
                   const ArenaLayout &layout) {
  return Arena(
      std::make_shared<State>(device, rank, std::vector(bases.begin(), bases.end()), layout));
}

Arena Arena::adoptWindow(Device device, void *window, int ranks, const ArenaLayout &layout) {
  refuseDuringCapture("read a window");
  checkRank(0, ranks);
  if (!window)
    fail("the window's address is null");
  WindowRecord record{};
  device.state().transfer(&record, window, sizeof record, Driver::Direction::ToHost);

  std::vector<void *> bases(ranks);
  for (uint64_t peer = 0; peer < bases.size(); ++peer)
    bases[peer] = reinterpret_cast<void *>(record.base + (peer * record.stride << 32));
  try {
    auto state = std::make_shared<State>(device, record.rank, std::move(bases), layout);
    state->window = window;
    return Arena(std::move(state));
  } catch (const Error &error) {
    fail("the window at {} has base {:#x}, stride {} and rank {}: {}", window, record.base,
         record.stride, record.rank, error.what());
  }
}

Device Arena::device() const { return state->device; }
int Arena::rank() const { return state->rank; }
int Arena::ranks() const { return static_cast<int>(state->bases.size()); }
const ArenaLayout &Arena::layout() const { return state->layout; }
void *Arena::window() const { return state->window; }
const Array &Arena::peers() const { return state->table; }

void *Arena::address(int peer, std::string_view region) const {
  checkRank(peer, ranks());
  return static_cast<std::byte *>(state->bases[peer]) + layout().offset(region);
}

Array Arena::region(std::string_view name) const {
  const ArenaLayout::Region &found = layout().region(name);
  const Owned memory(state, address(rank(), name));
  return device().state().arrayOver(memory, found.type, found.shape);
}

void Arena::synchronize(const Stream &stream, std::chrono::duration<double> timeout) const {
  refuseDuringCapture("synchronise");
  if (stream.device() != device())
    fail("the stream belongs to {}, but the arena to {}", describe(stream.device()),
         describe(device()));
  if (!(timeout.count() > 0))
    fail("the timeout must be positive, not {} s", timeout.count());

  // With every rank in sight, the emulator finds a deadlock at once and says where it is.
  if (device().isEmulated() && state->processes.empty())
    return stream.synchronize();

  if (const std::optional<std::string> obstacle = pollUntilIdle(*state, stream, timeout)) {
    const std::string reason =
        fmt::format("rank {} of {} gave up waiting: {}", rank(), ranks(), *obstacle);
    if (!peerDriverOf(device()).giveUp(stream.handle(), reason)) {
      device().state().isStuck = true;
      throw Error(reason);
    }
  }
  device().state().isStuck = false;
  stream.synchronize();
}

} // namespace flyc
