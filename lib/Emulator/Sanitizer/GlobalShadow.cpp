// Finds races and reads of unwritten bytes in global memory.
#include "Emulator/Sanitizer/GlobalShadow.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace flyc::emu {
namespace {

constexpr size_t mostRecords = 48;

/// Saves looking the allocation up again for each run. Null for the grid's constants.
class AllocationFinder {
public:
  explicit AllocationFinder(const Grid &grid) : memory(*grid.memory) {}

  Allocation *operator()(const Run &run) {
    if (!last || !last->contains(run.address, run.bytes))
      last = memory.find(run.address, run.bytes);
    return last;
  }

private:
  const AddressSpace &memory;
  Allocation *last = nullptr;
};

std::string describePlace(const Allocation *allocation, uint64_t address) {
  if (!allocation)
    return fmt::format("address {:#x}", address);
  return fmt::format("offset {} of an allocation of {} bytes", address - allocation->begin,
                     allocation->size);
}

} // namespace

/// The memory model, as it bears on one access and any earlier one.
class GlobalShadow::Order {
public:
  Order(const GlobalShadow &shadow, const Grid &grid, const View &view, const Stamp &next)
      : shadow(shadow), grid(grid), view(view), next(next) {}

  bool isUncached = false;

  bool isAtomicWith(const Record &earlier) const {
    // The host may set a flag that a kernel polls.
    if (earlier.kind == AccessKind::Read && earlier.scope != Scope::None && grid.isFill())
      return true;
    if (next.kind == AccessKind::Read && next.scope != Scope::None && earlier.isPlainWrite())
      return shadow.gridOf(earlier.group).isFill();
    return next.scope != Scope::None && earlier.scope != Scope::None &&
           std::min(next.scope, earlier.scope) >= scopeCovering(earlier);
  }

  bool precedes(const Record &earlier) const {
    if (earlier.group == next.group)
      return earlier.wave == next.wave || includes(view.local, earlier);
    return !missingStep(earlier);
  }

  /// What two accesses that are not ordered lack.
  std::string advice(const Record &earlier) const {
    if (next.scope != Scope::None && earlier.scope != Scope::None)
      return "both are atomic, but not at a scope that includes the other";
    if (earlier.group == next.group)
      return "no wait and barrier order the two";
    const Grid &theirs = shadow.gridOf(earlier.group);
    if (&theirs != &grid && !isKnown(view.learned, view.learned.finished, earlier))
      return "they belong to different launches, and no stream, event, synchronisation or flag "
             "orders the two";
    return missingStep(earlier);
  }

private:
  static bool includes(const GroupClock &clock, const Record &record) {
    size_t slot = record.wave * slotsPerWave + record.slot;
    return slot < clock.size() && clock[slot] >= record.time;
  }

  /// `clock` is one of `knowledge`'s.
  bool isKnown(const Knowledge &knowledge, const SparseClock &clock, const Record &earlier) const {
    return knowledge.ended.contains(shadow.gridOf(earlier.group).launchIndex) ||
           includes(clock.of(earlier.group), earlier);
  }

  Scope scopeCovering(const Record &earlier) const {
    if (earlier.group != next.group)
      return shadow.gridOf(earlier.group).device == grid.device ? Scope::Device : Scope::System;
    unsigned waves = grid.dispatch.wavesPerWorkgroup();
    return earlier.wave / waves == next.wave / waves ? Scope::Workgroup : Scope::Cluster;
  }

