// The read-modify-write operations of global memory and LDS.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace flyc::emu {

struct AtomicOperation {
  /// The new value. 32-bit operations get and give zero-extended values.
  uint64_t (*combine)(uint64_t old, uint64_t operand, uint64_t second) = nullptr;
  uint8_t bytes = 4;
  /// For compare-and-swap, the second operand is the value to compare with.
  bool hasSecondOperand = false;
  /// Sums of floats never signal anything, which spares the race detector much work.
  bool isFloat = false;

  /// Applies it atomically, and returns the old value. `place` is aligned.
  uint64_t apply(std::byte *place, uint64_t operand, uint64_t second) const;
};

/// An operation's names: what follows `global_atomic_` (or `buffer_atomic_`, ...) and `ds_`. Null
/// where there is no such instruction, or where another row or column already has the name.
struct NamedAtomic {
  const char *gfx9Name;
  const char *gfx12Name;
  /// Without the `rtn` that the returning form has before its type.
  const char *dsName;
  AtomicOperation operation;
};

std::span<const NamedAtomic> namedAtomics();

/// gfx1250's barrier object, after `count` arrivals.
uint64_t arriveOnBarrierObject(uint64_t state, uint64_t count, uint64_t unused = 0);

} // namespace flyc::emu
