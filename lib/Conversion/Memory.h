// The instructions that reach memory, and the addresses that they take.
#pragma once

#include "Conversion/Lowering.h"
#include "Conversion/TileAccess.h"

namespace fly {

/// A buffer descriptor and the offsets into it, in bytes.
struct BufferAddress {
  Value descriptor;
  Value laneOffset;
  Value waveOffset;
};

/// LLVM's number for shared memory, with either vendor.
inline constexpr unsigned sharedSpace = 3;

/// No descriptor reaches this offset, so an access there reads zero or is dropped.
inline constexpr int64_t outOfRange = INT32_MIN;
inline constexpr int64_t largestBuffer = INT32_MAX;

Value makeDescriptor(Emitter &emit, Value address, Value bytes);
/// `offset` + `constant`, in a form that lets the instruction hold as much of the constant as it
/// can.
Value withImmediate(Emitter &emit, Value offset, int64_t constant, int64_t largestImmediate);
/// Whether `bytes` is below 2^31: proved now, or checked at launch. `what` words that check.
bool ensureFitsBuffer(Emitter &emit, Value bytes, const Geometry &geometry, std::string_view what);

Value bufferLoad(Emitter &emit, const BufferAddress &address, Type type, bool isStreaming);
void bufferStore(Emitter &emit, const BufferAddress &address, Value value, bool isStreaming);

struct Pointer {
  Value value;
  /// In bytes.
  unsigned alignment;
};

/// The address of the element at `offset` + `constant` from the root of a view of shared memory.
/// `offsetBits` are the bits that may be set in `offset`, if they are known.
Pointer sharedPointer(Emitter &emit, const Geometry &geometry, Value offset, int64_t constant = 0,
                      int64_t offsetBits = -1);
Pointer globalPointer(Emitter &emit, const Geometry &geometry, Value offset);

Value pointerLoad(Lowering &state, const Geometry &geometry, Pointer pointer, Type type,
                  bool isStreaming = false);
void pointerStore(Lowering &state, const Geometry &geometry, Pointer pointer, Value value,
                  bool isStreaming = false);

Value readTransposing(Lowering &state, const Geometry &geometry, Pointer pointer);

/// An element's offset from the root, and whether it exists.
Place locate(Emitter &emit, const Geometry &geometry, ArrayRef<Value> coordinates);

/// A tile of shared memory. Each thread keeps few addresses, and the rest go into immediates.
class SharedTile {
public:
  explicit SharedTile(const TileAccess &access);

  Pointer pointer(int reg) const;
  bool isAligned(int length) const;
  int vectorLength() const;

private:
  int64_t possibleBits() const;

  const TileAccess &access;
  Value offset;
  int64_t fixedStart = 0;
  int64_t offsetBits = -1;
};

/// A tile of global memory behind one buffer descriptor, which starts at the tile so that offsets
/// stay small in a tensor of any size. The descriptor guards the outermost axis; other axes get a
/// test for each access, unless their bounds are known.
class BufferTile {
public:
  /// None if lanes disagree on where the tile is, or if nothing bounds its span.
  static std::optional<BufferTile> make(const TileAccess &access);

  /// For the vector that starts at `reg`. It reaches nothing where `isWanted` is false.
  BufferAddress address(Thread thread, int reg, Value isWanted) const;
  /// The axis, if any, whose end a vector may cross, as the hardware then drops only what is past
  /// it.
  const Geometry::Axis *axisCheckedByDword() const;

private:
  explicit BufferTile(const TileAccess &access) : access(access) {}

  const TileAccess &access;
  Value descriptor;
  Value waveOffset;
  /// What of the view's presence the descriptor does not express.
  Value isPresent;
  const Geometry::Axis *guarded = nullptr;
};

} // namespace fly
