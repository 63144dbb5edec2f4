// The race detector's memory of 16 bytes, in LDS and in global memory alike.
#pragma once

#include "Emulator/Core/WaitQueues.h"

#include <llvm/ADT/SmallVector.h>

#include <cstring>
#include <span>

namespace flyc::emu {

/// The last two are atomic. An Update can signal to other waves; a sum of floats is taken not to.
enum class AccessKind : uint8_t { Read, Write, Update, Accumulate };

/// Adjoining bytes that one instruction accesses.
struct Run {
  uint64_t address;
  uint32_t bytes;
  /// For a write, where its values are in the access's data.
  uint32_t dataOffset;
  uint32_t firstLane;
};

/// A hash of the runs' sizes, lanes and distances from the first. The terms are independent, so
/// the host computes several at once.
inline uint64_t shapeHash(std::span<const Run> runs) {
  uint64_t hash = 0;
  uint64_t salt = 0;
  for (const Run &run : runs) {
    salt += 0x2545f4914f6cdd1d;
    uint64_t term = (run.address - runs.front().address + salt) * 0x9e3779b97f4a7c15 +
                    (uint64_t(run.bytes) << 6 | run.firstLane);
    term = (term ^ term >> 32) * 0xd6e8feb86659fd93;
    hash += term ^ term >> 32;
  }
  return hash;
}

/// A hash of the runs themselves. The top bit is clear, as llvm::DenseMap reserves the top keys.
inline uint64_t placedHash(uint64_t shape, uint64_t firstAddress) {
  return (shape + firstAddress * 0x9e3779b97f4a7c15) >> 1;
}

/// Who made an access, and when.
struct Stamp {
  uint32_t group = 0;
  /// Its number in the queue.
  uint32_t time = 0;
  uint32_t pc = 0;
  uint16_t wave = 0;
  uint8_t slot = 0;
  /// 0 for an instruction without lanes.
  uint8_t laneBytes = 0;
  AccessKind kind = AccessKind::Read;
  Scope scope = Scope::None;
  /// An atomic access that returns the value, which proves that the writes it saw have happened.
  bool observes = false;

  bool isPlainWrite() const { return kind == AccessKind::Write && scope == Scope::None; }
  bool hasSameWave(const Stamp &other) const { return wave == other.wave && group == other.group; }
};

/// All that one instruction accesses in one space.
struct Access {
  Stamp stamp;
  std::span<const Run> runs;
  const std::byte *data = nullptr;
};

struct Record : Stamp {
  /// The bytes of the granule for which it is still the latest of its kind.
  uint16_t bytes = 0;
  /// The granule's distance from where lane 0 would be, were the run that long.
  int16_t laneOffset = 0;

  std::optional<unsigned> laneAt(unsigned byte) const {
    return laneBytes ? std::optional((laneOffset + int(byte)) / laneBytes) : std::nullopt;
  }
};

struct Conflict {
  Record earlier;
  /// Within the granule.
  unsigned byte;
};

/// An `Order` tells, for the access being added, whether an earlier one `precedes` it, and whether
/// it `isAtomicWith` it.
class Granule {
public:
  static constexpr unsigned size = 16;

  /// `values` are those of a write, from its first byte in this granule on. Beyond `mostRecords`,
  /// earlier accesses are forgotten, which can hide a race but never invents one.
  template <typename Order>
  std::optional<Conflict> add(const Record &next, const std::byte *values, const Order &order,
                              size_t mostRecords) {
    bool anyConcurrent = false;
    Record *vacancy = nullptr;
    for (Record &earlier : records) {
      if (earlier.bytes & next.bytes) {
        if (mayBeConcurrent(earlier, next, order)) {
          if (repeats(next, earlier) || (next.observes && earlier.kind != AccessKind::Read))
            earlier.bytes &= ~next.bytes;
        } else if (!order.precedes(earlier)) {
          anyConcurrent = true;
        } else if (next.isPlainWrite()) {
          earlier.bytes &= ~next.bytes;
        }
      }
      if (earlier.bytes == 0)
        vacancy = &earlier;
    }
    if (anyConcurrent)
      if (std::optional<Conflict> conflict = findConflict(next, values, order))
        return conflict;

    if (!vacancy && records.size() >= mostRecords)
      vacancy = &leastTelling(next, order);
    if (vacancy)
      *vacancy = next;
    else
      records.push_back(next);
    if (next.kind != AccessKind::Read)
      remember(next, values);
    return std::nullopt;
  }

