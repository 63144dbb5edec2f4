// Clears ordinary LDS traffic a whole instruction at a time.
#include "Emulator/Sanitizer/LdsFootprints.h"

#include <algorithm>

namespace flyc::emu {

LdsFootprints::LdsFootprints(size_t ldsBytes)
    : written(ldsBytes / Granule::size + 1), marked(written.size()), values(ldsBytes) {}

void LdsFootprints::clear() {
  for (Footprint &footprint : footprints) {
    footprint.reads.clear();
    footprint.write.reset();
  }
  std::ranges::fill(written, 0);
}

LdsFootprints::Footprint *LdsFootprints::footprintOf(std::span<const Run> runs) {
  // Addresses that depend on data would make a new one each time.
  constexpr size_t mostFootprints = 2048;
  uint64_t hash = placedHash(shapeHash(runs), runs.front().address);
  if (Footprint *known = byHash.lookup(hash))
    return known;
  if (footprints.size() == mostFootprints)
    return nullptr;

  Footprint &footprint = footprints.emplace_back();
  for (const Run &run : runs) {
    footprint.runs.push_back({run.address, run.bytes, uint32_t(run.address), run.firstLane});
    forEachGranule({}, run, nullptr,
                   [&](uint64_t address, const Record &record, const std::byte *) {
                     unsigned granule = address / Granule::size;
                     footprint.parts.push_back({uint16_t(granule), record.bytes});
                     footprint.firstGranule = std::min(footprint.firstGranule, granule);
                     footprint.lastGranule = std::max(footprint.lastGranule, granule);
                   });
  }
  findOverlaps(footprint);
  return byHash[hash] = &footprint;
}

void LdsFootprints::findOverlaps(Footprint &added) {
  for (Part part : added.parts)
    marked[part.granule] |= part.bytes;
  auto isMarked = [&](Part part) { return (marked[part.granule] & part.bytes) != 0; };
  for (Footprint &other : footprints) {
    if (other.lastGranule < added.firstGranule || added.lastGranule < other.firstGranule ||
        std::ranges::none_of(other.parts, isMarked))
      continue;
    added.overlapping.push_back(&other);
    if (&other != &added)
      other.overlapping.push_back(&added);
  }
  for (Part part : added.parts)
    marked[part.granule] = 0;
}

void LdsFootprints::addRead(Footprint &footprint, const Stamp &stamp) {
  auto &uses = footprint.reads;
  auto *same = std::ranges::find_if(uses, [&](const Use &use) {
    return use.stamp.wave == stamp.wave && use.stamp.slot == stamp.slot;
  });
  if (same == uses.end())
    uses.push_back({stamp, ++sequence});
  else
    *same = {stamp, ++sequence};
}

bool LdsFootprints::tryToAdd(const Access &access, const LdsOrder &order) {
  const Stamp &stamp = access.stamp;
  bool isWrite = stamp.isPlainWrite();
  if (!isWrite && stamp.kind != AccessKind::Read)
    return false;
  Footprint *footprint = footprintOf(access.runs);
  if (!footprint)
    return false;

  auto precedes = [&](const Use &use) { return order.precedes(use.stamp); };
  for (const Footprint *other : footprint->overlapping)
    if ((other->write && !precedes(*other->write)) ||
        (isWrite && !std::ranges::all_of(other->reads, precedes)))
      return false;

  bool isFirstUse = footprint->reads.empty() && !footprint->write;
  if (!isWrite) {
    auto isUnwritten = [&](Part part) { return (part.bytes & ~written[part.granule]) != 0; };
    if (isFirstUse && std::ranges::any_of(footprint->parts, isUnwritten))
      return false;
    addRead(*footprint, stamp);
    return true;
  }

  if (isFirstUse)
    for (Part part : footprint->parts)
      written[part.granule] |= part.bytes;
  for (const Run &run : access.runs)
    std::memcpy(&values[run.address], access.data + run.dataOffset, run.bytes);
  footprint->reads.clear();
  footprint->write = {stamp, ++sequence};
  return true;
}

std::vector<Access> LdsFootprints::history() const {
  std::map<uint64_t, Access> bySequence;
  for (const Footprint &footprint : footprints) {
    for (const Use &use : footprint.reads)
      bySequence[use.sequence] = {use.stamp, footprint.runs};
    if (const std::optional<Use> &use = footprint.write)
      bySequence[use->sequence] = {use->stamp, footprint.runs, values.data()};
  }
  std::vector<Access> accesses;
  accesses.reserve(bySequence.size());
  for (const auto &[number, access] : bySequence)
    accesses.push_back(access);
  return accesses;
}

} // namespace flyc::emu
