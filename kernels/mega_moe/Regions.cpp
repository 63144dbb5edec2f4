#include "mega_moe/Regions.h"

#include <algorithm>

namespace flyc::mega_moe {
namespace {

using Region = ArenaLayout::Region;

int indexIn(const ArenaLayout &layout, std::string_view name) {
  return static_cast<int>(&layout.region(name) - layout.regions().data());
}

int countOf(const ArenaLayout &layout) { return static_cast<int>(layout.regions().size()); }

Arena checked(const Arena &arena, const ArenaLayout &needed) {
  for (const Region &region : needed.regions()) {
    if (std::ranges::count(arena.layout().regions(), region.name, &Region::name) == 0)
      throw ArgumentError("mega_moe: the arena has no region '" + region.name +
                          "', which MegaMoe::layout gives for this layer on " +
                          std::string(arena.device().arch()) +
                          "; was it laid out for another target, or another max_tokens?");
    const Region &found = arena.layout().region(region.name);
    if (found.type != region.type || found.shape != region.shape)
      throw ArgumentError("mega_moe: the arena's region '" + region.name +
                          "' has another type or shape than MegaMoe::layout gives for this layer");
  }
  return arena;
}

std::vector<Array> allocateZeroed(Device device, const ArenaLayout &layout) {
  std::vector<Array> arrays;
  for (const Region &region : layout.regions())
    arrays.emplace_back(device.allocate(region.type, region.shape)).fill(device.stream(), 0);
  device.stream().synchronize();
  return arrays;
}

} // namespace

const Region &Regions::operator[](std::string_view name) const {
  return (isSymmetric(name) ? symmetric : local).region(name);
}

bool Regions::isSymmetric(std::string_view name) const {
  return std::ranges::count(symmetric.regions(), name, &Region::name) != 0;
}

int Regions::ownSlot(std::string_view name) const {
  return isSymmetric(name) ? indexIn(symmetric, name) : countOf(symmetric) + indexIn(local, name);
}

int Regions::firstPeerSlot(std::string_view name, int ranks) const {
  return countOf(symmetric) + countOf(local) + indexIn(symmetric, name) * ranks;
}

int Regions::slotCount(int ranks) const {
  return countOf(symmetric) * (1 + ranks) + countOf(local);
}

RankMemory::RankMemory(Regions all, const Arena &arena)
    : regions(std::move(all)), shared(checked(arena, regions.symmetric)),
      scratch(allocateZeroed(arena.device(), regions.local)),
      table(arena.device().upload(addresses())) {}

std::vector<uint64_t> RankMemory::addresses() const {
  const int ranks = shared.ranks();
  std::vector<uint64_t> slots(regions.slotCount(ranks));
  for (const ArenaLayout *layout : {&regions.symmetric, &regions.local})
    for (const Region &each : layout->regions())
      slots[regions.ownSlot(each.name)] = reinterpret_cast<uint64_t>(region(each.name).data);
  for (const Region &each : regions.symmetric.regions())
    for (int peer = 0; peer < ranks; ++peer)
      slots[regions.firstPeerSlot(each.name, ranks) + peer] =
          reinterpret_cast<uint64_t>(shared.address(peer, each.name));
  return slots;
}

TensorRef RankMemory::region(std::string_view name) const {
  return regions.isSymmetric(name) ? shared.region(name).ref() : local(name).ref();
}

HostArray RankMemory::download(std::string_view name) const {
  return regions.isSymmetric(name) ? shared.region(name).download() : local(name).download();
}

const Array &RankMemory::local(std::string_view name) const {
  return scratch[indexIn(regions.local, name)];
}

} // namespace flyc::mega_moe