  void clear() {
    records.clear();
    written = hasValue = 0;
  }

  uint16_t written = 0;

private:
  template <typename Order>
  static bool mayBeConcurrent(const Record &earlier, const Record &next, const Order &order) {
    return (earlier.kind == AccessKind::Read && next.kind == AccessKind::Read) ||
           order.isAtomicWith(earlier);
  }

  /// What would race with an access that precedes `next` mostly races with `next` too.
  template <typename Order>
  [[gnu::noinline]] Record &leastTelling(const Record &next, const Order &order) {
    for (Record &earlier : records)
      if (earlier.kind == next.kind && (earlier.bytes & ~next.bytes) == 0 &&
          order.precedes(earlier))
        return earlier;
    return records.back();
  }

  static bool repeats(const Record &next, const Record &earlier) {
    return next.hasSameWave(earlier) && next.kind == earlier.kind && next.slot == earlier.slot &&
           next.scope == earlier.scope;
  }

  /// Waves may write the same value at once, and each may then read it after its own write.
  template <typename Order>
  [[gnu::noinline]] std::optional<Conflict>
  findConflict(const Record &next, const std::byte *values, const Order &order) const {
    uint16_t rewritten = 0;
    uint16_t writtenBefore = 0;
    for (const Record &earlier : records) {
      if (!earlier.isPlainWrite())
        continue;
      if (next.kind == AccessKind::Write && !order.precedes(earlier))
        rewritten |= earlier.bytes & unchangedBytes(next.bytes, values);
      if (next.kind == AccessKind::Read && order.precedes(earlier))
        writtenBefore |= earlier.bytes;
    }
    for (const Record &earlier : records) {
      uint16_t bytes = earlier.bytes & next.bytes & ~rewritten;
      if (earlier.isPlainWrite())
        bytes &= ~writtenBefore;
      if (bytes != 0 && !mayBeConcurrent(earlier, next, order) && !order.precedes(earlier))
        return Conflict{earlier, unsigned(std::countr_zero(bytes))};
    }
    return std::nullopt;
  }

  uint16_t unchangedBytes(uint16_t bytes, const std::byte *values) const {
    uint16_t unchanged = 0;
    forEachLane(bytes, [&](unsigned byte) { unchanged |= (value[byte] == *values++) << byte; });
    return unchanged & hasValue;
  }

  void remember(const Record &write, const std::byte *values) {
    written |= write.bytes;
    if (write.kind != AccessKind::Write) {
      hasValue &= ~write.bytes;
      return;
    }
    hasValue |= write.bytes;
    if (write.bytes == 0xffff)
      std::memcpy(value.data(), values, size);
    else
      forEachLane(write.bytes, [&](unsigned byte) { value[byte] = *values++; });
  }

  uint16_t hasValue = 0;
  std::array<std::byte, size> value{};
  llvm::SmallVector<Record, 2> records;
};

/// For replaying accesses that are known to be in order.
struct TotalOrder {
  static bool precedes(const Stamp &) { return true; }
  static bool isAtomicWith(const Stamp &) { return false; }
};

/// Calls `visit(granuleAddress, record, values)` for each granule of the run.
template <typename Visit>
void forEachGranule(const Stamp &stamp, const Run &run, const std::byte *data, Visit visit) {
  Record record{stamp};
  uint64_t end = run.address + run.bytes;
  for (uint64_t address = run.address; address < end;) {
    uint64_t granule = address / Granule::size * Granule::size;
    uint64_t stop = std::min(end, granule + Granule::size);
    record.bytes = ((1U << (stop - address)) - 1) << (address - granule);
    record.laneOffset = int16_t(run.firstLane * stamp.laneBytes + granule - run.address);
    visit(granule, record, data ? data + run.dataOffset + (address - run.address) : nullptr);
    address = stop;
  }
}

/// "read", "write" or "atomic update".
inline const char *nameOf(AccessKind kind) {
  return kind == AccessKind::Read ? "read" : kind == AccessKind::Write ? "write" : "atomic update";
}

} // namespace flyc::emu