  /// Between groups, the earlier access must be known to have finished. A cached write must also
  /// have been written back, and a cached read must follow an invalidation. Null if all is well.
  const char *missingStep(const Record &earlier) const {
    const Grid &theirs = shadow.gridOf(earlier.group);
    if (grid.start->ended.contains(theirs.launchIndex))
      return nullptr;
    bool crossesDevices = theirs.device != grid.device;
    Scope needed = crossesDevices ? Scope::System : Scope::Device;
    bool passesData = earlier.kind != AccessKind::Read && !isUncached;
    // gfx1201 has one L2 for the whole device.
    bool sharesCache =
        !crossesDevices && !grid.isFill() && grid.dispatch.program->arch() == Arch::Gfx1201;
    bool needsWriteBack = passesData && earlier.scope < needed && !sharesCache;
    bool needsInvalidation = passesData && next.kind == AccessKind::Read && next.scope < needed;

    auto knows = [&](const Knowledge &knowledge, bool asWrittenBack) {
      return isKnown(knowledge,
                     asWrittenBack ? knowledge.writtenBack[crossesDevices] : knowledge.finished,
                     earlier);
    };
    if (!knows(view.learned, false))
      return "no release and acquire through an atomic order the two";
    if (needsWriteBack && !knows(view.learned, true))
      return crossesDevices ? "the writer signalled without a release fence of system scope"
                            : "the writer signalled without a release fence of agent scope";
    if (needsInvalidation && !knows(view.acquired[crossesDevices], needsWriteBack))
      return crossesDevices ? "the reader has no acquire fence of system scope after the signal"
                            : "the reader has no acquire fence of agent scope after the signal";
    return nullptr;
  }

  const GlobalShadow &shadow;
  const Grid &grid;
  const View &view;
  const Stamp &next;
};

void GlobalShadow::beginLaunch(const std::shared_ptr<Grid> &grid, const History &before) {
  grid->firstGroup = nextGroup;
  grid->launchIndex = uint32_t(grids.size());
  grid->start = std::make_shared<Knowledge>(before.epoch == epoch ? before.knowledge : Knowledge());
  nextGroup += uint32_t(grid->dispatch.clusters().volume());
  grids.push_back(grid);
}

History GlobalShadow::endLaunch(const Grid &grid, Knowledge learned) {
  ended.add(grid.launchIndex);
  learned.join(*grid.start);
  learned.ended.add(grid.launchIndex);
  // Clocks would otherwise grow with every launch of a chain.
  auto hasEnded = [&](uint32_t group) { return learned.ended.contains(gridOf(group).launchIndex); };
  learned.finished.removeIf(hasEnded);
  for (SparseClock &clock : learned.writtenBack)
    clock.removeIf(hasEnded);
  return {epoch, std::move(learned)};
}

History GlobalShadow::checkFill(const std::shared_ptr<Grid> &grid, const History &before,
                                uint64_t address, uint64_t bytes) {
  // That covers flags and counters, and keeps the shadow of a large fill small.
  constexpr uint64_t mostBytes = 64 << 10;
  beginLaunch(grid, before);
  History after = endLaunch(*grid, {});
  const Run run = {address, uint32_t(std::min(bytes, mostBytes))};
  const Stamp stamp = {.group = grid->firstGroup, .time = 1, .kind = AccessKind::Write};
  check(*grid, {.learned = *grid->start}, {stamp, {&run, 1}, pointerTo(address)});
  return after;
}

bool GlobalShadow::isBehind(const History &history) const {
  return grids.empty() ||
         (history.epoch == epoch && history.knowledge.ended.size() == grids.size());
}

void GlobalShadow::forget() {
  uint64_t next = epoch + 1;
  *this = {};
  epoch = next;
}

const Grid &GlobalShadow::gridOf(uint32_t group) const {
  auto after = std::ranges::upper_bound(grids, group, {}, &Grid::firstGroup);
  return **std::prev(after);
}

const Fault *GlobalShadow::uninitializedRead(const Grid &grid) const {
  auto found = uninitializedReads.find(&grid);
  return found == uninitializedReads.end() ? nullptr : &found->second;
}

GlobalShadow::Page &GlobalShadow::pageAt(uint64_t address) {
  if (!lastPage || lastPageNumber != address / pageBytes) {
    lastPageNumber = address / pageBytes;
    lastPage = &pages[lastPageNumber];
  }
  return *lastPage;
}

