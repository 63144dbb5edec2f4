// Clears ordinary LDS traffic a whole instruction at a time.
#pragma once

#include "Emulator/Sanitizer/LdsOrder.h"

#include <llvm/ADT/DenseMap.h>

#include <deque>

namespace flyc::emu {

/// Loops touch the same sets of bytes again and again, in every workgroup. Each such footprint is
/// stored once, with its latest uses and the footprints that it overlaps. An access is in the clear
/// if all of their uses precede it. This never reports anything: in doubt, it hands over.
class LdsFootprints {
public:
  explicit LdsFootprints(size_t ldsBytes);

  /// Forgets the uses, and keeps the footprints for the next workgroup.
  void clear();
  /// Records the access if it is plainly no finding. Otherwise it changes nothing.
  bool tryToAdd(const Access &access, const LdsOrder &order);
  /// The recorded uses, oldest first. A write has the values that LDS is to hold in the end.
  std::vector<Access> history() const;

private:
  struct Use {
    Stamp stamp;
    uint64_t sequence;
  };

  /// Some bytes of one granule.
  struct Part {
    uint16_t granule;
    uint16_t bytes;
  };

  struct Footprint {
    /// A run's `dataOffset` is its address, which is its place in `values`.
    std::vector<Run> runs;
    std::vector<Part> parts;
    unsigned firstGranule = UINT32_MAX;
    unsigned lastGranule = 0;
    /// Itself among them.
    std::vector<const Footprint *> overlapping;
    llvm::SmallVector<Use, 2> reads;
    std::optional<Use> write;
  };

  /// Null if there are too many.
  Footprint *footprintOf(std::span<const Run> runs);
  void findOverlaps(Footprint &added);
  void addRead(Footprint &footprint, const Stamp &stamp);

  std::deque<Footprint> footprints;
  llvm::DenseMap<uint64_t, Footprint *> byHash;
  uint64_t sequence = 0;
  /// A mask for each granule.
  std::vector<uint16_t> written;
  std::vector<uint16_t> marked;
  std::vector<std::byte> values;
};

} // namespace flyc::emu
