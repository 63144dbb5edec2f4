// Finds races and reads of unwritten bytes in global memory, within launches and between them.
#pragma once

#include "Emulator/Core/Report.h"
#include "Emulator/Sanitizer/Flags.h"
#include "Emulator/Sanitizer/Granule.h"

#include <llvm/ADT/DenseMap.h>

#include <deque>

namespace flyc::emu {

/// Most pages are only read, or have each byte written once. Such a page keeps just a list of the
/// instructions that touched it, with a read stored once however often it recurs. Any other access
/// replays that list into granules.
///
/// One thread at a time may use it.
class GlobalShadow {
public:
  /// Gives the grid its groups, its index and its starting knowledge.
  void beginLaunch(const std::shared_ptr<Grid> &grid, const History &before);
  /// Gives what is known after it, if its waves have come to know `learned`.
  History endLaunch(const Grid &grid, Knowledge learned);
  /// Checks a fill that has just been made as a launch of its own. Throws a Fault.
  History checkFill(const std::shared_ptr<Grid> &grid, const History &before, uint64_t address,
                    uint64_t bytes);

  size_t launchCount() const { return grids.size(); }
  bool isIdle() const { return ended.size() == grids.size(); }
  /// Whether every launch on record has ended by then, so that nothing later can race with one.
  bool isBehind(const History &history) const;
  /// All that has ended so far.
  History present() const { return {epoch, {.ended = ended}}; }
  /// Drops all records and starts an epoch. It must be idle.
  void forget();

  /// Throws a Fault at a race. Every run lies in an allocation, or in the grid's constants.
  void check(const Grid &grid, const View &view, const Access &access);
  /// The launch's first, or null. It is kept back, as it may turn out to be half of a race.
  const Fault *uninitializedRead(const Grid &grid) const;

  const Grid &gridOf(uint32_t group) const;

  Flags flags;

private:
  static constexpr uint64_t pageBytes = 4096;

  static constexpr size_t granulesPerPage = pageBytes / Granule::size;

  /// The runs of an access, with addresses counted from that of its first.
  using Pattern = std::vector<Run>;

  /// The reads of exactly these bytes, or one write.
  struct Footprint {
    uint64_t address = 0;
    const Pattern *pattern = nullptr;
    llvm::SmallVector<Stamp, 1> stamps;
    bool touchesGranules = false;
  };

  struct FirstWrites {
    std::array<uint16_t, granulesPerPage> masks;
    std::array<std::byte, pageBytes> values;
  };

  struct Page {
    /// Writes if there are `firstWrites`, and otherwise reads. Empty if there are `granules`.
    std::vector<Footprint *> footprints;
    std::unique_ptr<FirstWrites> firstWrites;
    std::unique_ptr<std::array<Granule, granulesPerPage>> granules;
  };

  class Order;

  Page &pageAt(uint64_t address);
  Footprint &addFootprint(std::span<const Run> runs, uint64_t shape);
  bool recordWrite(const Access &access);
  bool recordRead(const Grid &grid, const Access &access);
  void addReader(const Grid &grid, Footprint &footprint, const Stamp &stamp);
  void makeGranules(Page &page, uint64_t pageAddress);
  void checkWritten(const Grid &grid, const Access &access);
  void checkRaces(const Grid &grid, const View &view, const Access &access);
  Site siteOf(const Record &record, unsigned byte) const;

  std::vector<std::shared_ptr<Grid>> grids;
  LaunchSet ended;
  uint32_t nextGroup = 0;
  uint64_t epoch = 1;
  std::unordered_map<const Grid *, Fault> uninitializedReads;

  std::unordered_map<uint64_t, Pattern> patternsByHash;
  std::deque<Footprint> footprints;
  llvm::DenseMap<uint64_t, Footprint *> readsByHash;
  std::unordered_map<uint64_t, Page> pages;
  uint64_t lastPageNumber = 0;
  Page *lastPage = nullptr;
};

} // namespace flyc::emu