Site GlobalShadow::siteOf(const Record &record, unsigned byte) const {
  const Grid &grid = gridOf(record.group);
  return {&grid, record.group - grid.firstGroup, record.wave, record.pc, record.laneAt(byte)};
}

void GlobalShadow::check(const Grid &grid, const View &view, const Access &access) {
  bool isRead = access.stamp.kind == AccessKind::Read;
  if (!isRead)
    checkWritten(grid, access);
  if (isRead ? recordRead(grid, access) : recordWrite(access))
    checkRaces(grid, view, access);
}

GlobalShadow::Footprint &GlobalShadow::addFootprint(std::span<const Run> runs, uint64_t shape) {
  uint64_t address = runs.front().address;
  Pattern &pattern = patternsByHash[shape];
  if (pattern.empty())
    for (const Run &run : runs)
      pattern.push_back({run.address - address, run.bytes, 0, run.firstLane});
  return footprints.emplace_back(Footprint{address, &pattern});
}

/// Deals with the pages that need no granules, and returns whether there are others.
bool GlobalShadow::recordRead(const Grid &grid, const Access &access) {
  uint64_t shape = shapeHash(access.runs);
  Footprint *&footprint = readsByHash[placedHash(shape, access.runs.front().address)];
  if (footprint) {
    addReader(grid, *footprint, access.stamp);
    return footprint->touchesGranules;
  }

  footprint = &addFootprint(access.runs, shape);
  footprint->stamps.push_back(access.stamp);
  checkWritten(grid, access);
  for (const Run &run : access.runs) {
    for (uint64_t start = run.address / pageBytes * pageBytes; start < run.address + run.bytes;
         start += pageBytes) {
      Page &page = pageAt(start);
      if (page.firstWrites)
        makeGranules(page, start);
      if (page.granules)
        footprint->touchesGranules = true;
      else if (page.footprints.empty() || page.footprints.back() != footprint)
        page.footprints.push_back(footprint);
    }
  }
  return footprint->touchesGranules;
}

/// As recordRead, for writes and atomics.
bool GlobalShadow::recordWrite(const Access &access) {
  bool touchesGranules = false;
  auto prepare = [&](uint64_t address, const Record &record, const std::byte *) {
    Page &page = pageAt(address);
    bool isFirstTouch =
        page.firstWrites
            ? !(page.firstWrites->masks[address % pageBytes / Granule::size] & record.bytes)
            : page.footprints.empty();
    if (!page.granules && (!isFirstTouch || record.kind != AccessKind::Write))
      makeGranules(page, address / pageBytes * pageBytes);
    touchesGranules |= page.granules != nullptr;
  };
  for (const Run &run : access.runs)
    forEachGranule(access.stamp, run, nullptr, prepare);

  Footprint *footprint = nullptr;
  auto add = [&](uint64_t address, const Record &record, const std::byte *values) {
    Page &page = pageAt(address);
    if (page.granules)
      return;
    if (!footprint) {
      footprint = &addFootprint(access.runs, shapeHash(access.runs));
      footprint->stamps.push_back(access.stamp);
    }
    if (!page.firstWrites)
      page.firstWrites = std::make_unique<FirstWrites>();
    if (page.footprints.empty() || page.footprints.back() != footprint)
      page.footprints.push_back(footprint);
    page.firstWrites->masks[address % pageBytes / Granule::size] |= record.bytes;
    std::copy_n(values, std::popcount(record.bytes),
                &page.firstWrites->values[address % pageBytes + std::countr_zero(record.bytes)]);
  };
  for (const Run &run : access.runs)
    forEachGranule(access.stamp, run, access.data, add);
  return touchesGranules;
}

void GlobalShadow::addReader(const Grid &grid, Footprint &footprint, const Stamp &stamp) {
  for (Stamp &reader : footprint.stamps) {
    if (reader.hasSameWave(stamp) && reader.slot == stamp.slot && reader.scope == stamp.scope) {
      reader = stamp;
      return;
    }
    // Groups that cannot communicate are checked one after another. Any write that is still to
    // come races with the earlier group's read already.
    if (reader.group != stamp.group && !grid.dispatch.program->communicates() &&
        &gridOf(reader.group) == &grid)
      return;
  }
  if (footprint.stamps.size() < mostRecords)
    footprint.stamps.push_back(stamp);
  else
    footprint.stamps.back() = stamp;
}

