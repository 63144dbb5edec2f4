// An arena of one process for each rank. The ranks meet twice: to exchange handles, and to learn
// that all have mapped them. A rank that fails still goes to the meeting, so that none waits for
// it.
#include "ArenaState.h"
#include "Support/Fail.h"
#include "TensorText.h"

#include <algorithm>
#include <cstring>
#include <fstream>

namespace flyc {
namespace {

/// What a rank says at a meeting.
struct Message {
  static constexpr uint64_t currentFormat = 0x01'61'6e'65'72'61'79'66; // "fyarena", version 1

  uint64_t format = currentFormat;
  int32_t rank = 0;
  int32_t isEmulated = 0;
  int64_t bytes = 0;
  uint64_t layoutHash = 0;
  uint64_t machineHash = 0;
  ProcessId process;
  MemoryHandle handle{};
  /// Empty unless the rank has failed.
  std::array<char, 512> failure{};
};

/// FNV-1a, as the ranks need not have been built alike.
uint64_t hashOf(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (unsigned char c : text)
    hash = (hash ^ c) * 0x100000001b3;
  return hash;
}

uint64_t hashOf(const ArenaLayout &layout) {
  std::string text;
  for (const ArenaLayout::Region &region : layout.regions())
    text +=
        fmt::format("{} {} {};", region.name, tensorText(region.type, region.shape), region.offset);
  return hashOf(text);
}

/// The same in all containers of a machine.
uint64_t machineHash() {
  std::string id;
  std::getline(std::ifstream("/proc/sys/kernel/random/boot_id"), id);
  return hashOf(id);
}

/// Runs `step`, tells every rank how it went, and throws if it failed on any.
std::vector<Message> meetAfter(const std::function<void()> &step, Message &mine, int ranks,
                               const AllGather &allGather) {
  try {
    step();
  } catch (const std::exception &error) {
    fmt::format_to_n(mine.failure.data(), mine.failure.size() - 1, "{}", error.what());
  }
  const std::vector<std::byte> bytes = allGather(std::as_bytes(std::span(&mine, 1)));
  std::vector<Message> all(ranks);
  if (bytes.size() != all.size() * sizeof(Message))
    fail("the all-gather gave {} bytes, but {} ranks send {} each", bytes.size(), ranks,
         sizeof(Message));
  std::memcpy(all.data(), bytes.data(), bytes.size());

  for (int rank = 0; rank < ranks; ++rank) {
    Message &message = all[rank];
    message.failure.back() = '\0';
    if (message.format != Message::currentFormat)
      fail("what the all-gather gave for rank {} is not from this version of flyc", rank);
    if (message.failure.front() != '\0')
      fail("rank {} cannot join the arena: {}", rank, message.failure.data());
    if (message.rank != rank)
      fail("the all-gather has rank {} in place {}", message.rank, rank);
  }
  return all;
}

/// Every rank sees the same messages, and so comes to the same conclusion.
void checkAgreement(const std::vector<Message> &all) {
  for (const Message &message : all) {
    const Message &first = all.front();
    if (message.layoutHash != first.layoutHash)
      fail("ranks 0 and {} have different layouts, of {} and {} bytes", message.rank, first.bytes,
           message.bytes);
    if (message.machineHash != first.machineHash)
      fail("ranks 0 and {} are on different machines, and an arena spans only one", message.rank);
    if (message.isEmulated != first.isEmulated)
      fail("of ranks 0 and {}, one has an emulated device and one a real one", message.rank);
    const Message &twin = *std::ranges::find(all, message.process, &Message::process);
    if (twin.rank != message.rank)
      fail("ranks {} and {} are in one process, which cannot open its own handles; use "
           "Arena::create",
           twin.rank, message.rank);
  }
}

} // namespace

Arena Arena::join(Device device, int rank, int ranks, const ArenaLayout &layout,
                  const AllGather &allGather, const ArenaOptions &options) {
  checkRank(0, ranks);
  if (!allGather)
    fail("joining an arena needs an all-gather");
  Message mine = {.rank = rank,
                  .isEmulated = device.isEmulated(),
                  .bytes = layout.bytes(),
                  .layoutHash = hashOf(layout),
                  .machineHash = machineHash(),
                  .process = ProcessId::self()};

  Owned own;
  auto offer = [&] {
    checkRank(rank, ranks);
    own = allocatePart(device, layout, options);
    mine.handle = peerDriverOf(device).exportMemory(own.get());
  };
  const std::vector<Message> all = meetAfter(offer, mine, ranks, allGather);
  checkAgreement(all);

  std::shared_ptr<State> state;
  auto map = [&] {
    std::vector<Owned> parts;
    std::vector<void *> bases;
    for (const Message &peer : all) {
      parts.push_back(peer.rank == rank
                          ? own
                          : device.state().own(Driver::Resource::Import,
                                               peerDriverOf(device).importMemory(peer.handle)));
      bases.push_back(parts.back().get());
    }
    state = std::make_shared<State>(device, rank, std::move(bases), layout);
    state->memory = std::move(parts);
  };
  for (const Message &peer : meetAfter(map, mine, ranks, allGather))
    state->processes.push_back(peer.process);
  return Arena(std::move(state));
}

} // namespace flyc
