// The memory that a rank's kernels work in, and the table of addresses by which they find it.
#pragma once

#include "flyc/Arena.h"

namespace flyc::mega_moe {

/// All of it is zero before the first call. It depends on nothing that may differ between calls.
struct Regions {
  /// In the arena, where peers reach it.
  ArenaLayout symmetric;
  /// Scratch memory of the rank's own.
  ArenaLayout local;

  /// The region of that name, of either kind.
  const ArenaLayout::Region &operator[](std::string_view name) const;
  bool isSymmetric(std::string_view name) const;

  // The slot table is the address of each of the rank's own regions, and then for each symmetric
  // region its address on every rank.

  int ownSlot(std::string_view name) const;
  int firstPeerSlot(std::string_view name, int ranks) const;
  int slotCount(int ranks) const;
};

/// One rank's regions, on its device.
class RankMemory {
public:
  /// Throws unless the arena has the symmetric regions. They may lie at any offsets.
  RankMemory(Regions regions, const Arena &arena);

  const Arena &arena() const { return shared; }
  /// The slot table, as u64.
  const Array &slots() const { return table; }
  /// The rank's own copy of a region of either kind.
  TensorRef region(std::string_view name) const;
  HostArray download(std::string_view name) const;
  /// A local region. Each is an allocation of its own, so the emulator knows its exact bounds.
  const Array &local(std::string_view name) const;

private:
  std::vector<uint64_t> addresses() const;

  Regions regions;
  Arena shared;
  std::vector<Array> scratch;
  Array table;
};

} // namespace flyc::mega_moe
