// What a view means in plain integers: where each coordinate lies, and which coordinates exist.
#pragma once

#include "Conversion/Emitter.h"

namespace fly {

struct Geometry {
  /// One digit of an axis's coordinate, least significant first. The last digit has no limit.
  struct Leaf {
    int64_t size;
    Value stride;
  };

  struct Axis {
    SmallVector<Leaf, 2> leaves;
    /// Or ShapedType::kDynamic.
    int64_t size;
    /// The coordinates from `begin` up to `end` lie inside every enclosing view. They are i32.
    Value begin;
    Value end;
    /// What the window's place on this axis adds to the address.
    Value offset;
    /// The axis's place in a row-major tensor.
    int position = 0;
    /// Whether one step of its last digit passes over everything on the later axes.
    bool enclosesLaterAxes = false;

    /// The product of all sizes but the last.
    int64_t innerSize() const;
  };

  /// The byte address of the root. It and all offsets are i64 in global memory and i32 in shared.
  Value base;
  SmallVector<Axis, 2> axes;
  /// What the axes that were sliced away add. Offsets and strides count elements.
  Value offset;
  /// False if the whole view lies outside an enclosing one.
  Value isPresent;
  Type element;
  bool isShared = false;
  flyc::Swizzle swizzle;
  /// The view itself.
  Value view;

  Type indexType() const { return base.getType(); }
  int bits() const { return elementBits(element); }
};

/// The offset of coordinate `index` times `step` along an axis, from the window's start.
Value offsetAlong(Emitter &emit, const Geometry::Axis &axis, Value index, int64_t step = 1);
/// The offset of the window's start from the root.
Value startOf(Emitter &emit, const Geometry &geometry);
/// An error if it may fall in the middle of a byte.
Value toBytes(Emitter &emit, const Geometry &geometry, Value elements);

/// The geometry of each view of a kernel.
class Views {
public:
  /// Resolves the views that the host declares.
  explicit Views(Emitter &emit);

  /// Resolves `op` if it makes a view, and says whether it does.
  bool resolve(Operation *op);
  const Geometry &operator[](Value view) const { return resolved.at(view); }

private:
  Emitter &emit;
  DenseMap<Value, Geometry> resolved;
};

} // namespace fly
