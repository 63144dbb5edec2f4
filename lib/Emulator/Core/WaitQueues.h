// A wave's unfinished memory operations. Each finishes as late as the hardware allows: at its wait.
#pragma once

#include "Emulator/Core/Wave.h"

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace flyc::emu {

struct Knowledge;

/// Operations of one queue finish in order, except those of Scalar. A counter covers one queue or
/// two. On gfx9, Vector also holds the stores.
enum class Queue : uint8_t { Vector, Store, Lds, Scalar, AsyncLoad, AsyncStore, Tensor };
constexpr unsigned queueCount = 7;

/// How far an access is coherent, or a cache operation reaches.
enum class Scope : uint8_t { None, Workgroup, Cluster, Device, System };

/// What an operation does when it finishes.
struct InFlight {
  enum class Effect : uint8_t { None, WriteVgprs, WriteSgprs, WriteLds, WriteBack };

  /// Bytes of `data` that are bound for LDS.
  struct Piece {
    uint32_t ldsAddress;
    uint32_t dataOffset;
    uint32_t bytes;
  };

  Effect effect = Effect::None;
  uint32_t pc = 0;
  /// For vector registers, lane after lane, each `laneDwords` long.
  std::vector<uint32_t> data;

  uint16_t firstRegister = 0;
  uint8_t registerCount = 0;
  uint8_t laneDwords = 0;
  /// The bits of each register that are written: a d16 load keeps the other half.
  uint32_t bits = ~0U;
  LaneMask lanes = 0;

  std::vector<Piece> pieces;
  /// An LDS barrier object to arrive on.
  std::optional<uint32_t> barrier;
  Scope writeBackScope = Scope::None;
  /// For the race detector: what the writers of an atomically loaded value knew.
  std::vector<std::shared_ptr<const Knowledge>> acquired;

  /// Room for `count` bytes. It holds whatever an earlier operation left.
  std::byte *reserve(size_t count) {
    if (data.size() * 4 < count)
      data.resize((count + 3) / 4);
    return bytes();
  }
  std::byte *bytes() { return reinterpret_cast<std::byte *>(data.data()); }
};

/// Operations are numbered from 1 in issue order; those after `retired` are in flight.
struct WaitQueue {
  static constexpr unsigned capacity = 64;

  std::array<std::unique_ptr<InFlight>, capacity> ring;
  uint32_t issued = 0;
  uint32_t retired = 0;

  unsigned size() const { return issued - retired; }
  /// The oldest has age 0.
  InFlight &operator[](unsigned age) const { return *ring[(retired + age) % capacity]; }
};

/// The instruction that waits until at most `count` operations of `queue` are in flight.
std::string waitInstruction(Arch arch, Queue queue, unsigned count);

} // namespace flyc::emu
