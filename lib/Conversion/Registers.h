// One thread's elements of a tile or a vector. They stay in the pieces that made them (a load's
// dwords, a matrix instruction's result), so that packed data is never taken apart unless asked.
#pragma once

#include "Conversion/Emitter.h"

namespace fly {

/// How LLVM holds an element: narrow floats are integers to it.
Type storageType(Type data);
/// `count` elements: a scalar or a vector.
Type groupType(Type element, int count);
/// The type in which `count` elements travel through memory and loops: dwords, if they are narrow
/// and fill them.
Type packedType(Type element, int count);

class Registers {
public:
  Registers() = default;
  /// Each part holds the same number of `element`s, in any type with that many bits.
  Registers(Type element, SmallVector<Value> parts);
  /// The bits of `pieces`, in order; they may differ in size.
  static Registers join(Emitter &emit, Type element, ArrayRef<Registers> pieces);

  Type element() const { return elementType; }
  int size() const;
  const SmallVector<Value> &pieces() const { return parts; }

  /// The elements from `first` on, as many as fill a value of type `as`.
  Value read(Emitter &emit, int first, Type as) const;
  Value at(Emitter &emit, int index) const { return read(emit, index, elementType); }
  /// All of it, as values of type `as`.
  SmallVector<Value> split(Emitter &emit, Type as) const;
  /// Element i of the result is element `sources[i]`.
  Registers permute(Emitter &emit, ArrayRef<int> sources) const;

private:
  Value readBits(Emitter &emit, int firstBit, Type as) const;
  int partBits() const;

  Type elementType;
  SmallVector<Value> parts;
};

} // namespace fly