void GlobalShadow::makeGranules(Page &page, uint64_t pageAddress) {
  page.granules = std::make_unique<decltype(page.granules)::element_type>();
  std::unique_ptr<FirstWrites> writes = std::move(page.firstWrites);
  auto replay = [&](uint64_t address, const Record &record, const std::byte *) {
    uint64_t offset = address - pageAddress;
    if (offset >= pageBytes)
      return;
    const std::byte *values =
        writes ? &writes->values[offset + std::countr_zero(record.bytes)] : nullptr;
    (*page.granules)[offset / Granule::size].add(record, values, TotalOrder(), mostRecords);
  };
  for (Footprint *footprint : std::exchange(page.footprints, {})) {
    footprint->touchesGranules = true;
    for (Run run : *footprint->pattern) {
      run.address += footprint->address;
      if (run.address < pageAddress + pageBytes && run.address + run.bytes > pageAddress)
        for (const Stamp &stamp : footprint->stamps)
          forEachGranule(stamp, run, nullptr, replay);
    }
  }
}

void GlobalShadow::checkWritten(const Grid &grid, const Access &access) {
  const Stamp &stamp = access.stamp;
  AllocationFinder allocationOf(grid);
  for (const Run &run : access.runs) {
    Allocation *allocation = allocationOf(run);
    if (!allocation)
      continue;
    uint64_t offset = run.address - allocation->begin;
    if (stamp.kind != AccessKind::Write) {
      // Compilers widen scalar loads, so only the first byte is sure to be meant.
      bool isScalar = stamp.slot == unsigned(Queue::Scalar);
      std::optional<uint64_t> missing =
          allocation->written.firstMissing(offset, isScalar ? 1 : run.bytes);
      if (missing && !uninitializedRead(grid)) {
        Record record{stamp};
        record.laneOffset = int16_t(run.firstLane * stamp.laneBytes);
        uninitializedReads[&grid] =
            makeFault(siteOf(record, *missing - offset), Finding::UninitializedRead,
                      fmt::format("{} at {}, which nothing has written", nameOf(stamp.kind),
                                  describePlace(allocation, allocation->begin + *missing)));
      }
    }
    if (stamp.kind != AccessKind::Read)
      allocation->written.add(offset, run.bytes);
  }
}

void GlobalShadow::checkRaces(const Grid &grid, const View &view, const Access &access) {
  Order order(*this, grid, view, access.stamp);
  AllocationFinder allocationOf(grid);
  const Allocation *allocation = nullptr;
  auto add = [&](uint64_t address, const Record &record, const std::byte *values) {
    Page &page = pageAt(address);
    if (!page.granules)
      return;
    Granule &granule = (*page.granules)[address % pageBytes / Granule::size];
    std::optional<Conflict> conflict = granule.add(record, values, order, mostRecords);
    if (!conflict)
      return;
    Fault fault = makeFault(
        siteOf(record, conflict->byte), Finding::DataRace,
        fmt::format("{} at {} races with {} {}", nameOf(record.kind),
                    describePlace(allocation, address + conflict->byte),
                    gridOf(conflict->earlier.group).isFill() ? "a fill's" : "another wave's",
                    nameOf(conflict->earlier.kind)));
    fault.text += note(siteOf(conflict->earlier, conflict->byte), "the other side is");
    fault.text += "\n  note: " + order.advice(conflict->earlier);
    throw std::move(fault);
  };
  for (const Run &run : access.runs) {
    allocation = allocationOf(run);
    order.isUncached = allocation && allocation->isUncached;
    forEachGranule(access.stamp, run, access.data, add);
  }
}

} // namespace flyc::emu
