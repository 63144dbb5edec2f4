// How a distribution falls on a view: the part of each address that depends on the thread, the part
// that depends on the register, and how many registers one instruction can move.
#pragma once

#include "Conversion/Geometry.h"

namespace fly {

struct Thread {
  Value lane;
  Value wave;

  static Thread self(Emitter &emit) { return {emit.id(IdKind::Lane), emit.id(IdKind::Wave)}; }
};

/// The coordinate of a thread's first register.
Value threadCoordinate(Emitter &emit, const Dist &dist, Thread thread, int axis);
/// Whether this thread is the first of those that hold the same elements.
Value isFirstCopy(Emitter &emit, const Dist &dist);

class TileAccess {
public:
  /// A register's distance from the first, in elements. `dynamic` comes from run-time strides.
  struct Offset {
    int64_t fixed = 0;
    Value dynamic;
  };

  /// An error if the distribution cuts across the layout's blocks.
  TileAccess(Emitter &emit, const Geometry &geometry, Dist dist);

  Emitter &emit;
  const Geometry &geometry;
  const Dist dist;

  /// An i32. The caller must know that the tile spans less than 2^31 bytes.
  Value threadOffset(Thread thread) const;
  Offset registerOffset(int reg) const;
  SmallVector<Value> coordinates(Thread thread, int reg) const;

  /// How many of the first registers lie side by side in memory, up to 16 bytes of them.
  int adjacentRegisters() const;
  /// The most registers that lie side by side in memory, fit one instruction, and pass `accept`.
  int vectorLength(function_ref<bool(int)> accept = nullptr) const;
  /// Whether no run of `length` registers crosses a bound of the view. It is often a constant.
  Value staysWithinBounds(int length, const Geometry::Axis *exempt = nullptr) const;
  /// Whether the target can move such runs of global memory at once. Only NVIDIA's must be aligned.
  Value isAlignedEnough(int length) const;

private:
  /// The digit of each leaf with a run-time stride, after the sum over the others.
  SmallVector<int64_t, 4> digitsOf(int reg) const;
};

} // namespace fly
