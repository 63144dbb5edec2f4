// What a dispatch must leave in the arenas, whichever back end made it.
#pragma once

#include "kernels/mega_moe/Harness.h"

namespace flyc::test {

/// Holds every rank's arena, read by source token, to the batches of the last call. Slots may be in
/// any order.
void expectDelivered(const World &world, const std::vector<MegaMoeBatch> &batches);

/// Sets an environment variable, or with no value clears it, for as long as it lives.
class ScopedVariable {
public:
  ScopedVariable(std::string name, const std::optional<std::string> &value);
  ScopedVariable(const ScopedVariable &) = delete;
  ~ScopedVariable();

private:
  std::string name;
  std::optional<std::string> before;
};

/// Arenas as mori's allocator makes them: uncached, 4 GiB apart, and described by a window record.
class Windows {
public:
  /// For `World`, which must not outlive this.
  ArenaMaker maker();

private:
  std::vector<Arena> whole;
  std::vector<Array> records;
};

} // namespace flyc::test
