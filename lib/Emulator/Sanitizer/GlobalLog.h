// Feeds a cluster's global accesses to the shadow in the order of the clusters, whatever the
// threads.
#pragma once

#include "Emulator/Sanitizer/GlobalShadow.h"

namespace flyc::emu {

class CommitOrder;

class GlobalLog {
public:
  /// Accesses that were made before the cluster's turn.
  class Backlog {
  public:
    void add(const ResidentWave &wave, const Access &access);
    /// Throws a Fault.
    void check(GlobalShadow &shadow) const;
    size_t bytes() const { return runs.size() * sizeof(Run) + data.size(); }

  private:
    struct Entry {
      Stamp stamp;
      std::shared_ptr<const View> view;
      size_t runCount;
      size_t dataBytes;
    };

    const Grid *grid = nullptr;
    std::vector<Entry> entries;
    std::vector<Run> runs;
    std::vector<std::byte> data;
  };

  explicit GlobalLog(GlobalShadow &shadow) : shadow(shadow) {}

  /// From now until `takeBacklog`, accesses are held back until it is cluster `index`'s turn.
  void deferTo(CommitOrder &commitOrder, uint64_t index);
  Backlog takeBacklog();

  /// Throws a Fault.
  void record(const ResidentWave &wave, const Access &access);

  GlobalShadow &shadow;

private:
  CommitOrder *order = nullptr;
  uint64_t cluster = 0;
  Backlog backlog;
};

} // namespace flyc::emu
