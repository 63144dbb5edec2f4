// The memory that kernels may touch. A device address is the host address of the same byte.
#pragma once

#include "Emulator/Memory/Mapping.h"
#include "Emulator/Sanitizer/WrittenBytes.h"

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

namespace flyc::emu {

inline uint64_t addressOf(const void *pointer) { return reinterpret_cast<uintptr_t>(pointer); }
inline std::byte *pointerTo(uint64_t address) { return reinterpret_cast<std::byte *>(address); }

struct Allocation {
  enum class Kind : uint8_t {
    Device,
    PinnedHost,
    RegisteredHost,
    /// Host memory too, but ranges may overlap.
    Loan,
    /// A segment of a loaded code object.
    Module,
    /// Another process's device memory. Its `device` is the one that opened it.
    Import,
  };

  Kind kind = Kind::Device;
  uint64_t begin = 0;
  uint64_t size = 0;
  /// -1 for host memory, which every device reaches.
  int device = -1;
  bool isReadOnly = false;
  /// It bypasses the caches, so sharing it needs waits but no write-back or invalidation.
  bool isUncached = false;
  /// Null for memory that the host program owns.
  std::shared_ptr<Mapping> mapping;
  WrittenBytes written;

  /// Whether another process may use it.
  bool isShared() const { return mapping && mapping->isShared(); }
  bool contains(uint64_t address, uint64_t bytes) const {
    return address - begin <= size && bytes <= size - (address - begin);
  }
};

/// It changes only while no wave runs, so looking up needs no lock.
class AddressSpace {
public:
  Allocation &add(Allocation allocation);
  std::unique_ptr<Allocation> remove(const Allocation &allocation);

  /// One that holds the whole range, or null.
  Allocation *find(uint64_t address, uint64_t bytes) const;
  Allocation *findLoan(uint64_t address, uint64_t bytes) const;
  /// Whether any allocation but a loan shares a byte with the range.
  bool overlaps(uint64_t address, uint64_t bytes) const;
  /// The one closest to `address`, to name in a report. Null if none is near.
  const Allocation *nearest(uint64_t address) const;

private:
  std::map<uint64_t, std::unique_ptr<Allocation>> disjoint;
  std::vector<std::unique_ptr<Allocation>> loans;
};

} // namespace flyc::emu
